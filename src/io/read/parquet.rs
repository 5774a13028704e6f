//! Parquet tables: a channel for each numeric column, read on all threads.

use std::io::BufReader;

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchReader};
use arrow_schema::{DataType, FieldRef, Fields, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use rayon::prelude::*;

use super::arrays::rows_in;
use super::arrow::{Roles, TimeColumns, samples, stamps};
use super::store::{Store, Stream};
use super::time_column::SAMPLE_ROWS;
use super::{Block, Blocks, Conventions, Fault, Input, Opened, Reading, fault};
use crate::io::table::Metadata;

/// Each reader takes time for every column of the file, so those of a wide one read several.
const MOST_READERS: usize = 128;

struct ParquetBlocks {
    store: Store,
    metadata: ArrowReaderMetadata,
    /// The column of each channel.
    signals: Vec<usize>,
    time: TimeColumns,
    /// Together they give the wanted channels, in order.
    readers: Vec<ParquetRecordBatchReader>,
    time_reader: Option<ParquetRecordBatchReader>,
    rows_read: usize,
}

pub fn open(store: Store, conventions: &Conventions) -> Reading<Opened> {
    let metadata = ArrowReaderMetadata::load(&store, Default::default())?;
    if Metadata::is_in(metadata.metadata()) {
        fault!("it is a table of features, not a recording");
    }
    let fields = metadata.schema().fields().clone();
    let length = metadata.metadata().file_metadata().num_rows().max(0) as u64;
    let mut table = ParquetBlocks::new(store, metadata);
    let roles = Roles::find(&fields, |column| table.first_rows(column), conventions, true)?;
    (table.signals, table.time) = (roles.signals.clone(), roles.time.clone());
    Ok(roles.opened(&fields, length, table))
}

/// A file that is to be read whole.
pub struct ParquetFile {
    store: Store,
    metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    pub fn open(input: &Input) -> Reading<Self> {
        let store = input.store()?;
        let written = ArrowReaderMetadata::load(&store, Default::default())?;
        // Views share the file's dictionary, so a long text that repeats takes its room only once.
        let as_view = |field: &FieldRef| match field.data_type() {
            kind if kind.is_string() => field.as_ref().clone().with_data_type(DataType::Utf8View).into(),
            _ => field.clone(),
        };
        let schema = Schema::new(Vec::from_iter(written.schema().fields().iter().map(as_view)));
        let options = ArrowReaderOptions::new().with_schema(schema.into());
        Ok(Self { metadata: ArrowReaderMetadata::try_new(written.metadata().clone(), options)?, store })
    }

    /// Its rows and its values.
    pub fn size(&self) -> [u64; 2] {
        let groups = self.metadata.metadata().row_groups();
        let total =
            |counts: &mut dyn Iterator<Item = i64>| counts.fold(0, |sum: u64, count| sum.saturating_add(count as u64));
        let mut values = groups.iter().flat_map(|group| group.columns()).map(|column| column.num_values());
        [total(&mut groups.iter().map(|group| group.num_rows())), total(&mut values)]
    }

    /// What spanwise has put in the footer.
    pub fn own_metadata(&self) -> Reading<Option<Metadata>> {
        Metadata::of(self.metadata.metadata()).map_err(Fault::new)
    }

    pub fn fields(&self) -> &Fields {
        self.metadata.schema().fields()
    }

    /// Those of these columns that it has, about `values` at a time.
    pub fn batches(&self, names: &[&str], values: u64) -> Reading<ParquetRecordBatchReader> {
        let (fields, [rows, all]) = (self.fields(), self.size());
        let columns = Vec::from_iter((0..fields.len()).filter(|&at| names.contains(&fields[at].name().as_str())));
        reader(&self.store, &self.metadata, &columns, (values / (all / rows.max(1)).max(1)).max(1) as usize)
    }

    /// Every column, and what spanwise has put in the footer.
    pub fn read(self) -> Reading<(RecordBatch, Option<Metadata>)> {
        let (own, Self { store, metadata }) = (self.own_metadata()?, self);
        let schema = metadata.schema().clone();
        let read = |reader: ParquetRecordBatchReader| {
            let (schema, batches) = (reader.schema(), reader.collect::<Result<Vec<_>, _>>()?);
            Ok(arrow_select::concat::concat_batches(&schema, &batches)?.into_parts().1)
        };
        let readers = readers(&store, &metadata, &Vec::from_iter(0..schema.fields().len()), 1 << 20)?;
        let columns = readers.into_par_iter().map(read).collect::<Reading<Vec<_>>>()?;
        Ok((RecordBatch::try_new(schema, columns.concat())?, own))
    }
}

/// For the rising `columns`, in batches of `rows`.
fn readers(
    store: &Store,
    metadata: &ArrowReaderMetadata,
    columns: &[usize],
    rows: usize,
) -> Reading<Vec<ParquetRecordBatchReader>> {
    columns
        .chunks(columns.len().div_ceil(MOST_READERS).max(1))
        .map(|some| reader(store, metadata, some, rows))
        .collect()
}

fn reader(
    store: &Store,
    metadata: &ArrowReaderMetadata,
    columns: &[usize],
    rows: usize,
) -> Reading<ParquetRecordBatchReader> {
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(store.clone(), metadata.clone());
    let only = ProjectionMask::roots(builder.parquet_schema(), columns.iter().copied());
    Ok(builder.with_projection(only).with_batch_size(rows).build()?)
}

impl ParquetBlocks {
    fn new(store: Store, metadata: ArrowReaderMetadata) -> Self {
        Self {
            store,
            metadata,
            signals: Vec::new(),
            time: TimeColumns::default(),
            readers: Vec::new(),
            time_reader: None,
            rows_read: 0,
        }
    }

    fn reader(&self, columns: &[usize], rows: usize) -> Reading<ParquetRecordBatchReader> {
        reader(&self.store, &self.metadata, columns, rows)
    }

    fn first_rows(&self, column: usize) -> Reading<ArrayRef> {
        match self.reader(&[column], SAMPLE_ROWS)?.next() {
            Some(batch) => Ok(batch?.column(0).clone()),
            None => fault!("the table has no rows"),
        }
    }
}

impl Blocks for ParquetBlocks {
    fn next(&mut self, wanted: &[usize], bytes: usize) -> Reading<Option<Block>> {
        if self.readers.is_empty() {
            let rows = rows_in(bytes, wanted.len() + 1)
                .min(self.metadata.metadata().file_metadata().num_rows().max(1) as usize);
            let columns: Vec<_> = wanted.iter().map(|&channel| self.signals[channel]).collect();
            self.readers = readers(&self.store, &self.metadata, &columns, rows)?;
            self.time_reader = (!self.time.is_empty()).then(|| self.reader(&self.time.columns(), rows)).transpose()?;
        }
        let Self { readers, time_reader, time, rows_read, .. } = self;
        // The times are the most work, so they start first.
        let (times, columns) = rayon::join(
            || time_reader.as_mut().map_or(Ok(None), |reader| next(reader, |arrays| time.convert(arrays))),
            || {
                readers
                    .par_iter_mut()
                    .with_max_len(1)
                    .map(|reader| next(reader, |arrays| arrays.iter().map(samples).collect()))
                    .collect::<Reading<Option<Vec<Vec<_>>>>>()
            },
        );
        let (times, Some(columns)) = (times?, columns?.map(|groups| groups.concat())) else { return Ok(None) };
        let rows = columns[0].len();
        if columns.iter().any(|column| column.len() != rows)
            || times.as_ref().map(Array::len) != (!time.is_empty()).then_some(rows)
        {
            fault!("its columns differ in length after row {rows_read}");
        }
        let times = stamps(times, *rows_read)?;
        *rows_read += rows;
        Ok(Some(Block { columns, times }))
    }
}

fn next<T>(
    reader: &mut ParquetRecordBatchReader,
    convert: impl FnOnce(&[ArrayRef]) -> Reading<T>,
) -> Reading<Option<T>> {
    reader.next().map(|batch| convert(batch?.columns())).transpose()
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
        self.bytes(start, length as u64).map(Into::into).map_err(|fault| ParquetError::EOF(fault.0.to_string()))
    }
}
