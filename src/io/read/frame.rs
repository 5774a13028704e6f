//! A table of any format, held whole: columns of numbers or of text, and perhaps a time for each row.

pub use super::categories::Categories;
use super::columns::make_unique;
use super::{Reading, name_and_unit};
use crate::limits;

pub struct Frame {
    pub rows: usize,
    pub columns: Vec<Column>,
    pub clock: Option<Clock>,
    /// What was odd in the file.
    pub notes: Vec<String>,
}

pub struct Column {
    pub name: String,
    pub values: Values,
    /// It holds numbers that neither count the rows nor tell the time.
    pub measured: bool,
    pub unit: Option<String>,
}

pub enum Values {
    /// NaN where one is missing.
    Numbers(Vec<f64>),
    Text(Categories),
    /// Text that nobody asked for.
    Unread,
}

#[derive(Clone)]
pub struct Clock {
    pub name: String,
    /// In nanoseconds: since 1970 if `dated`.
    pub times: Vec<Option<i64>>,
    pub dated: bool,
    /// The dates are in UTC, as opposed to some local time.
    pub utc: bool,
}

/// Refuses a table that is too large to be read and analysed.
pub fn check_size(rows: u64, values: u64) -> Reading<()> {
    limits::check_table(rows, values, limits::BYTES_PER_VALUE).map_err(super::Fault::new)
}

/// What the caller needs of a table.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// Columns to read as text, whatever they hold.
    pub text: &'a [&'a str],
    /// Whether a column is among those asked for. It picks the sheet, or the arrays of one length.
    pub is_asked: &'a (dyn Fn(&str) -> bool + Sync),
}

impl Wanted<'_> {
    pub(super) fn is_text(self, header: &str) -> bool {
        self.text.iter().any(|name| is_called(header, name))
    }
}

/// In any case, and with or without the unit.
pub fn is_called(header: &str, name: &str) -> bool {
    let name = name.trim().to_lowercase();
    header.trim().to_lowercase() == name || name_and_unit(header).0.to_lowercase() == name
}

impl Frame {
    pub(super) fn new(mut columns: Vec<Column>, clock: Option<Clock>) -> Self {
        make_unique(columns.iter_mut().map(|column| &mut column.name));
        // The index that pandas saves follows the order of the rows, and would give the labels away.
        let is_index = |name: &str| name.starts_with("__index_level_") || name.starts_with("Unnamed: ");
        columns.iter_mut().for_each(|column| column.measured &= !is_index(&column.name));
        let rows = |column: &Column| match &column.values {
            Values::Numbers(values) => values.len(),
            Values::Text(text) => text.codes.len(),
            Values::Unread => 0,
        };
        let clock = clock.filter(|clock| clock.times.iter().any(Option::is_some));
        Self { rows: columns.iter().map(rows).max().unwrap_or(0), columns, clock, notes: Vec::new() }
    }

    /// Spreadsheets save rows that were once used.
    pub(super) fn drop_empty_last_rows(&mut self) {
        let used = |column: &Column| match &column.values {
            Values::Numbers(values) => values.iter().rposition(|value| !value.is_nan()).map_or(0, |last| last + 1),
            Values::Text(text) => text.codes.len(),
            Values::Unread => 0,
        };
        self.rows = self.clock.as_ref().map_or(self.columns.iter().map(used).max().unwrap_or(0), |_| self.rows);
        for column in &mut self.columns {
            if let Values::Numbers(values) = &mut column.values {
                values.truncate(self.rows);
            }
        }
    }
}
