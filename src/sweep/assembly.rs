//! Turns computed batches into the table's rows, so that a file has all its rows there or none.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::analysis::Analysis;
use super::batching::{Computed, Item};
use super::discover::Source;
use super::file::{FileSummary, Names, Origin};
use super::fingerprint::row_digest;
use super::notes::Notes;
use super::output::Output;
use super::overwrite::Overwritten;
use super::placement::Placer;
use super::report::{Report, Skipped};
use super::seen::{FlagCounts, SeenTraces};
use super::spill::SpillBuffer;
use super::wide::WideRow;
use crate::io::read::{Fault, Reading};
use crate::io::rows::ListColumn;
use crate::io::table::{Flags, Key, Row};
use crate::prose::count;
use crate::{Error, Result};

pub struct Assembly<'a> {
    analysis: &'a dyn Analysis,
    sources: &'a [Source],
    columns: usize,
    has_lists: bool,
    buffer: SpillBuffer,
    wide: Option<WideRow>,
    current: Current,
    placer: Placer,
    pub overwritten: Option<Overwritten>,
    pub notes: Notes,
    pub output: Output<'a>,
    pub report: Report,
    /// In samples, over all recordings.
    pub longest_stretch: u64,
    samples_in_windows: u64,
    /// In a sweep that keeps the files of a station apart.
    pub seen: SeenTraces,
}

/// The source whose rows are coming in.
#[derive(Default)]
struct Current {
    /// It has an output file to itself, which can be thrown away, so its rows need not wait.
    alone: bool,
    rows: u64,
    flagged: u64,
    flags: FlagCounts,
    mixed: u64,
    /// Of its recordings that have rows.
    origins: BTreeMap<usize, Arc<Origin>>,
}

impl Current {
    fn add_flag(&mut self, channel: &str, flag: Flags) {
        *self.flags.entry((channel.into(), flag.bits())).or_default() += 1;
    }
}

impl<'a> Assembly<'a> {
    pub fn new(
        analysis: &'a dyn Analysis,
        sources: &'a [Source],
        output: Output<'a>,
        placer: Placer,
        memory: usize,
        report: Report,
    ) -> Self {
        let columns = output.settings().features.len();
        let wide = output.settings().wide.as_ref().map(|channels| WideRow::new(channels.len(), columns));
        let buffer = SpillBuffer::new(memory / 16, &output.folder());
        let (current, overwritten, notes) = Default::default();
        Self {
            analysis,
            sources,
            columns,
            has_lists: analysis.columns().fields().iter().any(|field| field.name() == ListColumn::NAME),
            buffer,
            wide,
            current,
            placer,
            overwritten,
            notes,
            output,
            report,
            longest_stretch: 0,
            samples_in_windows: 0,
            seen: SeenTraces::default(),
        }
    }

    pub fn add(&mut self, computed: Computed) -> Result<()> {
        let mut values = &computed.values[..];
        for item in computed.items {
            match item {
                Item::Rows(origin, keys, width, flagged) => {
                    for (channel, flags) in flagged {
                        flags.iter().for_each(|flag| self.current.add_flag(&origin.channels[channel], flag));
                    }
                    for keys in keys.chunks(origin.subjects.len().max(1)) {
                        let own = values.split_off(..width).expect("every key has its values");
                        let mut add =
                            |subject: usize, row: &[f64]| self.buffer.push(origin.recording, keys[subject], row);
                        self.analysis.split(own, keys.len(), &mut add);
                    }
                    self.rows_added(origin)?;
                }
                Item::End(source, outcome) => self.end(&self.sources[source], outcome)?,
            }
        }
        Ok(())
    }

    fn rows_added(&mut self, origin: Arc<Origin>) -> Result<()> {
        self.current.origins.insert(origin.recording, origin.clone());
        let may_close_part = self.output.has_parts() && !self.output.is_provisional;
        let could_be_alone = self.sources.len() == 1 || (self.buffer.is_full() && may_close_part);
        // Rows wait in any case if several recordings must be merged by time, or if their source is not yet known.
        if could_be_alone && origin.names.recordings == 1 && self.placer.is_empty() && !self.current.alone {
            self.output.close_part()?;
            self.current.alone = true;
        }
        match self.current.alone {
            true => self.write_held(&self.sources[origin.source].name, &origin.names, false),
            false if self.buffer.is_full() => {
                self.buffer.spill().map_err(|cause| Error::output(&self.report.output, cause))
            }
            false => Ok(()),
        }
    }

