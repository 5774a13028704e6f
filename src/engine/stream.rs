//! Keeps a back end supplied with chunks, and hands on each batch's rows in order.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ndarray::Array2;
use rayon::ThreadPool;

use super::Features;
use super::device::Backends;
use crate::backend::Backend;
use crate::features::{Plan, Quality, Window};
use crate::{Result, Watch};

/// For each thread of the CPU: about a third of a second.
const SAMPLES_BETWEEN_CHECKS: usize = 1 << 24;

/// Windows of one plan, in storage that the batch keeps alive until their rows are done.
pub trait Batch {
    fn plan(&self) -> &Arc<Plan>;
    fn rows(&self) -> usize;
    fn windows(&self, rows: Range<usize>) -> Vec<Window<'_>>;
}

pub struct Stream<'a, B, F> {
    backends: &'a mut Backends,
    pool: &'a ThreadPool,
    watch: &'a Watch,
    /// Takes a batch, its rows, and whether the GPU is in use.
    deliver: F,
    /// The batches with chunks in flight, oldest first, and the rows of each chunk.
    open: VecDeque<(B, Features)>,
    chunks: VecDeque<Range<usize>>,
}

impl<'a, B: Batch, F: FnMut(B, Features, bool) -> Result<()>> Stream<'a, B, F> {
    pub(super) fn new(backends: &'a mut Backends, pool: &'a ThreadPool, watch: &'a Watch, deliver: F) -> Self {
        backends.active().abandon();
        Self { backends, pool, watch, deliver, open: VecDeque::new(), chunks: VecDeque::new() }
    }

    /// Starts on a batch that is not empty. Earlier ones may be delivered meanwhile.
    pub fn push(&mut self, batch: B) -> Result<()> {
        let (plan, rows) = (batch.plan().clone(), batch.rows());
        if self.open.back().is_some_and(|(last, _)| !Arc::ptr_eq(last.plan(), &plan)) {
            self.flush()?;
        }
        self.backends.account(rows * plan.samples)?;
        let values = Array2::zeros((rows, plan.selection.columns().len()));
        self.open.push_back((batch, Features { values, quality: vec![Quality::default(); rows] }));
        let mut next = 0;
        while next < rows {
            let capacity = attempt(self.backends, self.pool, &plan, |backend| backend.prepare(&plan, rows))?;
            self.watch.check()?;
            let soon_done = self.pool.current_num_threads() * SAMPLES_BETWEEN_CHECKS.div_ceil(plan.samples);
            let chunk = next..rows.min(next + if self.on_gpu() { capacity } else { capacity.min(soon_done) });
            let windows = self.open.back().expect("the batch is open until its last chunk").0.windows(chunk.clone());
            attempt(self.backends, self.pool, &plan, |backend| backend.submit(&windows))?;
            next = chunk.end;
            self.chunks.push_back(chunk);
            while self.chunks.len() >= self.backends.active().depth() {
                self.collect_oldest()?;
            }
        }
        Ok(())
    }

    pub fn on_gpu(&self) -> bool {
        self.backends.adapter().is_some()
    }

    /// Delivers every batch.
    pub fn flush(&mut self) -> Result<()> {
        while !self.chunks.is_empty() {
            self.collect_oldest()?;
        }
        Ok(())
    }

    fn collect_oldest(&mut self) -> Result<()> {
        let (Some(chunk), Some((batch, features))) = (self.chunks.pop_front(), self.open.front_mut()) else {
            return Ok(());
        };
        let (windows, width) = (batch.windows(chunk.clone()), features.values.ncols());
        let values = features.values.as_slice_mut().expect("a new array is in row order");
        let (values, quality) =
            (&mut values[chunk.start * width..chunk.end * width], &mut features.quality[chunk.clone()]);
        attempt(self.backends, self.pool, batch.plan(), |backend| backend.collect(&windows, values, quality))?;
        match self.open.pop_front_if(|(batch, _)| chunk.end == batch.rows()) {
            Some((batch, features)) => (self.deliver)(batch, features, self.backends.adapter().is_some()),
            None => Ok(()),
        }
    }
}

/// Runs `step` on the active back end, and again on the CPU if that takes over. The CPU works only
/// when a chunk is collected, so it needs nothing of what the GPU had in flight.
fn attempt<T: Send>(
    backends: &mut Backends,
    pool: &ThreadPool,
    plan: &Arc<Plan>,
    mut step: impl FnMut(&mut dyn Backend) -> Result<T> + Send,
) -> Result<T> {
    pool.install(|| {
        step(backends.active()).or_else(|error| {
            backends.fall_back(error)?;
            backends.active().prepare(plan, 1)?;
            step(backends.active())
        })
    })
}
