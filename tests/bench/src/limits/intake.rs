//! The functions that take messages in, at the largest that each accepts.

use dormouse_e2e::{Bot, Kind, OWNER, Target, config, template};
use dormouse_fakes::email::EmailFake;
use dormouse_fakes::model::{FakeModel, Reply, Script};
use dormouse_fakes::platform::{Post, UploadKind};
use reqwest::Method;
use serde_json::{Value, json};

use super::{LARGEST_FILE, MIB, filled, try_out};

const API_KEY: &str = "a-key-for-the-benchmark-and-no-other-use";
const UPLOAD_PART: usize = 3 * MIB;
/// As `infra/channel.yaml` has it.
const MAIL_CAP: f64 = 512.0;

pub async fn run() {
    let cap = template()["Globals"]["Function"]["MemorySize"].as_f64().unwrap();
    webhook(cap).await;
    web(cap).await;
    mail().await;
}

/// Just under `bytes`, in the shape that takes the most memory once parsed.
fn padded(mut json: Value, bytes: usize) -> Vec<u8> {
    let room = bytes - json.to_string().len() - 20;
    json["padding"] = json!(vec![json!({ "": 0 }); room / r#"{"":0},"#.len()]);
    json.to_string().into_bytes()
}

async fn webhook(cap: f64) {
    let bot = Bot::start(Kind::Deployed).await;
    bot.target.stack().restart_functions().await;
    bot.say("hello").await;
    bot.replies().await;
    let mut message = bot.message("ping");
    message.body = padded(serde_json::from_slice(&message.body).unwrap(), MIB);
    let pid = bot.target.stack().processes("webhook")[0];
    let sent = async {
        bot.target.deliver("telegram", &message).await;
        bot.replies().await.join(" ")
    };
    try_out("Webhook: 1 MiB, padded with tiny JSON objects", pid, cap, "pong pong", sent).await;
}

async fn web(cap: f64) {
    let bot = Bot::start(Kind::Deployed).await;
    bot.target.configure(&format!("{}[api]\nkey = '{API_KEY}'\n", bot.config())).await;
    bot.target.stack().restart_functions().await;
    let browser = bot.target.browser().await;
    let pid = bot.target.stack().processes("web")[0];

    let uploaded = async {
        let (file, mut uploads) = (filled("text", LARGEST_FILE), Vec::new());
        for number in 0..10 {
            let id = format!("{number:032}");
            for (part, bytes) in file.chunks(UPLOAD_PART).enumerate() {
                let put = browser.request(Method::PUT, &format!("app/uploads?id={id}&part={part}"));
                put.body(bytes.to_vec()).send().await.unwrap().error_for_status().unwrap();
            }
            uploads.push(json!({ "id": id, "name": format!("{number}.txt"), "size": file.len() }));
        }
        let message = json!({ "id": "1", "text": "files", "uploads": uploads });
        browser.ok(Method::POST, "app/chat/messages?id=web:1", message).await;
        bot.target.settled().await;
        format!("{} files", bot.target.files("workspace/attachments").await.len())
    };
    try_out("Web: ten uploads of 20 MiB", pid, cap, "10 files", uploaded).await;

    let asked = async {
        let request = json!({ "messages": [{ "role": "user", "content": "ping" }] });
        let post = bot.target.stranger(Method::POST, "v1/chat/completions").bearer_auth(API_KEY);
        let post = post.header("content-type", "application/json").body(padded(request, 4 * MIB));
        post.send().await.unwrap().text().await.unwrap()
    };
    try_out("Web: an API request of 4 MiB, padded likewise", pid, cap, "pong", asked).await;
}

async fn mail() {
    let model = FakeModel::bedrock(Script::answer(|_| Reply::text("pong"))).await;
    let ses = EmailFake::ses().await;
    let target = Target::start(Kind::Deployed, &config(&model, &[&ses], OWNER)).await;
    target.stack().restart_functions().await;
    target.post(&ses, &Post::direct(OWNER, "hello")).await;
    target.settled().await;
    // Base64 and its line breaks make 40 MB of these.
    let attach =
        |post: Post, name| post.with(UploadKind::Document, name, Some(vec![7; 14_500_000]));
    let mail = ["a.bin", "b.bin"].into_iter().fold(Post::direct(OWNER, "files"), attach);
    let pid = target.stack().processes("webhook")[0];
    let sent = async {
        target.post(&ses, &mail).await;
        target.settled().await;
        format!("{} files", target.files("workspace/attachments").await.len())
    };
    try_out("Email: a mail of 40 MB", pid, MAIL_CAP, "2 files", sent).await;
}
