//! `deploy`, `logs` and `destroy`, run by someone who has only the deployer's policy.

use std::process::Stdio;

use dormouse_e2e::{Account, Ran, Terminal, eventually};
use dormouse_fakes::model::{FakeModel, KEY, Reply, Script};
use dormouse_fakes::platform::{Place, PlatformFake, Post};
use dormouse_fakes::telegram::TelegramFake;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

const STACK: &str = "--stack dormouse";
const PARAMETERS: &str = r#"
stack = client("cloudformation").describe_stacks(StackName="dormouse")["Stacks"][0]
print(*sorted(f"{it['ParameterKey']}={it['ParameterValue']}" for it in stack["Parameters"]))
"#;
const AGENTS_POLICIES: &str = r#"
iam = client("iam")
[role] = [it["RoleName"] for it in iam.list_roles()["Roles"] if "AgentRole" in it["RoleName"]]
for name in iam.list_role_policies(RoleName=role)["PolicyNames"]:
    print(iam.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"])
"#;
const ANOTHER_APPLICATION: &str = r#"
template = '{"Resources": {"Orders": {"Type": "AWS::SQS::Queue"}}}'
client("cloudformation").create_stack(StackName="dormouse-shop", TemplateBody=template)
"#;

fn pong() -> Script {
    Script::answer(|_| Reply::text("pong"))
}

#[track_caller]
fn says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
fn refuses(ran: Ran, reason: &str) -> String {
    assert!(ran.code == Some(1) && ran.stderr.contains(reason), "{ran:?}");
    ran.stdout
}

/// Ada's Telegram chat with the stack.
struct Chat<'a> {
    account: &'a Account,
    telegram: TelegramFake,
}

impl<'a> Chat<'a> {
    /// Connects the bot, and makes Ada its owner.
    async fn start(account: &'a Account) -> Self {
        let chat = Self { account, telegram: TelegramFake::start().await };
        chat.telegram.self_host();
        let (token, api) = (TelegramFake::TOKEN, chat.telegram.api_base());
        let connect =
            format!("DORMOUSE_TELEGRAM_TOKEN={token} {STACK} connect telegram --api-base {api}");
        let printed = account.run(&connect).await.ok();
        let code = printed.lines().rev().find_map(|line| line.strip_prefix("    ")).unwrap();
        says(&chat.ask(code).await, &["now my owner"]);
        chat
    }

    async fn ask(&self, text: &str) -> String {
        let before = self.telegram.seen(Place::Direct("ada")).len();
        let webhook = self.telegram.webhook().unwrap();
        let post = Post::direct("ada", text);
        self.account.post(webhook["url"].as_str().unwrap(), &self.telegram, &post).await;
        self.reply(before).await
    }

    /// Has `serve` poll the same bot, and answer Ada, whom it must know without a new code.
    async fn resume_locally(&self) {
        let connect = format!("DORMOUSE_TELEGRAM_TOKEN={} connect telegram", TelegramFake::TOKEN);
        self.account.run(&connect).await.ok();
        let mut serve = self.account.command("serve --listen 127.0.0.1:0");
        let _serve = serve.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let polls = async || (!self.telegram.calls("getUpdates").is_empty()).then_some(());
        eventually("polling", polls).await;
        let before = self.telegram.seen(Place::Direct("ada")).len();
        self.telegram.post(&Post::direct("ada", "are you at home?"));
        assert_eq!(self.reply(before).await, "pong");
    }

    async fn reply(&self, index: usize) -> String {
        let reply =
            async || Some(self.telegram.seen(Place::Direct("ada")).get(index)?.text.clone());
        eventually("a reply", reply).await
    }

    fn session(&self) -> String {
        format!("telegram:{}", self.telegram.user_id("ada"))
    }
}

