//! Where real programs run.

use std::path::Path;

use dormouse_config::Config;
use dormouse_local::LocalSandbox;

/// The one that the config asks for. The error says how the owner can get one.
pub(crate) fn local(config: &Config, home: &Path) -> Result<LocalSandbox, String> {
    if config.tools.sandbox.host_shell {
        return LocalSandbox::host_shell();
    }
    let users = std::env::home_dir();
    LocalSandbox::bubblewrap(&Vec::from_iter(users.as_deref().into_iter().chain([home])))
}

/// For `config check`, which has no `home` if it checks a stack.
pub(crate) async fn describe(config: &Config, home: Option<&Path>) -> String {
    let host_shell = config.tools.sandbox.host_shell;
    let Some(home) = home else { return "the stack's function".into() };
    match local(config, home) {
        Err(remedy) => format!("none; {remedy}"),
        Ok(sandbox) => match sandbox.try_out().await {
            Err(error) => format!("out of order. {error}"),
            Ok(()) if host_shell => "none: programs run with your own rights (host_shell)".into(),
            Ok(()) => "bubblewrap".into(),
        },
    }
}
