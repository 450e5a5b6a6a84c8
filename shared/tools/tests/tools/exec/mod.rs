//! `exec`, with a real interpreter process.

mod allow_list;
mod curl;
mod encodings;
mod files;
mod limits;

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_config::ExecConfig;
use dormouse_core::ports::{
    Child, Expect, File, FileError, FileInfo, FilePath, FileVersion, Files, SeenFiles, Tool,
    ToolContext,
};
use dormouse_core::workspace::Workspace;
use dormouse_local::Folder;
use dormouse_net::GuardedClient;
use dormouse_tools::{BUILTIN_FILES, Exec};
use serde_json::{Value, json};

use crate::bench::Bench;

#[test]
#[ignore = "not a test: the other tests start it as their interpreter"]
fn interpreter() {
    dormouse_tools::serve_shell();
}

type Hook = Box<dyn Fn(&str) -> Result<(), FileError> + Send + Sync>;

/// Notes each call, such as `get workspace/a.txt`, and lets a test act just before it.
struct Watched {
    folder: Folder,
    calls: Mutex<Vec<String>>,
    hook: Mutex<Option<Hook>>,
}

impl Watched {
    fn note(&self, verb: &str, path: &FilePath) -> Result<&Folder, FileError> {
        let call = format!("{verb} {path}");
        self.hook.lock().unwrap().as_ref().map_or(Ok(()), |hook| hook(&call))?;
        self.calls.lock().unwrap().push(call);
        Ok(&self.folder)
    }
}

#[async_trait]
impl Files for Watched {
    async fn get(&self, path: &FilePath, max: u64) -> Result<Option<File>, FileError> {
        self.note("get", path)?.get(path, max).await
    }

    async fn put(
        &self,
        path: &FilePath,
        new: Bytes,
        old: Expect,
    ) -> Result<FileVersion, FileError> {
        self.note("put", path)?.put(path, new, old).await
    }

    async fn list_after(
        &self,
        at: &FilePath,
        _: &str,
        _: usize,
    ) -> Result<Vec<FileInfo>, FileError> {
        panic!("the shell listed everything below {at}")
    }

    async fn children(&self, folder: &FilePath, max: usize) -> Result<Vec<Child>, FileError> {
        self.note("list", folder)?.children(folder, max).await
    }

    async fn delete(&self, path: &FilePath) -> Result<(), FileError> {
        self.note("delete", path)?.delete(path).await
    }
}

struct Shell {
    bench: Bench,
    config: ExecConfig,
    network: GuardedClient,
    seen: SeenFiles,
    files: Arc<Watched>,
}

impl Shell {
    fn new() -> Self {
        let bench = Bench::new();
        let (config, network, seen, calls, hook) = Default::default();
        let files = Arc::new(Watched { folder: Folder::new(bench.home.path()), calls, hook });
        Self { bench, config, network, seen, files }
    }

    fn tool(&self) -> Exec {
        let launch = &["exec::interpreter", "--exact", "--ignored"];
        Exec::new(self.config.clone(), self.network.clone()).launched_with(launch)
    }

    fn workspace(&self) -> Workspace {
        Workspace::new(self.files.clone(), BUILTIN_FILES, &self.bench.scope, &self.bench.sender)
    }

    async fn call(&mut self, arguments: Value) -> Result<String, String> {
        let Bench { scope, sender, route, .. } = &self.bench;
        let (tool, workspace) = (self.tool(), &self.workspace());
        jsonschema::validate(&tool.spec().parameters.to_value(), &arguments).unwrap();
        let (seen, meter) = (&self.seen, &dormouse_fakes::meter::FakeMeter::default());
        let context = ToolContext { key: "k".into(), workspace, scope, seen, sender, route, meter };
        let output = tool.run(arguments, &context).await.map_err(|error| error.0)?;
        self.seen.extend(output.seen);
        Ok(output.text)
    }

    /// The whole result of a script that runs to its end.
    async fn run(&mut self, command: &str) -> String {
        let result = self.call(json!({ "command": command })).await;
        result.unwrap_or_else(|error| panic!("{command}\n{error}"))
    }

    /// Runs each script, and then reports all that printed something else.
    async fn check(&mut self, cases: &[(&str, &str)]) {
        let mut wrong = String::new();
        for (command, expected) in cases {
            let result = self.call(json!({ "command": command })).await.unwrap_or_else(|it| it);
            if result != format!("{expected}\nExit code: 0") {
                wrong += &format!("$ {command}\n{result}\n--- expected:\n{expected}\n\n");
            }
        }
        assert!(wrong.is_empty(), "{wrong}");
    }

