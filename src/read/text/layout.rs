//! Finds a table in the first lines of a text: its separator, its header and its first row.

use super::cell::{self, Cells, DecimalMark, Kind, SEPARATORS};
use crate::read::{Reading, fault};

/// Lines, from the end of the sample, that show what the data looks like.
const TYPICAL_LINES: usize = 32;

pub struct Layout {
    pub separator: u8,
    /// What most cells of each column are.
    pub kinds: Vec<Kind>,
    /// The lines before the first row.
    pub preamble: usize,
    /// Empty if there is no header.
    pub names: Vec<String>,
    pub units: Vec<String>,
}

pub fn is_blank(line: &[u8], separator: u8) -> bool {
    line.iter().all(|&byte| byte == separator || byte.is_ascii_whitespace() || byte == b'"')
}

pub fn is_comment(line: &[u8]) -> bool {
    matches!(line, [b'#' | b'%', ..])
        && !line.starts_with(b"#N/A")
        && !line.starts_with(b"#DIV/")
        && !line.starts_with(b"#VALUE")
}

fn is_value(kind: Kind) -> bool {
    matches!(kind, Kind::Number | Kind::Date | Kind::TimeOfDay)
}

/// The separator under which most of the text is values, and how many bytes those are.
pub fn separator(lines: &[&[u8]]) -> (u8, usize) {
    let typical = || {
        lines.iter().rev().filter(|line| !line.trim_ascii().is_empty()).take(TYPICAL_LINES.min(lines.len().div_ceil(2)))
    };
    let score = |separator| {
        let cells = typical().flat_map(|line| Cells::new(line, separator));
        let values = cells.filter(|cell| cell::kind(cell) != Kind::Text);
        let covered: usize = values.map(|cell| cell.iter().filter(|byte| byte.is_ascii_alphanumeric()).count()).sum();
        // `1,5` is one value or two. A header as wide as the rows tells which.
        let width = typical().next().map_or(0, |line| Cells::new(line, separator).count());
        let is_header = |line: &&[u8]| {
            let kinds: Vec<_> = Cells::new(line, separator).map(cell::kind).collect();
            kinds.len() == width && kinds.contains(&Kind::Text) && (width > 1 || !line.contains(&b','))
        };
        (covered, lines.iter().take(TYPICAL_LINES).any(is_header), width > 1)
    };
    let scores = SEPARATORS.into_iter().rev().map(|separator| (separator, score(separator)));
    // Spaces also split titles and remarks into a few more numbers, so they must win clearly.
    let best = scores.max_by_key(|&(separator, (covered, header, several))| {
        (covered * if separator == b' ' { 4 } else { 5 }, header, several)
    });
    best.map_or((b',', 0), |(separator, score)| (separator, score.0))
}

