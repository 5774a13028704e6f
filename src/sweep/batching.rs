//! Packs runs of windows, from however many files, into batches for the engine.

use std::ops::Range;
use std::sync::Arc;

use super::file::{Event, FileSummary, Origin};
use crate::compute::stream::Batch;
use crate::features::extractor::Planner;
use crate::features::{Plan, Quality, Window};
use crate::io::read::Reading;
use crate::io::table::{Flags, Key};
use crate::signal::{Label, WindowRun, duration};
use crate::{Features, Result};

/// Sources that one batch may end, so that files with no windows do not pile up unwritten.
const MOST_ENTRIES: usize = 1 << 14;
/// Each plan has tables of its own, however short its windows.
const MOST_PLANS: usize = 512;

#[derive(Default)]
pub struct Packed {
    parts: Vec<(Arc<Plan>, Range<usize>)>,
    rows: usize,
    /// The samples that it keeps in memory.
    held: usize,
    entries: Vec<Entry>,
}

enum Entry {
    Rows(Arc<WindowRun>, Arc<Origin>, Range<usize>),
    End(usize, Reading<Box<FileSummary>>),
}

/// A batch's results, without its samples.
pub struct Computed {
    pub items: Vec<Item>,
    /// The rows of all items, in turn.
    pub values: Vec<f64>,
}

pub enum Item {
    Rows(Arc<Origin>, Vec<Key>),
    End(usize, Reading<Box<FileSummary>>),
}

pub struct Packer {
    planner: Planner,
    /// What the engine wants in a batch, and what memory allows.
    samples: [usize; 2],
    threads: usize,
    most_rows: usize,
    open: Option<Packed>,
}

/// What the packer has for the engine.
pub enum Ready {
    Batch(Packed),
    /// The end of a source that no open batch can carry. It comes after all batches so far.
    End(Computed),
}

impl Packer {
    pub fn new(planner: Planner, samples: [usize; 2], threads: usize, most_rows: usize) -> Self {
        Self { planner, samples, threads, most_rows, open: None }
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
        let plan = self.planner.plan(run.samples, origin.rate)?;
        // The samples between spaced windows stay in memory with them.
        let each = if run.starts.len() > 1 { run.samples.max(run.hop) } else { run.samples };
        // A thread takes whole windows, so each gets equally many.
        let most_samples =
            (self.samples[0] / each).max(1).next_multiple_of(self.threads).saturating_mul(each).min(self.samples[1]);
        let mut next = 0;
        while next < run.rows() {
            let is_full = |open: &mut Packed| {
                open.held + each > most_samples || open.rows == self.most_rows || open.parts.len() == MOST_PLANS
            };
            if let Some(done) = self.open.take_if(is_full) {
                ready(Ready::Batch(done))?;
            }
            let open = self.open.get_or_insert_default();
            let count = (most_samples.saturating_sub(open.held) / each)
                .clamp(1, self.most_rows - open.rows)
                .min(run.rows() - next);
            match open.parts.last_mut().filter(|(last, _)| Arc::ptr_eq(last, &plan)) {
                Some((_, rows)) => rows.end += count,
                None => open.parts.push((plan.clone(), open.rows..open.rows + count)),
            }
            open.entries.push(Entry::Rows(run.clone(), origin.clone(), next..next + count));
            (open.rows, open.held, next) = (open.rows + count, open.held + count * each, next + count);
        }
        Ok(())
    }

    pub fn finish(self) -> Option<Packed> {
        self.open
    }
}

impl Batch for Packed {
    fn parts(&self) -> Vec<(Arc<Plan>, Range<usize>)> {
        self.parts.clone()
    }

    fn windows(&self, rows: Range<usize>) -> Vec<Window<'_>> {
        let all = self.runs().flat_map(|(run, _, rows)| rows.clone().map(move |row| (run, row)));
        all.skip(rows.start).take(rows.len()).map(|(run, row)| run.window(row)).collect()
    }
}

impl Packed {
    fn runs(&self) -> impl DoubleEndedIterator<Item = (&WindowRun, &Origin, &Range<usize>)> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Rows(run, origin, rows) => Some((&**run, &**origin, rows)),
            Entry::End(..) => None,
        })
    }

    /// The source of the last window, and about how many of its bytes lie before that window's end.
    pub fn position(&self) -> Option<(usize, u64)> {
        let (run, origin, rows) = self.runs().next_back()?;
        let end = run.starts[(rows.end - 1) / run.channels()].sample + run.samples as u64;
        Some((origin.source, (origin.progress.0 + origin.progress.1 * end as f64) as u64))
    }

    pub fn with(self, features: Features) -> Computed {
        let mut quality = features.quality.into_iter();
        let item = |entry| match entry {
            Entry::End(source, outcome) => Item::End(source, outcome),
            Entry::Rows(run, origin, rows) => {
                let keys = rows.zip(&mut quality).map(|(row, quality)| key(&run, &origin, row, quality)).collect();
                Item::Rows(origin, keys)
            }
        };
        Computed {
            items: self.entries.into_iter().map(item).collect(),
            values: features.values.into_raw_vec_and_offset().0,
        }
    }
}

fn key(run: &WindowRun, origin: &Origin, row: usize, quality: Quality) -> Key {
    let start = run.starts[row / run.channels()];
    let first = start.time.saturating_add(origin.label_shift);
    let label = origin.names.labels.label(first, first.saturating_add(duration(run.samples as f64 - 1.0, origin.rate)));
    let filled = run.filled.get(row).copied().unwrap_or(0);
    let raised = [
        (Flags::MISSING, quality.missing_samples > 0),
        (Flags::CONSTANT, quality.constant),
        (Flags::CLIPPED, quality.clipped),
        (Flags::FILLED, filled > 0),
        (Flags::MIXED_LABEL, label == Label::Mixed),
    ];
    Key {
        start_sample: start.sample as i64,
        time: start.time.saturating_add(origin.epoch.unwrap_or(0)),
        samples: run.samples as i64,
        rate: origin.rate,
        missing_samples: quality.missing_samples as i64 + i64::from(filled),
        channel: (origin.first_channel + row % run.channels()) as u32,
        label: if let Label::One(index) = label { index } else { Key::NO_LABEL },
        flags: raised.into_iter().filter_map(|(flag, raised)| raised.then_some(flag)).collect::<Flags>().bits(),
        dated: origin.epoch.is_some().into(),
    }
}
