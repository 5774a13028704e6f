//! The file that a model is saved in: a line that names its format, a checksum, and MessagePack.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::io::destination::{self, Kind, MODEL, MODEL_START};
use crate::io::table::atomic;
use crate::{Error, Result};

/// Raised when a model of this version would be misread by an earlier release.
const FORMAT_VERSION: u32 = 3;

/// A fitted classifier, regression, detector or tracker, as it is saved.
#[derive(Clone)]
pub struct Model {
    name: std::path::PathBuf,
    /// That of the body, which is kept as it was read.
    pub(crate) version: u32,
    kind: String,
    body: Vec<u8>,
}

/// What can be saved as a model.
pub trait Stored: Serialize + DeserializeOwned {
    const KIND: &str;
}

impl Model {
    pub(crate) fn of<T: Stored>(fitted: &T) -> Self {
        let body = rmp_serde::to_vec_named(fitted).expect("models are plain data");
        Self { name: "the model".into(), version: FORMAT_VERSION, kind: T::KIND.into(), body }
    }

    /// Reads a `model` file, or the one in a result's folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = if path.as_ref().is_dir() { path.as_ref().join(MODEL) } else { path.as_ref().into() };
        let bytes = std::fs::read(&path).map_err(|cause| Error::input(&path, cause))?;
        Self::parse(&bytes, &path)
    }

    /// Reads what [`Model::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse(bytes, Path::new("the model"))
    }

    fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let end = bytes.iter().take(100).position(|&byte| byte == b'\n').unwrap_or(0);
        let (line, body) = (String::from_utf8_lossy(&bytes[..end]), bytes.get(end + 1..).unwrap_or_default());
        let cause = match line.strip_prefix(MODEL_START).unwrap_or_default().split_whitespace().collect::<Vec<_>>()[..]
        {
            [version, ..] if version.parse().is_ok_and(|version: u32| version > FORMAT_VERSION) => {
                format!("its format, version {version}, needs a newer spanwise")
            }
            [version, kind, checksum] if checksum == format!("{:08x}", crc32fast::hash(body)) => {
                match version.parse() {
                    Ok(version) => {
                        return Ok(Self { name: path.into(), version, kind: kind.into(), body: body.into() });
                    }
                    Err(_) => "the model's first line is damaged".into(),
                }
            }
            [] => "it is not a spanwise model".into(),
            _ => "the model is cut short or damaged".into(),
        };
        Err(Error::input(path, cause))
    }

    /// The content of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let line = format!("{MODEL_START} {} {} {:08x}\n", self.version, self.kind, crc32fast::hash(&self.body));
        [line.as_bytes(), &self.body].concat()
    }

    /// Writes it to a file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>, overwrite: bool) -> Result<()> {
        destination::check_file(path.as_ref(), Kind::Model, overwrite, &[])?;
        atomic::write(path.as_ref(), &self.to_bytes(), overwrite)
    }

    pub(crate) fn is<T: Stored>(&self) -> bool {
        self.kind == T::KIND
    }

    pub(crate) fn decode<T: Stored>(&self) -> Result<T> {
        if !self.is::<T>() {
            let command = match self.kind.as_str() {
                "detector" => "detect ‹from›",
                "tracker" => "track ‹from›",
                _ => "predict",
            };
            return Err(Error::input(&self.name, format!("it is a {}, which `{command}` applies", self.kind)));
        }
        rmp_serde::from_slice(&self.body)
            .map_err(|cause| Error::input(&self.name, format!("the model is damaged: {cause}")))
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Model({}, {} bytes)", self.kind, self.body.len())
    }
}
