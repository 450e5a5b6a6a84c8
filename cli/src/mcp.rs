//! `mcp list`, `mcp login` and `mcp logout`.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use axum::Router;
use axum::http::Uri;
use axum::routing::get;
use dormouse_config::Config;
use dormouse_core::ports::ToolSource;
use dormouse_core::{Permissions, text};
use dormouse_mcp::{Catalog, Login, Server};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;

use crate::config;
use crate::output::{Format, counted, note, say, say_json};
use crate::target::Target;

const LOGIN_WAIT: Duration = Duration::from_secs(600);

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Ask each server for its tools, and show them or its error
    List {
        /// Only this server
        name: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Log in to a server with OAuth, in a browser
    Login {
        name: String,
        /// The port of the redirect address, for a client that was registered by hand
        #[arg(long, default_value_t = 0, hide_default_value = true)]
        port: u16,
    },
    /// Delete a server's stored login
    Logout { name: String },
}

pub(crate) async fn run(command: Command, target: &Target) -> anyhow::Result<()> {
    let config = target.stores.config.load().await?;
    config::warn(&config);
    let server = |name: &str| match config.mcp.get(name) {
        Some(server) => {
            Ok(Server::new(name, server.clone(), dormouse_app::mcp_host(&target.stores)))
        }
        None => Err(anyhow!("{} has no [mcp.{name}] table", target.stores.config.label)),
    };
    match command {
        Command::List { name: None, format } if config.mcp.is_empty() && !format.json => {
            Ok(say(format_args!("{} has no [mcp.NAME] table.", target.stores.config.label))?)
        }
        Command::List { name, format } => {
            let names =
                name.map_or_else(|| config.mcp.keys().cloned().collect(), |name| vec![name]);
            let servers = names.into_iter().map(|name| Ok((server(&name)?, name)));
            list(servers.collect::<anyhow::Result<_>>()?, &config, format).await
        }
        Command::Login { name, port } => {
            let server = server(&name)?;
            log_in(&server, port).await?;
            say(format_args!("Logged in to {name}."))?;
            list(vec![(server, name)], &config, Format::default()).await
        }
        Command::Logout { name } => {
            let server = server(&name)?;
            server.log_out().await.map_err(|failure| anyhow!(server.explain(&failure)))?;
            Ok(say(format_args!("Logged out of {name}."))?)
        }
    }
}

async fn list(
    servers: Vec<(Server, String)>,
    config: &Config,
    format: Format,
) -> anyhow::Result<()> {
    let ask = |(server, name): (Server, String)| {
        tokio::spawn(async move { (server.list().await, server, name) })
    };
    let (mut failed, mut listed) = (0, Vec::new());
    for asked in Vec::from_iter(servers.into_iter().map(ask)) {
        let (catalog, server, name) = asked.await?;
        let error = catalog.as_ref().err().map(|failure| server.explain(failure));
        let warnings = catalog.as_ref().map(|it| warnings(server.prefix(), it, config));
        let (warnings, catalog) = (warnings.unwrap_or_default(), catalog.unwrap_or_default());
        failed += usize::from(error.is_some());
        if format.json {
            let specs = catalog.entries.iter().map(|entry| &entry.spec);
            let tools = specs.map(|it| json!({ "name": it.name, "description": it.description }));
            let tools = Vec::from_iter(tools);
            listed.push(
                json!({ "name": name, "tools": tools, "warnings": warnings, "error": error }),
            );
        } else if let Some(error) = error {
            say(error)?;
        } else {
            show(&name, &catalog, &warnings)?;
        }
    }
    if format.json {
        say_json(&json!({ "servers": listed }))?;
    }
    if failed > 0 {
        bail!("{} cannot be used", counted(failed, "server", "servers"));
    }
    Ok(())
}

fn show(name: &str, catalog: &Catalog, warnings: &[String]) -> anyhow::Result<()> {
    let specs = || catalog.entries.iter().map(|entry| &entry.spec);
    say(format_args!("MCP server `{name}`: {}", counted(catalog.entries.len(), "tool", "tools")))?;
    let width = specs().map(|spec| spec.name.len()).max().unwrap_or_default();
    for spec in specs() {
        say(format_args!("  {:width$}  {}", spec.name, text::one_line(&spec.description, 60)))?;
    }
    for warning in warnings {
        note("warning", format_args!("{name}: {warning}"));
    }
    Ok(())
}

pub(crate) fn warnings(prefix: &str, catalog: &Catalog, config: &Config) -> Vec<String> {
    // A misspelt "ask" would let the tool run unasked.
    let Permissions { owners, others, .. } = &config.permissions;
    let is_used = |rule| catalog.entries.iter().any(|it| Permissions::matches(rule, &it.spec.name));
    let idle = owners
        .keys()
        .chain(others.keys())
        .filter(|it| it.starts_with(prefix) && !is_used(it.as_str()));
    let idle = idle.map(|rule| format!("the permission `{rule}` matches no tool"));
    catalog.notes.iter().cloned().chain(idle).collect()
}

async fn log_in(server: &Server, port: u16) -> anyhow::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
    let redirect = Url::parse(&format!("http://{}/callback", listener.local_addr()?))?;
    let explained = |failure| anyhow!(server.explain(&failure));
    let login = server.log_in(redirect.as_str()).await.map_err(explained)?;
    say(format_args!(
        "Open this address in a browser:\n{}\nIf the browser is on another machine, it ends on a \
         page that does not load: paste that page's address here.",
        login.url
    ))?;
    let callback = tokio::time::timeout(LOGIN_WAIT, callback(&login, listener, &redirect)).await;
    let callback = callback.ok().flatten().context("nobody logged in within 10 minutes")?;
    login.finish(&callback).await.map_err(explained)
}

/// The address that the browser was sent back to, whether it arrives or is pasted.
async fn callback(login: &Login, listener: TcpListener, redirect: &Url) -> Option<Url> {
    let (arrived, mut addresses) = mpsc::channel::<String>(1);
    let pasted = arrived.clone();
    std::thread::spawn(move || {
        let lines = std::io::stdin().lines().map_while(Result::ok);
        lines.filter(|line| !line.trim().is_empty()).try_for_each(|line| pasted.blocking_send(line))
    });
    let page = move |uri: Uri| async move {
        // Nobody listens once the login has its answer.
        let _ = arrived.send(uri.to_string()).await;
        "You can close this page and go back to the terminal."
    };
    let router = Router::new().route(redirect.path(), get(page));
    tokio::spawn(axum::serve(listener, router).into_future());
    loop {
        match redirect.join(addresses.recv().await?.trim()) {
            Ok(callback) if login.is_answered_by(&callback) => return Some(callback),
            _ => note("warning", "that address is not the answer to this login"),
        }
    }
}
