//! What the targets share. Any panic is a finding, and so is an input that takes ten seconds.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_config::{Config, ConfigError, ConfigStore, Platform};
use dormouse_core::ports::{
    Expect, File, FileError, FileInfo, FilePath, FileVersion, Files, Secrets, ServiceError,
};
use dormouse_fakes::platform::PlatformFake;
use dormouse_fakes::{
    dingtalk, discord, feishu, matrix, qq, slack, teams, telegram, wecom, weixin, whatsapp,
};
use secrecy::SecretString;
use tokio::runtime::Runtime;

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(work)
}

pub fn pick<T>(all: &[T], number: u8) -> &T {
    &all[usize::from(number) % all.len()]
}

/// `sample` with `bytes` in place of a part, so that the fuzzer starts from something sound.
pub fn splice(sample: &[u8], at: u16, length: u8, bytes: &[u8]) -> Vec<u8> {
    let (before, rest) = sample.split_at(usize::from(at) % (sample.len() + 1));
    [before, bytes, rest.get(length.into()..).unwrap_or_default()].concat()
}

/// Each platform that has a webhook, on a fake of its own, with its settings.
pub static PLATFORMS: LazyLock<Vec<(Box<dyn PlatformFake>, Platform)>> = LazyLock::new(|| {
    let fakes: [Box<dyn PlatformFake>; 11] = block_on(async {
        [
            Box::new(dingtalk::DingTalkFake::start().await) as _,
            Box::new(discord::DiscordFake::start().await) as _,
            Box::new(feishu::FeishuFake::start().await) as _,
            Box::new(matrix::MatrixFake::start().await) as _,
            Box::new(qq::QqFake::start().await) as _,
            Box::new(slack::SlackFake::start().await) as _,
            Box::new(teams::TeamsFake::start().await) as _,
            Box::new(telegram::TelegramFake::start().await) as _,
            Box::new(wecom::WeComFake::start().await) as _,
            Box::new(weixin::WeixinFake::start().await) as _,
            Box::new(whatsapp::WhatsAppFake::start().await) as _,
        ]
    });
    let with_settings = |fake: Box<dyn PlatformFake>| {
        let platform = load(fake.config().into()).unwrap().channels[fake.name()].platform.clone();
        (fake, platform)
    };
    fakes.map(with_settings).into()
});

pub fn load(config: Vec<u8>) -> Result<Config, ConfigError> {
    let (files, secrets) = (Arc::new(OneFile(config.into())), Arc::new(NoSecrets));
    block_on(ConfigStore { files, secrets, label: "config".into(), env: |_| None }.load())
}

/// A store that has the same file under every path.
pub struct OneFile(pub Bytes);

#[async_trait]
impl Files for OneFile {
    async fn get(&self, _: &FilePath, _: u64) -> Result<Option<File>, FileError> {
        Ok(Some(File { bytes: self.0.clone(), version: FileVersion("1".into()) }))
    }

    async fn put(&self, _: &FilePath, _: Bytes, _: Expect) -> Result<FileVersion, FileError> {
        panic!("a parser writes nothing")
    }

    async fn list_after(
        &self,
        _: &FilePath,
        _: &str,
        _: usize,
    ) -> Result<Vec<FileInfo>, FileError> {
        panic!("a parser lists nothing")
    }

    async fn delete(&self, _: &FilePath) -> Result<(), FileError> {
        panic!("a parser deletes nothing")
    }
}

struct NoSecrets;

#[async_trait]
impl Secrets for NoSecrets {
    async fn get(&self, _: &[String]) -> Result<BTreeMap<String, SecretString>, ServiceError> {
        Ok(BTreeMap::new())
    }

    async fn put(&self, _: &str, _: &SecretString) -> Result<(), ServiceError> {
        panic!("a parser writes nothing")
    }

    async fn delete(&self, _: &str) -> Result<(), ServiceError> {
        panic!("a parser deletes nothing")
    }
}
