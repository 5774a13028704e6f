//! Puts the channels of one window side by side.

use std::collections::HashMap;

use super::job::Job;
use super::spill::start_together;
use crate::io::read::{Reading, fault};
use crate::io::table::{Key, TableSettings};
use crate::prose::{bytes, count};
use crate::{Error, Result};

/// A column's encoder takes about half of this, which leaves the rest of `memory` for rows.
const MEMORY_FOR_A_COLUMN: usize = 10_000;

pub fn check_width(job: &Job, settings: &TableSettings, channels: usize) -> Result<()> {
    let (columns, limit) = (channels * settings.features.len(), job.memory / MEMORY_FOR_A_COLUMN);
    if columns <= limit {
        return Ok(());
    }
    Err(Error::Failed(format!(
        "‹wide› would give {} for {}, and the limit is {} within a ‹memory› of {}; leave out ‹wide›, choose \
        fewer ‹channels› or ‹features›, or give more ‹memory›",
        count(columns, "column"),
        count(channels, "channel"),
        count(limit, "column"),
        bytes(job.memory)
    )))
}

/// Where the table has each of the `channels`.
pub fn places(wide: &HashMap<String, usize>, channels: &[String]) -> Reading<Vec<usize>> {
    let place = |name| match wide.get(name) {
        Some(&place) => Ok(place),
        None => {
            fault!("the wide table has no columns for its channel `{name}`; start the table again with ‹overwrite›")
        }
    };
    channels.iter().map(place).collect()
}

/// The row of a wide table that is being filled.
pub struct WideRow {
    key: Option<Key>,
    values: Vec<f64>,
    filled: Vec<bool>,
}

impl WideRow {
    pub fn new(channels: usize, columns: usize) -> Self {
        Self { key: None, values: vec![f64::NAN; channels * columns], filled: vec![false; channels] }
    }

    /// Emits the row so far if this window does not belong in it.
    pub fn add(
        &mut self,
        key: Key,
        place: usize,
        values: &[f64],
        emit: impl FnOnce(Key, &[f64]) -> Result<()>,
    ) -> Result<()> {
        if self.key.is_some_and(|first| self.filled[place] || !start_together(&first, &key)) {
            self.finish(emit)?;
        }
        let joined = self.key.get_or_insert(Key { missing_samples: 0, ..key });
        joined.missing_samples += key.missing_samples;
        joined.flags |= key.flags;
        joined.label = if joined.label == key.label { key.label } else { Key::NO_LABEL };
        self.values[place * values.len()..][..values.len()].copy_from_slice(values);
        self.filled[place] = true;
        Ok(())
    }

    pub fn finish(&mut self, emit: impl FnOnce(Key, &[f64]) -> Result<()>) -> Result<()> {
        let emitted = self.key.map_or(Ok(()), |key| emit(key, &self.values));
        self.clear();
        emitted
    }

    pub fn clear(&mut self) {
        self.key = None;
        self.values.fill(f64::NAN);
        self.filled.fill(false);
    }
}
