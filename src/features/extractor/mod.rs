//! Windows in, features out, on whichever device is chosen.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow_array::RecordBatch;
use ndarray::{Array2, ArrayView2, ArrayView3};

use super::analysis::FeatureAnalysis;
use super::{Band, Quality, Selection, Window};
use crate::compute::device::Device;
use crate::compute::engine::Engine;
use crate::compute::gpu::Adapter;
use crate::compute::kernel::Kernel;
use crate::io::table::ColumnName;
use crate::sweep::{Analysis, Job, Progress, Report};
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
    /// One for each window and channel.
    pub quality: Vec<Quality>,
}

/// Computes features. It keeps its threads, its device and its latest plans between calls.
pub struct Extractor {
    settings: Settings,
    analysis: FeatureAnalysis,
    pub(crate) engine: Engine,
}

impl Extractor {
    /// Fails if the settings ask for a GPU and there is none.
    pub fn new(settings: Settings) -> Result<Self> {
        let analysis = FeatureAnalysis::new(settings.features.clone(), settings.band)?;
        Ok(Self { analysis, engine: Engine::new(settings.device, settings.threads)?, settings })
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
        self.engine.adapter()
    }

    /// What the user should be told since the last call, such as that the CPU took over from a lost GPU.
    pub fn take_notices(&mut self) -> Vec<String> {
        self.engine.take_notices()
    }

    /// A new handle by which another thread can stop the calls that follow.
    pub fn watch(&mut self) -> Watch {
        self.engine.watch = Watch::default();
        self.engine.watch.clone()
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
        if self.settings.features.is_coupling() {
            return Err(Error::Settings("coupling needs windows of several channels".into()));
        }
        self.extract_rows(windows, 1, rate)
    }

    /// The features of an array of (windows, channels, samples). A window's row has the columns of
    /// [`Extractor::channel_columns`]: channel after channel, or for `coupling` pair after pair.
    pub fn extract_channels<T: Clone>(&mut self, windows: ArrayView3<T>, rate: f64) -> Result<Features>
    where
        for<'a> &'a [T]: Into<Window<'a>>,
    {
        let copy = (windows.strides()[2] != 1).then(|| windows.as_standard_layout());
        let view = copy.as_ref().map_or(windows.view(), |copy| copy.view());
        let rows: Vec<_> = view.rows().into_iter().filter_map(|row| row.to_slice().map(Into::into)).collect();
        self.extract_rows(&rows, windows.dim().1, rate)
    }

    /// The names of the columns for so many channels, which are called `0`, `1` and so on.
    pub fn channel_columns(&self, channels: usize) -> Result<Vec<String>> {
        let mut names = numbers(channels);
        if self.settings.features.is_coupling() {
            names = self.analysis.subjects(&names)?.into_iter().map(|pair| pair.name).collect();
        }
        let of = |channel| self.columns().iter().map(move |feature| ColumnName { channel, feature }.to_string());
        Ok(names.iter().map(String::as_str).flat_map(of).collect())
    }

    /// `windows` are by row and then by channel.
    fn extract_rows(&mut self, windows: &[Window], channels: usize, rate: f64) -> Result<Features> {
        if windows.is_empty() {
            return Ok(Features {
                values: Array2::zeros((0, self.channel_columns(channels)?.len())),
                quality: Vec::new(),
            });
        }
        let (found, rows) =
            (self.engine.compute(self.kernel(windows, channels, rate)?, windows)?, windows.len() / channels);
        let values = Array2::from_shape_vec((rows, found.values.len() / rows), found.values);
        Ok(Features { values: values.expect("the rows are equally long"), quality: found.quality })
    }

    fn kernel(&self, windows: &[Window], channels: usize, rate: f64) -> Result<Arc<dyn Kernel>> {
        let samples = windows[0].len();
        if let Some(odd) = windows.iter().position(|window| window.len() != samples) {
            let own = windows[odd].len();
            return Err(Error::Settings(format!("window {odd} has {own} samples, but window 0 has {samples}")));
        }
        self.analysis.check(samples, Some(rate))?;
        self.analysis.kernel(samples, rate, &numbers(channels))
    }
}

fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

/// Cuts files into windows and writes their features.
///
/// A file that cannot be used is skipped and listed in the report. It is an error if none can be.
pub fn sweep(extractor: &mut Extractor, job: &Job, progress: impl FnMut(Progress)) -> Result<Report> {
    crate::sweep::to_files(&mut extractor.engine, &extractor.analysis, job, progress)
}

/// As [`sweep`], but the table comes back in at least one batch, and the job's `output` plays no part.
///
/// With `signals`, those stand in for its `inputs`: a channel for each numeric column, and perhaps a column of times.
/// The first input, if there is one, is then only the name in the column `source`.
pub fn sweep_to_memory(
    extractor: &mut Extractor,
    job: &Job,
    signals: Option<RecordBatch>,
) -> Result<(Vec<RecordBatch>, Report)> {
    crate::sweep::to_memory(&mut extractor.engine, &extractor.analysis, job, signals)
}
