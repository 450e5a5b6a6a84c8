//! The config, and the MCP servers that it names.

use std::time::Duration;

use dormouse_config::{Config, McpServer};
use dormouse_core::ports::ToolSource;
use dormouse_mcp::{Failure, Server};
use futures::future::join_all;

use super::Patient;
use super::finding::{Finding, Subject};
use crate::config_check::Checked;
use crate::output::counted;

/// A server's own limit is for each of its pages.
const MCP_PATIENCE: Duration = Duration::from_secs(70);
pub(super) const UNTIL_FIXED: &str = "not tried until the config is fixed";

impl Patient {
    pub(super) async fn config_file(&self, subject: Subject<'_>) -> Vec<Finding> {
        let Checked { exists, warnings, outcome } = Checked::stored(&self.target).await;
        let label = &self.target.stores.config.label;
        let remedy = match self.target.stack() {
            Some(_) => format!("Correct the home's file, and run {}.", self.command("config push")),
            None => format!("Correct {label}."),
        };
        let mut findings = vec![match outcome {
            Ok(_) if exists => subject.ok(format_args!("{label} is valid")),
            Ok(_) => subject.ok("there is no file, so the defaults apply"),
            Err(error) => subject.fail(format_args!("{error:#}"), &remedy),
        }];
        findings.extend(warnings.iter().map(|warning| subject.warn(warning, &remedy)));
        findings
    }

    pub(super) async fn mcp(&self, subject: Subject<'_>) -> Vec<Finding> {
        match &self.config {
            None => vec![subject.skip(UNTIL_FIXED)],
            Some(config) if config.mcp.is_empty() => vec![subject.skip("no server is set up")],
            Some(config) => {
                join_all(config.mcp.iter().map(|(name, it)| self.server(name, it, config))).await
            }
        }
    }

    async fn server(&self, name: &str, settings: &McpServer, config: &Config) -> Finding {
        let table = format!("mcp.{name}");
        let subject = Subject(&table);
        if settings.enabled_tools.as_ref().is_some_and(Vec::is_empty) {
            return subject.skip("it is off");
        }
        let server =
            Server::new(name, settings.clone(), dormouse_app::mcp_host(&self.target.stores));
        let listed = tokio::time::timeout(MCP_PATIENCE, server.list()).await;
        let failure = match listed.unwrap_or(Err(Failure::TimedOut(MCP_PATIENCE))) {
            Ok(catalog) => {
                let warnings = crate::mcp::warnings(server.prefix(), &catalog, config);
                let remedy = format!("See {}.", self.command(&format!("mcp list {name}")));
                return match warnings.is_empty() {
                    true => subject.ok(counted(catalog.entries.len(), "tool", "tools")),
                    false => subject.warn(warnings.join("\n"), remedy),
                };
            }
            Err(failure) => failure,
        };
        let login = self.command(&format!("mcp login {name}"));
        match failure {
            Failure::LocalOnly => subject.warn(failure, "Give it a `url`, or use it only at home."),
            Failure::Unauthorized | Failure::Forbidden => {
                subject.fail(failure, format!("Run {login}, or correct the key in its `headers`."))
            }
            _ => subject.fail(
                failure,
                format!("Check that the server runs, and the `url` or `command` under [{table}]."),
            ),
        }
    }
}
