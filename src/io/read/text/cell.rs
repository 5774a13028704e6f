//! Lines to cells, and cells to numbers.

use std::str::FromStr;

use crate::io::read::calendar::{DateOrder, time_of_day};
use crate::io::read::{Fault, Reading, fault, time_column};
use crate::io::table::unescape;
use crate::{Error, Result};

/// What separates a number's whole part from its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// 1.5
    Point,
    /// 1,5
    Comma,
}

impl FromStr for DecimalMark {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err(Error::Settings(format!("`{text}` is not a decimal mark: choose point or comma"))),
        }
    }
}

impl std::fmt::Display for DecimalMark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Point { "point" } else { "comma" })
    }
}

/// As a separator, a space stands for any run of spaces and tabs.
pub const SEPARATORS: [u8; 5] = *b"\t;,| ";

/// The cells of a line, trimmed and without their quotes.
pub struct Cells<'a> {
    rest: Option<&'a [u8]>,
    separator: u8,
}

impl<'a> Cells<'a> {
    pub fn new(line: &'a [u8], separator: u8) -> Self {
        Self { rest: Some(if separator == b' ' { line.trim_ascii() } else { line }), separator }
    }

    /// The next cell if it is a number and nothing else, as most are: then the line is read only once.
    #[inline]
    pub fn plain_number(&mut self) -> Option<f64> {
        let rest = self.rest?;
        let (value, used) = fast_float2::parse_partial(rest).ok()?;
        self.rest = match &rest[used..] {
            [] => None,
            [b' ', after @ ..] if self.separator == b' ' => Some(after.trim_ascii_start()),
            [next, after @ ..] if *next == self.separator => Some(after),
            _ => return None,
        };
        Some(value)
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let rest = self.rest?;
        let rest = &rest[rest.iter().take_while(|&&byte| byte == b' ').count()..];
        let quoted = if rest.first() == Some(&b'"') { closing_quote(rest) } else { None };
        let from = quoted.unwrap_or(0);
        let found = match self.separator {
            b' ' => memchr::memchr2(b' ', b'\t', &rest[from..]),
            separator => memchr::memchr(separator, &rest[from..]),
        };
        let (cell, after) = found.map_or((rest, None), |at| (&rest[..from + at], Some(&rest[from + at + 1..])));
        self.rest = after.map(|after| if self.separator == b' ' { after.trim_ascii_start() } else { after });
        let cell = cell.trim_ascii_end();
        Some(if quoted == Some(cell.len().wrapping_sub(1)) { &cell[1..cell.len() - 1] } else { cell }.trim_ascii())
    }
}

