//! Collects rows, and turns them into Arrow batches.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, TimestampMicrosecondArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};

use super::key::{Flags, Key};
use crate::io::rows::ValueColumns;

pub struct Row<'a> {
    pub source: &'a str,
    /// For the column `channel`, if there is one.
    pub channel: &'a str,
    /// All that the row's window has.
    pub channels: &'a [String],
    pub label: Option<&'a str>,
    pub key: Key,
    /// NaN stands for null.
    pub values: &'a [f64],
}

pub struct Builder {
    pub schema: SchemaRef,
    /// The places of its keys among all that there are.
    kept_keys: Vec<usize>,
    sources: StringBuilder,
    channels: StringBuilder,
    labels: StringBuilder,
    keys: Vec<Key>,
    values: Box<dyn ValueColumns>,
    value_count: usize,
}

impl Builder {
    /// The table has every key column but those named in `without`.
    pub fn new(values: Box<dyn ValueColumns>, without: &[&str]) -> Self {
        let all = [
            Field::new("source", DataType::Utf8, false),
            Field::new("channel", DataType::Utf8, false),
            Field::new("start_sample", DataType::Int64, false),
            // Spark cannot read nanoseconds.
            Field::new("start_time", DataType::Timestamp(TimeUnit::Microsecond, None), true),
            Field::new("samples", DataType::Int64, false),
            Field::new("rate", DataType::Float64, false),
            Field::new("label", DataType::Utf8, true),
            Field::new("flags", DataType::Utf8, false),
            Field::new("missing_samples", DataType::Int64, false),
        ];
        let kept_keys = Vec::from_iter((0..all.len()).filter(|&at| !without.contains(&all[at].name().as_str())));
        let fields = Vec::from_iter(kept_keys.iter().map(|&at| all[at].clone()).chain(values.fields()));
        let (sources, channels, labels, keys, value_count) = Default::default();
        Self { schema: Arc::new(Schema::new(fields)), kept_keys, sources, channels, labels, keys, values, value_count }
    }

    pub fn push(&mut self, row: Row) {
        self.sources.append_value(row.source);
        self.channels.append_value(row.channel);
        self.labels.append_option(row.label);
        self.keys.push(row.key);
        self.values.push(row.values, row.channels);
        self.value_count += row.values.len();
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.keys[..]) + self.value_count * size_of::<f64>() + self.sources.values_slice().len()
    }

    /// The rows so far, which it then forgets.
    pub fn take(&mut self) -> RecordBatch {
        let keys = std::mem::take(&mut self.keys);
        self.value_count = 0;
        let integers =
            |field: fn(&Key) -> i64| -> ArrayRef { Arc::new(Int64Array::from_iter_values(keys.iter().map(field))) };
        let mut flags = StringBuilder::new();
        keys.iter().for_each(|key| flags.append_value(Flags::from_bits_retain(key.flags).names()));
        let all: [ArrayRef; _] = [
            Arc::new(self.sources.finish()),
            Arc::new(self.channels.finish()),
            integers(|key| key.start_sample),
            Arc::new(TimestampMicrosecondArray::from_iter(keys.iter().map(Key::start_time))),
            integers(|key| key.samples),
            Arc::new(Float64Array::from_iter_values(keys.iter().map(|key| key.rate))),
            Arc::new(self.labels.finish()),
            Arc::new(flags.finish()),
            integers(|key| key.missing_samples),
        ];
        let columns = self.kept_keys.iter().map(|&at| all[at].clone()).chain(self.values.take()).collect();
        RecordBatch::try_new(self.schema.clone(), columns).expect("the columns are the schema's")
    }
}
