//! Parquet tables: a channel for each numeric column, read a column to a thread.

use std::io::BufReader;
use std::path::Path;

use arrow_array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow_schema::FieldRef;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use rayon::prelude::*;

use super::arrays::rows_in;
use super::arrow::{Roles, SAMPLE_ROWS, TimeCoding, samples, stamps};
use super::store::{Store, Stream};
use super::{Block, Blocks, Conventions, Fault, Reading, Recording, fault};
use crate::table::{Metadata, is_feature_table};

struct Table {
    store: Store,
    metadata: ArrowReaderMetadata,
    /// The column of each channel.
    signals: Vec<usize>,
    time: Option<(usize, TimeCoding)>,
    /// One for each wanted channel.
    readers: Vec<ParquetRecordBatchReader>,
    time_reader: Option<ParquetRecordBatchReader>,
    rows_read: usize,
}

pub fn holds_features(path: &Path) -> bool {
    let footer = Store::open(path).ok().and_then(|file| ArrowReaderMetadata::load(&file, Default::default()).ok());
    footer.is_some_and(|footer| is_feature_table(footer.metadata()))
}

pub fn open(path: &Path, conventions: &Conventions) -> Reading<Vec<Recording>> {
    let store = Store::open(path)?;
    let metadata = ArrowReaderMetadata::load(&store, Default::default())?;
    if is_feature_table(metadata.metadata()) {
        fault!("it is a table of features, not a recording");
    }
    let fields = metadata.schema().fields().clone();
    let length = metadata.metadata().file_metadata().num_rows().max(0) as u64;
    let mut table = Table::new(store, metadata);
    let roles = Roles::find(&fields, |column| table.first_rows(column), conventions, true)?;
    (table.signals, table.time) = (roles.signals.clone(), roles.time);
    Ok(vec![roles.recording(&fields, length, table)])
}

/// Every column of a file, and what spanwise has put in its footer.
pub fn whole(path: &Path) -> Reading<(RecordBatch, Option<Metadata>)> {
    let store = Store::open(path)?;
    let metadata = ArrowReaderMetadata::load(&store, Default::default())?;
    let (footer, schema) = (metadata.metadata().clone(), metadata.schema().clone());
    let own = is_feature_table(&footer).then(|| Metadata::of(&footer)).transpose().map_err(Fault)?;
    let column = |(index, field): (usize, &FieldRef)| {
        let batches = reader(&store, &metadata, index, 1 << 20)?.collect::<Result<Vec<_>, _>>()?;
        Ok(match &batches.iter().map(|batch| batch.column(0).as_ref()).collect::<Vec<_>>()[..] {
            [] => new_empty_array(field.data_type()),
            arrays => arrow_select::concat::concat(arrays)?,
        })
    };
    let columns = schema.fields().par_iter().enumerate().map(column).collect::<Reading<_>>()?;
    Ok((RecordBatch::try_new(schema, columns)?, own))
}

fn reader(
    store: &Store,
    metadata: &ArrowReaderMetadata,
    column: usize,
    rows: usize,
) -> Reading<ParquetRecordBatchReader> {
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(store.clone(), metadata.clone());
    let only = ProjectionMask::roots(builder.parquet_schema(), [column]);
    Ok(builder.with_projection(only).with_batch_size(rows).build()?)
}

impl Table {
    fn new(store: Store, metadata: ArrowReaderMetadata) -> Self {
        Self { store, metadata, signals: Vec::new(), time: None, readers: Vec::new(), time_reader: None, rows_read: 0 }
    }

    fn reader(&self, column: usize, rows: usize) -> Reading<ParquetRecordBatchReader> {
        reader(&self.store, &self.metadata, column, rows)
    }

    fn first_rows(&self, column: usize) -> Reading<ArrayRef> {
        match self.reader(column, SAMPLE_ROWS)?.next() {
            Some(batch) => Ok(batch?.column(0).clone()),
            None => fault!("the table has no rows"),
        }
    }
}

impl Blocks for Table {
    fn next(&mut self, wanted: &[usize], bytes: usize) -> Reading<Option<Block>> {
        if self.readers.is_empty() {
            let rows = rows_in(bytes, wanted.len() + 1)
                .min(self.metadata.metadata().file_metadata().num_rows().max(1) as usize);
            self.readers =
                wanted.iter().map(|&channel| self.reader(self.signals[channel], rows)).collect::<Reading<_>>()?;
            self.time_reader = self.time.map(|(column, _)| self.reader(column, rows)).transpose()?;
        }
        let Self { readers, time_reader, time, rows_read, .. } = self;
        // The times are the most work, so they start first.
        let (times, columns) = rayon::join(
            || {
                time_reader
                    .as_mut()
                    .zip(*time)
                    .map_or(Ok(None), |(reader, (_, coding))| next(reader, |array| coding.convert(array)))
            },
            || {
                readers
                    .par_iter_mut()
                    .with_max_len(1)
                    .map(|reader| next(reader, samples))
                    .collect::<Reading<Option<Vec<_>>>>()
            },
        );
        let (times, Some(columns)) = (times?, columns?) else { return Ok(None) };
        let rows = columns[0].len();
        if columns.iter().any(|column| column.len() != rows) || times.as_ref().map(Array::len) != time.map(|_| rows) {
            fault!("its columns differ in length after row {rows_read}");
        }
        let times = stamps(times, *rows_read)?;
        *rows_read += rows;
        Ok(Some(Block { columns, times }))
    }
}

fn next<T>(reader: &mut ParquetRecordBatchReader, convert: impl FnOnce(&ArrayRef) -> Reading<T>) -> Reading<Option<T>> {
    reader.next().map(|batch| convert(batch?.column(0))).transpose()
}

impl Length for Store {
    fn len(&self) -> u64 {
        self.size()
    }
}

/// Unlike a `File`, a store can be read at several places at once.
impl ChunkReader for Store {
    type T = BufReader<Stream>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(512, self.stream(start, self.size().saturating_sub(start))))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<bytes::Bytes> {
        self.bytes(start, length as u64).map(Into::into).map_err(|fault| ParquetError::EOF(fault.0))
    }
}
