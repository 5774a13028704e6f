//! Turns computed batches into the table's rows, a whole file at a time, and keeps the counts.

use super::batching::{Computed, Item};
use super::discover::Source;
use super::held::{Held, start_together};
use super::output::Output;
use super::reading::Outcome;
use super::report::{Report, Skipped};
use crate::read::{Reading, fault};
use crate::table::{Key, Row};
use crate::window::Tally;
use crate::{Error, Result};

/// An archive of like files has the same note on each.
const MOST_NOTES: usize = 20;

pub struct Assembly<'a> {
    sources: &'a [Source],
    columns: usize,
    wide: Option<Vec<String>>,
    held: Held,
    pub output: Output<'a>,
    pub report: Report,
    /// In samples, over all recordings.
    pub longest_stretch: u64,
}

/// The row of a wide table that is being filled.
struct WideRow {
    key: Option<Key>,
    values: Vec<f64>,
    filled: Vec<bool>,
}

impl<'a> Assembly<'a> {
    pub fn new(sources: &'a [Source], output: Output<'a>, memory: usize, report: Report) -> Self {
        let (columns, wide) = (output.settings().features.len(), output.settings().wide.clone());
        let held = Held::new(columns, memory / 16, output.folder());
        Self { sources, columns, wide, held, output, report, longest_stretch: 0 }
    }

    pub fn add(&mut self, computed: Computed) -> Result<()> {
        let mut values = &computed.values[..];
        for item in computed.items {
            match item {
                Item::Rows { recording, keys } => {
                    let own = values.split_off(..keys.len() * self.columns).expect("every key has its values");
                    self.held.push(recording, &keys, own).map_err(|cause| Error::output(&self.report.output, cause))?;
                }
                Item::End(source, outcome) => match outcome.and_then(|outcome| Ok((self.places(&outcome)?, outcome))) {
                    Ok((places, outcome)) => self.write(&self.sources[source], &outcome, &places)?,
                    Err(fault) => {
                        self.held.clear();
                        self.report.skipped.push(Skipped { path: self.sources[source].path.clone(), cause: fault.0 });
                    }
                },
            }
        }
        Ok(())
    }

    /// Where a wide table has each of a file's channels.
    fn places(&self, outcome: &Outcome) -> Reading<Vec<usize>> {
        let Some(wide) = &self.wide else { return Ok(Vec::new()) };
        let place = |name| match wide.iter().position(|known| known == name) {
            Some(place) => Ok(place),
            None => {
                fault!("the wide table has no columns for its channel `{name}`; start the table again with --overwrite")
            }
        };
        outcome.channels.iter().map(place).collect()
    }

    fn write(&mut self, source: &Source, outcome: &Outcome, places: &[usize]) -> Result<()> {
        let Self { held, output, report, columns, .. } = self;
        let path = report.output.clone();
        let failed = |cause| Error::output(&path, cause);
        let mut emit = |key: Key, channel: Option<&str>, values: &[f64]| {
            report.rows += 1;
            report.flagged_windows += u64::from(key.flags != 0);
            let label = outcome.labels.names.get(key.label as usize).map(String::as_str);
            output.push(Row { source: &source.name, channel, label, key, values })
        };
        if let Some(wide) = &self.wide {
            let mut row =
                WideRow { key: None, values: vec![f64::NAN; wide.len() * *columns], filled: vec![false; wide.len()] };
            held.drain(
                |key, values| row.add(key, places[key.channel as usize], values, |key, values| emit(key, None, values)),
                failed,
            )?;
            row.key.into_iter().try_for_each(|key| emit(key, None, &row.values))?;
        } else {
            held.drain(|key, values| emit(key, Some(&outcome.channels[key.channel as usize]), values), failed)?;
        }
        self.report.files += 1;
        let notes = outcome.notes.iter().map(|note| format!("{}: {note}", source.path.display()));
        self.report.notices.extend(notes.take(MOST_NOTES.saturating_sub(self.report.notices.len())));
        for &(_, channels, tally) in &outcome.recordings {
            self.count(channels as u64, tally);
        }
        self.output.end_source(source, outcome)
    }

    fn count(&mut self, channels: u64, tally: Tally) {
        self.report.windows += tally.windows;
        self.report.breaks += tally.breaks;
        self.report.samples += channels * tally.rows;
        self.report.dropped_samples += channels * tally.dropped;
        self.longest_stretch = self.longest_stretch.max(tally.longest_stretch);
    }
}

impl WideRow {
    /// Emits the row so far if this window does not belong in it.
    fn add(
        &mut self,
        key: Key,
        place: usize,
        values: &[f64],
        emit: impl FnOnce(Key, &[f64]) -> Result<()>,
    ) -> Result<()> {
        if let Some(done) = self.key.take_if(|first| self.filled[place] || !start_together(first, &key)) {
            emit(done, &self.values)?;
            self.values.fill(f64::NAN);
            self.filled.fill(false);
        }
        let joined = self.key.get_or_insert(Key { missing_samples: 0, ..key });
        joined.missing_samples += key.missing_samples;
        joined.flags |= key.flags;
        joined.label = if joined.label == key.label { key.label } else { Key::NO_LABEL };
        self.values[place * values.len()..][..values.len()].copy_from_slice(values);
        self.filled[place] = true;
        Ok(())
    }
}
