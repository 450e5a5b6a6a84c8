use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use dormouse_aws::{Inlet, Resources, SdkConfig};
use dormouse_config::PlatformKind;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::emulator::Emulator;
use crate::{NESTED, TEMPLATE, Tap, binary, repository, required, show_on_failure, tool};

const NAME: &str = "test";
const EVERY_CHANNEL: &str =
    "Channels=discord,whatsapp,dingtalk,qq,wecom,weixin,teams,matrix,email,mochat";

/// template.yaml, deployed by the real SAM CLI to an emulator of its own.
pub struct Stack {
    emulator: Emulator,
}

impl Stack {
    /// With `parameters` such as `AgentTimeout=10`, and this workspace's debug binaries as its code.
    pub fn deploy(parameters: &[&str]) -> Self {
        Self::deploy_with(parameters, bootstrap)
    }

    pub(crate) fn deploy_every_channel() -> Self {
        Self::deploy(&[EVERY_CHANNEL])
    }

    /// With functions that do nothing, for tests that want its storage to themselves.
    pub fn deploy_without_code() -> Self {
        Self::deploy_with(&[], |_, _| "#!/bin/sh\n".to_owned())
    }

    fn deploy_with(parameters: &[&str], bootstrap: fn(&str, &Path) -> String) -> Self {
        let stack = Self { emulator: Emulator::start() };
        let mut template = TEMPLATE.to_owned();
        for function in ["agent", "webhook", "web"] {
            let script = stack.path(function).join("bootstrap");
            fs::create_dir(stack.path(function))
                .and_then(|()| fs::write(&script, bootstrap(function, stack.emulator.state())))
                .and_then(|()| fs::set_permissions(&script, fs::Permissions::from_mode(0o755)))
                .expect("a writable folder");
            let source = format!("CodeUri: functions/{function}\n");
            template = template.replace(&source, &format!("CodeUri: {function}\n"));
        }
        let mut build = Command::new("make");
        build.arg("--directory").arg(repository()).env("ARTIFACTS_DIR", stack.path("sandbox"));
        fs::create_dir(stack.path("sandbox")).expect("a writable folder");
        // The tests install nothing.
        required(repository().join(".tools/sandbox/installed"));
        crate::succeed(build.args(["--old-file=.tools/sandbox/installed", "build-Sandbox"]));
        template = template.replace("CodeUri: functions/sandbox", "CodeUri: sandbox");
        // The emulator checks a call on any schedule against an ARN in the group `default`.
        template = template.replace(":schedule/${Schedules}/", ":schedule/default/");
        // It checks every call to Transcribe against `*`.
        let jobs = "!Sub arn:${AWS::Partition}:transcribe:${AWS::Region}:${AWS::AccountId}\
            :transcription-job/dormouse.${AWS::StackName}.*";
        template = template.replace(jobs, "\"*\"");
        fs::write(stack.path("template.yaml"), template).expect("a writable folder");
        fs::create_dir(stack.path("infra")).expect("a writable folder");
        for (name, text) in NESTED {
            let text = text.replace("Code: ../functions/", "Code: ../");
            // A test invokes Mochat's function itself, and no other is to find it running.
            let text = text.replace("rate(1 minute)", "rate(1 minute)\n      State: DISABLED");
            fs::write(stack.path(name), text).expect("a writable folder");
        }
        stack.sam_deploy(&stack.path("template.yaml"), parameters);
        stack
    }

    /// What `sam build` left in .aws-sam, exactly as it would go to AWS.
    pub fn deploy_sam_build() -> Self {
        let template = repository().join(".aws-sam/build/template.yaml");
        assert!(template.exists(), "run `sam build` first");
        let stack = Self { emulator: Emulator::start() };
        stack.sam_deploy(&template, &[]);
        stack
    }

    fn sam_deploy(&self, template: &Path, parameters: &[&str]) {
        let mut sam = self.sam("deploy");
        sam.args(["--resolve-s3", "--capabilities", "CAPABILITY_IAM", "--no-confirm-changeset"]);
        sam.arg("--template-file").arg(template);
        if !parameters.is_empty() {
            sam.arg("--parameter-overrides").args(parameters);
        }
        crate::succeed(&mut sam);
    }

    /// Deploys the same code again, with other parameters.
    pub fn update(&self, parameters: &[&str]) {
        self.sam_deploy(&self.path("template.yaml"), parameters);
    }

    /// As `sam delete` ends. SAM itself cannot read the emulator's address for a nested template.
    pub fn delete(&self) {
        let script = format!(
            "import boto3; stacks = boto3.client('cloudformation'); \
             stacks.delete_stack(StackName='{NAME}'); \
             stacks.get_waiter('stack_delete_complete').wait(StackName='{NAME}', \
             WaiterConfig={{'Delay': 1}})"
        );
        crate::succeed(self.emulator.command(tool("sam/bin/python")).args(["-c", &script]));
    }

    fn sam(&self, command: &str) -> Command {
        let mut sam = self.emulator.command("sam");
        sam.args([command, "--stack-name", NAME]).env("SAM_CLI_POLL_DELAY", "0.5");
        sam
    }

    fn path(&self, name: &str) -> PathBuf {
        self.emulator.state().join(name)
    }

    /// `dormouse --stack NAME`.
    pub(crate) fn cli(&self) -> Command {
        let mut cli = self.emulator.command(binary("dormouse"));
        cli.args(["--stack", NAME]);
        cli
    }

    /// With an administrator's rights.
    pub fn sdk(&self) -> SdkConfig {
        self.emulator.sdk("test", "test", None)
    }

    /// With the rights of `agent`, `telegram` or another function, which must have run.
    pub fn sdk_of(&self, function: &str) -> SdkConfig {
        let keys = fs::read_to_string(self.path(&format!("{function}.keys"))).expect("a run");
        let keys: Vec<_> = keys.split_whitespace().collect();
        self.emulator.sdk(keys[0], keys[1], Some(keys[2]))
    }

