//! Parquet tables: a channel for each numeric column, read a column to a thread.

use std::io::BufReader;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use rayon::prelude::*;

use super::arrays::rows_in;
use super::calendar::{self, DateOrder};
use super::columns::{TimeChoice, TimeScale, is_counter, looks_like_time, name_and_unit, names_time};
use super::store::{Store, Stream};
use super::{Block, Blocks, Channel, Conventions, Reading, Recording, Samples, Times, fault};
use crate::table::is_feature_table;

/// Rows looked at to tell a time or a counter from a signal.
const SAMPLE_ROWS: usize = 1024;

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

#[derive(Clone, Copy)]
enum TimeCoding {
    Native { dated: bool },
    Text(DateOrder),
    Number(TimeScale),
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
    let mut table = Table {
        store,
        time_reader: None,
        metadata,
        signals: Vec::new(),
        time: None,
        readers: Vec::new(),
        rows_read: 0,
    };
    let headers: Vec<_> = fields.iter().map(|field| field.name().clone()).collect();
    let choice = TimeChoice::among(&headers, conventions)?;
    for (column, field) in fields.iter().enumerate() {
        let chosen = matches!(choice, TimeChoice::Column(chosen) if chosen == column);
        let coding = match choice {
            TimeChoice::None => None,
            _ => table.time_coding(column, field, chosen, conventions)?,
        };
        match coding {
            Some(coding)
                if chosen
                    || table.time.is_none_or(|(_, first)| {
                        matches!(choice, TimeChoice::Find) && coding.dated() && !first.dated()
                    }) =>
            {
                table.time = Some((column, coding));
            }
            Some(_) => {}
            None if chosen => fault!("the column {} holds no times", field.name()),
            // Only a name that could be a counter's is worth a read.
            None if !field.data_type().is_numeric() => {}
            None if is_counter(field.name(), &[0.0, 1.0])
                && is_counter(field.name(), &table.first_numbers(column)?) => {}
            None => table.signals.push(column),
        }
    }
    let channels =
        table.signals.iter().map(|&column| Channel::new(&headers[column], name_and_unit(&headers[column]).1)).collect();
    let epoch = table.time.is_some_and(|(_, coding)| coding.dated()).then_some(0);
    Ok(vec![Recording {
        channels,
        rate: None,
        stamped: table.time.is_some(),
        epoch,
        length,
        note: None,
        blocks: Box::new(table),
    }])
}

impl TimeCoding {
    fn dated(self) -> bool {
        match self {
            Self::Native { dated } => dated,
            Self::Text(_) => true,
            Self::Number(scale) => scale.dated,
        }
    }

    /// Null where there is no time.
    fn convert(self, array: &ArrayRef) -> Reading<Int64Array> {
        Ok(match self {
            Self::Native { .. } => {
                if let DataType::Timestamp(unit, _) = array.data_type() {
                    let factor = match unit {
                        TimeUnit::Second => 1_000_000_000,
                        TimeUnit::Millisecond => 1_000_000,
                        TimeUnit::Microsecond => 1000,
                        TimeUnit::Nanosecond => 1,
                    };
                    return Ok(in_range(&cast(array, &DataType::Int64)?, factor));
                }
                let exact = match array.data_type() {
                    DataType::Duration(_) => DataType::Duration(TimeUnit::Nanosecond),
                    DataType::Time32(_) | DataType::Time64(_) => DataType::Time64(TimeUnit::Nanosecond),
                    _ => DataType::Timestamp(TimeUnit::Nanosecond, None),
                };
                in_range(&cast(&cast(array, &exact)?, &DataType::Int64)?, 1)
            }
            Self::Text(order) => {
                let cells = cast(array, &DataType::Utf8)?;
                cells
                    .as_string::<i32>()
                    .iter()
                    .map(|cell| calendar::date_time(cell?.trim().as_bytes(), order))
                    .collect()
            }
            Self::Number(scale) => numbers(array)?.into_iter().map(|value| scale.convert(value)).collect(),
        })
    }
}

impl Table {
    fn reader(&self, column: usize, rows: usize) -> Reading<ParquetRecordBatchReader> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.store.clone(), self.metadata.clone());
        let only = ProjectionMask::roots(builder.parquet_schema(), [column]);
        Ok(builder.with_projection(only).with_batch_size(rows).build()?)
    }

    fn first_rows(&self, column: usize) -> Reading<ArrayRef> {
        match self.reader(column, SAMPLE_ROWS)?.next() {
            Some(batch) => Ok(batch?.column(0).clone()),
            None => fault!("the table has no rows"),
        }
    }

    fn first_numbers(&self, column: usize) -> Reading<Vec<f64>> {
        numbers(&self.first_rows(column)?)
    }

    fn time_coding(
        &self,
        column: usize,
        field: &Field,
        chosen: bool,
        conventions: &Conventions,
    ) -> Reading<Option<TimeCoding>> {
        Ok(match field.data_type() {
            DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => Some(TimeCoding::Native { dated: true }),
            DataType::Duration(_) | DataType::Time32(_) | DataType::Time64(_) => {
                Some(TimeCoding::Native { dated: false })
            }
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
                let text = cast(&self.first_rows(column)?, &DataType::Utf8)?;
                let cells: Vec<_> =
                    text.as_string::<i32>().iter().flatten().map(|cell| cell.trim().as_bytes()).collect();
                let dates = cells.first().is_some_and(|cell| DateOrder::any_reads(cell));
                dates.then(|| DateOrder::of(&cells, conventions.date_order, true)).transpose()?.map(TimeCoding::Text)
            }
            numeric if numeric.is_numeric() && (chosen || names_time(field.name())) => {
                let values = self.first_numbers(column)?;
                (chosen || looks_like_time(field.name(), &values))
                    .then(|| TimeCoding::Number(TimeScale::of(field.name(), None, values[0])))
            }
            _ => None,
        })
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
        if let Some(row) = times.as_ref().and_then(|times| times.nulls()?.iter().position(|present| !present)) {
            fault!("row {} has no readable time", *rows_read + row + 1);
        }
        *rows_read += rows;
        Ok(Some(Block { columns, times: times.map_or(Times::Following, |times| Times::Each(times.values().clone())) }))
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

fn numbers(array: &ArrayRef) -> Reading<Vec<f64>> {
    Ok(cast(array, &DataType::Float64)?
        .as_primitive::<Float64Type>()
        .iter()
        .map(|value| value.unwrap_or(f64::NAN))
        .collect())
}

fn samples(array: &ArrayRef) -> Reading<Samples> {
    use DataType::{Float16, Float32, Float64, Int8, Int16, UInt8, UInt16};
    Ok(match array.data_type() {
        _ if array.null_count() > 0 => numbers(array)?.into(),
        Float16 | Float32 | Int8 | Int16 | UInt8 | UInt16 => {
            Samples::F32(cast(array, &Float32)?.as_primitive::<Float32Type>().values().clone())
        }
        _ => Samples::F64(cast(array, &Float64)?.as_primitive::<Float64Type>().values().clone()),
    })
}

/// `counts` times `factor`, and null for dates so far off that differences would overflow.
fn in_range(counts: &ArrayRef, factor: i64) -> Int64Array {
    let (counts, limit) = (counts.as_primitive::<Int64Type>(), (1 << 62) / factor);
    if counts
        .values()
        .iter()
        .fold(0, |signs, count| signs | count.wrapping_add(limit) | (limit - 1).wrapping_sub(*count))
        >= 0
    {
        counts.unary(|count| count * factor)
    } else {
        counts.unary_opt(|count| (-limit..limit).contains(&count).then(|| count * factor))
    }
}
