//! Slash commands.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Command<'a> {
    New,
    Stop,
    Status,
    Help,
    Skill,
    Model { name: &'a str },
    Usage { days: &'a str },
    Budget { raise: &'a str },
    Pairing { arguments: &'a str },
    Goal { text: &'a str },
    Decide { code: &'a str, approved: bool },
    Memory(MemoryCommand, &'a str),
    Trigger { arguments: &'a str },
    Unknown { name: &'a str },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemoryCommand {
    Compact,
    History,
    Dream,
    DreamLog,
    DreamRestore,
    Forget,
}

/// Whether a message with this text goes to a command and not to the model.
pub fn is_command(text: &str) -> bool {
    Command::parse(text).is_some()
}

impl<'a> Command<'a> {
    /// Only `/word` is a command: `/etc/hosts` and `/ 2` are for the model.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let line = text.trim().strip_prefix('/')?;
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.len() <= 32
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
        let memory = |command| Self::Memory(command, arguments.trim());
        is_word.then(|| match name.to_ascii_lowercase().as_str() {
            "new" => Self::New,
            "stop" => Self::Stop,
            "status" => Self::Status,
            // Telegram sends /start when a chat is opened.
            "help" | "start" => Self::Help,
            "skill" | "skills" => Self::Skill,
            "model" | "models" => Self::Model { name: arguments.trim() },
            "usage" => Self::Usage { days: arguments.trim() },
            "budget" => Self::Budget { raise: arguments.trim() },
            "pairing" => Self::Pairing { arguments: arguments.trim() },
            "goal" => Self::Goal { text: arguments.trim() },
            "trigger" => Self::Trigger { arguments: arguments.trim() },
            "approve" => Self::Decide { code: arguments.trim(), approved: true },
            "deny" => Self::Decide { code: arguments.trim(), approved: false },
            "compact" => memory(MemoryCommand::Compact),
            "history" => memory(MemoryCommand::History),
            "dream" => memory(MemoryCommand::Dream),
            // Telegram allows no hyphen in a command that it lists or links.
            "dream-log" | "dream_log" => memory(MemoryCommand::DreamLog),
            "dream-restore" | "dream_restore" => memory(MemoryCommand::DreamRestore),
            "forget" => memory(MemoryCommand::Forget),
            _ => Self::Unknown { name },
        })
    }

    /// Control commands jump the line, and need no history. `/pairing` is one so that an owner
    /// need not wait behind the people whom it shuts out.
    pub(crate) fn is_control(self) -> bool {
        matches!(self, Self::New | Self::Stop | Self::Status | Self::Pairing { .. })
            || matches!(self, Self::Goal { text: "" } | Self::Decide { .. } | Self::Trigger { .. })
            || matches!(self, Self::Model { name: "" } | Self::Usage { .. } | Self::Budget { .. })
    }
}
