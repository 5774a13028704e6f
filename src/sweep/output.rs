//! Where rows go: one file, one part of a folder after another, or memory.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;

use super::analysis::Analysis;
use super::discover::Source;
use super::file::FileSummary;
use super::folder::Folder;
use super::job::Job;
use super::placement::Placement;
use crate::io::read::units::{self, Units};
use crate::io::read::{Channel, Reading, fault};
use crate::io::rows::{FloatColumns, Rows};
use crate::io::table::{Builder, ColumnName, Metadata, Row, TableSettings, WindowShape, Writer, atomic, has_extension};
use crate::prose::bytes;
use crate::{Error, Result};

/// A part is closed after this many bytes, or else after a time that starts short and doubles:
/// a short run has few parts, and an interrupted one loses little.
const PART_BYTES: usize = 256 << 20;
const FIRST_PART_TIME: Duration = Duration::from_secs(1);
const LONGEST_PART_TIME: Duration = Duration::from_secs(120);

/// Loggers with a drifting clock give each file a rate of its own. Every row states its rate anyway.
const MOST_SHAPES: usize = 256;
/// Larger row groups read no faster, and leave more to write when the work is done.
const GROUP_BYTES: usize = 8 << 20;
/// Each column of each row group takes about this much memory until the file's footer is written. So the groups of
/// a wide table have at least this many rows, if memory allows.
const FOOTER_BYTES_PER_COLUMN: usize = 750;
const LEAST_GROUP_ROWS: usize = 1024;

pub struct Output<'a> {
    job: &'a Job,
    analysis: &'a dyn Analysis,
    folder: Option<Folder>,
    /// In place of a file.
    kept: Option<Vec<RecordBatch>>,
    rows: Builder,
    /// Of the file or part in hand.
    metadata: Metadata,
    path: PathBuf,
    writer: Option<Writer>,
    /// The stamps that the part in hand replaces, and the parts that hold them.
    replaced: (HashSet<u64>, BTreeSet<Arc<Path>>),
    part_bytes: usize,
    footer_bytes: usize,
    part_time: Duration,
    /// The run may start again on another device, so no part is published yet.
    pub is_provisional: bool,
    part_started: Instant,
}

/// Adds the units of new channels. Fails if a known one has another unit.
pub fn admit_units(known: &mut Units, channels: &[Channel]) -> Reading<()> {
    if let Some([channel, before, own]) = units::first_conflict(known, channels) {
        fault!(
            "its channel `{channel}` is in {own}, but the table has it in {before}; extract each unit to a table of its own"
        );
    }
    for channel in channels {
        if let Some(unit) = channel.unit.as_ref().filter(|_| !known.contains_key(&channel.name)) {
            known.insert(channel.name.clone(), unit.clone());
        }
    }
    Ok(())
}

fn builder(analysis: &dyn Analysis, TableSettings { features, wide, .. }: &TableSettings) -> Builder {
    match (wide, analysis.rows()) {
        (Some(channels), _) => {
            let of = |channel| features.iter().map(move |feature| ColumnName { channel, feature }.to_string());
            let names = channels.iter().map(String::as_str).flat_map(of).collect();
            Builder::new(Box::new(FloatColumns::new(names)), &["channel"])
        }
        (None, Rows::OfStations) => Builder::new(analysis.columns(), &["channel", "missing_samples"]),
        (None, _) => Builder::new(analysis.columns(), &[]),
    }
}

impl<'a> Output<'a> {
    /// A single file is begun at once, so that a path that cannot be written fails before the work.
    pub fn new(
        job: &'a Job,
        analysis: &'a dyn Analysis,
        metadata: Metadata,
        folder: Option<Folder>,
        in_memory: bool,
    ) -> Result<Self> {
        let mut output = Self {
            job,
            analysis,
            path: folder.as_ref().map_or(job.output.clone(), Folder::next_part),
            folder,
            kept: in_memory.then(Vec::new),
            rows: builder(analysis, &metadata.settings),
            metadata,
            writer: None,
            replaced: Default::default(),
            part_bytes: 0,
            footer_bytes: 0,
            part_time: FIRST_PART_TIME,
            is_provisional: false,
            part_started: Instant::now(),
        };
        if !in_memory {
            output.write_rows()?;
        }
        Ok(output)
    }

    pub fn settings(&self) -> &TableSettings {
        &self.metadata.settings
    }

    pub fn shapes(&self) -> &[WindowShape] {
        &self.metadata.shapes
    }

    /// For rows that must wait on disk.
    pub fn folder(&self) -> PathBuf {
        if self.kept.is_some() { std::env::temp_dir() } else { atomic::folder_of(&self.path).into() }
    }

    pub fn set_device(&mut self, device: &str, adapter: Option<&str>) {
        (self.metadata.device, self.metadata.adapter) = (device.into(), adapter.map(Into::into));
    }

