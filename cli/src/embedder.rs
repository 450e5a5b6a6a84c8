//! The offline embedding model, if it is built in.

use std::sync::Arc;

use dormouse_config::{Config, Embeddings};
use dormouse_core::ports::Embedder;

use crate::home::Home;
use crate::output::note;

#[cfg(feature = "offline")]
fn minilm(home: &Home) -> dormouse_offline::MiniLm {
    dormouse_offline::MiniLm::new(&home.models(), dormouse_config::process_env("HF_ENDPOINT"))
}

#[cfg(feature = "offline")]
pub(crate) fn offline(home: &Home) -> Option<Arc<dyn Embedder>> {
    Some(Arc::new(minilm(home)))
}

#[cfg(not(feature = "offline"))]
pub(crate) fn offline(_: &Home) -> Option<Arc<dyn Embedder>> {
    None
}

/// If the config asks for it. A search would not wait for so long.
pub(crate) async fn download(config: &Config, home: &Home) {
    if config.tools.recall.embeddings == Embeddings::Offline
        && let Err(reason) = obtain(home).await
    {
        note("warning", format_args!("recall will search by keyword only: {reason}"));
    }
}

#[cfg(feature = "offline")]
async fn obtain(home: &Home) -> anyhow::Result<()> {
    let model = minilm(home);
    let megabytes = model.missing_bytes().div_ceil(1_000_000);
    if megabytes > 0 {
        note("note", format_args!("downloading {megabytes} MB, once, for searching by meaning."));
        model.load().await?;
    }
    Ok(())
}

#[cfg(not(feature = "offline"))]
async fn obtain(_: &Home) -> anyhow::Result<()> {
    anyhow::bail!("the offline model needs a build with `--features offline`")
}
