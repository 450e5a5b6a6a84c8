//! What a command can see of this machine.

use std::path::{Path, PathBuf};

use tokio::process::Command;

pub(super) const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Shown read-only, where they exist: programs, and what they need to find their parts.
const SYSTEM: [&str; 12] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/matplotlibrc",
    "/etc/mime.types",
];
/// The only places that can be written. They are held in memory, and `/tmp` is as large as Lambda's.
const SCRATCH: [(&str, u64); 2] = [("/tmp", 512 << 20), ("/dev/shm", 64 << 20)];
/// Many programs look up their user, or `localhost`, so the jail has its own `passwd` and `hosts`.
/// The limit is for a fork bomb that outruns the runner's census, and counts this jail's threads.
const START: &str = r#"
    echo "sandbox:x:$UID:${GROUPS[0]}::/tmp:/bin/bash" > /tmp/.passwd
    echo "127.0.0.1 localhost sandbox" > /tmp/.hosts
    ulimit -u 1024 2>/dev/null
    exec python3 "$@"
"#;

pub(super) struct Jail {
    bwrap: PathBuf,
    /// Private folders that lie within the system's.
    hidden: Vec<PathBuf>,
}

impl Jail {
    pub(super) fn new(bwrap: PathBuf, private: &[&Path]) -> Self {
        let mut jail = Self { bwrap, hidden: Vec::new() };
        for folder in private.iter().filter_map(|folder| folder.canonicalize().ok()) {
            if jail.shows(&folder) {
                jail.hidden.push(folder);
            }
        }
        jail
    }

    pub(super) fn shows(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| {
            SYSTEM.iter().any(|folder| real.starts_with(folder))
                && !self.hidden.iter().any(|folder| real.starts_with(folder))
        })
    }

    /// Python in the jail, awaiting its arguments. All in the jail dies with this process.
    pub(super) fn python(&self) -> Command {
        let mut command = Command::new(&self.bwrap);
        command.args(["--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]);
        command.args(["--die-with-parent", "--new-session", "--hostname", "sandbox"]);
        for folder in SYSTEM {
            match Path::new(folder).read_link() {
                // Mounted a second time, `/lib` would show what is hidden in `/usr/lib`.
                Ok(target) if !folder.starts_with("/etc") => {
                    command.arg("--symlink").arg(target).arg(folder)
                }
                _ => command.args(["--ro-bind-try", folder, folder]),
            };
        }
        for folder in &self.hidden {
            command.arg("--tmpfs").arg(folder).arg("--remount-ro").arg(folder);
        }
        command.args(["--symlink", "/tmp/.passwd", "/etc/passwd"]);
        command.args(["--symlink", "/tmp/.hosts", "/etc/hosts"]);
        command.args(["--proc", "/proc", "--dev", "/dev"]);
        for (folder, bytes) in SCRATCH {
            command.args(["--size", &bytes.to_string(), "--tmpfs", folder]);
        }
        for folder in ["/proc", "/dev", "/"] {
            command.args(["--remount-ro", folder]);
        }
        command.args(["bash", "--norc", "-c", START, "bash"]);
        command
    }
}
