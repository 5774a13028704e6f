//! Excel workbooks. Each sheet becomes tab-separated text, for the one reader of tables.

use std::fmt::Write;
use std::io::{BufReader, Cursor};
use std::sync::Arc;

use calamine::{DataRef, Reader, Xlsx};

use super::store::Store;
use super::text::{self, TextSource};
use super::time_scale::Origin;
use super::{Conventions, LeftOut, Opened, Reading, fault};

/// Several times a sheet that is full to its last row.
const LARGEST_TEXT: usize = 512 << 20;

pub fn open(store: Store, conventions: &Conventions) -> Reading<Opened> {
    let mut opened = Opened::default();
    for (name, sheet) in table_sheets(store, &mut opened.left_out)? {
        match text::recordings(|| source(&sheet), conventions) {
            Ok(found) => opened.append(found),
            Err(cause) => opened.left_out.push(LeftOut::damaged(format!("sheet {name}"), cause)),
        }
    }
    Ok(opened)
}

/// Without the sheets of notes beside them.
pub fn table_sheets(store: Store, left_out: &mut Vec<LeftOut>) -> Reading<Vec<(String, Arc<[u8]>)>> {
    let mut sheets = sheets(store)?;
    if sheets.len() > 1 {
        let prose = sheets.extract_if(.., |(_, sheet)| source(sheet).is_ok_and(|mut source| source.is_prose()));
        left_out.extend(prose.map(|(name, _)| LeftOut::new(name, "that sheet has too few numbers")));
    }
    Ok(sheets)
}

pub fn source(sheet: &Arc<[u8]>) -> Reading<TextSource> {
    TextSource::new(Cursor::new(sheet.clone()), sheet.len() as u64, Origin::Spreadsheet)
}

/// The name and text of each sheet that is not empty. A line of text is a row of the sheet.
pub fn sheets(store: Store) -> Reading<Vec<(String, Arc<[u8]>)>> {
    let mut workbook = Xlsx::new(BufReader::new(store.stream(0, store.size())))?;
    let mut sheets = Vec::new();
    let worksheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == calamine::SheetType::WorkSheet);
    for name in worksheets.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        let (mut cells, mut rows, mut width) =
            (workbook.worksheet_cells_reader(&name)?, Vec::<(String, usize)>::new(), 0);
        let mut bytes = 0;
        while let Some(cell) = cells.next_cell()? {
            let (row, column) = (cell.get_position().0 as usize, cell.get_position().1 as usize);
            if *cell.get_value() == DataRef::Empty {
                continue;
            }
            width = width.max(column + 1);
            if bytes + (row + 1).max(rows.len()).saturating_mul(width.max(32)) > LARGEST_TEXT {
                fault!("sheet {name} is over the limit of {} MB as text", LARGEST_TEXT >> 20);
            }
            rows.resize(rows.len().max(row + 1), Default::default());
            let (line, tabs) = &mut rows[row];
            let before = line.len();
            line.extend((*tabs..column).map(|_| '\t'));
            *tabs = column.max(*tabs);
            write_cell(line, cell.get_value())?;
            bytes += line.len() - before;
        }
        let padded =
            rows.iter().flat_map(|(line, tabs)| line.bytes().chain((tabs + 1..width).map(|_| b'\t')).chain(*b"\n"));
        sheets.extend((width > 0).then(|| (name.clone(), padded.collect())));
    }
    Ok(sheets)
}

fn write_cell(line: &mut String, value: &DataRef) -> std::fmt::Result {
    let mut quoted = |text: &str| write!(line, "\"{}\"", text.replace('"', "\"\"").replace(['\n', '\r'], " "));
    match value {
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => quoted(text),
        DataRef::SharedString(text) => quoted(text),
        DataRef::Int(number) => write!(line, "{number}"),
        DataRef::Float(number) => {
            write!(line, "{number:?}").map(|()| line.truncate(line.strip_suffix(".0").map_or(line.len(), str::len)))
        }
        DataRef::Bool(truth) => write!(line, "{truth}"),
        DataRef::DateTime(time) => match time.as_datetime() {
            Some(date) if time.as_f64() < 1.0 => write!(line, "{}", date.time()),
            Some(date) if time.as_f64().fract() == 0.0 => write!(line, "{}", date.date()),
            Some(date) => write!(line, "{date}"),
            None => write!(line, "{}", time.as_f64()),
        },
        DataRef::Error(_) | DataRef::Empty => Ok(()),
    }
}
