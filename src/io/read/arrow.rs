//! What the columns of an Arrow table are for, and their values as samples and times.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Fields, TimeUnit};

use super::calendar::{self, DateOrder};
use super::columns::{name_and_unit, names_remarks};
use super::text::cell::{self, DecimalMark, holds_text, words_are_missing};
use super::time_column::{Choice, Column, Kind, Search};
use super::time_scale::{Origin, TimeScale};
use super::{Blocks, Channel, Conventions, LeftOut, Opened, Reading, Recording, Samples, Times, fault};

#[derive(Default)]
pub struct Roles {
    pub signals: Vec<usize>,
    pub time: TimeColumns,
    pub left_out: Vec<LeftOut>,
    /// On signals that are stored as text.
    pub notes: Vec<String>,
}

impl Roles {
    /// `first_rows` gives the start of a column. In a `series` of samples, the times lie close together.
    pub fn find(
        fields: &Fields,
        first_rows: impl Fn(usize) -> Reading<ArrayRef>,
        conventions: &Conventions,
        series: bool,
    ) -> Reading<Self> {
        let mut roles = Self::default();
        let mut describe = |column: usize| {
            let field = &fields[column];
            let kind = match values_of(field.data_type()) {
                DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => Kind::Date,
                DataType::Time32(_) | DataType::Time64(_) => Kind::TimeOfDay,
                DataType::Duration(_) => Kind::Duration,
                kind if is_numeric(kind) && !(kind.is_null() && names_remarks(field.name())) => Kind::Number,
                _ if names_remarks(field.name()) => Kind::Other,
                kind if kind.is_string() => roles.kind_of_text(field.name(), &first_rows(column)?)?,
                kind => {
                    roles.left_out.push(LeftOut::new(field.name(), format!("its type is {kind}")));
                    Kind::Other
                }
            };
            Ok(Column { name: field.name(), unit: unit(field), kind })
        };
        let columns = (0..fields.len()).map(&mut describe).collect::<Reading<Vec<_>>>()?;
        let first_values = |column: usize| {
            let array = first_rows(column)?;
            Ok(match columns[column].kind {
                Kind::Number => numbers(&array)?.into_iter().filter(|value| value.is_finite()).collect(),
                _ if is_text(array.data_type()) => text_cells(&cast(&array, &DataType::Utf8View)?)
                    .flatten()
                    .filter_map(calendar::rough_seconds)
                    .collect(),
                _ => TimeCoding::Native.convert(&array)?.iter().flatten().map(|time| time as f64 / 1e9).collect(),
            })
        };
        let choice = Choice::among(columns.iter().map(|column| column.name), conventions)?;
        let mut found =
            Search { columns: &columns, first_values: &first_values, conventions, origin: Origin::Unknown, series }
                .run(choice)?;
        found.time.sort_by_key(|time| time.0);
        for &(column, scale) in &found.time {
            let Column { name, kind, .. } = columns[column];
            let text = is_text(fields[column].data_type())
                .then(|| Ok::<_, super::Fault>(cast(&first_rows(column)?, &DataType::Utf8View)?))
                .transpose()?;
            let cells: Vec<_> = text.iter().flat_map(text_cells).flatten().collect();
            let coding = match (scale, kind, &text) {
                (Some(scale), ..) => TimeCoding::Number(scale),
                (_, Kind::Date, Some(_)) => TimeCoding::Date(DateOrder::of(&cells, conventions.date_order, series)?),
                (_, Kind::TimeOfDay, Some(_)) => TimeCoding::TimeOfDay,
                (_, Kind::Date | Kind::TimeOfDay | Kind::Duration, None) => TimeCoding::Native,
                _ => return Err(cell::is_no_time(name, &cells, series)),
            };
            let has_zone = matches!(values_of(fields[column].data_type()), DataType::Timestamp(_, Some(_)));
            roles.time.dated |= kind == Kind::Date || scale.is_some_and(|scale| scale.dated);
            roles.time.utc |= has_zone
                || scale.is_some_and(|scale| scale.utc)
                || cells.first().is_some_and(|cell| calendar::has_offset(cell));
            roles.time.parts.push((column, coding));
        }
        let is_signal = |column: &usize| {
            columns[*column].kind == Kind::Number && !found.ignored.contains(column) && !roles.time.has(*column)
        };
        roles.signals = (0..fields.len()).filter(is_signal).collect();
        roles.left_out.append(&mut found.left_out);
        Ok(roles)
    }

