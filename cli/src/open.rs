//! `open`: a link that signs a browser in to the web app.

use std::io::{IsTerminal, stdout};

use anyhow::Context;
use dormouse_core::sign_in::LINK_LASTS;
use tokio::net::TcpStream;
use url::Url;

use crate::connect::web_address;
use crate::output::{note, say};
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the browser reaches the app, if that is through a proxy or a tunnel
    #[arg(long, value_parser = web_address)]
    url: Option<Url>,
    /// Only print the link, as for a phone
    #[arg(long)]
    no_browser: bool,
    /// Sign every browser out, and give no link
    #[arg(long, conflicts_with_all = ["url", "no_browser"])]
    sign_out_everywhere: bool,
}

pub(crate) async fn run(args: Args, target: &Target) -> anyhow::Result<()> {
    let services = &target.stores.services;
    if args.sign_out_everywhere {
        services.sign_out_everywhere().await?;
        return Ok(say(format_args!("Every browser is signed out, and every link has ended."))?);
    }
    let address = match (args.url, target.stack()) {
        (Some(url), _) => url.into(),
        (None, Some(_)) => {
            target.web_url().context("this stack has no web app; deploy it again")?
        }
        (None, None) => running_address(target)
            .await?
            .context("the web app is not running; start `dormouse serve`, which prints a link")?,
    };
    let link = dormouse_web::sign_in_link(services, &address).await?;
    say(format_args!("{link}"))?;
    if stdout().is_terminal() {
        note("note", format_args!("it works once, within {} minutes", LINK_LASTS.as_secs() / 60));
        if !args.no_browser {
            // With no desktop, the printed link is all that there can be.
            open::that_detached(&link).ok();
        }
    }
    Ok(())
}

/// What `open` does when it is given no address.
pub(crate) async fn link(target: &Target, in_browser: bool) -> anyhow::Result<()> {
    run(Args { url: None, no_browser: !in_browser, sign_out_everywhere: false }, target).await
}

/// Where a home's `serve` listens, if it is running.
pub(crate) async fn running_address(target: &Target) -> anyhow::Result<Option<String>> {
    let Some(address) = target.stores.services.web_address().await? else { return Ok(None) };
    let is_up = TcpStream::connect(address.trim_start_matches("http://")).await.is_ok();
    Ok(is_up.then_some(address))
}