#[tokio::test]
async fn an_archive_goes_from_deploy_to_a_local_restore_with_nothing_lost() {
    let (account, model) = (Account::with_archive(), FakeModel::bedrock(pong()).await);

    let bare = account.run("deploy --model amazon.nova-2-lite-v1:0").await;
    refuses(bare, "only through an inference profile");
    refuses(account.run("AWS_REGION=il-central-1 deploy").await, "function URLs in il-central-1");
    assert_eq!(account.inventory(), [""; 0]);

    let choice = format!("--model us.amazon.nova-2-lite-v1:0 --api-base {}", model.api_base());
    let first =
        format!("TZ=Asia/Tokyo deploy {choice} --alarm-email ada@example.com --timeout 300");
    let deployed = account.run(&first).await;
    says(&deployed.stderr, &["the archive in", "Asia/Tokyo", "us.amazon.nova-2-lite-v1:0 answers"]);
    let printed = deployed.ok();
    assert!(
        printed.lines().last().unwrap().starts_with("http") && printed.contains("connect"),
        "{printed}"
    );
    assert_eq!(model.requests().len(), 1);
    let inventory = account.inventory();
    assert_eq!(inventory.iter().filter(|it| it.starts_with("alarm ")).count(), 4, "{inventory:?}");
    assert!(inventory.contains(&"subscription ada@example.com".into()), "{inventory:?}");

    let chat = Chat::start(&account).await;
    let write = json!({ "path": "locker.txt", "content": "the code is 4711" });
    model.push(Reply::call("write_file", write));
    assert_eq!(chat.ask("my locker is 12").await, "pong");
    check_logs(&account, &chat).await;

    // From a laptop that has travelled, and with other code.
    let (webhook, parameters) =
        (chat.telegram.webhook(), account.as_administrator(PARAMETERS, &[]));
    says(&parameters, &["AgentConcurrency=5", "AgentTimeout=300", "AlarmEmail=ada@example.com"]);
    let change = "import zipfile\nzipfile.ZipFile(sys.argv[1], 'a').writestr('newer', '')";
    account.as_administrator(change, &[account.path("release/functions/webhook.zip").as_os_str()]);
    let upgraded = account.run("TZ=Europe/Paris deploy").await;
    says(&upgraded.stderr, &["is up to date", "Asia/Tokyo"]);
    upgraded.ok();
    assert_eq!(
        (chat.telegram.webhook(), account.as_administrator(PARAMETERS, &[])),
        (webhook, parameters)
    );
    assert_eq!(chat.ask("which locker?").await, "pong");
    assert!(model.requests().last().unwrap().mentions("my locker is 12"));
    assert_eq!(account.run(&format!("{STACK} chat -m remember-the-milk")).await.ok(), "pong\n");

    account.run(&format!("{STACK} export ../agent.tar.gz")).await.ok();
    let named = refuses(account.run(&format!("{STACK} destroy")).await, "nothing was deleted");
    says(
        &named,
        &["2 conversations", "The bucket dormouse-", "The secret channels/telegram/telegram/token"],
    );
    account.run(&format!("{STACK} status")).await.ok();
    account.run(&format!("{STACK} destroy --yes")).await.ok();
    assert_eq!(account.inventory(), [""; 0]);
    refuses(account.run(&format!("{STACK} destroy --yes")).await, "there is no stack `dormouse`");

    account.run("restore ../agent.tar.gz").await.ok();
    let locker = std::fs::read_to_string(account.path(".dormouse/workspace/locker.txt"));
    assert_eq!(locker.unwrap(), "the code is 4711");
    chat.resume_locally().await;
    assert!(model.requests().last().unwrap().mentions("my locker is 12"));
    // The model and the zone have come with the config.
    assert_eq!(account.run("chat -m and-now").await.ok(), "pong\n");
    let request = model.requests().pop().unwrap();
    assert!(request.mentions("remember-the-milk") && request.mentions("Tokyo"));
    assert_eq!((model.rejections(), chat.telegram.violations()), (vec![], vec![]));
}

