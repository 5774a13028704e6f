//! Collects rows, and turns them into Arrow columns.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, TimestampMicrosecondArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use rayon::prelude::*;

use super::key::{Flags, Key};
use crate::compute::transpose::into_columns;

/// Rows that wait to be moved into the columns together: few enough to still be in the cache.
const ROWS_AT_ONCE: usize = 64;

const CELLS_FOR_A_THREAD: usize = 1 << 14;

pub struct Row<'a> {
    pub source: &'a str,
    /// `None` in a wide table.
    pub channel: Option<&'a str>,
    pub label: Option<&'a str>,
    pub key: Key,
    /// NaN stands for null.
    pub values: &'a [f64],
}

pub struct Builder {
    pub schema: SchemaRef,
    wide: bool,
    sources: StringBuilder,
    channels: StringBuilder,
    labels: StringBuilder,
    keys: Vec<Key>,
    columns: Vec<Vec<f64>>,
    waiting: Vec<f64>,
}

impl Builder {
    /// With `wide` channels, each gets every feature.
    pub fn new(features: &[String], wide: Option<&[String]>) -> Self {
        let columns: Vec<String> = match wide {
            Some(channels) => channels
                .iter()
                .flat_map(|channel| features.iter().map(move |feature| format!("{channel}__{feature}")))
                .collect(),
            None => features.to_vec(),
        };
        let mut fields = vec![Field::new("source", DataType::Utf8, false)];
        fields.extend(wide.is_none().then(|| Field::new("channel", DataType::Utf8, false)));
        fields.extend([
            Field::new("start_sample", DataType::Int64, false),
            // Spark cannot read nanoseconds.
            Field::new("start_time", DataType::Timestamp(TimeUnit::Microsecond, None), true),
            Field::new("samples", DataType::Int64, false),
            Field::new("rate", DataType::Float64, false),
            Field::new("label", DataType::Utf8, true),
            Field::new("flags", DataType::Utf8, false),
            Field::new("missing_samples", DataType::Int64, false),
        ]);
        fields.extend(columns.iter().map(|name| Field::new(name, DataType::Float64, true)));
        let (sources, channels, labels, keys, waiting) = Default::default();
        Self {
            schema: Arc::new(Schema::new(fields)),
            wide: wide.is_some(),
            columns: vec![Vec::new(); columns.len()],
            sources,
            channels,
            labels,
            keys,
            waiting,
        }
    }

    pub fn push(&mut self, row: Row) {
        self.sources.append_value(row.source);
        self.channels.append_option(row.channel);
        self.labels.append_option(row.label);
        self.keys.push(row.key);
        self.waiting.extend_from_slice(row.values);
        if self.keys.len().is_multiple_of(ROWS_AT_ONCE) {
            self.transpose();
        }
    }

    fn transpose(&mut self) {
        let (width, rows) = (self.columns.len(), self.waiting.len() / self.columns.len().max(1));
        let ends = self.columns.iter_mut().map(|column| {
            let before = column.len();
            column.resize(before + rows, 0.0);
            &mut column[before..]
        });
        into_columns(&self.waiting, width, ends.enumerate());
        self.waiting.clear();
    }

    pub fn bytes(&self) -> usize {
        self.keys.len() * (size_of::<Key>() + self.columns.len() * size_of::<f64>()) + self.sources.values_slice().len()
    }

    /// The rows so far, which it then forgets.
    pub fn take(&mut self) -> RecordBatch {
        let keys = std::mem::take(&mut self.keys);
        let integers =
            |field: fn(&Key) -> i64| -> ArrayRef { Arc::new(Int64Array::from_iter_values(keys.iter().map(field))) };
        let times = keys.iter().map(Key::start_time);
        let mut flags = StringBuilder::new();
        keys.iter().for_each(|key| flags.append_value(Flags::from_bits_retain(key.flags).names()));
        let mut columns: Vec<ArrayRef> = vec![Arc::new(self.sources.finish())];
        let channels = self.channels.finish();
        columns.extend((!self.wide).then(|| Arc::new(channels) as ArrayRef));
        columns.extend([
            integers(|key| key.start_sample),
            Arc::new(TimestampMicrosecondArray::from_iter(times)),
            integers(|key| key.samples),
            Arc::new(Float64Array::from_iter_values(keys.iter().map(|key| key.rate))),
            Arc::new(self.labels.finish()),
            Arc::new(flags.finish()),
            integers(|key| key.missing_samples),
        ]);
        self.transpose();
        columns.par_extend(
            self.columns
                .par_iter_mut()
                .with_min_len(CELLS_FOR_A_THREAD / keys.len().max(1))
                .map(|column| nullable(std::mem::replace(column, Vec::with_capacity(keys.len())))),
        );
        RecordBatch::try_new(self.schema.clone(), columns).expect("the columns are the schema's")
    }
}

fn nullable(column: Vec<f64>) -> ArrayRef {
    let any_null = column.iter().fold(false, |any, value| any | value.is_nan());
    let defined =
        any_null.then(|| NullBuffer::new(BooleanBuffer::collect_bool(column.len(), |row| !column[row].is_nan())));
    Arc::new(Float64Array::new(column.into(), defined))
}