    pub async fn resources(&self) -> Resources {
        Resources::of_stack(&self.sdk(), NAME).await.expect("a deployed stack")
    }

    /// Runs the function of a platform that has no webhook. It gives its answer, or its error.
    pub async fn invoke(&self, platform: &str, event: &Value) -> Result<Value, Value> {
        let inlet = self.resources().await.inlet(&self.sdk(), platform).await.unwrap();
        let Some(Inlet::Function(function)) = inlet else { panic!("{platform} has {inlet:?}") };
        let call = aws_sdk_lambda::Client::new(&self.sdk()).invoke().function_name(function);
        let ended = call.payload(event.to_string().into_bytes().into()).send().await.unwrap();
        let answer = ended.payload().and_then(|it| serde_json::from_slice(it.as_ref()).ok());
        match ended.function_error() {
            None => Ok(answer.unwrap_or_default()),
            Some(_) => Err(answer.unwrap_or_default()),
        }
    }

    /// By platform.
    pub(crate) async fn inlets(&self) -> BTreeMap<&'static str, Inlet> {
        let (resources, mut inlets) = (self.resources().await, BTreeMap::new());
        for name in PlatformKind::NAMES {
            inlets.extend(resources.inlet(&self.sdk(), name).await.unwrap().map(|it| (name, it)));
        }
        inlets
    }

    pub async fn table_name(&self) -> String {
        let tables = aws_sdk_dynamodb::Client::new(&self.sdk()).list_tables().send().await;
        tables.unwrap().table_names().first().expect("a table").clone()
    }

    /// How many versions and delete markers the bucket keeps of the keys that start with `prefix`.
    pub async fn object_versions(&self, prefix: &str) -> usize {
        let call = aws_sdk_s3::Client::new(&self.sdk()).list_object_versions().prefix(prefix);
        let page = call.bucket(self.bucket_name().await).send().await.unwrap();
        page.versions().len() + page.delete_markers().len()
    }

    /// The stack's own, and not the one that SAM keeps code in.
    pub(crate) async fn bucket_name(&self) -> String {
        let buckets = aws_sdk_s3::Client::new(&self.sdk()).list_buckets().send().await.unwrap();
        let mut names = buckets.buckets.into_iter().flatten().filter_map(|bucket| bucket.name);
        names.find(|name| name.starts_with(NAME)).expect("a bucket")
    }

    pub(crate) fn local_url(&self, function_url: &str) -> String {
        self.emulator.local_url(function_url)
    }

    /// Kills the functions' processes, as Lambda may at any time, and says if there were any.
    pub fn kill_functions(&self) -> bool {
        let functions = self.emulator.functions();
        for (pid, _) in &functions {
            kill(*pid, Signal::SIGKILL).ok();
        }
        !functions.is_empty()
    }

    /// The next invocation of each function is a cold one.
    pub async fn restart_functions(&self) {
        crate::eventually("no function to be left", async || {
            (!self.kill_functions()).then_some(())
        })
        .await;
    }

    /// So that nothing happens but what is asked for.
    pub async fn stop_tick(&self) {
        let scheduler = aws_sdk_scheduler::Client::new(&self.sdk());
        for schedule in scheduler.list_schedules().send().await.unwrap().schedules {
            let delete = scheduler.delete_schedule().set_group_name(schedule.group_name);
            delete.set_name(schedule.name).send().await.unwrap();
        }
    }

    /// The live processes of `agent`, `webhook` or `web`.
    pub fn processes(&self, function: &str) -> Vec<Pid> {
        let all = self.emulator.functions().into_iter();
        let name = format!("dormouse-{function}");
        all.filter(|(_, command)| command.ends_with(&name)).map(|(pid, _)| pid).collect()
    }

    /// Sees every call to AWS from the next process of `agent`, `telegram` or another function,
    /// and holds each for `latency`.
    pub async fn tap(&self, function: &str, latency: Duration) -> Tap {
        Tap::start(self.emulator.endpoint(), self.path(&format!("{function}.tap")), latency).await
    }

    /// Where the functions' output goes.
    pub(crate) fn log_path(&self) -> PathBuf {
        self.path("functions.log")
    }

    /// Stops the agent where it stands, so that its invocation can only time out.
    pub fn freeze_agent(&self) {
        let agents = self.processes("agent");
        assert!(!agents.is_empty(), "no agent is running");
        for pid in agents {
            kill(pid, Signal::SIGSTOP).expect("our own emulator's process");
        }
    }

    /// How many of the agent's invocations the emulator has ended for running too long.
    pub fn time_outs(&self) -> usize {
        let log = fs::read_to_string(self.path("emulator.log")).expect("a log");
        log.lines().filter(|line| line.contains("ESM") && line.contains("Task timed out")).count()
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        show_on_failure(&self.log_path());
    }
}

/// A script hands over to the binary, which spares zipping it for every stack. On the way it
/// notes the keys that the emulator made for the function's role.
fn bootstrap(function: &str, state: &Path) -> String {
    let (binary, state) = (binary(&format!("dormouse-{function}")), state.display());
    format!(
        r#"#!/bin/sh
        keys="{state}/${{DORMOUSE_PLATFORM:-{function}}}.keys"
        [ -e "$keys" ] || echo $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY $AWS_SESSION_TOKEN > "$keys"
        tap="{state}/${{DORMOUSE_PLATFORM:-{function}}}.tap"
        [ ! -e "$tap" ] || read -r AWS_ENDPOINT_URL < "$tap"
        exec "{}" >> "{state}/functions.log" 2>&1
        "#,
        binary.display()
    )
}
