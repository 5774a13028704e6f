use rayon::prelude::*;

use super::ColumnInfo;

/// Columns of numbers, taken out of a table. What is missing or infinite is NaN.
#[derive(Default)]
pub struct Numbers {
    pub names: Vec<String>,
    pub infos: Vec<ColumnInfo>,
    pub columns: Vec<Vec<f64>>,
}

impl Numbers {
    pub fn slices(&self) -> Vec<&[f64]> {
        self.columns.iter().map(Vec::as_slice).collect()
    }

    /// Keeps the columns for whose place and values `keep` holds, and returns the names of the others.
    pub fn retain(&mut self, keep: impl Fn(usize, &[f64]) -> bool) -> Vec<String> {
        let (mut removed, Self { names, infos, columns }) = (Vec::new(), std::mem::take(self));
        for (place, ((name, info), column)) in names.into_iter().zip(infos).zip(columns).enumerate() {
            if keep(place, &column) {
                self.names.push(name);
                self.infos.push(info);
                self.columns.push(column);
            } else {
                removed.push(name);
            }
        }
        removed
    }

    /// Removes the columns with no values, and returns their names.
    pub fn drop_empty(&mut self) -> Vec<String> {
        self.retain(|_, column| column.iter().any(|value| !value.is_nan()))
    }

    pub fn has_values(&self, row: usize) -> bool {
        self.columns.iter().any(|column| !column[row].is_nan())
    }

    /// Keeps these rows, in this order.
    pub fn pick_rows(&mut self, rows: &[usize]) {
        if !rows.iter().copied().eq(0..self.columns.first().map_or(0, Vec::len)) {
            self.columns.par_iter_mut().for_each(|column| *column = rows.iter().map(|&row| column[row]).collect());
        }
    }
}
