//! What the rows of a sweep's table describe, and the columns that follow its keys.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, Field};
use rayon::prelude::*;

use super::table::columns::lists;
use crate::compute::transpose::into_columns;

/// Rows that wait to be moved into the columns together: few enough to still be in the cache.
const ROWS_AT_ONCE: usize = 64;
const CELLS_FOR_A_THREAD: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::enum_variant_names)]
pub enum Rows {
    OfChannels,
    /// The column `channel` names the pair.
    OfPairs,
    /// They have no columns `channel` and `missing_samples`.
    OfStations,
}

pub trait ValueColumns: Send {
    fn fields(&self) -> Vec<Field>;

    /// NaN stands for null. `channels` are all that the row's window has.
    fn push(&mut self, values: &[f64], channels: &[String]);

    /// The rows so far, which it then forgets.
    fn take(&mut self) -> Vec<ArrayRef>;
}

/// A column of float64 for each value.
pub struct FloatColumns {
    names: Vec<String>,
    columns: Vec<Vec<f64>>,
    waiting: Vec<f64>,
}

impl FloatColumns {
    pub fn new(names: Vec<String>) -> Self {
        Self { columns: vec![Vec::new(); names.len()], names, waiting: Vec::new() }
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
}

impl ValueColumns for FloatColumns {
    fn fields(&self) -> Vec<Field> {
        self.names.iter().map(|name| Field::new(name, DataType::Float64, true)).collect()
    }

    fn push(&mut self, values: &[f64], _: &[String]) {
        self.waiting.extend_from_slice(values);
        if self.waiting.len() == ROWS_AT_ONCE * self.columns.len() {
            self.transpose();
        }
    }

    fn take(&mut self) -> Vec<ArrayRef> {
        self.transpose();
        let rows = self.columns.first().map_or(0, Vec::len);
        let columns = self.columns.par_iter_mut().with_min_len(CELLS_FOR_A_THREAD / rows.max(1));
        columns.map(|column| nullable(std::mem::replace(column, Vec::with_capacity(rows)))).collect()
    }
}

/// The column `values`, of lists of float32.
///
/// Its rows pass through a sweep as words of 64 bits like any other: the list's length, and then two items in each.
#[derive(Default)]
pub struct ListColumn {
    lengths: Vec<usize>,
    items: Vec<f32>,
    /// The items of the latest batch, which the next is likely to have too.
    expected: usize,
}

impl ListColumn {
    pub const NAME: &str = "values";

    pub fn words(length: usize) -> usize {
        1 + length.div_ceil(2)
    }

    /// Gives the row a list of this length, to be filled.
    pub fn begin(row: &mut [f64], length: usize) -> &mut [f32] {
        row[0] = length as f64;
        &mut bytemuck::cast_slice_mut(&mut row[1..])[..length]
    }

    pub fn set_null(row: &mut [f64]) {
        row[0] = 0.0;
    }

    /// None for a null.
    pub fn items(row: &[f64]) -> &[f32] {
        &bytemuck::cast_slice(&row[1..])[..row[0] as usize]
    }
}

impl ValueColumns for ListColumn {
    fn fields(&self) -> Vec<Field> {
        vec![Field::new(Self::NAME, Self::default().take()[0].data_type().clone(), true)]
    }

    fn push(&mut self, row: &[f64], _: &[String]) {
        self.items.reserve(std::mem::take(&mut self.expected));
        self.lengths.push(Self::items(row).len());
        self.items.extend_from_slice(Self::items(row));
    }

    fn take(&mut self) -> Vec<ArrayRef> {
        self.expected = self.items.len();
        vec![lists(self.lengths.drain(..), Arc::new(Float32Array::from(std::mem::take(&mut self.items))))]
    }
}

fn nullable(column: Vec<f64>) -> ArrayRef {
    let any_null = column.iter().fold(false, |any, value| any | value.is_nan());
    let defined =
        any_null.then(|| NullBuffer::new(BooleanBuffer::collect_bool(column.len(), |row| !column[row].is_nan())));
    Arc::new(Float64Array::new(column.into(), defined))
}
