//! What the columns of an Arrow table are for, and their values as samples and times.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Fields, TimeUnit};

use super::calendar::{self, DateOrder};
use super::columns::{TimeChoice, TimeScale, is_counter, looks_like_time, name_and_unit, names_remarks, names_time};
use super::text::cell::{self, DecimalMark};
use super::text::{holds_text, words_are_missing};
use super::{Blocks, Channel, Conventions, LeftOut, Opened, Reading, Recording, Samples, Times, fault};

/// Rows looked at to tell a time or a counter from a signal.
pub const SAMPLE_ROWS: usize = 1024;

#[derive(Default)]
pub struct Roles {
    pub signals: Vec<usize>,
    pub time: Option<(usize, TimeCoding)>,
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
        let headers: Vec<_> = fields.iter().map(|field| field.name().clone()).collect();
        let choice = TimeChoice::among(&headers, conventions)?;
        let mut roles = Self::default();
        for (column, field) in fields.iter().enumerate() {
            let chosen = matches!(choice, TimeChoice::Column(chosen) if chosen == column);
            let coding = match choice {
                TimeChoice::None => None,
                _ => TimeCoding::of(field, || first_rows(column), chosen, conventions, series)?,
            };
            let is_better = |coding: TimeCoding| {
                roles
                    .time
                    .is_none_or(|(_, first)| matches!(choice, TimeChoice::Find) && coding.dated() && !first.dated())
            };
            match coding {
                Some(coding) => {
                    let other = if chosen || is_better(coding) {
                        roles.time.replace((column, coding))
                    } else {
                        Some((column, coding))
                    };
                    if let Some((other, TimeCoding::Number(_))) = other {
                        roles.left_out.push(LeftOut::new(fields[other].name(), "it is taken for a second time column"));
                    }
                }
                None if chosen => fault!("the column {} holds no times", field.name()),
                None if names_remarks(field.name()) && !field.data_type().is_numeric() => {}
                None if is_text(field.data_type()) => roles.add_text(column, field.name(), &first_rows(column)?)?,
                None if field.data_type().is_temporal() => {}
                None if !is_numeric(field.data_type()) => {
                    roles.left_out.push(LeftOut::new(field.name(), format!("its type is {}", field.data_type())));
                }
                // Only a name that could be a counter's is worth a read.
                None if is_counter(field.name(), &[0.0, 1.0])
                    && is_counter(field.name(), &numbers(&first_rows(column)?)?) => {}
                None => roles.signals.push(column),
            }
        }
        Ok(roles)
    }

    /// One word such as `OVER` turns a sensor's whole column into text. Whole numbers alone may be names.
    fn add_text(&mut self, column: usize, name: &str, first_rows: &ArrayRef) -> Reading<()> {
        let text = cast(first_rows, &DataType::Utf8View)?;
        let cells = || text_cells(&text).flatten().filter(|cell| !cell::is_missing(cell));
        let number = |cell: &[u8]| cell::number(cell, DecimalMark::Point);
        let samples = cells().filter(|cell| number(cell).is_some() || cell::is_failure(cell)).count();
        let is_measured = cells().any(|cell| number(cell).map_or(cell::is_failure(cell), |value| value.fract() != 0.0));
        let word = cells().find(|cell| number(cell).is_none());
        if is_measured && 2 * samples > cells().count() {
            self.signals.push(column);
            self.notes.push(words_are_missing(name, &cell::excerpt(word.unwrap_or(b"OVER"))));
        } else if !cells().next().is_some_and(DateOrder::any_reads) {
            self.left_out.push(LeftOut::new(name, holds_text(word.or(cells().next()).unwrap_or_default())));
        }
        Ok(())
    }

    pub fn opened(self, fields: &Fields, length: u64, blocks: impl Blocks + 'static) -> Opened {
        let channel = |&column: &usize| Channel::new(fields[column].name(), unit(&fields[column]));
        let recording = Recording {
            channels: self.signals.iter().map(channel).collect(),
            rate: None,
            stamped: self.time.is_some(),
            epoch: self.time.is_some_and(|(_, coding)| coding.dated()).then_some(0),
            utc: self.time.is_some_and(|(_, coding)| coding.is_utc()),
            length,
            note: (!self.notes.is_empty()).then(|| self.notes.join("; ")),
            blocks: Box::new(blocks),
        };
        Opened { recordings: vec![recording], left_out: self.left_out }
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

#[derive(Clone, Copy)]
pub enum TimeCoding {
    Native { dated: bool, utc: bool },
    Text { order: DateOrder, utc: bool },
    Number(TimeScale),
}

impl TimeCoding {
    fn of(
        field: &Field,
        first_rows: impl Fn() -> Reading<ArrayRef>,
        chosen: bool,
        conventions: &Conventions,
        series: bool,
    ) -> Reading<Option<Self>> {
        Ok(match field.data_type() {
            DataType::Timestamp(_, zone) => Some(Self::Native { dated: true, utc: zone.is_some() }),
            DataType::Date32 | DataType::Date64 => Some(Self::Native { dated: true, utc: false }),
            DataType::Duration(_) | DataType::Time32(_) | DataType::Time64(_) => {
                Some(Self::Native { dated: false, utc: false })
            }
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
                let text = cast(&first_rows()?, &DataType::Utf8View)?;
                let cells: Vec<_> = text_cells(&text).flatten().collect();
                let dates = cells.first().is_some_and(|cell| DateOrder::any_reads(cell));
                let order = dates.then(|| DateOrder::of(&cells, conventions.date_order, series)).transpose()?;
                order.map(|order| Self::Text { order, utc: calendar::has_offset(cells[0]) })
            }
            numeric if numeric.is_numeric() && (chosen || names_time(field.name())) => {
                let values = numbers(&first_rows()?)?;
                (chosen || looks_like_time(field.name(), &values))
                    .then(|| Self::Number(TimeScale::of(field.name(), None, values[0])))
            }
            _ => None,
        })
    }

    pub fn dated(self) -> bool {
        match self {
            Self::Native { dated, .. } => dated,
            Self::Text { .. } => true,
            Self::Number(scale) => scale.dated,
        }
    }

    pub fn is_utc(self) -> bool {
        match self {
            Self::Native { utc, .. } | Self::Text { utc, .. } => utc,
            Self::Number(scale) => scale.is_utc(),
        }
    }

    /// Null where there is no time.
    pub fn convert(self, array: &ArrayRef) -> Reading<Int64Array> {
        Ok(match self {
            Self::Native { .. } => {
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
            Self::Text { order, .. } => {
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
