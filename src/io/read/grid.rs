//! A small table read whole and as text, such as a list of labels.

use std::path::Path;

use super::text::cell::{self, Cells, SEPARATORS};
use super::text::{TextSource, lines};
use super::{Format, Input, Reading, fault, xlsx};

pub struct Grid {
    /// In lower case.
    header: Vec<String>,
    /// Each with its line number, and as wide as the header.
    pub rows: Vec<(usize, Vec<String>)>,
}

impl Grid {
    /// The header is the first line with a cell that says `landmark`.
    pub fn read(path: &Path, landmark: &str) -> Reading<Self> {
        let input = Input::file(path);
        let sheet = if Format::of_name(path) == Some(Format::Xlsx) {
            xlsx::sheets(input.store()?)?.into_iter().next()
        } else {
            None
        };
        let mut source = sheet.map_or_else(|| TextSource::open(&input), |(_, sheet)| xlsx::source(&sheet))?;
        let newline = source.newline;
        let mut lines = lines(source.whole()?, newline).zip(1..);
        let header = lines.by_ref().find_map(|(line, _)| {
            let cells = |separator| {
                (separator, Cells::new(line, separator).map(|cell| cell::text(cell).to_lowercase()).collect::<Vec<_>>())
            };
            SEPARATORS
                .into_iter()
                .map(cells)
                .find(|(_, cells)| cells.len() > 1 && cells.iter().any(|cell| cell == landmark))
        });
        let Some((separator, header)) = header else { fault!("no header with a column `{landmark}` was found in it") };
        let mut rows = Vec::new();
        for (line, number) in lines {
            if Cells::new(line, separator).any(|cell| cell.starts_with(b"\"") && !cell[1..].contains(&b'"')) {
                fault!("line {number} opens a quote that is never closed");
            }
            let mut cells: Vec<_> = Cells::new(line, separator).map(cell::text).collect();
            if cells.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
                fault!("line {number} has more cells than the header");
            }
            cells.resize(header.len(), String::new());
            rows.push((number, cells));
        }
        Ok(Self { header, rows })
    }

    pub fn column(&self, names: &[&str]) -> Option<usize> {
        self.header.iter().position(|cell| names.contains(&cell.replace(' ', "_").as_str()))
    }
}
