//! Fetches a repository with the user's own `git`, and so with their keys.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, ensure};
use dormouse_core::text;
use tokio::process::Command;

const TIMEOUT: Duration = Duration::from_secs(300);
/// Git's other transports can run a command.
const PROTOCOLS: &str = "https:http:ssh:git:file";

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Remote {
    url: String,
    /// Or a tag.
    branch: Option<String>,
    /// A folder in the repository.
    pub path: Option<String>,
}

impl Remote {
    /// Takes `SCHEME://...` and `user@host:path`, and the address of a folder's page on GitHub.
    pub(super) fn parse(source: &str) -> Option<Self> {
        let (url, branch) =
            source.split_once('#').map_or((source, None), |(url, branch)| (url, Some(branch)));
        let (start, rest) = url.split_once(':')?;
        let has_scheme = rest.starts_with("//") && PROTOCOLS.split(':').any(|it| it == start);
        let is_ssh = start.contains('@') && !start.contains('/') && !rest.starts_with(':');
        if url.starts_with('-') || !(has_scheme || is_ssh) {
            return None;
        }
        let parts: Vec<&str> = url.trim_end_matches('/').split('/').collect();
        Some(match parts.as_slice() {
            ["https:", "", "github.com", owner, name, kind @ ("tree" | "blob"), at, path @ ..] => {
                let folder = path.split_last().filter(|_| *kind == "blob").map_or(path, |it| it.1);
                let url = format!("https://github.com/{owner}/{name}");
                Self { url, branch: Some((*at).to_owned()), path: Some(folder.join("/")) }
            }
            _ => Self { url: url.to_owned(), branch: branch.map(str::to_owned), path: None },
        })
    }

    /// Gives the new folder, which is named after the repository.
    pub(super) async fn clone_into(&self, parent: &Path) -> anyhow::Result<PathBuf> {
        let name = self.url.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
        let name =
            Some(name.trim_end_matches(".git").trim_matches('.')).filter(|it| !it.is_empty());
        let folder = parent.join(name.unwrap_or("skill"));

        let mut git = Command::new("git");
        git.args(["clone", "--quiet", "--depth=1", "--no-recurse-submodules", "--template="]);
        git.args(self.branch.as_ref().map(|branch| format!("--branch={branch}")));
        git.arg("--").arg(&self.url).arg(&folder).env("GIT_ALLOW_PROTOCOL", PROTOCOLS);
        let run = git.stdin(Stdio::null()).kill_on_drop(true).output();
        let output = tokio::time::timeout(TIMEOUT, run).await.context("git took over 5 minutes")?;
        let output = output.context("git could not be run; install it, or give a folder")?;

        let mut words = String::from_utf8_lossy(&output.stderr).into_owned();
        if let Ok(url) = url::Url::parse(&self.url) {
            // A token is given as the password, or as the user with no password.
            let secret = url.password().unwrap_or(url.username());
            if url.scheme().starts_with("http") && !secret.is_empty() {
                words = words.replace(secret, "***");
            }
        }
        ensure!(output.status.success(), "git failed: {}", text::one_line(&words, 500));
        Ok(folder)
    }
}

#[cfg(test)]
mod tests {
    use super::Remote;

    #[test]
    fn addresses_are_taken_as_people_paste_them() {
        let repository = "https://github.com/ann/kit";
        for (source, url, branch, path) in [
            ("git@example.org:ann/kit.git", "git@example.org:ann/kit.git", None, None),
            ("https://github.com/ann/kit#v1", repository, Some("v1"), None),
            ("https://github.com/ann/kit/tree/main/a/b/", repository, Some("main"), Some("a/b")),
            ("https://github.com/ann/kit/blob/v2/a/SKILL.md", repository, Some("v2"), Some("a")),
        ] {
            let (branch, path) = (branch.map(Into::into), path.map(Into::into));
            assert_eq!(Remote::parse(source), Some(Remote { url: url.into(), branch, path }));
        }
        for source in ["./a", "ext::true", "a@b::c", "-u@host:x", "--upload-pack=x", "x://y"] {
            assert_eq!(Remote::parse(source), None, "{source}");
        }
    }
}
