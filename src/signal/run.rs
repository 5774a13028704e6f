//! Windows as they leave a recording, and what was found in their samples before anything changed those.

use std::ops::Range;

use fearless_simd::Level;
use rayon::prelude::*;

use super::filters::{Filters, detrended};
use crate::compute::condition::condition;
use crate::compute::simd::room;
use crate::compute::{Quality, Window};
use crate::io::read::{Block, Samples};

/// Samples in the least piece of work that is handed to a thread.
const TASK_SAMPLES: usize = 1 << 15;

/// Evenly spaced windows of every wanted channel. Its rows are by window, then by channel.
pub struct WindowRun {
    pub(super) block: Block,
    pub samples: usize,
    pub hop: usize,
    pub starts: Vec<Start>,
    /// Interpolated samples in each row; empty if gaps are not filled.
    pub filled: Vec<u32>,
    pub(super) filters: Filters,
    /// For each row, or for none if the samples are as they were recorded.
    pub(super) recorded: Vec<Recorded>,
}

#[derive(Clone, Copy)]
pub struct Start {
    /// The file's number for the sample, from 0.
    pub sample: u64,
    /// In nanoseconds from the recording's epoch.
    pub time: i64,
}

/// Of a window's samples as they were recorded. Filters round off a clipped peak, and blur a constant.
#[derive(Clone, Copy, Default)]
pub struct Recorded {
    pub quality: Quality,
    mean: f64,
}

/// Looks at `count` windows of about `samples` each.
pub fn judge(count: usize, samples: usize, window: impl Fn(usize) -> Samples + Sync) -> Vec<Recorded> {
    let look = |scratch: &mut Vec<f32>, number: usize| {
        let own = window(number);
        let found = condition(Level::new(), own.window(0..own.len()), false, room(scratch, own.len()));
        Recorded { quality: found.quality, mean: found.mean }
    };
    (0..count).into_par_iter().with_min_len(TASK_SAMPLES.div_ceil(samples)).map_init(Vec::new, look).collect()
}

impl WindowRun {
    pub fn channels(&self) -> usize {
        self.block.columns.len()
    }

    pub fn rows(&self) -> usize {
        self.starts.len() * self.channels()
    }

    /// Unless the row has a [replacement](Self::replacements).
    pub fn window(&self, row: usize) -> Window<'_> {
        let start = row / self.channels() * self.hop;
        self.block.columns[row % self.channels()].window(start..start + self.samples)
    }

    pub fn is_filtered(&self) -> bool {
        self.filters != Filters::default()
    }

    /// Windows may overlap, so those that are changed one by one need samples of their own: the detrended, and the
    /// constant ones that a filter has blurred. They are made a few at a time, for the sake of memory.
    pub fn replacements(&self, rows: Range<usize>) -> Vec<Option<Samples>> {
        let replacement = |row: usize| match self.recorded.get(row).filter(|_| self.is_filtered())? {
            own if own.quality.constant => {
                Some(vec![if self.filters.keeps_offset() { own.mean } else { 0.0 }; self.samples].into())
            }
            own => (self.filters.detrend && own.quality.missing_samples == 0).then(|| detrended(self.window(row))),
        };
        rows.into_par_iter().with_min_len(TASK_SAMPLES.div_ceil(self.samples)).map(replacement).collect()
    }

    /// That of the row's samples as they were recorded, given what was `found` in its window.
    pub fn quality(&self, row: usize, found: Quality) -> Quality {
        match self.recorded.get(row) {
            Some(recorded) if self.is_filtered() => recorded.quality,
            Some(recorded) => Quality { clipped: found.clipped || recorded.quality.clipped, ..found },
            None => found,
        }
    }
}
