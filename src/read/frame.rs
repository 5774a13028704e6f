//! A table of any format, held whole: columns of numbers or of text, and perhaps a time for each row.

use std::path::Path;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::DataType;
use rayon::prelude::*;

use super::arrow::{Roles, SAMPLE_ROWS, is_numeric, numbers, unit};
use super::calendar;
pub use super::categories::Categories;
use super::columns::{TimeScale, make_unique};
pub use super::parquet::Whole as ParquetFile;
use super::text::{self, Source};
use super::{Conventions, Format, Reading, Recording, Times, fault, name_and_unit, xlsx};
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
    limits::check_table(rows, values, limits::BYTES_PER_VALUE).map_err(super::Fault)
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

/// A column that is called a date and holds numbers: days as a spreadsheet or MATLAB counts them, or 20240131.
fn take_date_numbers(columns: &mut Vec<Column>) -> Option<Clock> {
    let is_date =
        |column: &Column| ["date", "datum", "fecha", "datenum", "sdn"].iter().any(|name| is_called(&column.name, name));
    let place = columns.iter().position(is_date)?;
    let Values::Numbers(values) = &columns[place].values else { return None };
    let time = |&value: &f64| match TimeScale::spreadsheet(value).or(TimeScale::matlab(value)) {
        Some(scale) => scale.convert(value),
        None if (1.9e7..2.1e7).contains(&value) => {
            calendar::midnight(chrono::NaiveDate::parse_from_str(&value.to_string(), "%Y%m%d").ok()?)
        }
        None => None,
    };
    let times: Vec<_> = values.iter().map(time).collect();
    columns[place].measured = false;
    times.iter().any(Option::is_some).then(|| Clock {
        name: columns.remove(place).name,
        times,
        dated: true,
        utc: false,
    })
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
        let clock =
            clock.filter(|clock| clock.times.iter().any(Option::is_some)).or_else(|| take_date_numbers(&mut columns));
        Self { rows: columns.iter().map(rows).max().unwrap_or(0), columns, clock, notes: Vec::new() }
    }

    /// Any format but Parquet.
    pub fn open(path: &Path, conventions: &Conventions, wanted: Wanted) -> Reading<Self> {
        let format = Format::of_named(path);
        let frames: Vec<Reading<Self>> = match format.name {
            "text" => vec![text::frame(Source::open(path)?, conventions, wanted)],
            "XLSX" => {
                let sheet = |(name, sheet)| match text::frame(xlsx::source(&sheet)?, conventions, wanted) {
                    Ok(frame) => Ok(frame),
                    Err(cause) => fault!("sheet {name}: {}", cause.0),
                };
                xlsx::table_sheets(path, &mut Vec::new())?.into_iter().map(sheet).collect()
            }
            _ => {
                let as_written = Conventions { time_zone: None, ..conventions.clone() };
                let mut recordings = format.open(path, &as_written, limits::memory())?.recordings;
                let asked =
                    |recording: &Recording| recording.channels.iter().any(|channel| (wanted.is_asked)(&channel.name));
                if recordings.iter().any(asked) {
                    recordings.retain(asked);
                }
                recordings.into_iter().map(|recording| Self::of_recording(recording, wanted)).collect()
            }
        };
        let mut frames = frames.into_iter().collect::<Reading<Vec<_>>>()?;
        let asked = |frame: &Self| frame.columns.iter().any(|column| (wanted.is_asked)(&column.name));
        if frames.iter().any(asked) {
            frames.retain(asked);
        }
        if let [first, second, ..] = &frames[..] {
            let name = |frame: &Self| frame.columns.first().map_or(String::new(), |column| column.name.clone());
            fault!(
                "it holds several tables, one with `{}` and one with `{}`: choose columns of one with --columns",
                name(first),
                name(second)
            );
        }
        frames.pop().map_or_else(|| fault!("it holds no table"), Ok)
    }

    fn of_recording(mut recording: Recording, wanted: Wanted) -> Reading<Self> {
        let all: Vec<_> = (0..recording.channels.len()).collect();
        check_size(recording.length, recording.length.saturating_mul(all.len() as u64))?;
        let (mut columns, mut times) = (vec![Vec::new(); all.len()], Vec::new());
        while let Some(block) = recording.blocks.next(&all, 16 << 20)? {
            columns.iter_mut().zip(&block.columns).for_each(|(column, samples)| samples.append_to(column));
            if let Times::Each(each) = &block.times {
                times.extend(each.iter().map(|time| Some(time + recording.epoch.unwrap_or(0))));
            }
        }
        let column = |(channel, values): (super::Channel, Vec<f64>)| {
            let measured = !wanted.is_text(&channel.name);
            let values = if measured { Values::Numbers(values) } else { Values::Text(Categories::of_numbers(&values)) };
            Column { name: channel.name, values, measured, unit: channel.unit }
        };
        let clock = Clock { name: "time".into(), times, dated: recording.epoch.is_some(), utc: recording.utc };
        Ok(Self::new(recording.channels.into_iter().zip(columns).map(column).collect(), Some(clock)))
    }

    pub fn of_arrow(batch: RecordBatch, conventions: &Conventions, wanted: Wanted) -> Reading<Self> {
        let (schema, arrays, rows) = batch.into_parts();
        if rows == 0 {
            fault!("the table has no rows");
        }
        check_size(rows as u64, (rows * arrays.len()) as u64)?;
        // Labels and sources may be spelled like dates.
        let first_rows = |column: usize| {
            Ok(match schema.field(column) {
                field if wanted.is_text(field.name()) && !field.data_type().is_numeric() => {
                    arrow_array::new_null_array(&DataType::Utf8, 1)
                }
                _ => arrays[column].slice(0, rows.min(SAMPLE_ROWS)),
            })
        };
        let roles = Roles::find(schema.fields(), first_rows, conventions, false)?;
        let clock = roles.time.map(|(column, coding)| {
            let times = coding.convert(&arrays[column])?.iter().collect();
            Ok(Clock { name: schema.field(column).name().clone(), times, dated: coding.dated(), utc: coding.is_utc() })
        });
        let column = |(index, array): (usize, ArrayRef)| {
            let (name, measured) = (schema.field(index).name().clone(), roles.signals.binary_search(&index).is_ok());
            let values = match array.data_type() {
                _ if wanted.is_text(&name) => Values::Text(Categories::of_arrow(&array)?),
                _ if roles.time.is_some_and(|(column, _)| column == index) => return Ok(None),
                kind if measured || is_numeric(kind) => Values::Numbers(numbers(&array)?),
                _ => Values::Unread,
            };
            Ok(Some(Column { name, values, measured, unit: unit(schema.field(index)).map(Into::into) }))
        };
        let clock: Reading<Option<Clock>> = clock.transpose();
        let columns = arrays.into_par_iter().enumerate().map(column).collect::<Reading<Vec<_>>>()?;
        Ok(Self { notes: roles.notes, ..Self::new(columns.into_iter().flatten().collect(), clock?) })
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
