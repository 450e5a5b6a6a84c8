//! Real programs on this machine: inside bubblewrap, or with the user's own rights.

mod bubblewrap;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_core::ports::{Sandbox, SandboxError, SandboxJob};
use dormouse_core::text;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use bubblewrap::Jail;

const RUNNER: &str = include_str!("../../../../functions/sandbox/runner.py");
const MAX_STDERR_BYTES: u64 = 64 * 1024;
const TRIAL_PATIENCE: Duration = Duration::from_secs(30);

/// Starts the runner afresh for each job.
pub struct LocalSandbox {
    /// Without one, a command can do whatever this process can.
    jail: Option<Jail>,
    /// The `PATH` of a command.
    path: OsString,
}

impl LocalSandbox {
    /// With no network, and a view of the system's programs alone. `private` folders are hidden
    /// even if they lie among those. The error says what to install.
    pub fn bubblewrap(private: &[&Path]) -> Result<Self, String> {
        let program = find("bwrap", &own_path()).next();
        let program = program.ok_or(
            "install bubblewrap (Linux only), or set `host_shell = true` under [tools.sandbox] to \
             run programs unconfined",
        )?;
        Self { jail: Some(Jail::new(program, private)), path: bubblewrap::PATH.into() }.checked()
    }

    /// The error says what to install.
    pub fn host_shell() -> Result<Self, String> {
        Self { jail: None, path: own_path() }.checked()
    }

    fn checked(self) -> Result<Self, String> {
        if cfg!(windows) {
            return Err("run Dormouse in WSL or on AWS, since the sandbox needs Unix".into());
        }
        match ["bash", "python3"].into_iter().find(|name| !self.has_program(name)) {
            Some(missing) => Err(format!("install {missing} from your system's packages")),
            None => Ok(self),
        }
    }

    /// Whether anything can be run: a system may have bubblewrap, yet forbid what it does.
    pub async fn try_out(&self) -> Result<(), SandboxError> {
        self.exchange("", &[], 0, TRIAL_PATIENCE).await.map(drop)
    }

    fn python(&self, program: &str) -> Command {
        let mut command = self.jail.as_ref().map_or_else(|| Command::new("python3"), Jail::python);
        // The jail's first process keeps this environment, where a command can read it.
        command.args(["-I", "-X", "utf8", "-c", program]).env_clear().env("PATH", &self.path);
        if self.jail.is_some() {
            command.kill_on_drop(true);
        } else {
            // This runner must not be killed: when its stdin closes, it stops the command and
            // cleans up.
            let own = |name| Some((name, std::env::var_os(name)?));
            command.envs(["HOME", "TMPDIR", "USER"].into_iter().filter_map(own));
        }
        // A group of its own keeps the terminal's Ctrl-C from it.
        #[cfg(unix)]
        command.process_group(0);
        command
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    async fn exchange(
        &self,
        program: &str,
        request: &[u8],
        max_reply_bytes: u64,
        patience: Duration,
    ) -> Result<Bytes, SandboxError> {
        let lost = |cause: &str| SandboxError::Lost(cause.to_owned());
        let unstarted =
            |cause| SandboxError::NotRun(format!("the sandbox did not start ({cause})"));
        let mut child =
            self.python(program).spawn().map_err(|error| unstarted(error.to_string()))?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(unstarted("it has no pipes".into()));
        };
        let talk = async {
            tokio::join!(
                stdin.write_all(request),
                read(stdout, max_reply_bytes + 1),
                read(stderr, MAX_STDERR_BYTES),
                child.wait(),
            )
        };
        let ended = tokio::time::timeout(patience, talk).await;
        let (_, reply, complaint, status) =
            ended.map_err(|_| lost("the sandbox did not answer in time"))?;
        if reply.len() as u64 > max_reply_bytes {
            return Err(lost("the sandbox's reply is over the limits"));
        }
        if status.is_ok_and(|status| status.success()) {
            return Ok(reply.into());
        }
        let complaint = String::from_utf8_lossy(&complaint);
        let last = text::one_line(complaint.lines().last().unwrap_or("it was killed"), 200);
        if complaint.starts_with("bwrap: ") {
            let needs = "it needs bubblewrap 0.8 or later, allowed to make user namespaces";
            return Err(unstarted(format!("{last}; {needs}")));
        }
        Err(lost(&format!("the sandbox failed ({last})")))
    }
}

#[async_trait]
impl Sandbox for LocalSandbox {
    fn has_program(&self, name: &str) -> bool {
        // The runner links the one to the other.
        let name = if name == "python" { "python3" } else { name };
        find(name, &self.path).any(|file| self.jail.as_ref().is_none_or(|jail| jail.shows(&file)))
    }

    fn remark(&self) -> &'static str {
        match self.jail {
            Some(_) => "It has no network.",
            None => "It runs unconfined on the owner's computer.",
        }
    }

    async fn run(&self, job: SandboxJob<'_>) -> Result<Bytes, SandboxError> {
        self.exchange(RUNNER, &job.request, job.max_reply_bytes, job.patience).await
    }
}

/// What comes before the end, the limit or a failure.
async fn read(pipe: impl AsyncRead + Unpin, limit: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    pipe.take(limit).read_to_end(&mut bytes).await.ok();
    bytes
}

fn own_path() -> OsString {
    std::env::var_os("PATH").unwrap_or_default()
}

/// The programs called `name` in the absolute folders of `path`.
fn find(name: &str, path: &OsStr) -> impl Iterator<Item = PathBuf> {
    let found = which::which_in_global(name, Some(path)).into_iter().flatten();
    found.filter(move |file| file.is_absolute() && !name.contains('/'))
}
