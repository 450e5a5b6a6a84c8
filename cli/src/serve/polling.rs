//! Runs the listeners of the channels that poll or hold a socket.

use std::convert::Infallible;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dormouse_config::Config;
use dormouse_host::{Intake, Listening, LiveConfig, PerConfig};
use tokio::task::JoinSet;

const LOCK_FILE: &str = "poll.lock";
const CHECK_EVERY: Duration = Duration::from_secs(1);

/// Dropping it stops them, as does a change of the config, which starts new ones.
pub(super) async fn run(home: PathBuf, config: Arc<LiveConfig>, intake: Arc<Intake>) -> Infallible {
    let _lock = take_turn(&home.join(LOCK_FILE)).await;
    let listeners = PerConfig::default();
    loop {
        if let Ok(current) = config.current().await {
            listeners.get(&current, async { start(&current, &intake) }).await;
        }
        tokio::time::sleep(CHECK_EVERY).await;
    }
}

/// Telegram serves one poller a bot, and others count requests or connections, so a second `serve`
/// on this home waits for the first to end.
async fn take_turn(path: &Path) -> Option<File> {
    let error = loop {
        match File::create(path).map(|file| (file.try_lock(), file)) {
            Ok((Ok(()), file)) => return Some(file),
            Ok((Err(TryLockError::WouldBlock), _)) => tokio::time::sleep(CHECK_EVERY).await,
            Ok((Err(TryLockError::Error(error)), _)) | Err(error) => break error,
        }
    };
    tracing::warn!(%error, "could not lock {}; listening regardless", path.display());
    None
}

fn start(config: &Config, intake: &Arc<Intake>) -> JoinSet<Infallible> {
    Listening::all(config, intake).into_iter().map(Listening::run).collect()
}
