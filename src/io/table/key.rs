//! The columns that say which window a row describes.

use bytemuck::{Pod, Zeroable};

bitflags::bitflags! {
    /// What is wrong or special about a window. The table has the names in lower case.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        const MISSING = 1;
        const CONSTANT = 2;
        const CLIPPED = 4;
        const FILLED = 8;
        const MIXED_LABEL = 16;
    }
}

/// Plain data, so that rows can wait in a file.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Key {
    pub start_sample: i64,
    /// In nanoseconds: since 1970 if `dated`, or else from the start of the recording.
    pub time: i64,
    pub samples: i64,
    pub rate: f64,
    pub missing_samples: i64,
    /// Indices into its recording's subjects and its source's labels; the label's is [`Key::NO_LABEL`] if it has none.
    pub channel: u32,
    pub label: u32,
    pub flags: u32,
    pub dated: u32,
}

/// The nearest to a time in nanoseconds.
pub fn microseconds(time: i64) -> i64 {
    time.saturating_add(500).div_euclid(1000)
}

impl Key {
    pub const NO_LABEL: u32 = u32::MAX;

    /// As the table has it, in microseconds.
    pub fn start_time(&self) -> Option<i64> {
        (self.dated != 0).then(|| microseconds(self.time))
    }
}

impl Flags {
    pub fn names(self) -> String {
        self.iter_names().map(|(name, _)| name.to_lowercase()).collect::<Vec<_>>().join(",")
    }
}
