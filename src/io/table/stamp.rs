//! What a part of a folder records of each file behind it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A file as it was when its rows were made. Version 1 has only the fields up to `labels`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub source: String,
    /// From the table's folder.
    pub path: StoredPath,
    pub bytes: u64,
    /// In nanoseconds since 1970.
    pub modified: i64,
    /// The times that its windows span, and a digest of the labels within them.
    pub span: [i64; 2],
    pub labels: u32,
    /// Unix's time of the last change, which no program can set back, and the file's number on its disk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inode: Option<(i64, u64)>,
    /// The file's name, where `source` has a number after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<Member>,
    #[serde(default)]
    pub id: u64,
    #[serde(default)]
    pub rows: u64,
    /// The stamps whose rows this one's take the place of. They are void even while they are still on the disk.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<u64>,
    /// The file has no rows of its own, since another stamp has them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counted_in: Option<CountedIn>,
    #[serde(default)]
    pub content: Option<Content>,
    /// In a table whose rows join the files of a station.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub station: Option<StationStamp>,
}

/// What a later run needs to join a file with others, without opening it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StationStamp {
    /// One for each of its recordings, unless they cannot join any others.
    pub traces: Vec<TraceStamp>,
    /// A digest of all that its rows owe to other files. `None` if it stands alone.
    pub plan: Option<u64>,
    /// The digests of the other files that its rows hold.
    pub companions: Vec<u64>,
}

/// Channels that share a clock. Times are in nanoseconds: since 1970 if it is `dated`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TraceStamp {
    /// Among the file's.
    pub channels: std::ops::Range<usize>,
    pub rate: f64,
    pub dated: bool,
    /// The same for files with the same labels.
    pub labels: u64,
    /// Its start, and its start plus its length, which for text is a guess.
    pub nominal_span: [i64; 2],
    /// A digest of its first samples, if they vary.
    pub head: Option<u64>,
    /// Known once it has been read as part of a station.
    pub extent: Option<Extent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    /// The times of its earliest and latest sample.
    pub span: [i64; 2],
    /// The same of each unbroken stretch that is long enough for a window.
    pub stretches: Vec<[i64; 2]>,
}

impl TraceStamp {
    pub fn span(&self) -> [i64; 2] {
        self.extent.as_ref().map_or(self.nominal_span, |extent| extent.span)
    }

    pub fn stretches(&self) -> &[[i64; 2]] {
        self.extent.as_ref().map_or(std::slice::from_ref(&self.nominal_span), |extent| &extent.stretches)
    }
}

/// A recording's name in a ZIP archive, and the number of recordings there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub of: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CountedIn {
    Original(u64),
    LongerRecording(u64),
}

/// What tells one recording from another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// Of the earliest and the latest sample, in nanoseconds since 1970.
    pub dates: Option<[i64; 2]>,
    /// The key of its channels' names in the part's `channel_lists`.
    pub channels: u64,
    /// Of all stamps, channels and samples. Unknown for rows of version 1.
    pub digest: Option<u64>,
    /// For each group of channels with one clock.
    pub starts: Vec<Start>,
    /// For rows of version 1, which are recognised by their values: a digest of the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_row: Option<u64>,
}

/// How a longer recording is recognised as this one, grown: the digest of its first samples, their number, and the
/// digest of all but the last, which may have been half written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start(pub u64, pub u64, pub u64);

/// JSON has no spelling for a name that is not UTF-8.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum StoredPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl Default for StoredPath {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl StoredPath {
    pub fn new(path: &Path) -> Self {
        path.to_str()
            .map_or_else(|| Self::Bytes(path.as_os_str().as_encoded_bytes().into()), |text| Self::Text(text.into()))
    }

    pub fn to_path(&self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            #[cfg(unix)]
            Self::Bytes(bytes) => <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into(),
            #[cfg(not(unix))]
            Self::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned().into(),
        }
    }
}

impl Stamp {
    /// The path below the input.
    pub fn name(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.source)
    }

    pub fn plan(&self) -> Option<u64> {
        self.station.as_ref()?.plan
    }

    /// Whether the table holds its samples, in its own rows or in those of its station.
    pub fn is_in_rows(&self) -> bool {
        self.rows > 0 || (self.plan().is_some() && self.counted_in.is_none())
    }

    pub fn digest(&self) -> Option<u64> {
        self.content.as_ref()?.digest
    }

    pub fn dates(&self) -> Option<[i64; 2]> {
        self.content.as_ref()?.dates
    }

    pub fn starts(&self) -> &[Start] {
        self.content.as_ref().map_or(&[], |content| &content.starts)
    }
}

/// The hash of everything in a stamp. It is part of the stored format.
pub fn digest(seed: u64, bytes: &[u8]) -> u64 {
    twox_hash::XxHash64::oneshot(seed, bytes)
}