async fn check_logs(account: &Account, chat: &Chat<'_>) {
    let logs = async |options: &str| account.run(&format!("{STACK} logs {options}")).await.ok();
    let call = eventually("the tool call's line", async || {
        let lines = logs(&format!("--json --session {}", chat.session())).await;
        let mut lines = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.find(|line| line["fields"]["tool"] == "write_file")
    });
    let turn = call.await["fields"]["turn"].as_str().unwrap().to_owned();
    let (all, of_turn) = (logs("").await, logs(&format!("--turn {turn}")).await);
    says(&all, &["telegram message received", "agent    state finished"]);
    assert!(!all.contains("locker") && !all.contains("REPORT"), "{all}");
    assert!(
        of_turn.contains("write_file") && of_turn.lines().all(|it| it.contains(&turn)),
        "{of_turn}"
    );
    says(&logs(&format!("--turn {turn} --text")).await, &["my locker is 12"]);
    assert_eq!(logs("--session telegram:0").await, "");

    let mut follow =
        account.command(&format!("{STACK} logs --follow --session {}", chat.session()));
    let mut follow = follow.stdout(Stdio::piped()).spawn().unwrap();
    let (mut lines, mut seen) = (BufReader::new(follow.stdout.take().unwrap()).lines(), Vec::new());
    let mut next = async || tokio::time::timeout(dormouse_e2e::PATIENCE, lines.next_line()).await;
    seen.extend(next().await.unwrap().unwrap());
    chat.ask("/status").await;
    chat.ask("one more").await;
    while seen.iter().filter(|line| line.contains("state=SAVE")).count() < 2 {
        let line = next().await.unwrap().unwrap().unwrap();
        assert!(!seen.contains(&line), "{line} came twice");
        seen.push(line);
    }
}

