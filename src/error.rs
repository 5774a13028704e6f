use std::fmt;
use std::io;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::spelling::{Spelling, options_in};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in words meant for the user.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The settings cannot work, or do not fit the data.
    Settings(String),
    /// An input cannot be read or used.
    Input {
        /// The file or folder.
        path: PathBuf,
        /// The place in it, and what is wrong there.
        cause: Cause,
    },
    /// A result cannot be written.
    Output {
        /// The file or folder.
        path: PathBuf,
        /// Why not.
        cause: Cause,
    },
    /// The settings are right, but the computation has failed.
    Failed(String),
    /// The GPU is absent, too small for the job, or has failed.
    Gpu(String),
    /// The work was stopped through its [`Watch`](crate::Watch).
    Stopped,
}

/// What a program needs to know to react to an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option is wrong; [`Error::option`] usually says which.
    Settings,
    /// An input does not exist.
    NotFound,
    /// Something is in the output's place already.
    AlreadyExists,
    /// The system cannot read an input, or the output cannot be written.
    Io,
    /// An input was read, but its content cannot be used.
    InvalidData,
    /// The computation has failed.
    Failed,
    /// The GPU is absent or has failed.
    Gpu,
    /// The work was stopped.
    Stopped,
}

/// Why a file cannot be read or written: a text, and the error of the system or the decoder if there is one.
#[derive(Clone, Debug)]
pub struct Cause {
    text: String,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub(crate) fn input(path: &Path, cause: impl Into<Cause>) -> Self {
        Self::Input { path: path.to_owned(), cause: cause.into() }
    }

    pub(crate) fn output(path: &Path, cause: impl Into<Cause>) -> Self {
        Self::Output { path: path.to_owned(), cause: cause.into() }
    }

    /// Its category.
    pub fn kind(&self) -> ErrorKind {
        let system = std::error::Error::source(self).and_then(|source| source.downcast_ref::<io::Error>());
        match (self, system.filter(|error| error.raw_os_error().is_some()).map(io::Error::kind)) {
            (Self::Settings(_), _) => ErrorKind::Settings,
            (Self::Input { .. }, Some(io::ErrorKind::NotFound)) => ErrorKind::NotFound,
            (Self::Input { .. }, Some(_)) => ErrorKind::Io,
            (Self::Input { .. }, None) => ErrorKind::InvalidData,
            (Self::Output { .. }, Some(io::ErrorKind::AlreadyExists)) => ErrorKind::AlreadyExists,
            (Self::Output { cause, .. }, _) if options_in(cause).any(|name| name == "overwrite") => {
                ErrorKind::AlreadyExists
            }
            (Self::Output { .. }, _) => ErrorKind::Io,
            (Self::Failed(_), _) => ErrorKind::Failed,
            (Self::Gpu(_), _) => ErrorKind::Gpu,
            (Self::Stopped, _) => ErrorKind::Stopped,
        }
    }

    /// The option that is at fault or would help, such as `fill_gaps`. If the message names several, the first.
    pub fn option(&self) -> Option<&str> {
        options_in(self.text()).next()
    }

    /// The message, with options written as the caller's interface has them.
    pub fn message(&self, spelling: Spelling) -> String {
        let text = spelling.apply(self.text());
        match self {
            Self::Input { path, .. } => format!("{}: {text}", path.display()),
            Self::Output { path, .. } => format!("cannot write {}: {text}", path.display()),
            Self::Gpu(_) => format!("GPU: {text}"),
            _ => text,
        }
    }

    /// With no path, and its options not yet spelled.
    pub(crate) fn text(&self) -> &str {
        match self {
            Self::Settings(text) | Self::Failed(text) | Self::Gpu(text) => text,
            Self::Input { cause, .. } | Self::Output { cause, .. } => cause,
            Self::Stopped => "stopped",
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message(Spelling::default()))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Input { cause, .. } | Self::Output { cause, .. } => cause.source.as_deref().map(|source| source as _),
            _ => None,
        }
    }
}

impl Cause {
    pub(crate) fn of(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let source = source.into();
        Self { text: source.to_string(), source: Some(source.into()) }
    }

    /// The same, after the place where it arose.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        Self { text: format!("{place}: {}", self.text), ..self }
    }
}

impl From<String> for Cause {
    fn from(text: String) -> Self {
        Self { text, source: None }
    }
}

impl From<&str> for Cause {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::of(error)
    }
}

impl Deref for Cause {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}
