use dormouse_core::ports::ToolError;

/// Runs `work` on another thread. Going through a large file takes seconds, in which the turn must
/// still renew its lease and hear /stop.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ToolError> {
    let failed = |_| ToolError("The tool failed, and changed nothing.".into());
    tokio::task::spawn_blocking(work).await.map_err(failed)
}
