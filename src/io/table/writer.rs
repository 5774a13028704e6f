//! Arrow batches to a Parquet or CSV file.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, ArrowWriter, ArrowWriterOptions, compute_leaves};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::metadata::Metadata;
use super::{atomic, csv, float_lists};
use crate::{Cause, Error, Result};

pub(super) type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Nothing appears at its path until it is finished.
pub struct Writer {
    path: PathBuf,
    encoder: Encoder,
}

enum Encoder {
    Parquet(Box<SerializedFileWriter<BufWriter<File>>>, ArrowRowGroupWriterFactory),
    /// With the format of its times, if they are to be marked as UTC.
    Csv(File, Option<&'static str>),
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

impl Writer {
    /// CSV if the path ends in `.csv`, or else Parquet.
    pub fn create(path: &Path, schema: &SchemaRef) -> Result<Self> {
        let file = atomic::draft(path)?;
        let encoder = if has_extension(path, "csv") {
            csv::write_header(&file, schema).map(|()| Encoder::Csv(file, None))
        } else {
            Encoder::parquet(file, schema)
        };
        Ok(Self { path: path.to_owned(), encoder: encoder.map_err(|cause| Error::output(path, Cause::of(cause)))? })
    }

    /// CSV has no metadata to say that its times are in UTC, so each has to.
    pub fn marking_utc(mut self, utc: bool) -> Self {
        if let Encoder::Csv(_, times) = &mut self.encoder {
            *times = utc.then_some("%Y-%m-%dT%H:%M:%S%.fZ");
        }
        self
    }

    /// As one row group, a column to a thread.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        self.encoder.write(batch).map_err(|cause| Error::output(&self.path, Cause::of(cause)))
    }

    /// CSV has no place for metadata.
    pub fn finish(self, metadata: Option<&Metadata>, overwrite: bool) -> Result<()> {
        let file = self.encoder.finish(metadata).map_err(|cause| Error::output(&self.path, Cause::of(cause)))?;
        atomic::publish(file, &self.path, overwrite)
    }
}

impl Encoder {
    fn parquet(file: File, schema: &SchemaRef) -> Result<Self, Failure> {
        // Features hardly repeat, hardly compress and span the same range in every row group. Keys are the opposite.
        let mut properties =
            WriterProperties::builder().set_dictionary_enabled(false).set_statistics_enabled(EnabledStatistics::None);
        for field in
            schema.fields().iter().filter(|field| field.data_type() != &DataType::Float64 || !field.is_nullable())
        {
            let column = || match field.data_type() {
                DataType::List(item) if item.data_type().is_string() => {
                    vec![field.name().clone(), "list".into(), item.name().clone()].into()
                }
                _ => field.name().as_str().into(),
            };
            properties = properties
                .set_column_dictionary_enabled(column(), true)
                .set_column_compression(column(), Compression::SNAPPY)
                .set_column_statistics_enabled(column(), EnabledStatistics::Chunk);
        }
        // Without Arrow's own entry, readers show the footer's metadata as the schema's.
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let writer =
            ArrowWriter::try_new_with_options(BufWriter::with_capacity(1 << 20, file), schema.clone(), options)?;
        let (writer, columns) = writer.into_serialized_writer()?;
        Ok(Self::Parquet(Box::new(writer), columns))
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        match self {
            Self::Parquet(file, factory) => {
                let writers = factory.create_column_writers(file.flushed_row_groups().len())?;
                let columns = writers.into_par_iter().zip(&batch.schema_ref().fields()[..]).zip(batch.columns());
                let chunks = columns.map(|((mut writer, field), column)| {
                    (!float_lists::is_plain(field, column)).then(|| {
                        compute_leaves(field, column)?.iter().try_for_each(|leaf| writer.write(leaf))?;
                        writer.close()
                    })
                });
                let descriptors = file.schema_descr().columns().to_vec();
                let mut group = file.next_row_group()?;
                for ((chunk, column), descriptor) in
                    chunks.collect::<Vec<_>>().into_iter().zip(batch.columns()).zip(descriptors)
                {
                    match chunk {
                        Some(chunk) => chunk?.append_to_row_group(&mut group)?,
                        None => {
                            let (pages, closed) = float_lists::encode(column, descriptor)?;
                            group.append_column(&pages, closed)?;
                        }
                    }
                }
                group.close()?;
                atomic::start_writing_out(file.inner().get_ref());
            }
            Self::Csv(file, times) => csv::write_rows(file, batch, *times)?,
        }
        Ok(())
    }

    fn finish(self, metadata: Option<&Metadata>) -> Result<File, Failure> {
        match self {
            Self::Parquet(mut file, _) => {
                metadata
                    .into_iter()
                    .flat_map(Metadata::to_entries)
                    .for_each(|entry| file.append_key_value_metadata(entry));
                Ok(file.into_inner()?.into_inner().map_err(|error| error.into_error())?)
            }
            Self::Csv(file, _) => Ok(file),
        }
    }
}

/// Writes a whole table.
pub fn write_table(path: &Path, batch: &RecordBatch, overwrite: bool) -> Result<()> {
    let mut writer = Writer::create(path, batch.schema_ref())?;
    // A row group is encoded in memory, at several times its size.
    const GROUP_BYTES: usize = 32 << 20;
    let rows = batch.num_rows();
    let step = rows.div_ceil(batch.get_array_memory_size().div_ceil(GROUP_BYTES).max(1)).max(1 << 14);
    (0..rows).step_by(step).try_for_each(|first| writer.write(&batch.slice(first, step.min(rows - first))))?;
    writer.finish(None, overwrite)
}

/// All that a reader of Parquet would take for parts of the folder, sorted.
pub fn part_paths(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|name| matches!(name.as_encoded_bytes(), [b'.' | b'_', ..]));
    paths.retain(|path| has_extension(path, "parquet") && !is_hidden(path));
    paths.sort();
    Ok(paths)
}
