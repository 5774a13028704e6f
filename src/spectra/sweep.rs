//! The spectra of every window of some recordings, or of an array.

use arrow_array::RecordBatch;
use ndarray::{ArrayD, ArrayView2};

use super::analysis::SpectraAnalysis;
use super::options::SpectraOptions;
use crate::compute::engine::Engine;
use crate::compute::{Quality, Run, Window};
use crate::io::rows::ListColumn;
use crate::io::table::Axis;
use crate::sweep::{self, Analysis};
use crate::{Job, Progress, Report, Result};

/// The spectra of the rows of an array.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Spectra {
    /// By window, and then by each of the `axes`. A window with a missing sample is all NaN.
    pub values: ArrayD<f32>,
    /// Time comes first where there are two.
    pub axes: Vec<Axis>,
    /// One for each window.
    pub quality: Vec<Quality>,
}

fn start(options: &SpectraOptions, run: &Run) -> Result<(SpectraAnalysis, Engine)> {
    let (analysis, mut engine) = (SpectraAnalysis::new(options)?, Engine::new(run.device, run.threads)?);
    engine.watch = run.watch.clone();
    Ok((analysis, engine))
}

/// Cuts files into windows, and writes a row for each window and channel, with its spectrum in the column `values`.
///
/// The first [`Progress`] says how large the table will be. It is an error if the disk has no room for that.
/// A file that cannot be used is skipped and listed in the report. It is an error if none can be.
///
/// ```
/// use spanwise::{Job, Length, Run, Simulation, SpectraKind, SpectraOptions};
///
/// # let folder = tempfile::tempdir()?;
/// # let (archive, table) = (folder.path().join("archive"), folder.path().join("spectrograms.parquet"));
/// let mut simulation = Simulation::default();
/// simulation.files = 1;
/// simulation.write(&archive, false, None, || {})?;
///
/// let job = Job::new([&archive], Length::Seconds(60.0), &table);
/// let options = SpectraOptions { kind: SpectraKind::Stft, segment: Some(512), ..Default::default() };
/// let report = spanwise::spectra(&job, &options, &Run::default(), |_progress| {})?;
/// assert_eq!(report.shapes[0].axes[1].length, Some(257));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn spectra(job: &Job, options: &SpectraOptions, run: &Run, progress: impl FnMut(Progress)) -> Result<Report> {
    let (analysis, mut engine) = start(options, run)?;
    sweep::to_files(&mut engine, &analysis, job, progress)
}

/// As [`spectra`], but the table comes back in at least one batch, and the job's `output` plays no part.
///
/// With `signals`, those stand in for its `inputs`: a channel for each numeric column, and perhaps a column of times.
pub fn spectra_to_memory(
    job: &Job,
    options: &SpectraOptions,
    run: &Run,
    signals: Option<RecordBatch>,
) -> Result<(Vec<RecordBatch>, Report)> {
    let (analysis, mut engine) = start(options, run)?;
    sweep::to_memory(&mut engine, &analysis, job, signals)
}

/// The spectra of each row of `windows`, of `f32` or `f64` samples taken at `rate` Hz.
///
/// ```
/// use spanwise::{Run, SpectraOptions};
///
/// let sine = ndarray::Array2::from_shape_fn((1, 6000), |(_, i)| (std::f64::consts::TAU * 0.125 * i as f64).sin());
/// let psd = spanwise::spectra_of_windows(sine.view(), 100.0, &SpectraOptions::default(), &Run::default())?;
/// let hertz = psd.axes[0].points();
/// assert_eq!((psd.values.shape(), hertz[128]), (&[1, 513][..], 12.5));
/// // The area under the density is the variance.
/// assert!((f64::from(psd.values.sum()) * hertz[1] - 0.5).abs() < 1e-5);
/// # Ok::<(), spanwise::Error>(())
/// ```
pub fn spectra_of_windows<T: Clone>(
    windows: ArrayView2<T>,
    rate: f64,
    options: &SpectraOptions,
    run: &Run,
) -> Result<Spectra>
where
    for<'a> &'a [T]: Into<Window<'a>>,
{
    let ((analysis, mut engine), (count, samples)) = (start(options, run)?, windows.dim());
    analysis.check(samples, Some(rate))?;
    let (kernel, shape) = (analysis.kernel(samples, rate, &[])?, analysis.shape(samples, rate));
    let (width, words) = (shape.iter().product::<usize>(), kernel.size().values);
    sweep::check_memory(((size_of::<f32>() * width) as u64).saturating_mul(count as u64))?;
    let windows = windows.as_standard_layout();
    let rows = Vec::from_iter(windows.outer_iter().filter_map(|row| row.to_slice().map(Into::into)));
    let found = if rows.is_empty() { Default::default() } else { engine.compute(kernel, &rows)? };
    let mut values = Vec::with_capacity(count * width);
    for (row, end) in found.values.chunks(words).zip(1..) {
        values.extend_from_slice(ListColumn::items(row));
        values.resize(end * width, f32::NAN);
    }
    let values = ArrayD::from_shape_vec([vec![count], shape].concat(), values).expect("the rows are equally long");
    Ok(Spectra { values, axes: analysis.axes(Some(samples), rate), quality: found.quality })
}