    /// One word such as `OVER` turns a sensor's whole column into text. Whole numbers alone may be names.
    fn kind_of_text(&mut self, name: &str, first_rows: &ArrayRef) -> Reading<Kind> {
        let text = cast(first_rows, &DataType::Utf8View)?;
        let cells = || text_cells(&text).flatten().filter(|cell| !cell::is_missing(cell));
        let number = |cell: &[u8]| cell::number(cell, DecimalMark::Point);
        let samples = cells().filter(|cell| number(cell).is_some() || cell::is_failure(cell)).count();
        let is_measured = cells().any(|cell| number(cell).map_or(cell::is_failure(cell), |value| value.fract() != 0.0));
        let word = cells().find(|cell| number(cell).is_none());
        Ok(match cells().next().map(|first| cell::kind(first).of_column()) {
            Some(kind @ (Kind::Date | Kind::TimeOfDay)) => kind,
            None => Kind::Other,
            _ if (is_measured || super::time_column::names_time(name)) && 2 * samples > cells().count() => {
                self.notes.push(words_are_missing(name, &cell::excerpt(word.unwrap_or(b"OVER"))));
                Kind::Number
            }
            _ => {
                self.left_out.push(LeftOut::new(name, holds_text(word.or(cells().next()).unwrap_or_default())));
                Kind::Text
            }
        })
    }

    pub fn opened(self, fields: &Fields, length: u64, blocks: impl Blocks + 'static) -> Opened {
        let channel = |&column: &usize| Channel::new(fields[column].name(), unit(&fields[column]));
        let recording = Recording {
            channels: self.signals.iter().map(channel).collect(),
            rate: None,
            stamped: !self.time.is_empty(),
            epoch: self.time.dated.then_some(0),
            utc: self.time.utc,
            length,
            note: None,
            blocks: Box::new(blocks),
        };
        Opened { recordings: vec![recording], left_out: self.left_out, notes: self.notes }
    }
}

/// From the column's own metadata, or else from its name.
pub fn unit(field: &Field) -> Option<&str> {
    let stated = ["unit", "units"].into_iter().find_map(|key| field.metadata().get(key));
    stated.map(String::as_str).or(name_and_unit(field.name()).1)
}

fn values_of(kind: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = kind { values } else { kind }
}

/// A column of nothing but nulls is a sensor that is out.
pub fn is_numeric(kind: &DataType) -> bool {
    values_of(kind).is_numeric() || kind.is_null()
}

fn is_text(kind: &DataType) -> bool {
    values_of(kind).is_string()
}

/// Of an array of string views.
fn text_cells(text: &ArrayRef) -> impl Iterator<Item = Option<&[u8]>> {
    text.as_string_view().iter().map(|cell| Some(cell?.trim().as_bytes()))
}

/// The columns whose times add up to a row's, in their order.
#[derive(Clone, Default)]
pub struct TimeColumns {
    parts: Vec<(usize, TimeCoding)>,
    pub dated: bool,
    pub utc: bool,
}

impl TimeColumns {
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn columns(&self) -> Vec<usize> {
        self.parts.iter().map(|part| part.0).collect()
    }

    pub fn has(&self, column: usize) -> bool {
        self.parts.iter().any(|part| part.0 == column)
    }

    /// From an array for each of its columns. Null where there is no time.
    pub fn convert(&self, arrays: &[ArrayRef]) -> Reading<Int64Array> {
        let mut parts = self.parts.iter().zip(arrays).map(|((_, coding), array)| coding.convert(array));
        let first = parts.next().unwrap_or_else(|| fault!("it has no times"))?;
        parts.try_fold(first, |sum, part| Ok(sum.iter().zip(&part?).map(|(a, b)| a?.checked_add(b?)).collect()))
    }
}

