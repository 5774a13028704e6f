//! Where rows go: one file, one part of a folder after another, or memory.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;

use super::discover::Source;
use super::file::Outcome;
use super::folder::Folder;
use super::job::Job;
use crate::features::Plan;
use crate::table::{Builder, FORMAT_VERSION, Metadata, Row, TableSettings, WindowShape, Writer, atomic};
use crate::{Result, Settings};

/// A part is closed after this many bytes, or else after a time that starts short and doubles:
/// a short run has few parts, and an interrupted one loses little.
const PART_BYTES: usize = 256 << 20;
const FIRST_PART_TIME: Duration = Duration::from_secs(1);
const LONGEST_PART_TIME: Duration = Duration::from_secs(120);

/// Loggers with a drifting clock give each file a rate of its own. Every row states its rate anyway.
const MOST_SHAPES: usize = 256;
/// Larger row groups read no faster, and leave more to write when the work is done.
const GROUP_BYTES: usize = 8 << 20;

pub struct Output<'a> {
    job: &'a Job,
    settings: &'a Settings,
    folder: Option<Folder>,
    /// In place of a file.
    kept: Option<Vec<RecordBatch>>,
    rows: Builder,
    /// Of the file or part in hand.
    metadata: Metadata,
    path: PathBuf,
    writer: Option<Writer>,
    part_bytes: usize,
    part_time: Duration,
    part_started: Instant,
}

impl<'a> Output<'a> {
    /// A single file is begun at once, so that a path that cannot be written fails before the work.
    pub fn new(
        job: &'a Job,
        settings: &'a Settings,
        table: TableSettings,
        folder: Option<Folder>,
        in_memory: bool,
    ) -> Result<Self> {
        let mut output = Self {
            job,
            settings,
            path: folder.as_ref().map_or(job.output.clone(), Folder::next_part),
            folder,
            kept: in_memory.then(Vec::new),
            rows: Builder::new(&table.features, table.wide.as_deref()),
            metadata: Metadata {
                format_version: FORMAT_VERSION,
                written_by: concat!("spanwise ", env!("CARGO_PKG_VERSION")).into(),
                device: String::new(),
                adapter: None,
                settings: table,
                shapes: Vec::new(),
                sources: Vec::new(),
            },
            writer: None,
            part_bytes: 0,
            part_time: FIRST_PART_TIME,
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
        self.rows.push(row);
        // The rows are in memory three times over while they are encoded.
        if self.rows.bytes() >= GROUP_BYTES.min(self.job.memory / 32) { self.write_rows() } else { Ok(()) }
    }

    fn write_rows(&mut self) -> Result<()> {
        if let Some(kept) = &mut self.kept {
            kept.push(self.rows.take());
            return Ok(());
        }
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(Writer::create(&self.path, &self.rows.schema)?),
        };
        self.part_bytes += self.rows.bytes();
        writer.write(&self.rows.take())
    }

    pub fn end_source(&mut self, source: &Source, outcome: &Outcome) -> Result<()> {
        for (shape, ..) in &outcome.recordings {
            if self.metadata.shapes.len() < MOST_SHAPES
                && self.metadata.shapes.iter().all(|known| known.rate != shape.rate)
            {
                let (window, hop) = shape.sliding.unzip();
                let frequencies = Plan::frequencies(&self.settings.features, shape.rate, self.settings.band);
                self.metadata.shapes.push(WindowShape { rate: shape.rate, window, hop, frequencies });
            }
        }
        let Some(folder) = &self.folder else { return Ok(()) };
        self.metadata.sources.push(folder.stamp(source, outcome.span, &outcome.names.labels));
        if self.part_bytes >= PART_BYTES || self.part_started.elapsed() >= self.part_time {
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
            (self.part_bytes, self.part_started) = (0, Instant::now());
            self.part_time = (2 * self.part_time).min(LONGEST_PART_TIME);
        }
        Ok(())
    }

    /// Forgets every row of the file or part in hand.
    pub fn discard(&mut self) {
        self.rows.take();
        self.kept.iter_mut().for_each(Vec::clear);
        (self.writer, self.part_bytes) = (None, 0);
    }

    fn close_file(&mut self) -> Result<()> {
        self.write_rows()?;
        let writer = self.writer.take().expect("writing rows makes a writer");
        match &mut self.folder {
            None => writer.finish(Some(&self.metadata), self.job.overwrite)?,
            Some(folder) => {
                folder.add_part(|| writer.finish(Some(&self.metadata), false))?;
                self.path = folder.next_part();
            }
        }
        self.metadata.sources.clear();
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
