//! What the engine asks of a device.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Result;
use crate::features::{Plan, Quality, Window};

/// Turns chunks of windows into rows. Chunks are collected in the order of their submission.
pub trait Backend: Send {
    /// How many chunks may be submitted and not yet collected.
    fn depth(&self) -> usize;

    /// The samples that a batch should hold to keep the device busy.
    fn batch_samples(&self) -> usize;

    /// Gets ready for `windows` windows of a plan, and says how many of them one chunk may hold.
    /// The plan changes only when no chunk is in flight.
    fn prepare(&mut self, plan: &Arc<Plan>, windows: usize) -> Result<usize>;

    fn submit(&mut self, windows: &[Window]) -> Result<()>;

    /// Finishes the oldest chunk, whose windows these are, into row-major `values`.
    fn collect(&mut self, windows: &[Window], values: &mut [f64], quality: &mut [Quality]) -> Result<()>;

    /// Forgets the chunks in flight.
    fn abandon(&mut self);

    /// Submits and collects one chunk stage by stage, with nothing overlapped.
    fn profile(&mut self, windows: &[Window], values: &mut [f64], quality: &mut [Quality]) -> Result<Vec<StageTime>>;
}

/// The time that one stage took.
#[derive(Clone, Debug)]
pub struct StageTime {
    pub stage: &'static str,
    /// For all the windows together.
    pub time: Duration,
}

/// Adds up time by stage, or does nothing.
#[derive(Default)]
pub struct Stopwatch {
    last: Option<Instant>,
    pub times: Vec<StageTime>,
}

impl Stopwatch {
    pub fn running() -> Self {
        Self { last: Some(Instant::now()), times: Vec::new() }
    }

    /// Gives the time since the last lap to `stage`.
    pub fn lap(&mut self, stage: &'static str) {
        let Some(last) = self.last else { return };
        let time = last.elapsed();
        match self.times.iter_mut().find(|entry| entry.stage == stage) {
            Some(entry) => entry.time += time,
            None => self.times.push(StageTime { stage, time }),
        }
        self.last = Some(Instant::now());
    }
}

/// The last few of something costly to make, for archives whose files take turns at a few rates.
pub struct Recent<T>(Vec<T>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Recent<T> {
    const KEPT: usize = 4;

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }

    pub fn take(&mut self, wanted: impl Fn(&T) -> bool) -> Option<T> {
        self.0.iter().position(wanted).map(|index| self.0.remove(index))
    }

    pub fn keep(&mut self, item: T) {
        self.0.insert(0, item);
        self.0.truncate(Self::KEPT);
    }
}
