//! Packs runs of windows, from however many files, into batches for the engine.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rayon::ThreadPool;

use super::analysis::Analysis;
use super::file::{Event, FileSummary, Origin};
use crate::Result;
use crate::compute::kernel::{Kernel, RowSize};
use crate::compute::stream::{Batch, Results, Runs};
use crate::compute::{Quality, Window};
use crate::io::read::{Reading, Samples};
use crate::io::table::{Flags, Key};
use crate::signal::{Label, WindowRun, duration};

/// Sources that one batch may end, so that files with no windows do not pile up unwritten.
const MOST_ENTRIES: usize = 1 << 14;
/// Each kernel has tables of its own, however short its windows.
const MOST_KERNELS: usize = 512;
/// The room of a row's keys, in values.
const KEY_VALUES: usize = 16;

#[derive(Default)]
pub struct Packed {
    runs: Runs,
    /// What it keeps in memory.
    samples: usize,
    values: usize,
    entries: Vec<Entry>,
    /// By the number of a window in the batch, for those that have samples of their own.
    replacements: HashMap<usize, Samples>,
    windows: usize,
}

enum Entry {
    /// With the numbers of some of the run's windows of one channel, and the size of their kernel's rows.
    Windows(Arc<WindowRun>, Arc<Origin>, Range<usize>, RowSize),
    End(usize, Reading<Box<FileSummary>>),
}

/// A batch's results, without its samples.
pub struct Computed {
    pub items: Vec<Item>,
    /// Those of all items, in turn.
    pub values: Vec<f64>,
}

pub enum Item {
    /// Rows of a kernel with so many values each, and for each row a key for each of its subjects.
    /// Then each channel that has a fault in one of those windows, with its flags.
    Rows(Arc<Origin>, Vec<Key>, usize, Vec<(usize, Flags)>),
    End(usize, Reading<Box<FileSummary>>),
}

pub struct Packer<'a> {
    analysis: &'a dyn Analysis,
    pool: &'a ThreadPool,
    /// What the engine wants in a batch, and what memory allows.
    samples: [usize; 2],
    threads: usize,
    most_values: usize,
    open: Option<Packed>,
}

/// What the packer has for the engine.
pub enum Ready {
    Batch(Packed),
    /// The end of a source that no open batch can carry. It comes after all batches so far.
    End(Computed),
}

impl<'a> Packer<'a> {
    pub fn new(
        analysis: &'a dyn Analysis,
        pool: &'a ThreadPool,
        samples: [usize; 2],
        threads: usize,
        most_values: usize,
    ) -> Self {
        Self { analysis, pool, samples, threads, most_values, open: None }
    }

    pub fn push(&mut self, event: Event, mut ready: impl FnMut(Ready) -> Result<()>) -> Result<()> {
        let (run, origin) = match (event, &mut self.open) {
            (Event::Windows(run, origin), _) => (Arc::new(run), origin),
            (Event::End(source, outcome), None) => {
                return ready(Ready::End(Computed { items: vec![Item::End(source, outcome)], values: Vec::new() }));
            }
            (Event::End(source, outcome), Some(open)) => {
                open.entries.push(Entry::End(source, outcome));
                return self
                    .open
                    .take_if(|open| open.entries.len() > MOST_ENTRIES)
                    .map_or(Ok(()), |full| ready(Ready::Batch(full)));
            }
        };
        let kernel = self.analysis.kernel(run.samples, origin.rate, &origin.channels)?;
        let size = kernel.size();
        // The samples between spaced windows stay in memory with them.
        let samples = size.channels * if run.starts.len() > 1 { run.samples.max(run.hop) } else { run.samples };
        let values = size.values + KEY_VALUES * origin.subjects.len().max(1);
        // A thread takes whole rows, so each gets equally many.
        let most_samples = (self.samples[0] / samples).max(1).next_multiple_of(self.threads).saturating_mul(samples);
        let (most_samples, most_values) = (most_samples.min(self.samples[1]), self.most_values);
        let room = |open: &Packed| {
            (most_samples.saturating_sub(open.samples) / samples).min(most_values.saturating_sub(open.values) / values)
        };
        let mut next = 0;
        while next < run.rows() {
            if let Some(done) = self.open.take_if(|open| room(open) == 0 || open.runs.len() == MOST_KERNELS) {
                ready(Ready::Batch(done))?;
            }
            let open = self.open.get_or_insert_default();
            let rows = room(open).clamp(1, (run.rows() - next) / size.channels);
            open.add(&kernel, rows);
            let numbers = next..next + rows * size.channels;
            if run.is_filtered() {
                let replacements = (open.windows..).zip(self.pool.install(|| run.replacements(numbers.clone())));
                open.replacements.extend(replacements.filter_map(|(number, own)| Some((number, own?))));
            }
            open.windows += numbers.len();
            open.entries.push(Entry::Windows(run.clone(), origin.clone(), numbers, size));
            (open.samples, open.values) = (open.samples + rows * samples, open.values + rows * values);
            next += rows * size.channels;
        }
        Ok(())
    }

