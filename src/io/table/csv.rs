//! Arrow batches as CSV.

use std::borrow::Cow;
use std::fs::File;
use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Schema};
use rayon::prelude::*;

use super::writer::Failure;

/// Cells that a thread turns into text at a time, and such pieces in memory at once.
const PIECE_CELLS: usize = 1 << 14;
const PIECES: usize = 64;

pub fn write_header(file: &File, schema: &Schema) -> Result<(), Failure> {
    let mut writer = csv::Writer::from_writer(file);
    writer.write_record(schema.fields().iter().map(|field| as_text(field.name()).into_owned()))?;
    Ok(writer.flush()?)
}

pub fn write_rows(file: &mut File, batch: &RecordBatch, times: Option<&str>) -> Result<(), Failure> {
    let (rows, step) = (batch.num_rows(), PIECE_CELLS.div_ceil(batch.num_columns()));
    for firsts in Vec::from_iter((0..rows).step_by(step)).chunks(PIECES) {
        let pieces = firsts.par_iter().map(|&first| lines(batch, first..rows.min(first + step), times));
        pieces.collect::<Result<Vec<_>, _>>()?.iter().try_for_each(|text| file.write_all(text))?;
    }
    Ok(())
}

fn lines(batch: &RecordBatch, rows: std::ops::Range<usize>, times: Option<&str>) -> Result<Vec<u8>, Failure> {
    let (options, mut writer, mut cell) =
        (FormatOptions::default().with_timestamp_format(times), csv::Writer::from_writer(Vec::new()), String::new());
    let formats = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
    let formats = formats.collect::<Result<Vec<_>, _>>()?;
    for row in rows {
        for (format, column) in formats.iter().zip(batch.columns()) {
            cell.clear();
            match column.as_list_opt::<i32>().filter(|lists| lists.is_valid(row)) {
                Some(lists) => cell += &as_json(&lists.value(row))?,
                None => format.value(row).write(&mut cell)?,
            }
            let is_text = column.data_type() == &DataType::Utf8;
            writer.write_field(if is_text { as_text(&cell) } else { Cow::from(&cell) }.as_bytes())?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    Ok(writer.into_inner()?)
}

/// A list of texts or of numbers.
fn as_json(items: &ArrayRef) -> Result<String, Failure> {
    if let Some(texts) = items.as_string_opt::<i32>() {
        return Ok(serde_json::to_string(&Vec::from_iter(texts))?);
    }
    let format = ArrayFormatter::try_new(items, &FormatOptions::default().with_null("null"))?;
    Ok(format!("[{}]", Vec::from_iter((0..items.len()).map(|at| format.value(at).to_string())).join(",")))
}

/// Whether text starts like a spreadsheet's formula or like a comment, after any apostrophes.
fn needs_escape(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    bare.starts_with(['=', '+', '-', '@', '\t', '\r', '#', '%']) && !bare.parse::<f64>().is_ok_and(f64::is_finite)
}

/// An apostrophe in front makes it plain text.
fn as_text(text: &str) -> Cow<'_, str> {
    if needs_escape(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes what writing did to a cell of text.
pub fn unescape(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_escape(text)).unwrap_or(cell)
}
