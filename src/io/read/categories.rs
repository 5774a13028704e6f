use std::collections::HashMap;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;

use super::Reading;
use super::arrow::numbers;

/// A column of text, with each distinct cell stored once.
#[derive(Clone, Default)]
pub struct Categories {
    pub names: Vec<String>,
    pub codes: Vec<Option<u32>>,
    known: HashMap<String, u32>,
}

impl Categories {
    /// `none` is never a word for missing, since it is a common name for no damage.
    pub fn push(&mut self, cell: &str, words_for_missing: bool) {
        let is_word =
            || ["nan", "na", "n/a", "#n/a", "<na>", "null"].iter().any(|word| cell.eq_ignore_ascii_case(word));
        let missing = cell.is_empty() || (words_for_missing && is_word());
        let code = (!missing).then(|| self.code(cell));
        self.codes.push(code);
    }

    fn code(&mut self, name: &str) -> u32 {
        self.known.get(name).copied().unwrap_or_else(|| {
            self.known.insert(name.into(), self.names.len() as u32);
            self.names.push(name.into());
            self.names.len() as u32 - 1
        })
    }

    pub(super) fn joined<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        parts.for_each(|part| (0..part.codes.len()).for_each(|row| all.push(part.get(row).unwrap_or_default(), false)));
        all
    }

    pub fn get(&self, row: usize) -> Option<&str> {
        self.codes[row].map(|code| self.names[code as usize].as_str())
    }

    pub fn with_codes(&self, codes: Vec<Option<u32>>) -> Self {
        Self { names: self.names.clone(), codes, known: HashMap::new() }
    }

    pub(super) fn of_numbers(values: &[f64]) -> Self {
        let mut categories = Self::default();
        values.iter().for_each(|value| categories.push(&value.to_string(), true));
        categories
    }

    pub(super) fn of_arrow(array: &ArrayRef) -> Reading<Self> {
        if array.data_type().is_floating() {
            return Ok(Self::of_numbers(&numbers(array)?));
        }
        let (mut categories, cells) = (Self::default(), arrow_cast::cast(array, &DataType::Utf8View)?);
        for cell in cells.as_string_view() {
            let code = cell.map(str::trim).filter(|cell| !cell.is_empty()).map(|cell| categories.code(cell));
            categories.codes.push(code);
        }
        Ok(categories)
    }
}