#[tokio::test]
async fn a_checkout_is_deployed_by_hand_and_a_later_stack_adopts_its_data() {
    let (account, model) = (Account::with_checkout(), FakeModel::openai(pong()).await);
    let no_quota = Script::answer(|_| Reply::error(429, "Too many tokens per day, please wait."));
    let bedrock = FakeModel::bedrock(no_quota).await;

    let at_bedrock = format!("AWS_ENDPOINT_URL_BEDROCK_RUNTIME={}", bedrock.api_base());
    let mut terminal = Terminal::run(
        &account.command(&format!("{at_bedrock} DORMOUSE_PROVIDER_KEY=for-the-first deploy")),
    );
    let address = format!("{}\r", model.api_base());
    let dialogue = [
        ("Create the stack `dormouse`", "\r"),
        ("Choose another model?", "\r"),
        ("Provider:", "custom\r"),
        ("Address of its API:", &address),
        ("Model:", "qwen3\r"),
        ("API key for custom:", &format!("{KEY}\r")),
        ("Connect a chat app?", "Not\r"),
    ];
    for (question, answer) in dialogue {
        terminal.shows(question).await;
        terminal.press(answer);
    }
    terminal.shows("it works once").await;
    let shown = terminal.text().replace('\n', "");
    says(&shown, &["the checkout in", "Too many tokens", "custom/qwen3 answers"]);
    assert!(!shown.contains(KEY) && bedrock.requests().len() == 1, "{shown}");
    terminal.leave("").await;

    // What deploy set outlasts a push of a config that does not mention it.
    std::fs::create_dir_all(account.path(".dormouse")).unwrap();
    std::fs::write(account.path(".dormouse/config.toml"), "[providers.custom]\nvision = false\n")
        .unwrap();
    let pushed = account.run(&format!("{STACK} config push")).await.ok();
    says(&pushed, &["Model:     custom/qwen3", "providers.custom.api_key"]);
    let chat = Chat::start(&account).await;
    assert_eq!(chat.ask("my locker is 12").await, "pong");

    let adopt = "--stack dormouse-2 deploy --adopt dormouse";
    refuses(account.run(adopt).await, "`dormouse` still exists");
    let terminal = Terminal::run(&account.command(&format!("{STACK} destroy --keep-data")));
    terminal.shows("Type the stack's name").await;
    terminal.leave("dormouse\r").await;
    let left = account.inventory();
    let is_data =
        |it: &String| ["table ", "bucket ", "parameter "].iter().any(|kind| it.starts_with(kind));
    assert!(left.iter().all(is_data), "{left:?}");

    // A deployment that fails after the import leaves the data to be found, under one name.
    let broken = "sed -i.good s/AWS::Logs::MetricFilter/AWS::Logs::Nothing/ template.yaml";
    account.shell(broken).await.ok();
    refuses(account.run(adopt).await, "no data was lost");
    let marks = Vec::from_iter(account.inventory().into_iter().filter(|it| it.contains("/data/")));
    assert!(marks.len() == 1 && marks[0].contains("/dormouse-2/data/"), "{marks:?}");
    account.shell("mv template.yaml.good template.yaml").await.ok();
    says(
        &account.run("--stack dormouse-2 deploy").await.ok(),
        &["dormouse --stack dormouse-2 connect telegram"],
    );
    let old_webhook = chat.telegram.webhook();
    account.run("--stack dormouse-2 connect telegram").await.ok();
    assert_ne!(chat.telegram.webhook(), old_webhook);
    assert_eq!(chat.ask("which locker?").await, "pong");
    assert!(model.requests().last().unwrap().mentions("my locker is 12"));
    // The old name no longer leads to the data.
    refuses(account.run(&format!("{STACK} destroy --yes")).await, "there is no stack");

    // As `sam delete` leaves it. The same name adopts unasked.
    account.as_administrator("client('cloudformation').delete_stack(StackName='dormouse-2')", &[]);
    let gone =
        async || (!account.inventory().iter().any(|it| it.starts_with("queue "))).then_some(());
    eventually("the stack's deletion", gone).await;
    let again = account.run("--stack dormouse-2 deploy").await;
    says(&again.stderr, &["adopting what `dormouse-2` left", "custom/qwen3 answers"]);
    account.run("--stack dormouse-2 destroy --yes").await.ok();
    assert_eq!(account.inventory(), [""; 0]);

    account.as_administrator(ANOTHER_APPLICATION, &[]);
    for command in ["deploy", "destroy --yes"] {
        refuses(
            account.run(&format!("--stack dormouse-shop {command}")).await,
            "is not Dormouse's",
        );
    }
    refuses(account.run("--stack other deploy").await, "AccessDenied");
    assert_eq!(account.inventory().len(), 1);
}

#[tokio::test]
async fn sams_guide_needs_only_a_name_and_consent_and_deploy_upgrades_its_stack() {
    let account = Account::with_checkout();
    let answers = format!("dormouse{}{}{}", "\n".repeat(10), "y\n".repeat(5), "\n".repeat(3));
    let guided =
        format!("rm samconfig.toml; sam build && printf '{answers}' | sam deploy --guided");
    says(&account.shell(&guided).await.ok(), &["dormouse --stack dormouse open"]);

    let upgraded = account.run("deploy --no-model-call --timezone Asia/Shanghai").await;
    says(&upgraded.stderr, &["3 turns at once", "is up to date", "Asia/Shanghai", "not tried"]);

    let bare = account.inventory();
    account.run("deploy --no-model-call --channels=Mochat,email").await.ok();
    let mut gained = account.inventory();
    gained.retain(|it| !bare.contains(it));
    let count = |kind| gained.iter().filter(|it| it.starts_with(kind)).count();
    assert_eq!(["function ", "logs ", "schedule "].map(count), [2, 2, 1], "{gained:?}");
    says(&account.as_administrator(AGENTS_POLICIES, &[]), &["ses:SendEmail"]);
    account.run("deploy --no-model-call --channels=").await.ok();
    assert!(account.inventory().iter().all(|it| bare.contains(it) || it.starts_with("code ")));
    assert!(!account.as_administrator(AGENTS_POLICIES, &[]).contains("ses:"));

    account.run(&format!("{STACK} destroy --yes")).await.ok();
    assert_eq!(account.inventory(), [""; 0]);
}
