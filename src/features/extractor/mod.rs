//! Windows in, features out, on whichever device is chosen.

#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use ndarray::{Array2, ArrayView2};
use rayon::ThreadPool;

use crate::compute::backend::{Recent, StageTime};
use crate::compute::device::{Backends, Device};
use crate::compute::gpu::Adapter;
use crate::compute::stream::{Batch, Stream};
use crate::compute::thread_pool;
use crate::features::{Band, Plan, Quality, Selection, Window};
use crate::{Error, Result, Watch};

/// What an [`Extractor`] computes, and where.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The columns. The default is the `shm` set.
    pub features: Selection,
    /// The default is everything up to half the rate.
    pub band: Option<Band>,
    /// The default is `auto`.
    pub device: Device,
    /// The default is one for each core.
    pub threads: Option<usize>,
    #[doc(hidden)]
    pub _more: crate::options::MoreToCome,
}

/// The features of some windows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Features {
    /// A row for each window and a column for each of [`Extractor::columns`]. NaN stands for undefined.
    pub values: Array2<f64>,
    /// One for each window.
    pub quality: Vec<Quality>,
}

/// Computes features. It keeps its threads, its device and its latest plans between calls.
pub struct Extractor {
    settings: Settings,
    pool: Arc<ThreadPool>,
    backends: Backends,
    planner: Planner,
    watch: Watch,
}

impl Extractor {
    /// Fails if the settings ask for a GPU and there is none.
    pub fn new(settings: Settings) -> Result<Self> {
        Self::on(Backends::new(settings.device)?, settings)
    }

    fn on(backends: Backends, settings: Settings) -> Result<Self> {
        Ok(Self {
            pool: Arc::new(thread_pool(settings.threads)?),
            backends,
            planner: Planner::new(&settings),
            watch: Watch::default(),
            settings,
        })
    }

    /// The settings that it was made with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The names of the columns.
    pub fn columns(&self) -> &[String] {
        self.settings.features.columns()
    }

    /// The adapter in use, or `None` on the CPU.
    pub fn adapter(&self) -> Option<&Adapter> {
        self.backends.adapter()
    }

    /// What the user should be told since the last call, such as that the CPU took over from a lost GPU.
    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.backends.notices)
    }

    /// A new handle by which another thread can stop the calls that follow.
    pub fn watch(&mut self) -> Watch {
        self.watch = Watch::default();
        self.current_watch()
    }

    pub(crate) fn current_watch(&self) -> Watch {
        self.watch.clone()
    }

    /// The features of each row of `windows`, of `f32` or `f64` samples taken at `rate` Hz.
    /// Rows whose samples are adjacent in memory are not copied.
    pub fn extract<T: Clone>(&mut self, windows: ArrayView2<T>, rate: f64) -> Result<Features>
    where
        for<'a> &'a [T]: Into<Window<'a>>,
    {
        let copy = (windows.strides()[1] != 1).then(|| windows.as_standard_layout());
        let view = copy.as_ref().map_or(windows.view(), |copy| copy.view());
        let rows: Vec<_> = view.outer_iter().filter_map(|row| row.to_slice().map(Into::into)).collect();
        self.extract_windows(&rows, rate)
    }

    /// The same for windows that lie anywhere. They must be equally long.
    pub fn extract_windows(&mut self, windows: &[Window], rate: f64) -> Result<Features> {
        let mut result = Features { values: Array2::zeros((0, self.columns().len())), quality: Vec::new() };
        if let Some(batch) = self.batch(windows, rate)? {
            self.expect((windows.len() * batch.plan.samples) as u64)?;
            let mut stream = self.stream(|_, features, _| {
                result = features;
                Ok(())
            });
            stream.push(batch)?;
            stream.flush()?;
        }
        Ok(result)
    }

    /// Times each stage on as many of `windows` as the device takes at once, and says how many that was.
    /// The CPU uses one thread for this.
    pub(crate) fn profile(&mut self, windows: &[Window], rate: f64) -> Result<(usize, Vec<StageTime>)> {
        let Some(Borrowed { plan, .. }) = self.batch(windows, rate)? else { return Ok((0, Vec::new())) };
        let pool = if self.adapter().is_some() { self.pool() } else { Arc::new(thread_pool(Some(1))?) };
        let backend = self.backends.active();
        pool.install(|| {
            let rows = backend.prepare(&plan, windows.len())?.min(windows.len());
            let mut values = vec![0.0; rows * plan.selection.columns().len()];
            Ok((rows, backend.profile(&windows[..rows], &mut values, &mut vec![Quality::default(); rows])?))
        })
    }

    fn batch<'a>(&mut self, windows: &'a [Window<'a>], rate: f64) -> Result<Option<Borrowed<'a>>> {
        let Some(samples) = windows.first().map(|window| window.len()) else { return Ok(None) };
        if let Some(odd) = windows.iter().position(|window| window.len() != samples) {
            return Err(Error::Settings(format!(
                "window {odd} has {} samples, but window 0 has {samples}",
                windows[odd].len()
            )));
        }
        Ok(Some(Borrowed { plan: self.planner.plan(samples, rate)?, windows }))
    }

    /// Lets `auto` move to a GPU before a job of this many samples.
    pub(crate) fn expect(&mut self, samples: u64) -> Result<()> {
        self.backends.expect(samples, self.pool.current_num_threads())
    }

    pub(crate) fn planner(&self) -> Planner {
        self.planner.clone()
    }

    pub(crate) fn pool(&self) -> Arc<ThreadPool> {
        self.pool.clone()
    }

    pub(crate) fn batch_samples(&mut self) -> usize {
        let backend = self.backends.active();
        self.pool.install(move || backend.batch_samples())
    }

    pub(crate) fn stream<B: Batch, F: FnMut(B, Features, bool) -> Result<()>>(
        &mut self,
        deliver: F,
    ) -> Stream<'_, B, F> {
        Stream::new(&mut self.backends, &self.pool, &self.watch, deliver)
    }
}

/// Makes plans, and keeps the latest few. Back ends tell plans apart by address, so clones share them.
#[derive(Clone)]
pub(crate) struct Planner {
    selection: Selection,
    band: Option<Band>,
    latest: Arc<Mutex<Recent<Arc<Plan>>>>,
}

impl Planner {
    fn new(settings: &Settings) -> Self {
        Self { selection: settings.features.clone(), band: settings.band, latest: Arc::default() }
    }

    pub fn plan(&self, samples: usize, rate: f64) -> Result<Arc<Plan>> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let plan = match latest.take(|plan| (plan.samples, plan.rate) == (samples, rate)) {
            Some(plan) => plan,
            None => {
                let reuse_from = latest.iter().find(|plan| plan.rate == rate);
                Arc::new(Plan::new(&self.selection, samples, rate, self.band, reuse_from.map(Arc::as_ref))?)
            }
        };
        latest.keep(plan.clone());
        Ok(plan)
    }
}

struct Borrowed<'a> {
    plan: Arc<Plan>,
    windows: &'a [Window<'a>],
}

impl Batch for Borrowed<'_> {
    fn parts(&self) -> Vec<(Arc<Plan>, Range<usize>)> {
        vec![(self.plan.clone(), 0..self.windows.len())]
    }

    fn windows(&self, rows: Range<usize>) -> Vec<Window<'_>> {
        self.windows[rows].to_vec()
    }
}
