//! The commands that `connect` registers. Discord delivers no others.

use serde_json::{Value, json};

pub(super) const ASK: &str = "ask";

const SLASH_COMMAND: u8 = 1;
const MESSAGE_COMMAND: u8 = 3;
const TEXT_OPTION: u8 = 3;
const FILE_OPTION: u8 = 11;

/// An option's name and description.
type Argument = Option<(&'static str, &'static str)>;

const CODE: Argument = Some(("code", "The request's code"));
const CHANGE: Argument = Some(("change", "Which change"));

/// The agent's own, each with all its arguments in one option.
const COMMANDS: [(&str, &str, Argument); 19] = [
    ("new", "Start a new conversation", None),
    ("stop", "Stop the reply under way", None),
    ("status", "Show what is going on", None),
    ("help", "List the commands", None),
    ("model", "Show the models, or choose one", Some(("name", "The model for this chat"))),
    ("usage", "Show what has been spent", Some(("days", "How many days back"))),
    ("budget", "Show or raise today's limit", Some(("amount", "The amount"))),
    ("goal", "Set or show a goal to keep working on", Some(("text", "The goal"))),
    ("skill", "List my skills", None),
    ("history", "Show the last messages", Some(("count", "How many"))),
    ("compact", "Summarise the conversation", None),
    ("dream", "Update my memory now", None),
    ("dream-log", "Show a change to my memory", CHANGE),
    ("dream-restore", "Undo a change to my memory", CHANGE),
    ("forget", "Erase what I remember here", Some(("confirmation", "What I asked you to send"))),
    ("approve", "Allow a call that I asked about", CODE),
    ("deny", "Refuse a call that I asked about", CODE),
    ("trigger", "Let another system start a turn here", Some(("action", "What to do"))),
    ("pairing", "Choose who may talk to me", Some(("action", "Such as: approve CODE"))),
];

pub(super) fn definitions() -> Value {
    let option = |kind: u8, name: &str, description: &str, required: bool| json!({ "type": kind, "name": name, "description": description, "required": required });
    let mut asked = vec![option(TEXT_OPTION, "prompt", "Your message", true)];
    asked.extend(["file", "file2", "file3"].map(|it| option(FILE_OPTION, it, "A file", false)));

    let mut all = vec![
        command(SLASH_COMMAND, ASK, "Say something to me", asked),
        command(MESSAGE_COMMAND, "Ask about this", "", Vec::new()),
    ];
    all.extend(COMMANDS.map(|(name, does, argument)| {
        let argument = argument.map(|(name, means)| option(TEXT_OPTION, name, means, false));
        command(SLASH_COMMAND, name, does, Vec::from_iter(argument))
    }));
    all.into()
}

/// For servers that have added the bot, and direct chats with it: it cannot post anywhere else.
fn command(kind: u8, name: &str, description: &str, options: Vec<Value>) -> Value {
    let mut command = json!({
        "type": kind, "name": name, "description": description,
        "integration_types": [0], "contexts": [0, 1],
    });
    if let Some(fields) = command.as_object_mut().filter(|_| !options.is_empty()) {
        fields.insert("options".into(), options.into());
    }
    command
}
