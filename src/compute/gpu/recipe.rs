//! The GPU's work for a kernel as plain data: buffers, dispatches, and where the results go.
//! It is made from the adapter's limits alone, so it can be tested without a device.

use std::collections::BTreeMap;

use bytemuck::Pod;
use minijinja::value::{Serde, Value};
use serde::Serialize;

use crate::compute::condition::Levels;

/// The most threads that a workgroup has. Every adapter allows this many.
pub const MOST_THREADS: usize = 256;
/// Along one dimension of a grid, on every adapter.
const MOST_GROUPS: usize = 65_535;
/// A window longer than this is cut into slices, one to a workgroup. That fills the card with few
/// windows, and keeps loops far under the 65,535 iterations at which Mesa's software driver ends them.
const SLICE_SAMPLES: usize = 1 << 15;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub workgroup_bytes: usize,
    pub binding_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Buffer {
    /// The levels and samples of each window of each channel.
    Windows,
    /// The results for each row. Zeroed before each chunk.
    Records,
    /// Working memory, with a share for each window of each channel.
    Scratch(&'static str),
    /// The same, zeroed before each chunk.
    Zeroed(&'static str),
    /// Constants, by their index in [`Recipe::tables`].
    Table(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Uniform,
}

/// One shader with its constants, and the grid that it runs on: `groups` by the number of windows.
#[derive(Clone, Debug)]
pub struct Dispatch {
    pub stage: &'static str,
    pub shader: &'static str,
    pub groups: usize,
    /// It takes all channels of a row together, so the grid is `groups` by the number of rows.
    pub per_row: bool,
    pub bindings: Vec<(&'static str, Access, Buffer)>,
    /// Seen by both the template and the WGSL.
    pub constants: BTreeMap<&'static str, usize>,
    /// Seen by the template only.
    pub options: BTreeMap<&'static str, Value>,
}

impl Dispatch {
    pub fn new(stage: &'static str, shader: &'static str, groups: usize, threads: usize) -> Self {
        let constants = BTreeMap::from([("THREADS", threads)]);
        Self { stage, shader, groups, per_row: false, bindings: Vec::new(), constants, options: BTreeMap::new() }
    }

    pub fn bind(mut self, name: &'static str, access: Access, buffer: Buffer) -> Self {
        self.bindings.push((name, access, buffer));
        self
    }

    pub fn reads(self, name: &'static str, buffer: Buffer) -> Self {
        self.bind(name, Access::Read, buffer)
    }

    pub fn writes(self, name: &'static str, buffer: Buffer) -> Self {
        self.bind(name, Access::Write, buffer)
    }

    pub fn reads_windows(self) -> Self {
        self.reads("windows", Buffer::Windows)
    }

    pub fn records_from(self, first_word: usize) -> Self {
        self.writes("records", Buffer::Records).constant("FIRST_WORD", first_word)
    }

    pub fn constant(mut self, name: &'static str, value: usize) -> Self {
        self.constants.insert(name, value);
        self
    }

    pub fn option(mut self, name: &'static str, value: impl Serialize) -> Self {
        self.options.insert(name, Serde(value).into());
        self
    }
}

/// A word of the record that is added to a field of the summary.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub word: usize,
    pub field: usize,
    pub factor: f64,
    /// The word is a u32, not an f32.
    pub integer: bool,
}

/// Runs of `length` f32s of the record, which are added up into as many fields of the summary.
#[derive(Clone, Copy, Debug)]
struct ArrayOutput {
    word: usize,
    runs: usize,
    field: usize,
    length: usize,
}

#[derive(Debug)]
pub struct Recipe {
    pub limits: Limits,
    pub samples: usize,
    /// In a row.
    pub channels: usize,
    /// The levels of each window must have the edges of its histogram.
    pub histogram: bool,
    /// The f64s in the summary of a row.
    pub fields: usize,
    pub record_words: usize,
    /// Bytes for each window.
    pub scratch: BTreeMap<Buffer, usize>,
    pub tables: Vec<Vec<u8>>,
    pub dispatches: Vec<Dispatch>,
    pub outputs: Vec<Output>,
    arrays: Vec<ArrayOutput>,
}

impl Recipe {
    pub fn empty(samples: usize, channels: usize, fields: usize, limits: Limits) -> Self {
        let (scratch, tables, dispatches, outputs, arrays) = Default::default();
        // A buffer cannot be empty, even if no stage is planned.
        Self {
            limits,
            samples,
            channels,
            histogram: false,
            fields,
            record_words: 1,
            scratch,
            tables,
            dispatches,
            outputs,
            arrays,
        }
    }

    pub fn slices(&self) -> usize {
        self.samples.div_ceil(SLICE_SAMPLES)
    }

    pub fn slice_quads(&self) -> usize {
        self.samples.div_ceil(4).div_ceil(self.slices())
    }

    /// The levels, then the samples padded to whole quads.
    pub fn window_bytes(&self) -> usize {
        size_of::<Levels>() + size_of::<f32>() * self.samples.next_multiple_of(4)
    }

    /// Each buffer that grows with the chunk, and its bytes for one row.
    pub fn per_row(&self) -> impl Iterator<Item = (Buffer, usize)> + '_ {
        let fixed = [(Buffer::Windows, self.channels * self.window_bytes()), (Buffer::Records, 4 * self.record_words)];
        fixed.into_iter().chain(self.scratch.iter().map(|(&buffer, &bytes)| (buffer, self.channels * bytes)))
    }

    /// The most rows that the adapter's bindings can hold; none if even a table or a grid does not fit.
    pub fn most_rows(&self) -> usize {
        let tables_fit = self.tables.iter().all(|table| table.len() <= self.limits.binding_bytes);
        let grids_fit = self.dispatches.iter().all(|dispatch| dispatch.groups <= MOST_GROUPS);
        let rows = self.per_row().map(|(_, bytes)| self.limits.binding_bytes / bytes).min();
        rows.filter(|_| tables_fit && grids_fit).unwrap_or(0)
    }

    /// Makes sure that `buffer` holds `count` values of `T` for each window.
    pub fn reserve<T>(&mut self, buffer: Buffer, count: usize) -> Buffer {
        let bytes = self.scratch.entry(buffer).or_default();
        *bytes = (*bytes).max(count * size_of::<T>());
        buffer
    }

    pub fn table<T: Pod>(&mut self, values: &[T]) -> Buffer {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        Buffer::Table(self.tables.iter().position(|table| table == bytes).unwrap_or_else(|| {
            self.tables.push(bytes.to_vec());
            self.tables.len() - 1
        }))
    }

    /// Adds `count` words to the record, and returns the first.
    pub fn words(&mut self, count: usize) -> usize {
        self.record_words += count;
        self.record_words - count
    }

    /// Adds `groups` runs of `stride` words. Each run starts with a share of each of `fields`.
    pub fn sums(&mut self, groups: usize, stride: usize, fields: impl IntoIterator<Item = usize>) -> usize {
        let first = self.words(groups * stride);
        for (offset, field) in fields.into_iter().enumerate() {
            let words = (0..groups).map(|group| first + group * stride + offset);
            self.outputs.extend(words.map(|word| Output { word, field, factor: 1.0, integer: false }));
        }
        first
    }

    /// Adds a word for each of `fields`.
    pub fn values(&mut self, fields: impl IntoIterator<Item = usize>) -> usize {
        let fields: Vec<_> = fields.into_iter().collect();
        self.sums(1, fields.len(), fields)
    }

    /// Adds `runs` runs of a word for each of `fields`.
    pub fn array(&mut self, runs: usize, fields: std::ops::Range<usize>) -> usize {
        let word = self.words(runs * fields.len());
        self.arrays.push(ArrayOutput { word, runs, field: fields.start, length: fields.len() });
        word
    }

    pub fn summarise(&self, record: &[u32], fields: &mut [f64]) {
        fields.fill(0.0);
        for output in &self.outputs {
            let word = record[output.word];
            fields[output.field] +=
                output.factor * if output.integer { word.into() } else { f64::from(f32::from_bits(word)) };
        }
        for &ArrayOutput { word, runs, field, length } in &self.arrays {
            for run in record[word..].chunks(length).take(runs) {
                fields[field..].iter_mut().zip(run).for_each(|(sum, &word)| *sum += f64::from(f32::from_bits(word)));
            }
        }
    }
}
