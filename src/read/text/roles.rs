//! Decides which columns of a text are signals, which give the time, and which are neither.

use super::cell::{self, Cells, DecimalMark, Kind};
use super::layout::Layout;
use super::rows::Role;
use crate::read::calendar::{self, DateOrder};
use crate::read::columns::{TimeChoice, TimeScale, is_counter, looks_like_time, names_remarks, names_time};
use crate::read::{Conventions, LeftOut, Reading, fault};

/// Rows looked at to tell a time or a counter from a signal.
const SAMPLE_ROWS: usize = 200;

/// The first rows of a table.
pub struct Sample<'a> {
    pub layout: &'a Layout,
    pub rows: &'a [&'a [u8]],
    pub mark: DecimalMark,
}

impl<'a> Sample<'a> {
    pub fn new(layout: &'a Layout, rows: &'a [&'a [u8]], conventions: &Conventions) -> Reading<Self> {
        let cells = rows.iter().flat_map(|row| Cells::new(row, layout.separator));
        let mark = conventions.decimal_mark.map_or_else(|| cell::decimal_mark(cells, layout.separator), Ok)?;
        Ok(Self { layout, rows, mark })
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &[u8]> {
        self.rows
            .iter()
            .filter_map(move |row| Cells::new(row, self.layout.separator).nth(column))
            .filter(|cell| !cell::is_missing(cell) && !cell::is_failure(cell))
    }

    fn numbers(&self, column: usize) -> Vec<f64> {
        self.cells(column).take(SAMPLE_ROWS).filter_map(|cell| cell::number(cell, self.mark)).collect()
    }

    fn header(&self, column: usize) -> &str {
        self.layout.names.get(column).map_or("", String::as_str)
    }

    pub fn elapsed(&self, column: usize) -> Role {
        let unit = self.layout.units.get(column).map(String::as_str).filter(|unit| !unit.is_empty());
        Role::Elapsed(TimeScale::of(self.header(column), unit, self.numbers(column).first().copied().unwrap_or(0.0)))
    }

    fn is_numeric_time(&self, column: usize) -> bool {
        match self.header(column) {
            // With no name, only a first column that rises evenly by other than 1 is taken for the time.
            "" if column == 0 && self.layout.kinds.len() > 1 => {
                let values = self.numbers(0);
                let steps: Vec<_> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
                let even = steps.iter().filter(|&&step| step > 0.5 * steps[0] && step < 2.0 * steps[0]).count();
                steps.len() >= 8 && 20 * even >= 19 * steps.len() && !is_counter("", &values)
            }
            header => names_time(header) && looks_like_time(header, &self.numbers(column)),
        }
    }

    /// Every column as a signal or nothing.
    pub fn signals(&self) -> Vec<Role> {
        let role = |(column, &kind)| {
            let header = self.header(column);
            let could_count =
                is_counter(header, &[0.0, 1.0]) && (!header.is_empty() || (column == 0 && self.layout.kinds.len() > 1));
            match kind {
                Kind::Number if could_count && is_counter(header, &self.numbers(column)) => Role::Ignored,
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
            Role::Elapsed(scale) => scale.is_utc(),
            _ => role.is_time() && self.cells(column).next().is_some_and(calendar::has_offset),
        })
    }

    /// Why a column that has no role is no channel, unless it is plainly not meant as one.
    pub fn left_out(&self, column: usize) -> Option<LeftOut> {
        let (header, first) = (self.header(column), self.cells(column).next());
        let cause = match first.map(|cell| (cell, cell::kind(cell))) {
            _ if names_remarks(header) || header == "X_Value" => return None,
            None if header.is_empty() || names_time(header) => return None,
            None => "its first rows are empty".into(),
            Some((_, Kind::Date | Kind::TimeOfDay)) => return None,
            Some((_, Kind::Number)) if is_counter(header, &self.numbers(column)) => return None,
            Some((_, Kind::Number)) if self.is_numeric_time(column) => "it is taken for a second time column".into(),
            Some(_) => {
                let mut cells = self.cells(column).filter(|cell| cell::kind(cell) == Kind::Text);
                cells.next().map_or("it has no samples in the header's count".into(), holds_text)
            }
        };
        Some(LeftOut::new(if header.is_empty() { column.to_string() } else { header.into() }, cause))
    }

    /// In a `series` of samples, the times lie close together.
    pub fn roles(&self, conventions: &Conventions, series: bool) -> Reading<Vec<Role>> {
        let (kinds, mut roles) = (&self.layout.kinds, self.signals());
        let of_kind = |wanted| kinds.iter().position(|&kind| kind == wanted);
        let numeric_times: Vec<_> =
            (0..kinds.len()).filter(|&column| kinds[column] == Kind::Number && self.is_numeric_time(column)).collect();
        let time = match TimeChoice::among(&self.layout.names, conventions)? {
            TimeChoice::None => return Ok(roles),
            TimeChoice::Column(column) => Some(column),
            TimeChoice::Find => {
                // A date that never changes says nothing about the rate.
                let moving = |&column: &usize| {
                    of_kind(Kind::TimeOfDay).is_some()
                        || self.cells(column).any(|cell| Some(cell) != self.cells(column).next())
                };
                let date = of_kind(Kind::Date).filter(|column| numeric_times.is_empty() || moving(column));
                let named_text = (0..kinds.len()).find(|&column| {
                    kinds[column] == Kind::Text && self.header(column).len() > 2 && names_time(self.header(column))
                });
                date.or(of_kind(Kind::TimeOfDay)).or(numeric_times.first().copied()).or(named_text)
            }
        };
        numeric_times.iter().for_each(|&column| roles[column] = Role::Ignored);
        let Some(column) = time else { return Ok(roles) };
        roles[column] = match kinds.get(column) {
            Some(Kind::Number) => self.elapsed(column),
            Some(Kind::TimeOfDay) => Role::TimeOfDay,
            Some(Kind::Date) => {
                let cells: Vec<_> = self.cells(column).collect();
                let first = cells.first().copied().unwrap_or_default();
                if let Some(time_of_day) = of_kind(Kind::TimeOfDay).filter(|_| !first.contains(&b':')) {
                    roles[time_of_day] = Role::TimeOfDay;
                }
                let year_first = first.iter().take_while(|byte| byte.is_ascii_digit()).count() == 4;
                Role::Date(if year_first {
                    DateOrder::Ymd
                } else {
                    DateOrder::of(&cells, conventions.date_order, series)?
                })
            }
            _ => fault!(
                "`{}` in the column `{}` is no time that can be read; to do without it, give --time-column none{}",
                self.cells(column).next().map(cell::text).unwrap_or_default(),
                self.header(column),
                if series { " and --rate" } else { "" }
            ),
        };
        Ok(roles)
    }
}

pub fn holds_text(cell: &[u8]) -> String {
    format!("it holds text such as `{}`", cell::excerpt(cell))
}
