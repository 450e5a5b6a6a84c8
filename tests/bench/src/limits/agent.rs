//! The agent function, with the largest files and the most calls that a turn may have.

use std::io::Cursor;

use axum::routing::get;
use dormouse_e2e::{Bot, Kind, OWNER, template};
use dormouse_fakes::Server;
use dormouse_fakes::documents::docx;
use dormouse_fakes::model::Reply;
use dormouse_fakes::platform::{Post, UploadKind};
use image::{ImageFormat, RgbImage};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::{LARGEST_FILE, MIB, filled, try_out};

/// Just within what may be decoded.
fn picture(format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    RgbImage::new(8400, 6400).write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn calls(tool: &str, arguments: impl IntoIterator<Item = Value>) -> Reply {
    arguments.into_iter().fold(Reply::text(""), |reply, it| reply.and_call(tool, it))
}

fn reads(paths: &[&str]) -> Reply {
    calls("read_file", paths.iter().map(|path| json!({ "path": path })))
}

fn exec(command: &str) -> Reply {
    calls("exec", [json!({ "command": command, "timeout": 200 })])
}

pub async fn run() {
    let cap = template()["Parameters"]["AgentMemory"]["Default"].as_f64().unwrap();
    let text = filled("A line of plain text, as long as most are.\n", LARGEST_FILE);
    let served = text[..8 * MIB].to_vec();
    let site = Server::start(
        axum::Router::new().route("/text", get(async || String::from_utf8(served).unwrap())),
    )
    .await;
    let bot = Bot::start(Kind::Deployed).await;
    let network =
        format!("[network]\nallow_private = ['{}']\n", site.url().trim_start_matches("http://"));
    bot.target.configure(&(bot.config() + &network)).await;
    for (name, bytes) in [
        ("text.txt", text.clone()),
        ("breaks.txt", filled("\r\n", LARGEST_FILE)),
        ("table.csv", filled("1,2,3,4,5,6,7,8,9,0\n", LARGEST_FILE)),
        ("swollen.docx", docx(&"<a/>".repeat(6 * MIB), &[])),
        ("photo.jpg", picture(ImageFormat::Jpeg)),
        ("photo.png", picture(ImageFormat::Png)),
    ] {
        bot.target.put_file(&format!("workspace/{name}"), bytes).await;
    }
    for number in 0..16 {
        bot.target.put_file(&format!("workspace/many/{number}.txt"), &text[..2 * MIB]).await;
    }
    let (line, refused) = ("plain text", "over 384 MiB");
    let fetch = json!({ "url": format!("{}/text", site.url()) });
    let edit = json!({ "path": "text.txt", "old_text": "plain", "new_text": "PLAIN", "replace_all": true });
    let cases = [
        ("32 reads of a 20 MiB text", reads(&["text.txt"; 32]), line),
        ("8 reads of 10 million empty lines", reads(&["breaks.txt"; 8]), "offset"),
        ("8 reads of a 20 MiB table", reads(&["table.csv"; 8]), "1,2,3"),
        ("a document that exhausts its reader", reads(&["swollen.docx"]), refused),
        ("two pictures of 54 megapixels", reads(&["photo.jpg", "photo.png"]), "photo.png"),
        (
            "that document beside those pictures and 5 texts",
            reads(&[&["swollen.docx", "photo.jpg", "photo.png"][..], &["text.txt"; 5]].concat()),
            refused,
        ),
        (
            "that document beside 7 such tables",
            reads(&[&["swollen.docx"][..], &["table.csv"; 7]].concat()),
            refused,
        ),
        (
            "8 searches of 32 MiB",
            calls("grep", vec![json!({ "pattern": "long as", "path": "many" }); 8]),
            "many/",
        ),
        ("8 fetches of 8 MiB of text", calls("web_fetch", vec![fetch; 8]), line),
        ("a script that exhausts its shell", exec("jq -n '[range(1e9)] | length'"), "limit"),
        (
            "a script that writes 60 MiB",
            exec("for n in 1 2 3; do cp text.txt copy$n; done; ls"),
            "copy3",
        ),
        (
            "20 MiB through the sandbox and back",
            calls("sandbox", [json!({ "command": "cp text.txt back.txt", "files": ["text.txt"] })]),
            "back.txt",
        ),
        (
            "sending a 20 MiB file",
            calls("message", [json!({ "content": "Here.", "media": ["text.txt"] })]),
            "Queued",
        ),
        ("an edit of every line of 20 MiB", calls("edit_file", [edit]), "text.txt"),
    ];

    for (name, calls, expected) in cases {
        let told = async { bot.results_of(calls).await.join(" | ") };
        try_out(&format!("Agent: {name}"), afresh(&bot).await, cap, expected, told).await;
    }
    let upload = |post: Post, number| {
        post.with(UploadKind::Document, &format!("{number}.txt"), Some(text[..20_000_000].to_vec()))
    };
    let album = (0..10).fold(Post::direct(OWNER, "files"), upload);
    let sent = async {
        bot.target.post(&bot.telegram, &album).await;
        bot.replies().await;
        format!("{} files", bot.target.files("workspace/attachments").await.len())
    };
    try_out("Agent: an album of ten files of 20 MB", afresh(&bot).await, cap, "10 files", sent)
        .await;
}

/// A new process, in a new conversation.
async fn afresh(bot: &Bot) -> Pid {
    bot.quiet().await;
    bot.target.stack().restart_functions().await;
    bot.say("/new").await;
    bot.replies().await;
    bot.target.agent_process()
}
