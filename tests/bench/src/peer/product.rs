//! Dormouse or nanobot, installed in a new home and aimed at one model.

use std::fs;
use std::net::TcpListener;
use std::process::Stdio;

use dormouse_e2e::{binary, eventually, tool};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::model::{self, Model};

const API_KEY: &str = "a-key-for-the-benchmark-and-no-other-use";

#[derive(Clone, Copy)]
pub enum Product {
    Nanobot,
    Dormouse,
}

pub struct Installation {
    product: Product,
    home: TempDir,
}

/// Killed when dropped.
pub struct Server {
    child: Child,
    url: String,
    http: reqwest::Client,
}

impl Installation {
    pub async fn new(product: Product, model: &Model) -> Self {
        let new = Self { product, home: tempfile::tempdir().unwrap() };
        match product {
            Product::Nanobot => new.onboard_nanobot(model).await,
            Product::Dormouse => {
                let home = new.home.path().join(".dormouse");
                let config = format!("{}[api]\nkey = '{API_KEY}'\n", model.config());
                fs::create_dir(&home)
                    .and_then(|()| fs::write(home.join("config.toml"), config))
                    .unwrap();
            }
        }
        new
    }

    /// What would reach beyond this machine is turned off.
    async fn onboard_nanobot(&self, model: &Model) {
        assert!(self.command().arg("onboard").status().await.unwrap().success());
        let path = self.home.path().join(".nanobot/config.json");
        let mut config: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        config["agents"]["defaults"]["provider"] = json!("custom");
        config["agents"]["defaults"]["model"] = json!(model::NAME);
        config["providers"]["custom"] = json!({ "apiBase": model.api_base(), "apiKey": "none" });
        config["tools"]["web"]["enable"] = json!(false);
        config["tools"]["cliApps"]["enable"] = json!(false);
        config["channels"]["websocket"]["enabled"] = json!(false);
        fs::write(path, config.to_string()).unwrap();
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(match self.product {
            Product::Nanobot => tool("peer/bin/nanobot"),
            Product::Dormouse => binary("dormouse"),
        });
        let log = fs::File::create(self.home.path().join("log")).unwrap();
        let kept = std::env::vars().filter(|(name, _)| name == "PATH" || name.starts_with("AWS_"));
        command.env_clear().envs(kept).env("HOME", self.home.path()).current_dir(self.home.path());
        command.env("NANOBOT_TUI_NO_DOWNLOAD", "1").env("TIKTOKEN_CACHE_DIR", tool("tokenizer"));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).kill_on_drop(true);
        command
    }

    pub async fn serve(&self) -> Server {
        let address = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).unwrap();
        let mut serve = self.command();
        match self.product {
            Product::Nanobot => {
                serve.args(["serve", "--host", "127.0.0.1", "--port", &address.port().to_string()])
            }
            Product::Dormouse => serve.args(["serve", "--listen", &address.to_string()]),
        };
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let server =
            Server { child: serve.spawn().unwrap(), url: format!("http://{address}"), http };
        let health = async || server.http.get(format!("{}/health", server.url)).send().await.ok();
        eventually("a server", health).await;
        server
    }
}

impl Server {
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().unwrap().cast_signed())
    }

    /// One turn through the OpenAI-compatible API, on the session's stored history.
    pub async fn ask(&self, session: usize) -> String {
        let message = json!({ "role": "user", "content": "What do dormice eat in the autumn?" });
        let request = json!({ "session_id": format!("s{session}"), "messages": [message] });
        let post = self.http.post(format!("{}/v1/chat/completions", self.url)).bearer_auth(API_KEY);
        let answer: Value = post.json(&request).send().await.unwrap().json().await.unwrap();
        let text = answer["choices"][0]["message"]["content"].as_str();
        text.map_or_else(|| answer.to_string(), str::to_owned)
    }
}
