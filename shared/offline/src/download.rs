//! Fetching a checkpoint. A file gets its name only once its hash is right.

use std::path::Path;
use std::time::Duration;

use dormouse_net::NetError;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::Response;
use reqwest::header::LOCATION;
use sha2::{Digest, Sha256};
use tokio::fs;
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;
use url::Url;

use crate::OfflineError;
use crate::checkpoint::{Checkpoint, Contents, Part};

const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_REDIRECTS: usize = 5;
const BAR: &str = "Downloading {msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left";

/// Reads the checkpoint from `folder`, first downloading whatever is missing or damaged.
pub(crate) async fn obtain(
    checkpoint: &'static Checkpoint,
    hub: &str,
    folder: &Path,
) -> Result<Contents, OfflineError> {
    // Damage that keeps a file's size shows only on reading.
    for _ in 0..2 {
        if !checkpoint.missing_from(folder).is_empty() {
            fetch(checkpoint, hub, folder).await?;
        }
        let folder = folder.to_owned();
        if let Some(contents) = spawn_blocking(move || checkpoint.read(&folder)).await?? {
            return Ok(contents);
        }
    }
    Err(OfflineError::Damaged(folder.to_owned()))
}

async fn fetch(checkpoint: &Checkpoint, hub: &str, folder: &Path) -> Result<(), OfflineError> {
    let hub = Url::parse(&format!("{}/", hub.trim().trim_end_matches('/'))).ok();
    let hub = hub.filter(|hub| ["http", "https"].contains(&hub.scheme()));
    let hub = hub.ok_or(OfflineError::Endpoint)?;
    let _lock = lock(folder).await.map_err(OfflineError::at(folder))?;

    let Checkpoint { owner, name, revision, .. } = checkpoint;
    let missing = checkpoint.missing_from(folder);
    let bar = ProgressBar::new(missing.iter().map(|part| part.bytes).sum())
        .with_style(ProgressStyle::with_template(BAR).unwrap_or(ProgressStyle::default_bar()))
        .with_message(*name)
        .with_finish(ProgressFinish::AndClear);
    for part in missing {
        let url = hub.join(&format!("{owner}/{name}/resolve/{revision}/{}", part.name));
        let url = url.map_err(|_| OfflineError::Endpoint)?;
        // One fixed name, so that the next attempt overwrites what a killed one left.
        let partial = folder.join("partial");
        if let Err(error) = save(url, part, &partial, &bar).await {
            let _ = fs::remove_file(&partial).await;
            return Err(error);
        }
        fs::rename(&partial, folder.join(part.name)).await.map_err(OfflineError::at(folder))?;
    }
    Ok(())
}

/// Waits for any other process that is downloading into `folder`.
async fn lock(folder: &Path) -> std::io::Result<std::fs::File> {
    fs::create_dir_all(folder).await?;
    let file = fs::File::create(folder.join("lock")).await?.into_std().await;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(std::fs::TryLockError::Error(error)) => return Err(error),
            Err(std::fs::TryLockError::WouldBlock) => {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
    }
}

async fn save(url: Url, part: &Part, path: &Path, bar: &ProgressBar) -> Result<(), OfflineError> {
    let host = url.host_str().unwrap_or_default().to_owned();
    let failed = |cause| OfflineError::Download { file: part.name, host: host.clone(), cause };
    let mut response = open(url).await.map_err(failed)?;
    let mut file = fs::File::create(path).await.map_err(OfflineError::at(path))?;
    let (mut hash, mut received) = (Sha256::new(), 0);
    while let Some(chunk) = unless_idle(response.chunk()).await.map_err(failed)? {
        received += chunk.len() as u64;
        if received > part.bytes {
            return Err(failed(format!("it is larger than the expected {} bytes", part.bytes)));
        }
        hash.update(&chunk);
        file.write_all(&chunk).await.map_err(OfflineError::at(path))?;
        bar.inc(chunk.len() as u64);
    }
    if !part.matches(hash) {
        return Err(failed("it arrived incomplete or damaged".to_owned()));
    }
    file.flush().await.map_err(OfflineError::at(path))?;
    file.sync_all().await.map_err(OfflineError::at(path))
}

/// The hub sends large files from other hosts. Only a mirror's own address may be plain HTTP.
async fn open(mut url: Url) -> Result<Response, String> {
    let client = dormouse_net::client().map_err(|error| error.to_string())?;
    let hub = url.origin();
    for _ in 0..=MAX_REDIRECTS {
        let response = unless_idle(client.get(url.clone()).send()).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let location = response.headers().get(LOCATION).filter(|_| status.is_redirection());
        let next = location.and_then(|location| url.join(location.to_str().ok()?).ok());
        url = next.ok_or_else(|| format!("the server answered {status}"))?;
        if url.scheme() != "https" && url.origin() != hub {
            return Err("it was redirected to an address that is not https".to_owned());
        }
    }
    Err(format!("it was redirected more than {MAX_REDIRECTS} times"))
}

async fn unless_idle<T>(progress: impl Future<Output = reqwest::Result<T>>) -> Result<T, String> {
    let outcome = tokio::time::timeout(IDLE_TIMEOUT, progress).await;
    let outcome = outcome.map_err(|_| format!("nothing arrived for {IDLE_TIMEOUT:?}"))?;
    outcome.map_err(|error| NetError::from(error).to_string())
}
