use crate::ports::{FileError, ServiceError, WriteError};

/// Why a call into the core gave up. Whatever had been committed is intact.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The table, the file store or the queue failed. Trying again later may work.
    #[error("{0}")]
    Storage(String),
    /// Another runner has taken the session over, and will finish the work.
    #[error("another process took over this session")]
    Fenced,
    #[error("{0} was written by a newer Dormouse and is left untouched; upgrade to use it")]
    Newer(String),
    /// Trying again will not help.
    #[error("{0}")]
    BadInput(String),
    /// The message is over a limit, and nothing of it is stored.
    #[error("{0}")]
    TooLarge(String),
}

impl From<ServiceError> for Error {
    fn from(error: ServiceError) -> Self {
        Self::Storage(error.0)
    }
}

impl From<WriteError> for Error {
    fn from(error: WriteError) -> Self {
        Self::Storage(error.to_string())
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::Storage(error.to_string())
    }
}

/// An error and each of its sources, on one line.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
