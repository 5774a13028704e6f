//! Finds the names and the units among the lines above a table's first row.

use super::cell::{self, Cells, Kind};
use super::layout::{Layout, is_blank, is_value};
use crate::read::units;

impl Layout {
    fn header_cells(&self, line: &[u8]) -> Vec<String> {
        let line = if matches!(line, [b'#' | b'%', next, ..] if *next != self.separator || *next == b' ') {
            &line[1..]
        } else {
            line
        };
        let mut cells: Vec<String> = Vec::new();
        for cell in Cells::new(line, self.separator).map(cell::text) {
            match cells
                .last_mut()
                .filter(|name| self.separator == b' ' && cell.starts_with(['(', '[']) && !name.ends_with([')', ']']))
            {
                Some(name) => *name = format!("{name} {cell}"),
                None => cells.push(cell),
            }
        }
        // Names that hold spaces can be told apart only by wider gaps. Otherwise the columns go by their numbers.
        if self.separator == b' ' && cells.len() > self.kinds.len() {
            cells = cell::text(line)
                .replace('\t', "  ")
                .split("  ")
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(Into::into)
                .collect();
        }
        // Between spaces, a date and its time are two cells under one name.
        if cells.len() + 1 == self.kinds.len() && self.kinds.starts_with(&[Kind::Date, Kind::TimeOfDay]) {
            cells.insert(1, String::new());
        }
        cells
    }

    /// The header is the run of wide enough lines just above the rows: names first, then perhaps units.
    pub(super) fn read_header(&mut self, lines: &[&[u8]]) {
        let used = self.kinds.iter().rposition(|&kind| is_value(kind)).map_or(0, |last| last + 1);
        let is_data = |at: usize| {
            let is_absent = |cell| cell::is_missing(cell) || (at > 0 && cell::is_failure(cell));
            Cells::new(lines[at], self.separator).all(is_absent) && lines[at].iter().any(u8::is_ascii_alphabetic)
        };
        // A row of NaNs is still a row. One of dashes gives units.
        while self.preamble > 0 && is_data(self.preamble - 1) {
            self.preamble -= 1;
        }
        let above = lines[..self.preamble].iter().rev().skip_while(|line| is_blank(line, self.separator));
        let wide = above.take_while(|line| !is_blank(line, self.separator)).map(|line| self.header_cells(line));
        let mut header: Vec<_> = wide.take_while(|cells| cells.len() >= used).take(4).collect();
        header.reverse();
        let named = |cells: &Vec<String>| {
            cells.iter().zip(&self.kinds).filter(|(cell, kind)| !cell.is_empty() && is_value(**kind)).count()
        };
        let fits = |cells: &Vec<String>| cells.iter().skip(self.kinds.len() + 1).all(String::is_empty);
        let names = if lines[0].starts_with(b"LabVIEW") {
            header.len().checked_sub(1)
        } else if lines[0].starts_with(b"\"TOA5\"") || lines[0].starts_with(b"TOA5") {
            header.len().checked_sub(3)
        } else {
            // Names such as `Dev0/Ai0` look like units, but units stand under as many names.
            let follows_names = |at: usize| at > 0 && named(&header[at - 1]) >= named(&header[at]);
            let lowest = (0..header.len()).rposition(|at| !(are_units(&header[at]) && follows_names(at)));
            // A line above that names more columns is the real header. One that names fewer is a title.
            lowest.map(|at| {
                if at > 0 && named(&header[at - 1]) > named(&header[at]) && fits(&header[at - 1]) { at - 1 } else { at }
            })
        };
        if let Some(at) = names {
            self.units = header
                .get(at + 1)
                .map_or_else(Vec::new, |units| units.iter().map(|unit| unbracketed(unit).into()).collect());
            self.names = header.swap_remove(at);
        } else if self.preamble < lines.len() && self.is_numbered_header(lines) {
            self.names = self.header_cells(lines[self.preamble]);
            self.preamble += 1;
        }
    }

    /// pandas calls unnamed columns 0, 1, 2 and so on.
    fn is_numbered_header(&self, lines: &[&[u8]]) -> bool {
        let mut cells = Cells::new(lines[self.preamble], self.separator).skip_while(|cell| cell.is_empty()).zip(0..);
        let fractions_follow = lines.get(self.preamble + 1).is_some_and(|line| line.contains(&b'.'));
        self.kinds.len() > 1
            && fractions_follow
            && cells.all(|(cell, index): (_, usize)| cell == index.to_string().as_bytes())
    }
}

fn unbracketed(unit: &str) -> &str {
    unit.strip_prefix(['[', '(']).and_then(|unit| unit.strip_suffix([']', ')'])).unwrap_or(unit)
}

/// Whether most of a line's cells are units.
fn are_units(cells: &[String]) -> bool {
    let is_unit = |cell: &&String| unbracketed(cell) != cell.as_str() || units::is_unit(cell);
    let present = || cells.iter().filter(|cell| !cell.is_empty());
    2 * present().filter(is_unit).count() > present().count()
}
