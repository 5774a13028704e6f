//! The Parquet parts of a folder: reading what they hold, and taking rows out of them.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, BooleanArray, RecordBatch};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::{ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy};
use rayon::prelude::*;

use super::fingerprint::row_digest;
use crate::io::read::{Reading, contain_panics, natural_key};
use crate::io::rows::ListColumn;
use crate::io::table::stamp::{Content, CountedIn};
use crate::io::table::{Metadata, Writer, part_paths};
use crate::signal::duration;
use crate::{Error, Result};

pub struct Part {
    pub path: PathBuf,
    pub metadata: Metadata,
}

/// What the rows of one source show of their recording.
#[derive(Default)]
pub struct SourceRows {
    count: u64,
    dates: Option<[i64; 2]>,
    channels: Vec<String>,
    /// One for each window and channel.
    pub digests: Vec<u64>,
}

/// Fails if the folder has a Parquet file that is no part.
pub fn read_all(folder: &Path) -> Result<Vec<Part>> {
    part_paths(folder).map_err(|cause| Error::output(folder, cause))?.into_par_iter().map(Part::read).collect()
}

/// Takes the rows of these stamps out of the parts that have any.
pub fn remove(parts: &mut Vec<Part>, stamps: &HashSet<u64>) -> Result<()> {
    for part in parts.iter_mut().filter(|part| part.metadata.sources.iter().any(|stamp| stamps.contains(&stamp.id))) {
        let sources = part.metadata.sources_of(stamps);
        part.metadata.sources.retain(|stamp| !stamps.contains(&stamp.id));
        part.rewrite(&sources)?;
    }
    parts.retain(|part| !part.metadata.sources.is_empty());
    Ok(())
}

/// Removes what is there twice: rows that a killed run has replaced, and copies that two shards have read at once.
pub fn remove_doubles(parts: &mut Vec<Part>) -> Result<()> {
    let replaced = Metadata::replaced(parts.iter().map(|part| &part.metadata));
    remove(parts, &replaced)?;
    let (mut originals, mut copies) = (HashMap::new(), HashMap::new());
    for stamp in parts.iter().flat_map(|part| &part.metadata.sources) {
        let Some(digest) = stamp.digest().filter(|_| stamp.dates().is_some() && stamp.counted_in.is_none()) else {
            continue;
        };
        if let Some(other) = originals.insert(digest, stamp) {
            // As one run over all files would choose.
            let (first, copy) =
                if natural_key(other.name()) <= natural_key(stamp.name()) { (other, stamp) } else { (stamp, other) };
            originals.insert(digest, first);
            copies.insert(copy.id, digest);
        }
    }
    let copies: HashMap<_, _> = copies.into_iter().map(|(copy, digest)| (copy, originals[&digest].id)).collect();
    let ids = copies.keys().copied().collect();
    for part in parts {
        let sources = part.metadata.sources_of(&ids);
        if !sources.is_empty() {
            for stamp in part.metadata.sources.iter_mut().filter(|stamp| ids.contains(&stamp.id)) {
                (stamp.counted_in, stamp.rows) = (Some(CountedIn::Original(copies[&stamp.id])), 0);
            }
            part.rewrite(&sources)?;
        }
    }
    Ok(())
}

impl Part {
    pub fn read(path: PathBuf) -> Result<Self> {
        let lean = ParquetMetaDataOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let read = || {
            let footer =
                ParquetMetaDataReader::new().with_metadata_options(Some(lean)).parse_and_finish(&File::open(&path)?)?;
            Metadata::of(&footer).map_err(crate::io::read::Fault::new)
        };
        let cause = match path.is_file().then(|| contain_panics(read)) {
            Some(Ok(Some(metadata))) if !metadata.sources.is_empty() => return Ok(Self { path, metadata }),
            Some(Err(fault)) => fault.0.to_string(),
            _ => "spanwise did not write it as a part of this folder".into(),
        };
        Err(Error::input(&path, format!("{cause}. Move it out of the folder, or choose another output")))
    }

