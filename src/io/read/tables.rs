//! Opens a table to analyse, whatever its format.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::DataType;
use rayon::prelude::*;

use super::arrow::{Roles, is_numeric, numbers, unit};
use super::frame::{Categories, Clock, Column, Frame, Values, Wanted, check_size};
use super::text::{self, TextSource};
use super::time_column::SAMPLE_ROWS;
use super::{Conventions, Format, Input, LeftOut, Opened, Reading, Recording, Request, Times, fault, xlsx};
use crate::limits;

impl Frame {
    /// Any format but Parquet.
    pub fn open(input: &Input, format: Format, conventions: &Conventions, wanted: Wanted) -> Reading<Self> {
        let frames: Vec<Reading<Self>> = match format {
            Format::Text => vec![text::frame(TextSource::open(input)?, conventions, wanted)],
            Format::Xlsx => {
                let sheet = |(name, sheet)| match text::frame(xlsx::source(&sheet)?, conventions, wanted) {
                    Ok(frame) => Ok(frame),
                    Err(cause) => fault!("sheet {name}: {}", cause.0),
                };
                xlsx::table_sheets(input.store()?, &mut Vec::new())?.into_iter().map(sheet).collect()
            }
            _ => {
                let conventions = Conventions { time_zone: None, ..conventions.clone() };
                let request = Request { conventions, memory: limits::memory(), series: false };
                let Opened { mut recordings, mut left_out, .. } = format.open(input, &request)?;
                let asked =
                    |recording: &Recording| recording.channels.iter().any(|channel| (wanted.is_asked)(&channel.name));
                if recordings.iter().any(asked) {
                    recordings.retain(asked);
                    left_out.retain(|other| (wanted.is_asked)(&other.name));
                }
                LeftOut::check(&left_out)?;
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
                "it holds several tables, one with `{}` and one with `{}`: choose columns of one with ‹columns›",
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
        let time_columns = roles.time.columns();
        let clock = time_columns.first().map(|&first| {
            let times =
                roles.time.convert(&Vec::from_iter(time_columns.iter().map(|&column| arrays[column].clone())))?;
            let (name, times) = (schema.field(first).name().clone(), times.iter().collect());
            Ok(Clock { name, times, dated: roles.time.dated, utc: roles.time.utc })
        });
        let column = |(index, array): (usize, ArrayRef)| {
            let (name, measured) = (schema.field(index).name().clone(), roles.signals.binary_search(&index).is_ok());
            let values = match array.data_type() {
                _ if wanted.is_text(&name) => Values::Text(Categories::of_arrow(&array)?),
                _ if roles.time.has(index) => return Ok(None),
                kind if measured || is_numeric(kind) => Values::Numbers(numbers(&array)?),
                _ => Values::Unread,
            };
            Ok(Some(Column { name, values, measured, unit: unit(schema.field(index)).map(Into::into) }))
        };
        let clock: Reading<Option<Clock>> = clock.transpose();
        let columns = arrays.into_par_iter().enumerate().map(column).collect::<Reading<Vec<_>>>()?;
        Ok(Self { notes: roles.notes, ..Self::new(columns.into_iter().flatten().collect(), clock?) })
    }
}
