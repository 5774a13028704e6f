//! What the columns of an Arrow table are for, and their values as samples and times.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Fields, TimeUnit};

use super::calendar::{self, DateOrder};
use super::columns::{TimeChoice, TimeScale, is_counter, looks_like_time, name_and_unit, names_time};
use super::{Blocks, Channel, Conventions, Reading, Recording, Samples, Times, fault};

/// Rows looked at to tell a time or a counter from a signal.
pub const SAMPLE_ROWS: usize = 1024;

pub struct Roles {
    pub signals: Vec<usize>,
    pub time: Option<(usize, TimeCoding)>,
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
        let mut roles = Self { signals: Vec::new(), time: None };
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
                Some(coding) if chosen || is_better(coding) => roles.time = Some((column, coding)),
                Some(_) => {}
                None if chosen => fault!("the column {} holds no times", field.name()),
                None if !field.data_type().is_numeric() => {}
                // Only a name that could be a counter's is worth a read.
                None if is_counter(field.name(), &[0.0, 1.0])
                    && is_counter(field.name(), &numbers(&first_rows(column)?)?) => {}
                None => roles.signals.push(column),
            }
        }
        Ok(roles)
    }

    pub fn recording(&self, fields: &Fields, length: u64, blocks: impl Blocks + 'static) -> Recording {
        let channel = |&column: &usize| Channel::new(fields[column].name(), name_and_unit(fields[column].name()).1);
        Recording {
            channels: self.signals.iter().map(channel).collect(),
            rate: None,
            stamped: self.time.is_some(),
            epoch: self.time.is_some_and(|(_, coding)| coding.dated()).then_some(0),
            length,
            note: None,
            blocks: Box::new(blocks),
        }
    }
}

#[derive(Clone, Copy)]
pub enum TimeCoding {
    Native { dated: bool },
    Text(DateOrder),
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
            DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => Some(Self::Native { dated: true }),
            DataType::Duration(_) | DataType::Time32(_) | DataType::Time64(_) => Some(Self::Native { dated: false }),
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
                let text = cast(&first_rows()?, &DataType::Utf8)?;
                let cells: Vec<_> =
                    text.as_string::<i32>().iter().flatten().map(|cell| cell.trim().as_bytes()).collect();
                let dates = cells.first().is_some_and(|cell| DateOrder::any_reads(cell));
                dates.then(|| DateOrder::of(&cells, conventions.date_order, series)).transpose()?.map(Self::Text)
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
            Self::Native { dated } => dated,
            Self::Text(_) => true,
            Self::Number(scale) => scale.dated,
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
            Self::Text(order) => {
                let cells = cast(array, &DataType::Utf8)?;
                cells
                    .as_string::<i32>()
                    .iter()
                    .map(|cell| calendar::date_time(cell?.trim().as_bytes(), order))
                    .collect()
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

pub fn numbers(array: &ArrayRef) -> Reading<Vec<f64>> {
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
        _ if array.null_count() > 0 => numbers(array)?.into(),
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