    fn batches(&self) -> Reading<parquet::arrow::arrow_reader::ParquetRecordBatchReader> {
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&self.path)?)?;
        let group_rows = reader.metadata().row_groups().iter().map(|group| group.num_rows() as usize).max();
        Ok(reader.with_batch_size(group_rows.unwrap_or(1)).build()?)
    }

    /// Replaces the file by one with the present metadata, and without the rows of `sources`.
    fn rewrite(&self, sources: &HashSet<String>) -> Result<()> {
        if self.metadata.sources.is_empty() {
            return fs::remove_file(&self.path).map_err(|cause| Error::output(&self.path, cause));
        }
        let batches = self.batches().map_err(|fault| Error::input(&self.path, fault.0))?;
        let mut writer = Writer::create(&self.path, &arrow_array::RecordBatchReader::schema(&batches))?;
        for batch in batches {
            let kept = batch.and_then(|batch| {
                let keep =
                    BooleanArray::from_unary(batch["source"].as_string::<i32>(), |source| !sources.contains(source));
                arrow_select::filter::filter_record_batch(&batch, &keep)
            });
            writer.write(&kept.map_err(|cause| Error::input(&self.path, crate::Cause::of(cause)))?)?;
        }
        writer.finish(Some(&self.metadata), true)
    }

    /// By source.
    pub fn rows(&self) -> Result<HashMap<String, SourceRows>> {
        let read = || {
            let mut sources = HashMap::new();
            self.batches()?.try_for_each(|batch| batch.map(|batch| self.add_rows(&batch, &mut sources)))?;
            Ok(sources)
        };
        contain_panics(read).map_err(|fault| Error::input(&self.path, fault.0))
    }

    fn add_rows(&self, batch: &RecordBatch, sources: &mut HashMap<String, SourceRows>) {
        let settings = &self.metadata.settings;
        let features: Vec<_> = match &settings.wide {
            Some(wide) => {
                batch.columns()[batch.num_columns() - settings.features.len() * wide.len()..].iter().collect()
            }
            None => settings.features.iter().map(|name| &batch[name]).collect(),
        };
        let features: Vec<_> = features.iter().map(|column| column.as_primitive::<Float64Type>()).collect();
        let [starts, samples] = ["start_sample", "samples"].map(|name| batch[name].as_primitive::<Int64Type>());
        let (times, rates) = (
            batch["start_time"].as_primitive::<TimestampMicrosecondType>(),
            batch["rate"].as_primitive::<Float64Type>(),
        );
        let (names, channels) =
            (batch["source"].as_string::<i32>(), batch.column_by_name("channel").map(AsArray::as_string::<i32>));
        let lists = batch.column_by_name(ListColumn::NAME).map(AsArray::as_list::<i32>);
        for row in 0..batch.num_rows() {
            let (own, time) = (
                sources.entry(names.value(row).to_owned()).or_default(),
                times.is_valid(row).then(|| times.value(row)),
            );
            own.count += 1;
            if let Some(first) = time.map(|time| time.saturating_mul(1000)) {
                let last = first.saturating_add(duration(samples.value(row) as f64 - 1.0, rates.value(row)));
                own.dates = Some(own.dates.map_or([first, last], |dates| [dates[0].min(first), dates[1].max(last)]));
            }
            let list = lists.map(|lists| lists.value(row));
            let items = list.as_ref().map_or(&[][..], |list| list.as_primitive::<Float32Type>().values());
            for place in 0..settings.wide.as_ref().map_or(1, Vec::len) {
                let columns = &features[place * settings.features.len()..][..settings.features.len()];
                let channel = match (channels, &settings.wide) {
                    (Some(channels), _) => channels.value(row),
                    (None, Some(wide)) if columns.iter().any(|column| column.is_valid(row)) => &wide[place],
                    (None, Some(_)) => continue,
                    (None, None) => "",
                };
                if !own.channels.iter().any(|known| known == channel) {
                    own.channels.push(channel.into());
                }
                let values =
                    columns.iter().map(|column| if column.is_valid(row) { column.value(row) } else { f64::NAN });
                let values = values.chain(items.iter().map(|&item| item.into()));
                own.digests.push(row_digest(channel, starts.value(row), time, values));
            }
        }
    }

    /// Version 1 did not record what its files held, so their rows have to tell. Returns whether there were such.
    pub fn complete_stamps(&mut self) -> Result<bool> {
        if self.metadata.sources.iter().all(|stamp| stamp.content.is_some()) {
            return Ok(false);
        }
        let (mut sources, mut stamps) = (self.rows()?, std::mem::take(&mut self.metadata.sources));
        for stamp in &mut stamps {
            let SourceRows { count, dates, channels, digests } = sources.remove(&stamp.source).unwrap_or_default();
            let (channels, first_row) = (self.metadata.add_channels(&channels), digests.first().copied());
            (stamp.rows, stamp.content) = (count, Some(Content { dates, channels, first_row, ..Content::default() }));
        }
        self.metadata.sources = stamps;
        Ok(true)
    }

    /// Writes a part of version 1 again in the present version, with the same rows.
    pub fn migrate(&mut self) -> Result<()> {
        if self.complete_stamps()? { self.rewrite(&HashSet::new()) } else { Ok(()) }
    }
}