pub fn closing_quote(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr(b'"', &text[at..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// A stray byte that is not UTF-8 becomes U+FFFD.
pub fn text(cell: &[u8]) -> String {
    unescape(String::from_utf8_lossy(cell).replace("\"\"", "\"").trim()).to_owned()
}

pub fn holds_text(cell: &[u8]) -> String {
    format!("it holds text such as `{}`", excerpt(cell))
}

pub fn words_are_missing(column: &str, word: &str) -> String {
    format!("in the column `{column}`, text such as `{word}` is read as a missing value")
}

/// What keeps a cell from being read, if it is a near miss, as the end of a message.
pub fn hint(cell: &[u8]) -> &'static str {
    let (start, word) = cell.split_at(
        cell.iter().rposition(|byte| !byte.is_ascii_alphabetic() && !b"/_[]()".contains(byte)).map_or(0, |at| at + 1),
    );
    match (kind(start.trim_ascii()), word) {
        (Kind::Number, [b'p' | b'n' | b'u' | b'm' | b'k' | b'M' | b'G']) if !start.ends_with(b" ") => {
            ": it seems to end in an SI prefix, so export plain numbers"
        }
        (Kind::Date | Kind::TimeOfDay, [_, _, ..]) => {
            ": it ends in a zone's name with no offset, so remove the names and give ‹time_zone›"
        }
        _ => "",
    }
}

/// For a column that is meant as the time, with its first cells.
pub fn is_no_time(column: &str, cells: &[&[u8]], series: bool) -> Fault {
    let cell = cells.iter().find(|cell| kind(cell) == Kind::Text).or(cells.first()).copied().unwrap_or_default();
    let (text, hint, rate) = (excerpt(cell), hint(cell), if series { " and ‹rate›" } else { "" });
    Fault::new(format!(
        "`{text}` in the column `{column}` cannot be read as a time{hint}; to do without it, give ‹time_column› none{rate}"
    ))
}

/// For a message.
pub fn excerpt(cell: &[u8]) -> String {
    text(&cell[..cell.len().min(60)])
}

pub fn is_missing(cell: &[u8]) -> bool {
    const SPELLINGS: [&str; 16] = [
        "", "nan", "-nan", "na", "n/a", "n.a.", "#n/a", "<na>", "null", "none", "nil", "missing", "-", "--", "---", "?",
    ];
    // Excel's errors start with # and end with ! or ?.
    let excel_error = matches!(cell, [b'#', .., b'!' | b'?']);
    excel_error || SPELLINGS.iter().any(|spelling| cell.eq_ignore_ascii_case(spelling.as_bytes()))
}

/// What a logger writes in place of a sample that it could not measure.
pub fn is_failure(cell: &[u8]) -> bool {
    const WORDS: &str =
        "over overload overrange overflow ovr ovl under underrange err error fault fail burnout invalid";
    let is_mark = |byte: &&u8| b"+-#*!".contains(byte);
    let start = cell.iter().take_while(is_mark).count();
    let word = &cell[start..cell.len() - cell[start..].iter().rev().take_while(is_mark).count()];
    // Fixed-width formats fill a field that overflows with marks.
    matches!(cell, [b'*' | b'+', _, _, ..] if word.is_empty())
        || WORDS.split(' ').any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

/// Takes marks between thousands, Fortran's `D` for the exponent, and the typographic minus.
pub fn number(cell: &[u8], mark: DecimalMark) -> Option<f64> {
    let (decimal, thousands) = if mark == DecimalMark::Point { (b'.', b',') } else { (b',', b'.') };
    // Some programs leave the point in scientific notation, where it can mean nothing else.
    if mark == DecimalMark::Comma && cell.contains(&b'.') && memchr::memchr2(b'e', b'E', cell).is_some() {
        return fast_float2::parse(cell).ok();
    }
    let mut plain = [0; 96];
    let (mut len, mut in_whole_part) = (0, true);
    let mut rest = cell;
    while let [byte, after @ ..] = rest {
        let (next, after) = match (*byte, rest) {
            (b'0'..=b'9', _) => (*byte, after),
            _ if *byte == decimal => (b'.', after),
            (b'D' | b'd', _) => (b'e', after),
            (0xe2, [_, 0x88, 0x92, after @ ..]) => (b'-', after),
            _ => match after_group_mark(rest, thousands) {
                Some(after) if in_whole_part && starts_group(&plain[..len], after) => {
                    rest = after;
                    continue;
                }
                Some(_) => return None,
                None => (*byte, after),
            },
        };
        in_whole_part &= next != b'.';
        *plain.get_mut(len)? = next;
        (len, rest) = (len + 1, after);
    }
    fast_float2::parse(&plain[..len]).ok()
}

fn after_group_mark(text: &[u8], thousands: u8) -> Option<&[u8]> {
    let marks: [&[u8]; 5] = [&[thousands], b"'", b" ", "\u{a0}".as_bytes(), "\u{202f}".as_bytes()];
    marks.into_iter().find_map(|mark| text.strip_prefix(mark))
}

fn starts_group(before: &[u8], after: &[u8]) -> bool {
    let digits_before = before.strip_prefix(b"-").unwrap_or(before);
    matches!(digits_before, [b'1'..=b'9', ..]) && after.iter().take_while(|byte| byte.is_ascii_digit()).count() == 3
}

/// The mark that these numbers leave no doubt about.
pub fn decimal_mark<'a>(cells: impl Iterator<Item = &'a [u8]>, separator: u8) -> Reading<DecimalMark> {
    let (mut points, mut commas, mut doubtful) = (0, 0, None);
    for cell in cells.filter(|cell| memchr::memchr2(b'.', b',', cell).is_some()).take(512) {
        match (number(cell, DecimalMark::Point), number(cell, DecimalMark::Comma)) {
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
            "`{}` may have a decimal comma or a comma between thousands: give ‹decimal› comma or point",
            text(cell)
        ),
        _ => Ok(DecimalMark::Point),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Missing,
    Number,
    Date,
    TimeOfDay,
    Text,
}

impl Kind {
    pub fn of_column(self) -> time_column::Kind {
        match self {
            Self::Number => time_column::Kind::Number,
            Self::Date => time_column::Kind::Date,
            Self::TimeOfDay => time_column::Kind::TimeOfDay,
            Self::Text => time_column::Kind::Text,
            Self::Missing => time_column::Kind::Other,
        }
    }
}

pub fn kind(cell: &[u8]) -> Kind {
    if is_missing(cell) {
        Kind::Missing
    } else if number(cell, DecimalMark::Point).or_else(|| number(cell, DecimalMark::Comma)).is_some() {
        Kind::Number
    } else if DateOrder::any_reads(cell) {
        Kind::Date
    } else if time_of_day(cell).is_some() {
        Kind::TimeOfDay
    } else {
        Kind::Text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_split_like_a_spreadsheets() {
        let cells = |line: &str, separator| Cells::new(line.as_bytes(), separator).map(text).collect::<Vec<_>>();
        assert_eq!(cells(r#"a, "b, ""c""" ,,"",d"#, b','), ["a", r#"b, "c""#, "", "", "d"]);
        assert_eq!(cells("  1.5 \t 2  \"x y\" ", b' '), ["1.5", "2", "x y"]);
        assert_eq!(cells("\t1\t", b'\t'), ["", "1", ""]);
    }

    #[test]
    fn numbers_are_read_with_either_mark_and_never_guessed() {
        let point = |cell: &str| number(cell.as_bytes(), DecimalMark::Point);
        let comma = |cell: &str| number(cell.as_bytes(), DecimalMark::Comma);
        assert_eq!([point("-1,234.5"), comma("−1.234,5"), comma("-1 234,5"), point("-1.2345D3")], [Some(-1234.5); 4]);
        assert_eq!([point("1,5"), comma("1.5"), point("0,123"), point("1.5,000"), point("1.5 g")], [None; 5]);
    }
}
