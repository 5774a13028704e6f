//! Decides which columns of a text are signals, which give the time, and which are neither.

use super::cell::{self, Cells, DecimalMark, Kind};
use super::layout::Layout;
use super::rows::Role;
use crate::io::read::calendar::{self, DateOrder};
use crate::io::read::columns::names_remarks;
use crate::io::read::time_column::{self, Choice, Search, names_time};
use crate::io::read::time_scale::Origin;
use crate::io::read::{Conventions, LeftOut, Reading};

/// Rows looked at to tell numbers from text.
const SAMPLE_ROWS: usize = 200;

/// The first rows of a table.
pub struct Sample<'a> {
    pub layout: &'a Layout,
    pub rows: &'a [&'a [u8]],
    pub mark: DecimalMark,
    pub origin: Origin,
}

impl<'a> Sample<'a> {
    pub fn new(layout: &'a Layout, rows: &'a [&'a [u8]], origin: Origin, conventions: &Conventions) -> Reading<Self> {
        let cells = rows.iter().flat_map(|row| Cells::new(row, layout.separator));
        let mark = conventions.decimal_mark.map_or_else(|| cell::decimal_mark(cells, layout.separator), Ok)?;
        Ok(Self { layout, rows, mark, origin })
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &[u8]> {
        self.rows
            .iter()
            .filter_map(move |row| Cells::new(row, self.layout.separator).nth(column))
            .filter(|cell| !cell::is_missing(cell) && !cell::is_failure(cell))
    }

    fn header(&self, column: usize) -> &str {
        self.layout.names.get(column).map_or("", String::as_str)
    }

    /// Every column as a signal or nothing.
    pub fn signals(&self) -> Vec<Role> {
        let role = |(column, &kind)| {
            let header = self.header(column);
            match kind {
                Kind::Number => Role::Signal,
                Kind::Missing => match self.cells(column).next().map(cell::kind) {
                    Some(Kind::Number) => Role::Signal,
                    None if self.is_empty(column)
                        && (header.is_empty() || names_remarks(header) || names_time(header)) =>
                    {
                        Role::Ignored
                    }
                    // A sensor that is out has a column all the same.
                    None => Role::SparseSignal,
                    _ => Role::Ignored,
                },
                Kind::Text if self.is_meant_as_numbers(column) => Role::Signal,
                _ => Role::Ignored,
            }
        };
        self.layout.kinds.iter().enumerate().map(role).collect()
    }

    /// A failed sensor may fill its column with a word, and `(1.5)` or `1.5 g` is meant as a number.
    /// Those must be errors, not lost channels.
    fn is_meant_as_numbers(&self, column: usize) -> bool {
        let cells: Vec<_> = self.cells(column).take(SAMPLE_ROWS).collect();
        let has_fraction = |cell: &[u8]| {
            cell.windows(3).filter(|w| w[0].is_ascii_digit() && b".,".contains(&w[1]) && w[2].is_ascii_digit()).count()
                == 1
        };
        let is_amount = |cell: &[u8]| {
            cell::kind(cell) == Kind::Number
                || (has_fraction(cell) && !cell[0].is_ascii_alphabetic() && !cell.contains(&b':'))
        };
        2 * cells.iter().filter(|cell| is_amount(cell)).count() > cells.len()
            && cells.iter().any(|cell| *cell != cells[0])
    }

    fn is_empty(&self, column: usize) -> bool {
        self.rows.iter().all(|row| Cells::new(row, self.layout.separator).nth(column).is_none_or(<[u8]>::is_empty))
    }

    /// Whether the times that these roles give are in UTC.
    pub fn is_utc(&self, roles: &[Role]) -> bool {
        roles.iter().enumerate().any(|(column, role)| match role {
            Role::Elapsed(scale) => scale.utc,
            _ => role.is_time() && self.cells(column).next().is_some_and(calendar::has_offset),
        })
    }

    /// Why a column that holds no numbers is no channel, unless it is plainly not meant as one.
    pub fn left_out(&self, column: usize) -> Option<LeftOut> {
        let (header, first) = (self.header(column), self.cells(column).next());
        let cause = match first.map(cell::kind) {
            _ if names_remarks(header) || header == "X_Value" => return None,
            None if header.is_empty() || names_time(header) => return None,
            None => "its first rows are empty".into(),
            Some(Kind::Date | Kind::TimeOfDay) => return None,
            Some(_) => cell::holds_text(self.cells(column).find(|cell| cell::kind(cell) == Kind::Text)?),
        };
        Some(LeftOut::new(if header.is_empty() { column.to_string() } else { header.into() }, cause))
    }

    /// With the further clocks. In a `series` of samples, the times lie close together.
    pub fn roles(&self, conventions: &Conventions, series: bool) -> Reading<(Vec<Role>, Vec<LeftOut>)> {
        let (kinds, mut roles) = (&self.layout.kinds, self.signals());
        let describe = |(column, kind): (usize, &Kind)| {
            let unit = self.layout.units.get(column).map(String::as_str);
            time_column::Column { name: self.header(column), unit, kind: kind.of_column() }
        };
        let columns: Vec<_> = kinds.iter().enumerate().map(describe).collect();
        let first_values = |column: usize| {
            let cells = self.cells(column).take(time_column::SAMPLE_ROWS);
            Ok(match kinds[column] {
                Kind::Number => cells.filter_map(|cell| cell::number(cell, self.mark)).collect(),
                _ => cells.filter_map(calendar::rough_seconds).collect(),
            })
        };
        let choice = Choice::among(columns.iter().map(|column| column.name), conventions)?;
        let found = Search { columns: &columns, first_values: &first_values, conventions, origin: self.origin, series }
            .run(choice)?;
        found.ignored.iter().for_each(|&column| roles[column] = Role::Ignored);
        for (column, scale) in found.time {
            let cells: Vec<_> = self.cells(column).collect();
            roles[column] = match (kinds[column], scale) {
                (_, Some(scale)) => Role::Elapsed(scale),
                (Kind::TimeOfDay, _) => Role::TimeOfDay,
                (Kind::Date, _) => Role::Date(DateOrder::of(&cells, conventions.date_order, series)?),
                _ => return Err(cell::is_no_time(self.header(column), &cells, series)),
            };
        }
        Ok((roles, found.left_out))
    }
}