    pub fn push(&mut self, row: Row) -> Result<()> {
        let row_values = row.values;
        self.rows.push(row);
        let wanted = GROUP_BYTES.max(usize::from(self.job.wide) * LEAST_GROUP_ROWS * size_of_val(row_values));
        // The rows are in memory three times over while they are encoded.
        if self.rows.bytes() >= wanted.min(self.job.memory / 32) { self.write_rows() } else { Ok(()) }
    }

    fn write_rows(&mut self) -> Result<()> {
        if let Some(kept) = &mut self.kept {
            kept.push(self.rows.take());
            return Ok(());
        }
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => {
                let utc = self.job.conventions.time_zone.is_some();
                none.insert(Writer::create(&self.path, &self.rows.schema)?.marking_utc(utc))
            }
        };
        if self.job.wide && self.rows.bytes() > 0 && !has_extension(&self.path, "csv") {
            self.footer_bytes += FOOTER_BYTES_PER_COLUMN * self.rows.schema.fields().len();
        }
        if self.footer_bytes > self.job.memory / 3 {
            let cause = format!(
                "this wide table is too long for one Parquet file within a ‹memory› of {}; leave out ‹wide›, write \
                shorter recordings to a folder, or give more ‹memory›",
                bytes(self.job.memory)
            );
            return Err(Error::output(&self.job.output, cause));
        }
        self.part_bytes += self.rows.bytes();
        writer.write(&self.rows.take())
    }

    /// Fails if the table has one of the file's channels in another unit.
    pub fn admit(&mut self, outcome: &FileSummary) -> Reading<()> {
        admit_units(&mut self.metadata.units, &outcome.units)?;
        self.metadata.utc_times |= outcome.utc_times;
        self.metadata.local_times |= outcome.local_times;
        Ok(())
    }

    pub fn mixes_zones(&self) -> bool {
        self.metadata.utc_times && self.metadata.local_times
    }

    pub fn end_source(&mut self, source: &Source, outcome: &FileSummary, placement: Placement) -> Result<()> {
        for (shape, ..) in &outcome.recordings {
            if self.metadata.shapes.len() < MOST_SHAPES
                && self.metadata.shapes.iter().all(|known| known.rate != shape.rate)
            {
                let (window, hop) = shape.sliding.unzip();
                let (frequencies, axes) =
                    (self.analysis.frequencies(shape.rate), self.analysis.axes(window, shape.rate));
                self.metadata.shapes.push(WindowShape { rate: shape.rate, window, hop, frequencies, axes });
            }
        }
        let Some(folder) = &self.folder else { return Ok(()) };
        let Placement { mut stamp, replaced_parts, .. } = placement;
        stamp.path = folder.path_to(source);
        stamp.content.get_or_insert_default().channels = self.metadata.add_channels(&outcome.names.channels);
        self.replaced.0.extend(&stamp.replaces);
        self.replaced.1.extend(replaced_parts);
        self.metadata.sources.push(stamp);
        let is_full = self.part_bytes >= PART_BYTES || self.footer_bytes >= self.job.memory / 12;
        if !self.is_provisional && (is_full || self.part_started.elapsed() >= self.part_time) {
            self.close_part()?;
        }
        Ok(())
    }

    pub fn has_parts(&self) -> bool {
        self.folder.is_some()
    }

    /// Publishes the part in hand, if there is one with any source in it.
    pub fn close_part(&mut self) -> Result<()> {
        if !self.metadata.sources.is_empty() {
            self.close_file()?;
            (self.part_bytes, self.footer_bytes, self.part_started) = (0, 0, Instant::now());
            self.part_time = (2 * self.part_time).min(LONGEST_PART_TIME);
        }
        Ok(())
    }

    /// Forgets every row of the file or part in hand.
    pub fn discard(&mut self) {
        self.rows.take();
        self.kept.iter_mut().for_each(Vec::clear);
        (self.writer, self.part_bytes, self.footer_bytes) = (None, 0, 0);
    }

    fn close_file(&mut self) -> Result<()> {
        self.write_rows()?;
        let writer = self.writer.take().expect("writing rows makes a writer");
        match &mut self.folder {
            None => writer.finish(Some(&self.metadata), self.job.overwrite)?,
            Some(folder) => {
                let (stamps, parts) = std::mem::take(&mut self.replaced);
                folder.add_part(|| writer.finish(Some(&self.metadata), false), &stamps, parts)?;
                self.path = folder.next_part();
            }
        }
        self.metadata.sources.clear();
        self.metadata.channel_lists.clear();
        Ok(())
    }

    /// Returns the rows that were kept in memory, with the metadata in their schema.
    pub fn finish(mut self) -> Result<Vec<RecordBatch>> {
        if let Some(mut kept) = self.kept.take() {
            kept.push(self.rows.take());
            let schema = self.metadata.added_to(&self.rows.schema);
            return Ok(kept
                .into_iter()
                .map(|batch| batch.with_schema(schema.clone()).expect("only metadata is added"))
                .collect());
        }
        if self.has_parts() { self.close_part() } else { self.close_file() }?;
        self.folder.map_or(Ok(()), Folder::finish).map(|()| Vec::new())
    }
}
