//! Finds what to deploy, and has the SAM CLI build and deploy it.

use std::collections::VecDeque;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, bail, ensure};
use dormouse_admin::DESCRIPTION;
use dormouse_core::text;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::Command;

use super::progress::{spinner, step};
use crate::output::note;

const TEMPLATE: &str = "template.yaml";
/// The one that the tests run. Older ones may not know all that the template uses.
const TESTED_VERSION: (u32, u32) = (1, 170);
const LINES_ON_FAILURE: usize = 25;

pub(super) struct Sam {
    /// The text of template.yaml.
    pub template: String,
    folder: PathBuf,
    /// As opposed to an archive, whose functions are built.
    is_checkout: bool,
    /// With what `make tools` installs first.
    path: OsString,
    verbose: bool,
}

impl Sam {
    pub(super) fn find(named: Option<&Path>, verbose: bool) -> anyhow::Result<Self> {
        let folders: Vec<PathBuf> = match named {
            Some(folder) => vec![std::path::absolute(folder)?],
            None => {
                let program = env::current_exe().map(followed).unwrap_or_default();
                let current = env::current_dir().unwrap_or_default();
                program.parent().into_iter().chain(current.ancestors()).map(Into::into).collect()
            }
        };
        let ours = |folder: PathBuf| {
            let template = text::decode(&std::fs::read(folder.join(TEMPLATE)).ok()?);
            template
                .contains(&format!("\nDescription: {DESCRIPTION}"))
                .then_some((folder, template))
        };
        let Some((folder, template)) = folders.into_iter().find_map(ours) else {
            let place = named.map(|folder| format!("in {}", folder.display()));
            bail!(
                "Dormouse's {TEMPLATE} is not {}, so there is nothing to deploy\n\
                 run this in a clone of the repository, or unpack a release archive (which needs \
                 no Rust) and run the `dormouse` in it; --from DIR names either",
                place.as_deref().unwrap_or("beside this program or in the current folder")
            )
        };
        let usual = env::var_os("PATH").unwrap_or_default();
        let tools = folder.join(".tools/sam/bin");
        let path = env::join_paths([tools].into_iter().chain(env::split_paths(&usual)));
        let is_checkout = !template.contains(".zip");
        Ok(Self { template, folder, is_checkout, path: path.unwrap_or(usual), verbose })
    }

    /// Describes what it found.
    pub(super) async fn check_tools(&self) -> anyhow::Result<String> {
        let folder = self.folder.display();
        let how_to_get_sam = match self.is_checkout {
            true => format!("run `make tools` in {folder}"),
            false => "install it, as with `pipx install aws-sam-cli` or `brew install aws-sam-cli`"
                .into(),
        };
        let mut needed = vec![("sam", how_to_get_sam.as_str())];
        if self.is_checkout {
            let archive = "install it, or deploy a release archive, which is already built";
            needed.extend([
                ("cargo-lambda", &*how_to_get_sam),
                ("cargo", archive),
                ("make", archive),
            ]);
        }
        needed.retain(|(program, _)| self.program(program).is_none());
        let missing = needed.iter().map(|(name, remedy)| format!("`{name}` is missing; {remedy}"));
        ensure!(needed.is_empty(), "{}", Vec::from_iter(missing).join("\n"));

        let printed = self.sam()?.arg("--version").output().await.context("cannot run `sam`")?;
        let printed = text::decode(&printed.stdout);
        let version = printed.split_whitespace().last().unwrap_or_default();
        let mut numbers = version.split('.').map_while(|number| number.parse::<u32>().ok());
        let Some(found) = numbers.next().zip(numbers.next()) else {
            bail!("`sam --version` gave no version, so it is not the SAM CLI; {how_to_get_sam}")
        };
        if found < TESTED_VERSION {
            let (major, minor) = TESTED_VERSION;
            note(
                "warning",
                format_args!("should SAM {version} fail, update it to {major}.{minor}"),
            );
        }
        let kind = if self.is_checkout { "checkout" } else { "archive" };
        Ok(format!("SAM CLI {version}, and the {kind} in {folder}"))
    }

    /// Gives the template to deploy.
    pub(super) async fn build(&self) -> anyhow::Result<PathBuf> {
        if !self.is_checkout {
            return Ok(self.folder.join(TEMPLATE));
        }
        let task = "Building the functions (the first time takes 10 to 30 minutes)";
        self.run(task, self.sam()?.arg("build")).await?;
        step("Functions", "built");
        Ok(self.folder.join(".aws-sam/build").join(TEMPLATE))
    }

    pub(super) async fn deploy(
        &self,
        template: &Path,
        stack: &str,
        region: &str,
        parameters: &[String],
    ) -> anyhow::Result<()> {
        let mut sam = self.sam()?;
        sam.arg("deploy").arg("--template-file").arg(template);
        sam.args(["--stack-name", stack, "--region", region, "--resolve-s3", "--s3-prefix", stack]);
        sam.args(["--capabilities", "CAPABILITY_IAM"]);
        sam.args(["--no-confirm-changeset", "--no-fail-on-empty-changeset", "--no-progressbar"]);
        // What `--guided` saved in samconfig.toml may be for another account or stack.
        sam.args(["--config-env", "dormouse-deploy"]);
        if !parameters.is_empty() {
            sam.arg("--parameter-overrides").args(parameters);
        }
        self.run("Deploying (a few minutes)", &mut sam).await
    }

    fn program(&self, name: &str) -> Option<PathBuf> {
        which::which_in_global(name, Some(&self.path)).ok()?.next()
    }

    fn sam(&self) -> anyhow::Result<Command> {
        let mut sam = Command::new(self.program("sam").context("`sam` is missing")?);
        sam.current_dir(&self.folder).env("PATH", &self.path).env("PYTHONUNBUFFERED", "1");
        sam.stdin(Stdio::null()).kill_on_drop(true);
        Ok(sam)
    }

    /// Shows its latest line, and after a failure its last ones.
    async fn run(&self, task: &str, sam: &mut Command) -> anyhow::Result<()> {
        if self.verbose {
            let status =
                sam.stdout(std::io::stderr()).status().await.context("cannot run `sam`")?;
            ensure!(status.success(), "SAM failed, as it says above");
            return Ok(());
        }
        let child = sam.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child.context("cannot run `sam`")?;
        let (spinner, last) = (spinner(task), std::sync::Mutex::new(VecDeque::new()));
        let show = |line: String| {
            spinner.set_message(text::one_line(&line, 200));
            if let Ok(mut last) = last.lock() {
                last.push_back(line);
                if last.len() > LINES_ON_FAILURE {
                    last.pop_front();
                }
            }
        };
        tokio::join!(each_line(child.stdout.take(), &show), each_line(child.stderr.take(), &show));
        let status = child.wait().await?;
        let last = Vec::from(last.into_inner().unwrap_or_default()).join("\n");
        ensure!(
            status.success(),
            "SAM failed; --verbose shows more than these last lines:\n{last}"
        );
        Ok(())
    }
}

/// The archive's program may have been linked into a folder on the path.
fn followed(program: PathBuf) -> PathBuf {
    if program.is_symlink() { program.canonicalize().unwrap_or(program) } else { program }
}

/// Skips blank lines and the rules of tables.
async fn each_line(output: Option<impl AsyncRead + Unpin>, show: &impl Fn(String)) {
    let Some(output) = output else { return };
    let mut lines = BufReader::new(output).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        if line.chars().any(char::is_alphanumeric) {
            show(line.trim_end().to_owned());
        }
    }
}