    pub fn finish(self) -> Option<Packed> {
        self.open
    }
}

impl Batch for Packed {
    fn runs(&self) -> Runs {
        self.runs.clone()
    }

    fn windows(&self, numbers: Range<usize>) -> Vec<Window<'_>> {
        let all = self.window_runs().flat_map(|(run, _, own)| own.clone().map(move |number| (run, number)));
        let replacement = |at: usize| self.replacements.get(&at).map(|own| own.window(0..own.len()));
        let wanted = all.skip(numbers.start).zip(numbers);
        wanted.map(|((run, number), at)| replacement(at).unwrap_or_else(|| run.window(number))).collect()
    }
}

impl Packed {
    fn add(&mut self, kernel: &Arc<dyn Kernel>, rows: usize) {
        match self.runs.last_mut().filter(|(last, _)| Arc::ptr_eq(last, kernel)) {
            Some((_, before)) => *before += rows,
            None => self.runs.push((kernel.clone(), rows)),
        }
    }

    fn window_runs(&self) -> impl DoubleEndedIterator<Item = (&WindowRun, &Origin, &Range<usize>)> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Windows(run, origin, numbers, _) => Some((&**run, &**origin, numbers)),
            Entry::End(..) => None,
        })
    }

    /// The source of the last window, and about how many of its bytes lie before that window's end.
    pub fn position(&self) -> Option<(usize, u64)> {
        let (run, origin, numbers) = self.window_runs().next_back()?;
        let end = run.starts[(numbers.end - 1) / run.channels()].sample + run.samples as u64;
        Some((origin.source, (origin.progress.0 + origin.progress.1 * end as f64) as u64))
    }

    pub fn with(self, Results { values, quality }: Results) -> Computed {
        let mut quality = &quality[..];
        let item = |entry| match entry {
            Entry::End(source, outcome) => Item::End(source, outcome),
            Entry::Windows(run, origin, numbers, size) => {
                let own = quality.split_off(..numbers.len()).expect("every window has its quality");
                let flagged = numbers
                    .clone()
                    .zip(own)
                    .map(|(number, &found)| (number % run.channels(), faults(&run, number, found).0));
                let (flagged, mut keys) = (flagged.filter(|(_, flags)| !flags.is_empty()).collect(), Vec::new());
                for (first, quality) in numbers.step_by(size.channels).zip(own.chunks(size.channels)) {
                    let key = |subject, channels: &[usize]| key(&run, &origin, (first, quality), subject, channels);
                    match &origin.subjects[..] {
                        [] => keys.push(key(first % run.channels(), &[0])),
                        all => keys.extend(all.iter().enumerate().map(|(at, subject)| key(at, &subject.channels))),
                    }
                }
                Item::Rows(origin, keys, size.values, flagged)
            }
        };
        Computed { items: self.entries.into_iter().map(item).collect(), values }
    }
}

/// The flags and the missing samples of one channel's window, in which a kernel has `found` this.
fn faults(run: &WindowRun, number: usize, found: Quality) -> (Flags, i64) {
    let (quality, filled) = (run.quality(number, found), run.filled.get(number).copied().unwrap_or(0));
    let raised = [
        (Flags::MISSING, quality.missing_samples > 0),
        (Flags::CONSTANT, quality.constant),
        (Flags::CLIPPED, quality.clipped),
        (Flags::FILLED, filled > 0),
    ];
    let flags = raised.into_iter().filter_map(|(flag, raised)| raised.then_some(flag)).collect();
    (flags, quality.missing_samples as i64 + i64::from(filled))
}

/// Of a subject with these `channels`, which count from the run's window `first`, as the `quality` does.
fn key(
    run: &WindowRun,
    origin: &Origin,
    (first, quality): (usize, &[Quality]),
    subject: usize,
    channels: &[usize],
) -> Key {
    let start = run.starts[first / run.channels()];
    let time = start.time.saturating_add(origin.label_shift);
    let label = origin.names.labels.label(time, time.saturating_add(duration(run.samples as f64 - 1.0, origin.rate)));
    let (mut flags, mut missing_samples) = (Flags::empty(), 0);
    flags.set(Flags::MIXED_LABEL, label == Label::Mixed);
    for &channel in channels {
        let (own, missing) = faults(run, first + channel, quality[channel]);
        (flags, missing_samples) = (flags | own, missing_samples + missing);
    }
    Key {
        start_sample: start.sample as i64,
        time: start.time.saturating_add(origin.epoch.unwrap_or(0)),
        samples: run.samples as i64,
        rate: origin.rate,
        missing_samples,
        channel: subject as u32,
        label: if let Label::One(index) = label { index } else { Key::NO_LABEL },
        flags: flags.bits(),
        dated: origin.epoch.is_some().into(),
    }
}
