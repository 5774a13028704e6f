//! What the engine asks of a device.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::kernel::Kernel;
use super::{Quality, Window};
use crate::Result;

/// Rows of one kernel, and where their results go.
pub struct Rows<'a> {
    pub kernel: &'a Arc<dyn Kernel>,
    /// By row and channel, as is the `quality`.
    pub windows: &'a [Window<'a>],
    pub values: &'a mut [f64],
    pub quality: &'a mut [Quality],
}

/// Turns chunks of windows into rows. Chunks are collected in the order of their submission.
pub trait Backend: Send {
    /// How many chunks may be submitted and not yet collected.
    fn depth(&self) -> usize;

    /// The samples that a batch should hold to keep the device busy.
    fn batch_samples(&self) -> usize;

    /// Whether a chunk of this kernel may follow those in flight.
    fn can_queue(&self, kernel: &Arc<dyn Kernel>) -> bool;

    /// Gets ready for so many rows of each kernel, and says how many of the first the next chunk holds.
    fn prepare(&mut self, waiting: &[(Arc<dyn Kernel>, usize)]) -> Result<usize>;

    fn submit(&mut self, windows: &[Window]) -> Result<()>;

    /// Finishes the oldest chunk, whose rows these are.
    fn collect(&mut self, chunk: &mut [Rows]) -> Result<()>;

    /// Forgets the chunks in flight.
    fn abandon(&mut self);

    /// Submits and collects one chunk stage by stage, with nothing overlapped.
    fn profile(&mut self, rows: Rows) -> Result<Vec<StageTime>>;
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

/// The latest few kernels of an analysis, each under what it was made for.
pub struct KernelCache<Key, K>(Mutex<Recent<(Key, Arc<K>)>>);

impl<Key, K> Default for KernelCache<Key, K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: PartialEq, K> KernelCache<Key, K> {
    /// `make` is shown the kernels that are kept, whose tables it may reuse.
    pub fn get(&self, key: Key, make: impl FnOnce(&Recent<(Key, Arc<K>)>) -> Result<K>) -> Result<Arc<K>> {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let kernel = match latest.take(|(known, _)| *known == key) {
            Some((_, kernel)) => kernel,
            None => Arc::new(make(&latest)?),
        };
        latest.keep((key, kernel.clone()));
        Ok(kernel)
    }
}