    /// The store's calls since this was last asked, sorted.
    fn calls(&self) -> Vec<String> {
        let mut calls = std::mem::take(&mut *self.files.calls.lock().unwrap());
        calls.sort();
        calls
    }

    fn before_calls(&self, hook: impl Fn(&str) -> Result<(), FileError> + Send + Sync + 'static) {
        *self.files.hook.lock().unwrap() = Some(Box::new(hook));
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected `{part}` in:\n{text}");
}

#[tokio::test]
async fn everyday_scripts_print_what_bash_prints() {
    let mut shell = Shell::new();
    shell.bench.put("data/sales.csv", "item,n\ntea,2\n茶,5\ntea,3\n");
    shell.bench.put("data/a b.json", r#"{"items": [{"id": 1}, {"id": 2}]}"#);
    shell
        .check(&[
            (
                "awk -F, 'NR > 1 {s[$1] += $2} END {for (k in s) print k, s[k]}' data/*.csv | sort",
                "tea 5\n茶 5",
            ),
            (
                "sed 1d data/sales.csv | cut -d, -f1 | sort | uniq -c | sort -rn | head -1",
                "      2 tea",
            ),
            ("jq -c '[.items[].id] | add' 'data/a b.json'", "3"),
            (
                "tail -n +2 data/*.csv | { while IFS=, read a b; do ((n += b)); done; echo $n; }",
                "10",
            ),
            ("find data -type f | sort", "data/a b.json\ndata/sales.csv"),
            ("grep -rn 茶 data; rg -c tea data/sales.csv", "data/sales.csv:3:茶,5\n2"),
            ("find data -name '*.csv' | xargs wc -l", "4 data/sales.csv"),
            ("diff <(echo a) <(echo a) && cat <<END\n$((6 * 7))\nEND", "42"),
            ("cat nothing 2>/dev/null || echo none; head -c 9 /dev/urandom | wc -c", "none\n9"),
            (
                "printf '#!/bin/bash\\necho $1\\n' > s.sh; chmod +x s.sh; ./s.sh hi; sh s.sh ho",
                "hi\nho",
            ),
            (
                "tar czf d.tgz data; mkdir out; tar xzf d.tgz -C out; ls out/data",
                "a b.json\nsales.csv",
            ),
            ("f=$(mktemp); seq 3 > $f; tac $f | tr -d '\\n'; rm $f", "321"),
            ("yes | head -2; (sleep 0.1; echo b) & wait", "y\ny\nb"),
            ("date -u -d @86400 +%F; echo 'a: 1' | yq .a", "1970-01-02\n1"),
            ("echo {a,b}{1..2}; echo {1..200}{1..200} | wc -w", "a1 a2 b1 b2\n40000"),
            ("echo {1..10000} {0..99999..100} {a..z} | wc -w", "11026"),
            ("cd data; x=1; pwd", "/data"),
            ("echo $PWD$x; command -v jq > /dev/null && echo found", "/\nfound"),
        ])
        .await;
}

#[tokio::test]
async fn a_result_has_both_streams_and_the_exit_code() {
    let mut shell = Shell::new();
    shell.bench.put("a/b.txt", "");
    let ran = shell.run("echo out; echo err >&2; exit 3").await;
    assert_eq!(ran, "out\nSTDERR:\nerr\nExit code: 3");
    assert_has(&shell.run("python3 -V").await, "python3: command not found");
    assert_has(
        &shell.call(json!({"command": "if then"})).await.unwrap_or_else(|it| it),
        "syntax error",
    );
    assert_eq!(shell.run(r"printf 'a\033[0m\0\377'").await.chars().find(|c| *c < '\n'), None);

    let listed = shell.call(json!({"command": "ls", "working_dir": "a/"})).await;
    assert_eq!(listed.unwrap(), "b.txt\nExit code: 0");
    for (folder, cause) in [("a/b.txt", "no folder"), ("b", "no folder"), ("..", "outside")] {
        let refused = shell.call(json!({"command": "ls", "working_dir": folder})).await;
        assert_has(&refused.unwrap_err(), cause);
    }

    let long = json!({"command": "seq -f 茶%g 9000; echo oh >&2", "max_output_chars": 100});
    let long = shell.call(long).await.unwrap();
    assert!(
        long.starts_with("茶1\n") && long.ends_with("茶9000\nSTDERR:\noh\nExit code: 0"),
        "{long}"
    );
    assert!(long.contains("characters left out") && long.chars().count() < 200, "{long}");
}
