//! Turns computed batches into the table's rows, so that a file has all its rows there or none.

use super::batching::{Computed, Item};
use super::discover::Source;
use super::file::{Names, Origin, Outcome};
use super::held::Held;
use super::output::Output;
use super::report::{Report, Skipped};
use super::wide::WideRow;
use crate::read::Reading;
use crate::table::{Key, Row};
use crate::{Error, Result};

/// An archive of like files has the same note on each.
const MOST_NOTES: usize = 20;

pub struct Assembly<'a> {
    sources: &'a [Source],
    columns: usize,
    held: Held,
    wide: Option<WideRow>,
    current: Current,
    pub output: Output<'a>,
    pub report: Report,
    /// In samples, over all recordings.
    pub longest_stretch: u64,
}

/// The source whose rows are coming in.
#[derive(Default)]
struct Current {
    /// It has an output file to itself, which can be thrown away, so its rows need not wait.
    alone: bool,
    rows: u64,
    flagged: u64,
}

impl<'a> Assembly<'a> {
    pub fn new(sources: &'a [Source], output: Output<'a>, memory: usize, report: Report) -> Self {
        let columns = output.settings().features.len();
        let wide = output.settings().wide.as_ref().map(|channels| WideRow::new(channels.len(), columns));
        let held = Held::new(columns, memory / 16, &output.folder());
        Self { sources, columns, held, wide, current: Current::default(), output, report, longest_stretch: 0 }
    }

    pub fn add(&mut self, computed: Computed) -> Result<()> {
        let mut values = &computed.values[..];
        for item in computed.items {
            match item {
                Item::Rows(origin, keys) => {
                    let own = values.split_off(..keys.len() * self.columns).expect("every key has its values");
                    self.add_rows(&origin, &keys, own)?;
                }
                Item::End(source, outcome) => self.end(&self.sources[source], outcome)?,
            }
        }
        Ok(())
    }

    fn add_rows(&mut self, origin: &Origin, keys: &[Key], values: &[f64]) -> Result<()> {
        self.held.push(origin.recording, keys, values);
        let could_be_alone = self.sources.len() == 1 || (self.held.is_full() && self.output.has_parts());
        // The rows of several recordings must be merged by time, so they wait in any case.
        if could_be_alone && origin.names.recordings == 1 && !self.current.alone {
            self.output.close_part()?;
            self.current.alone = true;
        }
        match self.current.alone {
            true => self.write_held(&self.sources[origin.source], &origin.names, false),
            false if self.held.is_full() => {
                self.held.spill().map_err(|cause| Error::output(&self.report.output, cause))
            }
            false => Ok(()),
        }
    }

    fn write_held(&mut self, source: &Source, names: &Names, last: bool) -> Result<()> {
        let Self { held, output, current, wide, report, .. } = self;
        let failed = |cause| Error::output(&report.output, cause);
        let mut emit = |key: Key, channel: Option<&str>, values: &[f64]| {
            current.rows += 1;
            current.flagged += u64::from(key.flags != 0);
            let label = names.labels.names.get(key.label as usize).map(String::as_str);
            output.push(Row { source: &source.name, channel, label, key, values })
        };
        let Some(row) = wide else {
            return held.drain(|key, values| emit(key, Some(&names.channels[key.channel as usize]), values), failed);
        };
        let mut emit = |key, values: &[f64]| emit(key, None, values);
        held.drain(|key, values| row.add(key, names.places[key.channel as usize], values, &mut emit), failed)?;
        if last { row.finish(emit) } else { Ok(()) }
    }

    fn end(&mut self, source: &Source, outcome: Reading<Outcome>) -> Result<()> {
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(fault) => {
                self.held.clear();
                self.wide.iter_mut().for_each(WideRow::clear);
                if std::mem::take(&mut self.current).alone {
                    self.output.discard();
                }
                self.report.skipped.push(Skipped { path: source.path.clone(), cause: fault.0 });
                return Ok(());
            }
        };
        self.write_held(source, &outcome.names, true)?;
        let (Current { rows, flagged, .. }, report) = (std::mem::take(&mut self.current), &mut self.report);
        report.files += 1;
        report.rows += rows;
        report.flagged_windows += flagged;
        let notes = outcome.notes.iter().map(|note| format!("{}: {note}", source.path.display()));
        report.notices.extend(notes.take(MOST_NOTES.saturating_sub(report.notices.len())));
        for &(_, channels, tally) in &outcome.recordings {
            report.windows += tally.windows;
            report.breaks += tally.breaks;
            report.samples += channels as u64 * tally.rows;
            report.dropped_samples += channels as u64 * tally.dropped;
            self.longest_stretch = self.longest_stretch.max(tally.longest_stretch);
        }
        self.output.end_source(source, &outcome)
    }
}