    fn write_held(&mut self, source: &str, names: &Names, last: bool) -> Result<()> {
        let Self { buffer, output, current, wide, report, .. } = self;
        let failed = |cause| Error::output(&report.output, cause);
        let Current { rows, flagged, mixed, origins, .. } = current;
        let mut emit = |key: Key, channel: &str, channels: &[String], values: &[f64]| {
            *rows += 1;
            *flagged += u64::from(key.flags != 0);
            *mixed += u64::from(key.flags & Flags::MIXED_LABEL.bits() != 0);
            let label = names.labels.names.get(key.label as usize).map(String::as_str);
            output.push(Row { source, channel, channels, label, key, values })
        };
        let Some(row) = wide else {
            let emit = |recording, key: Key, values: &[f64]| {
                let origin = &origins[&recording];
                emit(key, origin.subject(key.channel), &origin.channels, values)
            };
            return buffer.drain(emit, failed);
        };
        let mut emit = |key, values: &[f64]| emit(key, "", &[], values);
        let place = |recording, key: Key| origins[&recording].places[key.channel as usize];
        buffer.drain(|recording, key, values| row.add(key, place(recording, key), values, &mut emit), failed)?;
        if last { row.finish(emit) } else { Ok(()) }
    }

    fn discard_rows(&mut self) {
        self.buffer.clear();
        self.wide.iter_mut().for_each(WideRow::clear);
        if std::mem::take(&mut self.current).alone {
            self.output.discard();
        }
    }

    fn skip(&mut self, source: &Source, Fault(cause): Fault) {
        let mut cause = cause.to_string();
        self.discard_rows();
        let kept = self.placer.rows_of(source);
        if kept > 0 {
            cause += &format!(" ({} from an earlier run kept)", count(kept, "row"));
        }
        self.report.kept_rows += kept;
        self.report.skipped.push(Skipped { path: source.path.clone(), cause });
    }

    fn end(&mut self, source: &Source, outcome: Reading<Box<FileSummary>>) -> Result<()> {
        let outcome = match outcome.and_then(|outcome| self.output.admit(&outcome).map(|()| outcome)) {
            Ok(outcome) => outcome,
            Err(fault) => {
                self.skip(source, fault);
                return Ok(());
            }
        };
        let mut digest_rows = || {
            let mut digests = HashSet::new();
            let add = |recording, key: Key, values: &[f64]| {
                // A wide table does not show whether a channel was absent, or had no value.
                if self.wide.is_none() || values.iter().any(|value| !value.is_nan()) {
                    let channel = self.current.origins[&recording].subject(key.channel);
                    let items = if self.has_lists { ListColumn::items(values) } else { &[] };
                    let values = values.iter().copied().take(self.columns).chain(items.iter().map(|&item| item.into()));
                    digests.insert(row_digest(channel, key.start_sample, key.start_time(), values));
                }
            };
            self.buffer.inspect(add).map_err(|cause| Error::output(&self.report.output, cause))?;
            Ok(digests)
        };
        let mut placement = self.placer.place(source, &outcome, &mut digest_rows)?;
        match placement.stamp.counted_in {
            Some(_) => self.discard_rows(),
            None => self.write_held(&placement.stamp.source, &outcome.names, true)?,
        }
        let current = std::mem::take(&mut self.current);
        placement.stamp.rows = current.rows;
        if placement.unchanged {
            self.report.unchanged_files += 1;
        } else if placement.stamp.counted_in.is_some() {
            self.report.duplicate_files += 1;
        } else {
            self.report.replaced_rows += placement.replaced_rows;
            self.count(&current, &outcome);
            let mut trace = None;
            match &source.station {
                Some(station) => self.report.joined_files += usize::from(station.stamp.plan.is_some()),
                None => trace = self.seen.add(source, &outcome),
            }
            self.seen.add_flags(&placement.stamp.source, trace, current.flags);
        }
        outcome.notes.iter().chain(&placement.note).for_each(|note| self.notes.add(&source.path, note));
        self.overwritten.iter_mut().for_each(|overwritten| overwritten.add(&placement.stamp));
        self.output.end_source(source, &outcome, placement)
    }

    fn count(&mut self, current: &Current, outcome: &FileSummary) {
        let report = &mut self.report;
        report.files += 1;
        report.rows += current.rows;
        report.flagged_windows += current.flagged;
        report.mixed_label_rows += current.mixed;
        report.samples += outcome.samples;
        self.samples_in_windows += outcome.samples_in_windows;
        report.dropped_samples = report.samples.saturating_sub(self.samples_in_windows);
        for (_, tally) in &outcome.recordings {
            report.windows += tally.windows;
            report.breaks += tally.breaks;
            self.longest_stretch = self.longest_stretch.max(tally.longest_stretch);
        }
    }
}
