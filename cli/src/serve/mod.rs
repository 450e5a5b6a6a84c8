//! `serve`: the web app, the webhooks, the workers and the tick in one process.

mod polling;
mod workers;

use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::serve::ListenerExt;
use dormouse_config::Part;
use dormouse_core::chats::Chats;
use dormouse_host::{Intake, LiveConfig};
use dormouse_web::Web;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::home::Home;
use crate::output::say;
use crate::signals::{interrupts, terminations};
pub(crate) use workers::Workers;

/// How long a stop waits for open requests. A platform sends an unanswered one again.
const REQUEST_GRACE: Duration = Duration::from_secs(3);
/// How long it waits for turns to hand over. One that does not is resumed as after a crash.
pub(crate) const TURN_GRACE: Duration = Duration::from_secs(20);
const SWEEP_EVERY: Duration = Duration::from_secs(24 * 3600);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8765")]
    listen: String,
}

pub(crate) async fn run(args: Args, home: Home) -> anyhow::Result<()> {
    let services = home.stores.services.clone();
    let config =
        Arc::new(LiveConfig::new(home.stores.config.clone(), Part::All, services.clock.clone()));
    config.current().await?;
    let listener = TcpListener::bind(&args.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", args.listen))?;
    let (mut terminate, mut interrupt) = (terminations()?, interrupts()?);
    let mut signalled = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let address = format!("http://{}", listener.local_addr()?);
    let for_browsers = format!("http://{}", reachable(listener.local_addr()?));
    services.set_web_address(&for_browsers).await?;
    let link = dormouse_web::sign_in_link(&services, &for_browsers).await?;
    say(format_args!("Listening on {address}\nWeb app: {link}"))?;

    let stop = CancellationToken::new();
    let intake = Intake::new(services.clone(), config.clone());
    let (stores, builtin) = (home.stores.clone(), dormouse_app::BUILTIN_FILES);
    let sweeping = sweep(Chats::new(services.clone(), stores.files.clone()));
    let web = Web { stores, config: config.clone(), builtin, seats: None }.router();
    let routes = intake.clone().router().merge(dormouse_host::triggers(services)).merge(web);
    // Given a bare router, axum would build its own copy of every route for each connection.
    let routes = routes.with_state(()).into_make_service();
    // Or each small piece of a stream would wait for the last one's acknowledgement.
    let http = axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), routes);
    let http =
        tokio::spawn(http.with_graceful_shutdown(stop.clone().cancelled_owned()).into_future());
    let polling = polling::run(home.path().to_owned(), config.clone(), intake);
    let workers = Workers::new(home, config, address, stop.clone());
    let mut working = tokio::spawn(workers.clone().run());

    tokio::select! {
        () = signalled() => {}
        never = workers.tick() => match never {},
        never = sweeping => match never {},
        never = polling => match never {},
        ended = &mut working => return ended.context("the workers failed"),
    }
    tracing::info!("stopping; unfinished turns carry on at the next start");
    stop.cancel();
    let handed_over = async {
        let requests = tokio::time::timeout(REQUEST_GRACE, http);
        tokio::join!(requests, tokio::time::timeout(TURN_GRACE, working))
    };
    tokio::select! {
        _ = handed_over => {}
        () = signalled() => {}
    }
    Ok(())
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}

/// What a rule of the bucket's does for a stack.
async fn sweep(chats: Chats) -> Infallible {
    loop {
        if let Err(error) = chats.sweep().await {
            tracing::warn!(%error, "could not delete old uploads");
        }
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}
