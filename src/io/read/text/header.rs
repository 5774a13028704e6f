//! Finds the names and the units among the lines above a table's first row.

use super::cell::{self, Cells, Kind};
use super::layout::{Layout, is_blank, is_comment, is_rule, is_value};
use crate::io::read::time_column::names_time;
use crate::io::read::units;

const MOST_HEADER_LINES: usize = 64;

impl Layout {
    fn header_cells(&self, line: &[u8]) -> Vec<String> {
        let is_marked =
            is_comment(line, self.separator) && line.get(1).is_some_and(|&next| next != self.separator || next == b' ');
        let line = if is_marked { &line[if line.starts_with(b"//") { 2 } else { 1 }..] } else { line };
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
        // A comment may say what it holds before the names, as in `;Headers, time, x`.
        if is_marked && cells.len() == self.kinds.len() + 1 && cells.last().is_some_and(|last| !last.is_empty()) {
            cells.remove(0);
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
        let is_gap = |line: &&&[u8]| is_blank(line, self.separator) || is_rule(line, self.separator);
        let above =
            lines[..self.preamble].iter().rev().skip_while(is_gap).take_while(|line| !is_blank(line, self.separator));
        let above: Vec<_> =
            above.filter(|line| !is_gap(line)).take(MOST_HEADER_LINES).map(|line| self.header_cells(line)).collect();
        let is_own_kind =
            lines[0].starts_with(b"LabVIEW") || lines[0].starts_with(b"\"TOA5\"") || lines[0].starts_with(b"TOA5");
        let wide: Vec<_> = above.iter().take_while(|cells| cells.len() >= used).collect();
        // Rows of settings may stand between the names and the numbers.
        let settings = wide.iter().position(|cells| is_own_kind || !are_settings(cells)).unwrap_or(0);
        let mut header: Vec<_> = wide.into_iter().skip(settings).take(4).cloned().collect();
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
        // A spreadsheet pads a title with empty cells, and a bare number or two name nothing.
        let is_title = |cells: &[String]| {
            let is_alone = cells.iter().skip(1).all(String::is_empty) && !names_time(&cells[0]);
            let is_numbers = cells[0].contains(' ')
                && cells[0].split_whitespace().all(|word| cell::kind(word.as_bytes()) == Kind::Number);
            is_alone && (used > 1 && self.separator != b' ' || is_numbers)
        };
        if let Some(at) = names.filter(|&at| is_own_kind || !is_title(&header[at])) {
            self.units = header
                .get(at + 1)
                .map_or_else(Vec::new, |units| units.iter().map(|unit| unbracketed(unit).into()).collect());
            self.names = header.swap_remove(at);
        } else if self.preamble < lines.len() && self.is_numbered_header(lines) {
            self.names = self.header_cells(lines[self.preamble]);
            self.preamble += 1;
        } else if let Some(short) = above.into_iter().next().filter(|_| names.is_none()) {
            self.names = self.short_header(short, used);
        }
    }

    /// A header may name only the first columns, or all but a first one of dates. Only a clock shows that it is one.
    fn short_header(&self, mut names: Vec<String>, used: usize) -> Vec<String> {
        let is_date = |name: &String| ["date", "datum"].contains(&name.to_lowercase().as_str());
        let are_words = names.iter().all(|name| {
            matches!(cell::kind(name.as_bytes()), Kind::Text | Kind::Missing) && !name.contains([':', '='])
        });
        match names.first() {
            Some(first) if are_words && names.len() > 1 && (names_time(first) || is_date(first)) => names,
            Some(_)
                if are_words && names.len() + 1 == used && self.separator != b' ' && self.kinds[0] == Kind::Date =>
            {
                names.insert(0, String::new());
                names
            }
            _ => Vec::new(),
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

/// Names differ from each other, and are neither equations nor values.
fn are_settings(cells: &[String]) -> bool {
    let present: Vec<_> = cells.iter().filter(|cell| !cell.is_empty()).collect();
    let is_setting = |cell: &&&String| {
        cell.contains(" =") || cell.contains("= ") || cell.contains(": ") || cell::kind(cell.as_bytes()) == Kind::Date
    };
    !are_units(cells)
        && (2 * present.iter().filter(is_setting).count() > present.len()
            || present.len() > 2 && present[1..].iter().all(|cell| *cell == present[0]))
}

/// Whether most of a line's cells are units.
fn are_units(cells: &[String]) -> bool {
    let is_unit = |cell: &&String| {
        unbracketed(cell) != cell.as_str() || units::is_unit(cell.split_once(" since ").map_or(cell, |(step, _)| step))
    };
    let present = || cells.iter().filter(|cell| !cell.is_empty());
    2 * present().filter(is_unit).count() > present().count()
}
