//! One turn of `serve` at a usual size of each thing that grows, and at ten times that.

use std::time::Instant;

use dormouse_e2e::{Bot, Kind, OWNER};
use dormouse_fakes::model::{Gate, Reply};
use dormouse_fakes::platform::{Post, UploadKind};
use serde_json::json;

use crate::process::capped;
use crate::report::{millis, row, table};

pub async fn run() {
    table("Growth", &["A turn with", "Usual", "Ten times"]);
    compare("1,000 stored messages", 1000, history).await;
    compare("100 files, which it lists and searches", 100, workspace).await;
    compare("A CSV attachment of 2 MB, which it reads", 2_000_000, attachment).await;
    compare("5 jobs, which it lists", 5, jobs).await;
}

/// What a turn is sent, the calls that it makes, and words that their results must hold.
struct Task(Post, Option<(Reply, String)>);

async fn compare(name: &str, usual: usize, prepare: impl AsyncFn(&Bot, usize) -> Task) {
    let mut cells = Vec::new();
    for size in [usual, usual * 10] {
        let mut bot = Bot::start(Kind::Local).await;
        let Task(post, calls) = prepare(&bot, size).await;
        bot.target.crash_and_restart().await;
        bot.say("hello").await;
        bot.replies().await;
        let (calls, expected) = calls.unzip();
        let gate = Gate::new();
        calls
            .into_iter()
            .chain([Reply::text("Done.").held(&gate)])
            .for_each(|it| bot.model.push(it));
        let turn = async {
            let began = Instant::now();
            bot.target.post(&bot.telegram, &post).await;
            gate.reached().await;
            began.elapsed()
        };
        let (time, peak) = capped(bot.target.agent_process(), f64::INFINITY, turn).await;
        gate.release();
        let told = format!("{:?}", bot.model.requests().pop().unwrap().last_results());
        assert!(expected.is_none_or(|words| told.contains(&words)), "{told:.2000}");
        cells.push(format!("{:.0} ms, {peak:.0} MiB", millis(time)));
    }
    row(&[name, &cells[0], &cells[1]]);
}

fn go_on() -> Post {
    Post::direct(OWNER, "go on")
}

async fn history(bot: &Bot, messages: usize) -> Task {
    bot.store_history(messages as u64).await;
    Task(go_on(), None)
}

async fn workspace(bot: &Bot, files: usize) -> Task {
    for number in 1..=files {
        let text = format!("{}needle {number}\n", "A line of notes.\n".repeat(250));
        bot.target.put_file(&format!("workspace/notes/{}/{number}.md", number % 20), text).await;
    }
    let needle = format!("needle {files}");
    let calls = Reply::call("list_dir", json!({ "path": ".", "recursive": true }))
        .and_call("grep", json!({ "pattern": needle, "output_mode": "content" }));
    Task(go_on(), Some((calls, needle)))
}

async fn attachment(bot: &Bot, bytes: usize) -> Task {
    let line = "2027-01-01,hazelnuts,12,3.50,kept cool\n";
    let table = line.repeat(bytes / line.len()).into_bytes();
    // Where a turn saves it has a date and a digest in it, so the same file is read from here.
    bot.target.put_file("workspace/stock.csv", table.clone()).await;
    let read = Reply::call("read_file", json!({ "path": "stock.csv" }));
    Task(
        go_on().with(UploadKind::Document, "stock.csv", Some(table)),
        Some((read, "hazelnuts".into())),
    )
}

async fn jobs(bot: &Bot, count: usize) -> Task {
    let job =
        |number| json!({ "action": "add", "message": format!("chore {number}"), "at": "48h" });
    for numbers in Vec::from_iter(1..=count).chunks(25) {
        let add = |calls: Reply, number| calls.and_call("cron", job(number));
        bot.results_of(numbers.iter().copied().fold(Reply::text(""), add)).await;
    }
    Task(
        go_on(),
        Some((Reply::call("cron", json!({ "action": "list" })), format!("chore {count}"))),
    )
}
