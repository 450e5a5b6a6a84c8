use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_s3::config::{Credentials, SharedCredentialsProvider};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::{PATIENCE, repository, required, show_on_failure};

/// Runs the emulator until stdin closes, then kills its process group, functions included. So
/// nothing is left behind even by a test that is killed, or that keeps its emulator in a static.
const SUPERVISOR: &str = r#"
    "$0" -m ministack &
    echo $! > "$DORMOUSE_TEST_STATE/pid"
    read -r _
    rm -rf "$DORMOUSE_TEST_STATE"
    kill -9 0
"#;

/// ministack on a free loopback port, enforcing IAM.
pub(crate) struct Emulator {
    endpoint: String,
    state: TempDir,
    supervisor: Child,
}

impl Emulator {
    pub(crate) fn start() -> Self {
        Self::start_with(&[])
    }

    pub(crate) fn start_with(settings: &[(&str, &str)]) -> Self {
        let python = required(repository().join(".tools/emulator/bin/python"));
        required(repository().join(".tools/sam/bin/sam"));
        let state = tempfile::tempdir().expect("a temporary folder");
        let address = free_address();
        let endpoint = format!("http://{address}");
        let log = File::create(state.path().join("emulator.log")).expect("a log");
        let supervisor = isolated(&endpoint, state.path(), "sh")
            .args(["-c", SUPERVISOR])
            .arg(python)
            .env("GATEWAY_PORT", address.port().to_string())
            .envs([("AUTH", "true"), ("BIND_HOST", "127.0.0.1"), ("LAMBDA_EXECUTOR", "local")])
            .envs([("SFTP_ENABLED", "0"), ("IOT_MTLS_ENABLED", "0")])
            .envs(settings.iter().copied())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(log.try_clone().expect("a log"))
            .stderr(log)
            .spawn()
            .expect("a shell");
        let emulator = Self { endpoint, state, supervisor };
        let start = Instant::now();
        while TcpStream::connect(address).is_err() {
            assert!(start.elapsed() < PATIENCE, "the emulator did not start");
            std::thread::sleep(Duration::from_millis(100));
        }
        emulator
    }

    /// Where the emulator serves a function URL. The URL itself names a host at AWS.
    pub(crate) fn local_url(&self, function_url: &str) -> String {
        let url = reqwest::Url::parse(function_url).expect("a URL");
        let id = url.host_str().and_then(|host| host.split('.').next()).expect("a host");
        format!("{}/_aws/lambda-url/{id}{}", self.endpoint, url.path())
    }

    pub(crate) fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// A folder that lasts as long as the emulator.
    pub(crate) fn state(&self) -> &Path {
        self.state.path()
    }

    /// A program to which this emulator is all of AWS.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        isolated(&self.endpoint, self.state(), program)
    }

    pub(crate) fn sdk(&self, id: &str, secret: &str, token: Option<&str>) -> SdkConfig {
        let keys = Credentials::new(id, secret, token.map(str::to_owned), None, "emulator");
        SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new("us-east-1"))
            .endpoint_url(&self.endpoint)
            .credentials_provider(SharedCredentialsProvider::new(keys))
            .retry_config(RetryConfig::standard())
            .build()
    }

    /// The live processes that the emulator has started as functions, with their command lines.
    pub(crate) fn functions(&self) -> Vec<(Pid, String)> {
        let emulator = fs::read_to_string(self.state().join("pid")).expect("the emulator's pid");
        let columns = ["-A", "-ww", "-o", "ppid=", "-o", "pid=", "-o", "stat=", "-o", "args="];
        let table = Command::new("ps").args(columns).output().expect("ps").stdout;
        let child = |line: &str| match line.split_whitespace().collect::<Vec<_>>().as_slice() {
            [parent, pid, state, command @ ..] if *parent == emulator.trim() => (!state
                .starts_with('Z'))
            .then(|| (Pid::from_raw(pid.parse().expect("a pid")), command.join(" "))),
            _ => None,
        };
        String::from_utf8_lossy(&table).lines().filter_map(child).collect()
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        show_on_failure(&self.state().join("emulator.log"));
        // Waiting closes its stdin first.
        self.supervisor.wait().ok();
    }
}

/// Below the ports that the system hands out, so that no fake takes it while the emulator starts.
fn free_address() -> SocketAddr {
    let try_one = |_| TcpListener::bind(("127.0.0.1", fastrand::u16(10_000..32_000))).ok();
    (0..100).find_map(try_one).and_then(|free| free.local_addr().ok()).expect("a free port")
}

pub(crate) fn isolated(endpoint: &str, state: &Path, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(repository().join("infra/isolated"));
    command.arg(program).current_dir(state).env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.envs([("HOME", state), ("TMPDIR", state), ("DORMOUSE_TEST_STATE", state)]);
    command.env("DORMOUSE_TEST_ENDPOINT", endpoint);
    command
}