impl Layout {
    pub fn find(lines: &[&[u8]]) -> Reading<Self> {
        let (separator, _) = separator(lines);
        let kinds_of = |line: &[u8]| Cells::new(line, separator).map(cell::kind).collect::<Vec<_>>();
        let has_values = |kinds: &Vec<Kind>| kinds.iter().copied().any(is_value);
        let rows = lines.iter().rev().filter(|line| !is_comment(line)).map(|line| kinds_of(line)).filter(has_values);
        let typical: Vec<_> = rows.take(TYPICAL_LINES).collect();
        let Some(width) = commonest(typical.iter().map(Vec::len)) else {
            fault!("no table of numbers was found in it")
        };
        let kinds: Vec<_> = (0..width)
            .map(|column| {
                let present = typical.iter().filter_map(|row| row.get(column)).filter(|&&kind| kind != Kind::Missing);
                commonest(present.copied()).unwrap_or(Kind::Missing)
            })
            .collect();

        let matches = |line: &[u8]| {
            let expected =
                kinds.iter().zip(kinds_of(line)).filter(|(kind, found)| is_value(**kind) && *found != Kind::Missing);
            expected.map(|(kind, found)| *kind == found).collect::<Vec<_>>()
        };
        let is_row = |line: &[u8]| !is_comment(line) && matches(line).first() == Some(&true);
        let is_header = |line: &[u8]| {
            !is_row(line) && kinds_of(line).iter().filter(|&&kind| kind == Kind::Text).count() * 2 > width
        };
        // A title may be a number, but then a header follows before any full row does.
        let is_full = |line: &[u8]| {
            is_row(line) && 2 * kinds_of(line).iter().filter(|&&kind| kind != Kind::Missing).count() > width
        };
        let names_of_lvm = lines.iter().position(|line| line.starts_with(b"X_Value"));
        let first_full =
            names_of_lvm.map_or_else(|| lines.iter().position(|line| is_full(line)).unwrap_or(0), |names| names + 1);
        let header = names_of_lvm.or_else(|| lines[..first_full].iter().rposition(|line| is_header(line)));
        // Below a header, a line with a bad first cell is a row all the same, and its error must show.
        let is_bad_row = |line: &[u8]| {
            header.is_some()
                && !is_comment(line)
                && 2 * matches(line).iter().filter(|&&ok| ok).count() > matches(line).len()
        };
        let first_row = (header.map_or(0, |header| header + 1)..lines.len())
            .find(|&index| is_row(lines[index]) || is_bad_row(lines[index]))
            .unwrap_or(lines.len());

        let mut layout = Self { separator, kinds, preamble: first_row, names: Vec::new(), units: Vec::new() };
        layout.read_header(lines);
        Ok(layout)
    }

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
        // Between spaces, a date and its time are two cells under one name.
        if cells.len() + 1 == self.kinds.len() && self.kinds.starts_with(&[Kind::Date, Kind::TimeOfDay]) {
            cells.insert(1, String::new());
        }
        cells
    }

    /// The header is the run of wide enough lines just above the rows: names first, then perhaps units.
    fn read_header(&mut self, lines: &[&[u8]]) {
        let used = self.kinds.iter().rposition(|&kind| is_value(kind)).map_or(0, |last| last + 1);
        let is_data = |line: &[u8]| {
            Cells::new(line, self.separator).all(cell::is_missing) && line.iter().any(u8::is_ascii_alphabetic)
        };
        // A row of NaNs is still a row. One of dashes gives units.
        while self.preamble > 0 && is_data(lines[self.preamble - 1]) {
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
    const UNITS: &str =
        "s sec ms us µs min h hz g mg ug µg gal m mm cm um µm n kn mn pa kpa mpa hpa bar v mv volts ma c k deg degc rad
        mrad % - strain ue µε microstrain counts count ts rn utc seconds";
    let is_unit = |cell: &&String| {
        let lower = cell.to_lowercase();
        unbracketed(cell) != cell.as_str()
            || lower.contains(['/', '°', '²', '^', ':']) && lower.len() <= 24 && !lower.contains(['(', '['])
            || UNITS.split_whitespace().any(|unit| unit == lower)
    };
    let present = || cells.iter().filter(|cell| !cell.is_empty());
    2 * present().filter(is_unit).count() > present().count()
}

/// The earliest, among equals.
fn commonest<T: Copy + PartialEq>(items: impl Iterator<Item = T>) -> Option<T> {
    let items: Vec<_> = items.collect();
    items.iter().rev().copied().max_by_key(|item| items.iter().filter(|&other| other == item).count())
}

/// The mark that these numbers leave no doubt about.
pub fn decimal_mark<'a>(cells: impl Iterator<Item = &'a [u8]>, separator: u8) -> Reading<DecimalMark> {
    let (mut points, mut commas, mut doubtful) = (0, 0, None);
    for cell in cells.filter(|cell| memchr::memchr2(b'.', b',', cell).is_some()).take(512) {
        match (cell::number(cell, DecimalMark::Point), cell::number(cell, DecimalMark::Comma)) {
            (Some(_), None) => points += 1,
            (None, Some(_)) => commas += 1,
            (Some(_), Some(_)) if cell.contains(&b',') => doubtful = Some(cell),
            _ => {}
        }
    }
    match doubtful {
        _ if commas > points => Ok(DecimalMark::Comma),
        Some(_) if points == 0 && separator == b';' => Ok(DecimalMark::Comma),
        Some(cell) if points == 0 => fault!(
            "`{}` may have a decimal comma or a comma between thousands: give --decimal comma or point",
            cell::text(cell)
        ),
        _ => Ok(DecimalMark::Point),
    }
}
