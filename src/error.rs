use std::fmt::Display;
use std::path::{Path, PathBuf};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in words meant for the user.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings cannot work, or do not fit the data.
    #[error("{0}")]
    Settings(String),
    /// An input cannot be read or used.
    #[error("{}: {cause}", path.display())]
    Input {
        /// The file or folder.
        path: PathBuf,
        /// The place in it, and what is wrong there.
        cause: String,
    },
    /// A result cannot be written.
    #[error("cannot write {}: {cause}", path.display())]
    Output {
        /// The file or folder.
        path: PathBuf,
        /// Why not.
        cause: String,
    },
    /// The settings are right, but the computation has failed.
    #[error("{0}")]
    Failed(String),
    /// The GPU is absent, too small for the job, or has failed.
    #[error("GPU: {0}")]
    Gpu(String),
    /// The work was stopped through its [`Watch`](crate::Watch).
    #[error("stopped")]
    Stopped,
}

impl Error {
    pub(crate) fn input(path: &Path, cause: impl Display) -> Self {
        Self::Input { path: path.to_owned(), cause: cause.to_string() }
    }

    pub(crate) fn output(path: &Path, cause: impl Display) -> Self {
        Self::Output { path: path.to_owned(), cause: cause.to_string() }
    }
}
