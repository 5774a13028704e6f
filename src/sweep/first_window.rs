//! The samples of a job's first window, for a picture of it.

use arrow_array::RecordBatch;

use super::file::{Context, Event};
use super::plan::{self, Ends};
use super::reading::Readers;
use super::{Analysis, Job};
use crate::Result;
use crate::compute::Window;
use crate::compute::engine::Engine;
use crate::io::read::Samples;
use crate::signal::{Labeller, Staging};

pub struct FirstWindow {
    pub source: String,
    pub start_sample: u64,
    /// In nanoseconds since 1970.
    pub time: Option<i64>,
    pub rate: f64,
    pub channels: Vec<String>,
    /// One for each channel.
    pub samples: Vec<Vec<f64>>,
}

/// The first in which any channel changes. Files that cannot be read are left for the sweep to report.
pub fn first_window(
    engine: &Engine,
    analysis: &dyn Analysis,
    job: &Job,
    signals: Option<RecordBatch>,
) -> Result<Option<FirstWindow>> {
    job.check(analysis)?;
    let (labeller, ends) =
        (&Labeller::new(&job.labels, &job.conventions)?, signals.map_or(Ends::FilesToMemory, Ends::Memory));
    let work = engine.pool.install(|| plan::prepare(job, analysis, labeller, ends, &engine.watch))?;
    let (sources, staging) = (&work.found.sources, &Staging::new(job.memory / 8, work.output.folder()));
    let context =
        Context { job, analysis, labeller, sources, wide: None, known: work.known.as_ref(), keeps_stamps: false };
    std::thread::scope(|scope| {
        for event in (Readers { context, pool: &engine.pool, staging }).start(scope) {
            engine.watch.check()?;
            let Event::Windows(run, origin) = event else { continue };
            let channels = |window: usize| {
                (0..run.channels()).map(|at| run.window(window * run.channels() + at)).collect::<Vec<_>>()
            };
            let Some(window) = (0..run.starts.len()).find(|&window| channels(window).into_iter().any(changes)) else {
                continue;
            };
            let replacements = run.replacements(window * run.channels()..(window + 1) * run.channels());
            let samples = |(own, replacement): (Window, Option<Samples>)| {
                replacement.map_or_else(|| (0..own.len()).map(|at| own.at(at)).collect(), |own| own.to_f64())
            };
            return Ok(Some(FirstWindow {
                source: sources[origin.source].name.clone(),
                start_sample: run.starts[window].sample,
                time: origin.epoch.map(|epoch| epoch.saturating_add(run.starts[window].time)),
                rate: origin.rate,
                channels: origin.channels.clone(),
                samples: channels(window).into_iter().zip(replacements).map(samples).collect(),
            }));
        }
        Ok(None)
    })
}

fn changes(window: Window) -> bool {
    (1..window.len()).any(|at| (window.at(at) - window.at(at - 1)).abs() > 0.0)
}
