//! What a sweep computes. An analysis gets resume, shards, stations and flat memory with no code of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Result;
use crate::compute::kernel::Kernel;
use crate::io::rows::{FloatColumns, Rows, ValueColumns};
use crate::io::table::{Axis, TableSettings};

/// What a row describes: one of a window's channels, or several.
pub struct Subject {
    /// For the column `channel`.
    pub name: String,
    /// Those whose flags the row has.
    pub channels: Vec<usize>,
}

pub trait Analysis: Sync {
    /// Its columns of floats, in the order of a row's first values, and all its settings that affect a value.
    /// The sweep adds the job's.
    fn settings(&self) -> TableSettings;

    /// Unless they are of one channel each, its kernels get all channels of a station, on one time grid.
    fn rows(&self) -> Rows;

    /// Says why no kernel can be made, without making one.
    fn check(&self, samples: usize, rate: Option<f64>) -> Result<()>;

    fn shortest_window(&self, rate: f64) -> usize;

    /// Whether an unbroken stretch that is shorter than the window, but long enough, is a window of its own.
    fn takes_short_stretches(&self) -> bool {
        false
    }

    /// For a window that has passed the check. Equal arguments give the same kernel, so that it is prepared once.
    fn kernel(&self, samples: usize, rate: f64, channels: &[String]) -> Result<Arc<dyn Kernel>>;

    /// What the rows of a window describe, if they are not of one channel each.
    fn subjects(&self, channels: &[String]) -> Result<Vec<Subject>> {
        Ok(vec![Subject { name: String::new(), channels: (0..channels.len()).collect() }])
    }

    /// Splits a kernel's values for one window into rows, each with the index of its subject.
    fn split(&self, values: &[f64], subjects: usize, row: &mut dyn FnMut(usize, &[f64])) {
        values.chunks(values.len() / subjects).enumerate().for_each(|(subject, values)| row(subject, values));
    }

    /// What turns rows into Arrow columns.
    fn columns(&self) -> Box<dyn ValueColumns> {
        Box::new(FloatColumns::new(self.settings().features))
    }

    /// In Hz, for each quantity whose columns stand for frequencies.
    fn frequencies(&self, _rate: f64) -> BTreeMap<String, Vec<f64>> {
        BTreeMap::new()
    }

    /// Those of its lists, for windows of so many `samples`, or for whole recordings.
    fn axes(&self, _samples: Option<usize>, _rate: f64) -> Vec<Axis> {
        Vec::new()
    }

    /// Whether its table may rival the recordings in size, so that the sweep first sees if there is room.
    fn has_large_rows(&self) -> bool {
        false
    }

    /// Of the values of one channel's window.
    fn row_bytes(&self, _samples: usize, _rate: f64) -> u64 {
        (size_of::<f64>() * self.settings().features.len()) as u64
    }
}
