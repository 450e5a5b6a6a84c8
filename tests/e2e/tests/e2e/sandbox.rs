//! Real programs, from a chat message to a file in the chat.

use std::io::Cursor;
use std::path::PathBuf;
use std::process::Command;

use calamine::{Reader, Xlsx};
use dormouse_e2e::{Bot, Kind, OWNER, eventually, on_both};
use dormouse_fakes::model::{Reply, ToolResult};
use dormouse_fakes::platform::{Place, PlatformFake, Post, UploadKind};
use serde_json::{Value, json};

on_both!(a_spreadsheet_is_analysed_and_a_result_file_comes_back);

const MAKE_SALES: &str = "
import io, sys, openpyxl
book = openpyxl.Workbook()
book.active.append(['Region', 'Units', 'Price'])
for units in range(1, 301):
    book.active.append([['North', 'Süd', '东'][units % 3], units, 2.5])
book.save(file := io.BytesIO())
sys.stdout.buffer.write(file.getvalue())
";

const ANALYSE: &str = "python3 - attachments/*.xlsx <<'END'
import collections, sys, openpyxl
totals = collections.Counter()
for region, units, price in list(openpyxl.load_workbook(sys.argv[1]).active.values)[1:]:
    totals[region] += units * price
book = openpyxl.Workbook()
for row in totals.most_common():
    book.active.append(row)
book.save('totals.xlsx')
print('best:', totals.most_common()[0][0])
END";

/// Has the model make this call, and gives its result.
async fn run(bot: &Bot, arguments: Value) -> ToolResult {
    bot.model.push(Reply::call("sandbox", arguments));
    bot.say("run it").await;
    bot.target.settled().await;
    bot.model.requests().pop().unwrap().last_results()[0].clone()
}

async fn a_spreadsheet_is_analysed_and_a_result_file_comes_back(kind: Kind) {
    let bot = Bot::start(kind).await;
    let sales = Command::new("/usr/bin/python3").args(["-c", MAKE_SALES]).output().unwrap();
    assert!(sales.status.success(), "run `make test`, which installs openpyxl: {sales:?}");
    let analyse = json!({ "command": ANALYSE, "files": ["attachments"] });
    bot.model.push(Reply::call("sandbox", analyse));
    bot.model.push(Reply::call("message", json!({ "content": "Done.", "media": ["totals.xlsx"] })));

    let post = Post::direct(OWNER, "Revenue by region, please");
    let post = post.with(UploadKind::Document, "sales.xlsx", Some(sales.stdout));
    bot.target.post(&bot.telegram, &post).await;

    assert!(bot.replies().await.contains(&"pong".into()));
    let result = bot.model.requests()[1].last_results()[0].text.clone();
    assert!(result.ends_with("Output:\nbest: North\n"), "{result}");
    let files = bot.telegram.seen(Place::Direct(OWNER)).into_iter().filter_map(|seen| seen.file);
    let [(name, bytes)] = Vec::from_iter(files).try_into().unwrap();
    assert_eq!(name, "totals.xlsx");
    let sheet = Xlsx::new(Cursor::new(bytes)).unwrap().worksheet_range_at(0).unwrap().unwrap();
    let rows = Vec::from_iter(sheet.rows().map(|row| format!("{} {}", row[0], row[1])));
    // 2.5 times 3 + 6 + ... + 300, and then 100 and 200 units fewer.
    assert_eq!(rows, ["North 37875", "东 37625", "Süd 37375"]);

    // It is the owners' alone.
    let ben = bot.telegram.user_id("ben");
    bot.target.configure(&format!("{}allow_from = ['{ben}']\n", bot.config())).await;
    bot.model.push(Reply::call("sandbox", json!({ "command": "touch ran" })));
    bot.target.post(&bot.telegram, &Post::direct("ben", "run it")).await;
    bot.target.settled().await;
    let refusal = bot.model.requests().pop().unwrap().last_results()[0].text.clone();
    assert!(refusal.contains("There is no tool `sandbox`"), "{refusal}");
}

#[tokio::test]
async fn the_function_moves_files_beyond_the_payload_limit_and_outlives_an_endless_loop() {
    let bot = Bot::start(Kind::Deployed).await;
    let endless = run(&bot, json!({ "command": "while :; do sleep 1; done", "timeout": 1 })).await;
    assert!(endless.text.contains("Stopped at the timeout of 1 s"), "{}", endless.text);

    let mut large = vec![0; 7 << 20];
    fastrand::Rng::with_seed(1).fill(&mut large);
    bot.target.put_file("workspace/large", large.clone()).await;
    let copied = run(&bot, json!({ "command": "cp large copy; env", "files": ["large"] })).await;

    assert!(bot.target.file("workspace/copy").await == Some(large), "{}", copied.text);
    assert_eq!(bot.target.files("sandbox").await.len(), 2);
    assert!(copied.text.contains("PATH=") && !copied.text.contains("AWS_"), "{}", copied.text);
}

#[tokio::test]
async fn a_command_cut_off_by_a_crash_is_cleaned_up_and_not_run_again() {
    let mut bot = Bot::start(Kind::Local).await;
    bot.target.configure(&format!("{}[tools.sandbox]\nhost_shell = true\n", bot.config())).await;
    let runs = tempfile::NamedTempFile::new().unwrap();
    let command = format!("echo $PWD >> {:?}; sleep 200 && echo done", runs.path());
    bot.model.push(Reply::call("sandbox", json!({ "command": command, "timeout": 240 })));
    let folders = || std::fs::read_to_string(&runs).unwrap();

    bot.say("run it").await;
    let started = async || folders().strip_suffix('\n').map(PathBuf::from);
    let folder = eventually("the command to start", started).await;
    bot.target.crash_and_restart().await;

    assert_eq!(bot.replies().await, ["pong"]);
    let result = bot.model.requests().pop().unwrap().last_results()[0].text.clone();
    assert!(result.contains("outcome unknown"), "{result}");
    assert_eq!(folders().lines().count(), 1);
    eventually("its folder to go", async || (!folder.exists()).then_some(())).await;
}
