//! Keeps a back end supplied with chunks, and hands on each batch's rows in order.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ndarray::Array2;
use rayon::ThreadPool;

use super::device::Backends;
use crate::Features;
use crate::compute::backend::Backend;
use crate::features::cpu::Part;
use crate::features::{Plan, Quality, Window};
use crate::{Result, Watch};

/// For each thread of the CPU: about a third of a second.
const SAMPLES_BETWEEN_CHECKS: usize = 1 << 24;

/// Windows in storage that the batch keeps alive until their rows are done.
pub trait Batch {
    /// The runs of rows that share a plan. There is at least one, and none is empty.
    fn parts(&self) -> Vec<(Arc<Plan>, Range<usize>)>;
    fn windows(&self, rows: Range<usize>) -> Vec<Window<'_>>;
}

pub struct Stream<'a, B, F> {
    backends: &'a mut Backends,
    pool: &'a ThreadPool,
    watch: &'a Watch,
    /// Takes a batch, its rows, and whether the GPU is in use.
    deliver: F,
    /// The batches with chunks in flight, oldest first, and the plan and rows of each chunk.
    open: VecDeque<(B, Features)>,
    chunks: VecDeque<(Arc<Plan>, Range<usize>)>,
}

impl<'a, B: Batch, F: FnMut(B, Features, bool) -> Result<()>> Stream<'a, B, F> {
    pub fn new(backends: &'a mut Backends, pool: &'a ThreadPool, watch: &'a Watch, deliver: F) -> Self {
        backends.active().abandon();
        Self { backends, pool, watch, deliver, open: VecDeque::new(), chunks: VecDeque::new() }
    }

    /// Starts on a batch. Earlier ones may be delivered meanwhile.
    pub fn push(&mut self, batch: B) -> Result<()> {
        let parts = batch.parts();
        let (rows, width) = (parts[parts.len() - 1].1.end, parts[0].0.selection.columns().len());
        let features = Features { values: Array2::zeros((rows, width)), quality: vec![Quality::default(); rows] };
        if parts.len() > 1 && !self.on_gpu() {
            return self.side_by_side(batch, &parts, features);
        }
        self.open.push_back((batch, features));
        parts.into_iter().try_for_each(|(plan, rows)| self.submit(&plan, rows))
    }

    /// Rows of the latest batch.
    fn submit(&mut self, plan: &Arc<Plan>, mut rows: Range<usize>) -> Result<()> {
        if self.chunks.back().is_some_and(|(last, _)| !Arc::ptr_eq(last, plan)) {
            self.flush()?;
        }
        let count = rows.len();
        self.backends.account(count * plan.samples)?;
        while !rows.is_empty() {
            let capacity = attempt(self.backends, self.pool, plan, |backend| backend.prepare(plan, count))?;
            self.watch.check()?;
            let soon_done = self.pool.current_num_threads() * SAMPLES_BETWEEN_CHECKS.div_ceil(plan.samples);
            let capacity = if self.on_gpu() { capacity } else { capacity.min(soon_done) };
            let chunk = rows.start..rows.start + rows.len().min(capacity);
            let windows = self.open.back().expect("the batch is open until its last chunk").0.windows(chunk.clone());
            attempt(self.backends, self.pool, plan, |backend| backend.submit(&windows))?;
            rows.start = chunk.end;
            self.chunks.push_back((plan.clone(), chunk));
            while self.chunks.len() >= self.backends.active().depth() {
                self.collect_oldest()?;
            }
        }
        Ok(())
    }

    /// The CPU can take several plans at once.
    fn side_by_side(&mut self, batch: B, parts: &[(Arc<Plan>, Range<usize>)], mut features: Features) -> Result<()> {
        self.flush()?;
        let (windows, width) = (batch.windows(0..features.quality.len()), features.values.ncols());
        let mut values = features.values.as_slice_mut().expect("a new array is in row order");
        let mut quality = &mut features.quality[..];
        let parts = parts.iter().filter_map(|(plan, rows)| {
            let (values, quality) = (values.split_off_mut(..rows.len() * width)?, quality.split_off_mut(..rows.len())?);
            Some(Part { plan, windows: &windows[rows.clone()], values, quality })
        });
        let cpu = self.backends.cpu();
        self.pool.install(|| cpu.compute(parts.collect()));
        (self.deliver)(batch, features, false)
    }

    fn collect_oldest(&mut self) -> Result<()> {
        let (Some((plan, chunk)), Some((batch, features))) = (self.chunks.pop_front(), self.open.front_mut()) else {
            return Ok(());
        };
        let (windows, width) = (batch.windows(chunk.clone()), features.values.ncols());
        let values = features.values.as_slice_mut().expect("a new array is in row order");
        let (values, quality) =
            (&mut values[chunk.start * width..chunk.end * width], &mut features.quality[chunk.clone()]);
        attempt(self.backends, self.pool, &plan, |backend| backend.collect(&windows, values, quality))?;
        match self.open.pop_front_if(|(_, features)| chunk.end == features.quality.len()) {
            Some((batch, features)) => (self.deliver)(batch, features, self.backends.adapter().is_some()),
            None => Ok(()),
        }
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