#[derive(Clone, Copy)]
enum TimeCoding {
    Native,
    Date(DateOrder),
    TimeOfDay,
    Number(TimeScale),
}

impl TimeCoding {
    fn convert(self, array: &ArrayRef) -> Reading<Int64Array> {
        Ok(match self {
            Self::Native => {
                let array = &cast(array, values_of(array.data_type()))?;
                if let DataType::Timestamp(unit, _) = array.data_type() {
                    let factor = match unit {
                        TimeUnit::Second => 1_000_000_000,
                        TimeUnit::Millisecond => 1_000_000,
                        TimeUnit::Microsecond => 1000,
                        TimeUnit::Nanosecond => 1,
                    };
                    return Ok(in_range(&cast(array, &DataType::Int64)?, factor));
                }
                let exact = match array.data_type() {
                    DataType::Duration(_) => DataType::Duration(TimeUnit::Nanosecond),
                    DataType::Time32(_) | DataType::Time64(_) => DataType::Time64(TimeUnit::Nanosecond),
                    _ => DataType::Timestamp(TimeUnit::Nanosecond, None),
                };
                in_range(&cast(&cast(array, &exact)?, &DataType::Int64)?, 1)
            }
            Self::TimeOfDay => {
                text_cells(&cast(array, &DataType::Utf8View)?).map(|cell| calendar::time_of_day(cell?)).collect()
            }
            Self::Date(order) => {
                text_cells(&cast(array, &DataType::Utf8View)?).map(|cell| calendar::date_time(cell?, order)).collect()
            }
            Self::Number(scale) => numbers(array)?.into_iter().map(|value| scale.convert(value)).collect(),
        })
    }
}

/// Every row needs its time. `before` rows have been read.
pub fn stamps(times: Option<Int64Array>, before: usize) -> Reading<Times> {
    if let Some(row) = times.as_ref().and_then(|times| times.nulls()?.iter().position(|present| !present)) {
        fault!("row {} has no readable time", before + row + 1);
    }
    Ok(times.map_or(Times::Following, |times| Times::Each(times.values().clone())))
}

/// NaN for what is null or no number.
pub fn numbers(array: &ArrayRef) -> Reading<Vec<f64>> {
    if is_text(array.data_type()) {
        let number =
            |cell: Option<&[u8]>| cell.and_then(|cell| cell::number(cell, DecimalMark::Point)).unwrap_or(f64::NAN);
        return Ok(text_cells(&cast(array, &DataType::Utf8View)?).map(number).collect());
    }
    let array = cast(array, &DataType::Float64)?;
    let array = array.as_primitive::<Float64Type>();
    Ok(if array.null_count() == 0 {
        array.values().to_vec()
    } else {
        array.iter().map(|value| value.unwrap_or(f64::NAN)).collect()
    })
}

pub fn samples(array: &ArrayRef) -> Reading<Samples> {
    use DataType::{Float16, Float32, Float64, Int8, Int16, UInt8, UInt16};
    Ok(match array.data_type() {
        kind if array.null_count() > 0 || !kind.is_numeric() => numbers(array)?.into(),
        Float16 | Float32 | Int8 | Int16 | UInt8 | UInt16 => {
            Samples::F32(cast(array, &Float32)?.as_primitive::<Float32Type>().values().clone())
        }
        _ => Samples::F64(cast(array, &Float64)?.as_primitive::<Float64Type>().values().clone()),
    })
}

/// `counts` times `factor`, and null for dates so far off that differences would overflow.
fn in_range(counts: &ArrayRef, factor: i64) -> Int64Array {
    let (counts, limit) = (counts.as_primitive::<Int64Type>(), (1 << 62) / factor);
    if counts
        .values()
        .iter()
        .fold(0, |signs, count| signs | count.wrapping_add(limit) | (limit - 1).wrapping_sub(*count))
        >= 0
    {
        counts.unary(|count| count * factor)
    } else {
        counts.unary_opt(|count| (-limit..limit).contains(&count).then(|| count * factor))
    }
}
