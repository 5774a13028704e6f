//! Finds a table in the first lines of a text: its separator, its header and its first row.

use super::cell::{self, Cells, Kind, SEPARATORS};
use crate::io::read::{Reading, fault, name_and_unit};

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

pub fn is_comment(line: &[u8], separator: u8) -> bool {
    (matches!(line, [b'#' | b'%', ..] | [b'/', b'/', ..]) || (line.starts_with(b";") && separator != b';'))
        && !line.starts_with(b"#N/A")
        && !line.starts_with(b"#DIV/")
        && !line.starts_with(b"#VALUE")
}

/// A line of dashes or the like, which sets a title or the names off from the numbers.
pub fn is_rule(line: &[u8], separator: u8) -> bool {
    let is_stroke = |byte: &u8| b"-=_*".contains(byte);
    line.windows(4).any(|run| run.iter().all(is_stroke))
        && !line.starts_with(b"*")
        && line.iter().all(|byte| is_stroke(byte) || *byte == separator || b" \t+|\"".contains(byte))
}

pub fn is_value(kind: Kind) -> bool {
    matches!(kind, Kind::Number | Kind::Date | Kind::TimeOfDay)
}

/// The separator under which most of the text is values, and the share of its letters and digits that those make up.
pub fn separator(lines: &[&[u8]]) -> (u8, f64) {
    let typical = || {
        lines.iter().rev().filter(|line| !line.trim_ascii().is_empty()).take(TYPICAL_LINES.min(lines.len().div_ceil(2)))
    };
    let score = |separator| {
        let cells = typical().flat_map(|line| Cells::new(line, separator));
        // Near misses count, so that the message is about them.
        let values = cells.filter(|cell| cell::kind(cell) != Kind::Text || !cell::hint(cell).is_empty());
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
    let letters = typical().flat_map(|line| *line).filter(|byte| byte.is_ascii_alphanumeric()).count();
    best.map_or((b',', 0.0), |(separator, score)| (separator, score.0 as f64 / letters.max(1) as f64))
}

/// A logger's word for a failed sample is a missing one, except among other words, where it may name a column.
fn kinds_of(line: &[u8], separator: u8) -> Vec<Kind> {
    let kinds: Vec<_> = Cells::new(line, separator).map(cell::kind).collect();
    let failure_as_missing =
        |(cell, &kind)| if kind == Kind::Text && cell::is_failure(cell) { Kind::Missing } else { kind };
    let as_row: Vec<_> = Cells::new(line, separator).zip(&kinds).map(failure_as_missing).collect();
    if as_row.contains(&Kind::Text) && !as_row.iter().copied().any(is_value) { kinds } else { as_row }
}

impl Layout {
    /// From the row of units, or else from the name.
    pub fn unit(&self, column: usize) -> Option<&str> {
        let stated = self.units.get(column).map(String::as_str).filter(|unit| !unit.is_empty());
        stated.or_else(|| name_and_unit(self.names.get(column)?).1)
    }

    pub fn find(lines: &[&[u8]]) -> Reading<Self> {
        let (separator, _) = separator(lines);
        let kinds_of = |line: &[u8]| kinds_of(line, separator);
        let has_values = |kinds: &Vec<Kind>| kinds.iter().copied().any(is_value);
        let rows = lines
            .iter()
            .rev()
            .filter(|line| !is_comment(line, separator))
            .map(|line| kinds_of(line))
            .filter(has_values);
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
        // Such as `3000 points of acceleration, equally spaced`.
        let is_sentence = |line: &[u8]| {
            let (found, fitting) = (kinds_of(line), matches(line));
            found.len() > width
                && fitting.first() == Some(&true)
                && 2 * fitting.iter().filter(|&&fits| fits).count() < fitting.len()
        };
        let is_row =
            |line: &[u8]| !is_comment(line, separator) && matches(line).first() == Some(&true) && !is_sentence(line);
        let is_header = |line: &[u8]| {
            // Beside columns of labels, a row with one bad cell is mostly text too.
            let some_fit = kinds.contains(&Kind::Text)
                && 2 * matches(line).iter().filter(|&&fits| fits).count() >= matches(line).len().max(1);
            !is_row(line)
                && !is_sentence(line)
                && !some_fit
                && kinds_of(line).iter().filter(|&&kind| kind == Kind::Text).count() * 2 > width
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
                && !is_comment(line, separator)
                && 2 * matches(line).iter().filter(|&&ok| ok).count() + usize::from(kinds.contains(&Kind::Text))
                    > matches(line).len().max(1)
        };
        let first_row = (header.map_or(0, |header| header + 1)..lines.len())
            .find(|&index| is_row(lines[index]) || is_bad_row(lines[index]))
            .unwrap_or(lines.len());

        let mut layout = Self { separator, kinds, preamble: first_row, names: Vec::new(), units: Vec::new() };
        layout.read_header(lines);
        Ok(layout)
    }
}

/// The earliest, among equals.
fn commonest<T: Copy + PartialEq>(items: impl Iterator<Item = T>) -> Option<T> {
    let items: Vec<_> = items.collect();
    items.iter().rev().copied().max_by_key(|item| items.iter().filter(|&other| other == item).count())
}
