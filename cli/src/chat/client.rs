//! Who a reply is for. A client is named `PID-RANDOM`, and on a stack `PID-RANDOM-MACHINE`.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use dormouse_core::Services;
use dormouse_core::mailbox::Mail;
use jiff::{SignedDuration, Timestamp};

const MACHINE_FILE: &str = "machine_id";
/// An open chat would have collected it several times over.
const UNCLAIMED_AFTER: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Client {
    pub name: String,
    machine: Option<String>,
    /// It collects for clients that have gone.
    inherits: bool,
}

impl Client {
    pub(crate) fn terminal(services: &Services) -> Self {
        let name = format!("{}-{}", std::process::id(), services.random.id());
        Self { name, machine: None, inherits: true }
    }

    /// One call of the SDK, which has nobody to show another's mail to.
    pub(crate) fn call(services: &Services) -> Self {
        Self { inherits: false, ..Self::terminal(services) }
    }

    /// A process id means nothing on another machine, so `home` keeps a name for this one.
    pub(crate) fn of_stack(services: &Services, home: &Path) -> Self {
        let fresh = services.random.id();
        let machine = machine(home, &fresh).unwrap_or_else(|error| {
            tracing::warn!(%error, "no later chat will collect what this one leaves unread");
            fresh
        });
        let name = format!("{}-{machine}", Self::terminal(services).name);
        Self { name, machine: Some(machine), inherits: true }
    }

    pub(crate) fn is(&self, client: Option<&str>) -> bool {
        client == Some(&self.name)
    }

    /// Whether `client` is this one, or has gone from this machine.
    pub(crate) fn stands_for(&self, client: Option<&str>) -> bool {
        let has_gone = |client: &str| {
            let pid = client.split('-').next().and_then(|pid| pid.parse().ok());
            pid.is_none_or(|pid| pid == std::process::id() || has_ended(pid))
        };
        self.is(client) || self.inherits && client.is_none_or(|it| self.is_near(it) && has_gone(it))
    }

    /// A reminder must not wait for a machine that is off, but an answer waits for its asker.
    pub(crate) fn collects(&self, mail: &Mail, now: Timestamp) -> bool {
        let client = mail.client.as_deref();
        let unclaimed = mail.answers.is_empty() && now.duration_since(mail.at) > UNCLAIMED_AFTER;
        self.stands_for(client) || unclaimed && client.is_some_and(|it| !self.is_near(it))
    }

    fn is_near(&self, client: &str) -> bool {
        self.machine.as_deref().is_none_or(|own| client.splitn(3, '-').nth(2) == Some(own))
    }
}

#[cfg(unix)]
fn has_ended(pid: u32) -> bool {
    let pid = nix::unistd::Pid::from_raw(pid.cast_signed());
    nix::sys::signal::kill(pid, None) == Err(nix::errno::Errno::ESRCH)
}

/// With no way to tell, a reply waits rather than goes to the wrong chat.
#[cfg(not(unix))]
fn has_ended(_: u32) -> bool {
    false
}

fn machine(home: &Path, fresh: &str) -> io::Result<String> {
    let path = home.join(MACHINE_FILE);
    if !path.exists() {
        dormouse_local::create_private_folder(home)?;
        let mut draft = tempfile::NamedTempFile::new_in(home)?;
        draft.write_all(fresh.as_bytes())?;
        // Of two chats that start together, the first names the machine.
        let _ = draft.persist_noclobber(&path);
    }
    Ok(fs::read_to_string(path)?.chars().filter(char::is_ascii_alphanumeric).take(64).collect())
}
