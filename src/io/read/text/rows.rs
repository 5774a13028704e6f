//! Parses the rows of a text whose layout is known.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::TextSource;
use super::cell::{self, Cells, DecimalMark};
use super::last_line::{ROWS_COMPARED, is_cut_short};
use super::layout::{Layout, is_blank, is_comment};
use crate::io::read::calendar::{self, DateOrder};
use crate::io::read::frame::Categories;
use crate::io::read::{Reading, TimeScale, fault};

/// Text that one thread parses at a time.
const PIECE_BYTES: usize = 1 << 18;

/// What is done with a column's cells.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    Ignored,
    Signal,
    /// Kept as it is written, such as a label.
    Text,
    /// A signal that starts empty, so that text in it may be a logger's remarks.
    SparseSignal,
    /// The parts of a row's time add up.
    Date(DateOrder),
    TimeOfDay,
    Elapsed(TimeScale),
}

impl Role {
    pub fn is_signal(self) -> bool {
        matches!(self, Self::Signal | Self::SparseSignal)
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Date(_) | Self::TimeOfDay | Self::Elapsed(_))
    }
}

#[derive(Clone)]
pub struct RowParser {
    pub newline: u8,
    pub separator: u8,
    pub mark: DecimalMark,
    pub roles: Vec<Role>,
    pub names: Vec<String>,
    /// The most cells that a row may have.
    pub widest: usize,
    /// The first cells of the lines above the first row. Joined files and segments repeat them.
    pub header_starts: Vec<Vec<u8>>,
    /// `NA` and the like in a column of text are missing. In spanwise's own tables only an empty cell is.
    words_for_missing: bool,
    /// The columns of a slower clock end before the others, in empty cells.
    pub ends_early: bool,
}

#[derive(Default)]
pub struct Rows {
    pub columns: Vec<Vec<f64>>,
    pub texts: Vec<Categories>,
    pub times: Vec<i64>,
    pub lines: usize,
    /// Repeated header lines, each with the number of rows before it.
    pub headers: Vec<(usize, Vec<u8>)>,
    /// The first word that stood for a missing sample, by the name of its column.
    words: BTreeMap<String, String>,
}

/// How far a text has been parsed, and what was odd on the way.
#[derive(Default)]
pub struct Position {
    pub lines_read: usize,
    /// The latest lines, with their ends.
    latest: Vec<u8>,
    words: BTreeMap<String, String>,
    cut_short: bool,
}

impl Position {
    pub fn after(lines_read: usize) -> Self {
        Self { lines_read, ..Self::default() }
    }

    pub fn notes(&self) -> Vec<String> {
        let words = self.words.iter().map(|(name, word)| cell::words_are_missing(name, word));
        words.chain(self.cut_short.then(|| "its last line is incomplete, and was left out".into())).collect()
    }

    fn remember(&mut self, text: &[u8], newline: u8) {
        let start = |text: &[u8]| memchr::memrchr_iter(newline, text).nth(ROWS_COMPARED).map_or(0, |end| end + 1);
        self.latest.extend(&text[start(text)..]);
        self.latest.drain(..start(&self.latest));
    }
}

impl RowParser {
    /// With no roles yet.
    pub fn new(layout: &Layout, preamble: &[&[u8]], newline: u8, mark: DecimalMark) -> Self {
        let name = |column: usize| {
            layout.names.get(column).filter(|name| !name.is_empty()).cloned().unwrap_or_else(|| column.to_string())
        };
        let starts = preamble.iter().filter_map(|line| Cells::new(line, layout.separator).next()).map(<[u8]>::to_vec);
        Self {
            newline,
            separator: layout.separator,
            mark,
            roles: Vec::new(),
            names: (0..layout.kinds.len()).map(name).collect(),
            widest: layout.kinds.len().max(layout.names.len()),
            words_for_missing: !crate::io::destination::is_feature_header(&layout.names),
            ends_early: false,
            header_starts: starts.filter(|start| !start.is_empty() && cell::kind(start) == cell::Kind::Text).collect(),
        }
    }

    /// The rows in about `bytes` of the source, or `None` at its end.
    pub fn parse_next(
        &self,
        source: &mut TextSource,
        bytes: usize,
        position: &mut Position,
    ) -> Reading<Option<Vec<Rows>>> {
        let text = source.peek(bytes)?;
        // A carriage return ends a line, even if its line feed is still to come.
        let ended = if text.ends_with(b"\r") {
            text.len()
        } else {
            memchr::memrchr(self.newline, text).map_or(0, |end| end + 1)
        };
        let (whole, last) = text.split_at(ended);
        let mut pieces = self.parse_pieces(whole, &mut position.lines_read)?;
        position.remember(whole, self.newline);
        if !last.is_empty() {
            let is_row = |line: &&[u8]| {
                !is_blank(line, self.separator) && !is_comment(line, self.separator) && !self.is_header(line)
            };
            let above: Vec<_> = lines(&position.latest, self.newline).filter(is_row).collect();
            let parsed = self.parse(last).ok();
            position.cut_short = parsed.as_ref().is_none_or(|rows| {
                let is_empty =
                    rows.columns.iter().all(Vec::is_empty) && rows.texts.iter().all(|text| text.codes.is_empty());
                !is_empty && is_cut_short(last, &above, self.separator, self.mark)
            });
            pieces.push(parsed.filter(|_| !position.cut_short).unwrap_or_else(|| self.no_rows(0)));
        }
        for (name, word) in pieces.iter_mut().flat_map(|rows| std::mem::take(&mut rows.words)) {
            position.words.entry(name).or_insert(word);
        }
        let used = text.len();
        source.consume(used);
        Ok((used > 0).then_some(pieces))
    }

    /// Parses pieces of `text` on all threads, and counts its lines into `lines_read`.
    fn parse_pieces(&self, text: &[u8], lines_read: &mut usize) -> Reading<Vec<Rows>> {
        let pieces = pieces(text, self.newline, PIECE_BYTES);
        let counted = |piece: Result<Rows, _>| match piece {
            Ok(rows) => {
                *lines_read += rows.lines;
                Ok(rows)
            }
            Err((lines, cause)) => fault!("line {}: {cause}", *lines_read + lines + 1),
        };
        pieces.par_iter().map(|piece| self.parse(piece)).collect::<Vec<_>>().into_iter().map(counted).collect()
    }

    fn is_timed(&self) -> bool {
        self.roles.iter().any(|role| role.is_time())
    }

    fn no_rows(&self, capacity: usize) -> Rows {
        let columns = self.roles.iter().filter(|role| role.is_signal()).map(|_| Vec::with_capacity(capacity)).collect();
        let texts =
            self.roles.iter().filter(|role| matches!(role, Role::Text)).map(|_| Categories::default()).collect();
        Rows {
            columns,
            texts,
            times: Vec::with_capacity(if self.is_timed() { capacity } else { 0 }),
            ..Rows::default()
        }
    }

    /// A failure comes with the number of lines before it.
    fn parse(&self, text: &[u8]) -> Result<Rows, (usize, String)> {
        let (mut rows, timed) = (self.no_rows(memchr::memchr_iter(self.newline, text).count() + 1), self.is_timed());
        let mut count = 0;
        for line in lines(text, self.newline) {
            rows.lines += 1;
            // Without times, a row of empty cells is a sample that is missing from every channel.
            if line.trim_ascii().is_empty() || ((timed || !rows.texts.is_empty()) && is_blank(line, self.separator)) {
                continue;
            }
            if self.ends_early
                && Cells::new(line, self.separator)
                    .zip(&self.roles)
                    .all(|(cell, role)| cell.is_empty() || !role.is_signal())
            {
                continue;
            }
            // With its first cell unread, a header line could pass for a row.
            let unread = matches!(self.roles[0], Role::Ignored | Role::Text) && self.is_header(line);
            match if unread { Err(String::new()) } else { self.parse_line(line, &mut rows) } {
                Ok(time) => {
                    rows.times.extend(timed.then_some(time));
                    count += 1;
                }
                Err(cause) => {
                    rows.columns.iter_mut().for_each(|column| column.truncate(count));
                    rows.texts.iter_mut().for_each(|column| column.codes.truncate(count));
                    if self.is_header(line) {
                        rows.headers.push((count, line.to_vec()));
                    } else if !is_comment(line, self.separator) && !is_blank(line, self.separator) && line != b"\x1a" {
                        return Err((rows.lines - 1, cause));
                    }
                }
            }
        }
        Ok(rows)
    }

    fn is_header(&self, line: &[u8]) -> bool {
        let cells = || Cells::new(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line), self.separator);
        let start = cells().next();
        // The same names in another order would swap the channels.
        let is_moved =
            |(cell, own): (String, &String)| cell != *own && self.names.contains(&cell) && cell.parse::<f64>().is_err();
        self.header_starts.iter().any(|header| Some(&header[..]) == start)
            && !cells().map(cell::text).zip(&self.names).any(is_moved)
    }

    fn parse_line(&self, line: &[u8], rows: &mut Rows) -> Result<i64, String> {
        let (mut cells, mut time) = (Cells::new(line, self.separator), 0_i64);
        let (mut columns, mut texts) = (rows.columns.iter_mut(), rows.texts.iter_mut());
        let plain = self.mark == DecimalMark::Point;
        for (&role, name) in self.roles.iter().zip(&self.names) {
            let numeric = role.is_signal() || matches!(role, Role::Elapsed(_));
            let quick = if numeric && plain { cells.plain_number() } else { None };
            let cell = match quick.map_or_else(|| cells.next(), |_| Some(&[])) {
                Some(cell) => cell,
                None if matches!(role, Role::Ignored | Role::SparseSignal | Role::Text) => &[],
                None => {
                    return Err(format!("it ends before the column `{name}`; is the file cut short?"));
                }
            };
            let number = || quick.or_else(|| cell::number(cell, self.mark));
            let unreadable = |expected| {
                format!("`{}` in the column `{name}` is not {expected}{}", cell::excerpt(cell), cell::hint(cell))
            };
            let part = match role {
                Role::Ignored => continue,
                Role::Text => {
                    texts.next().expect("each text has a column").push(&cell::text(cell), self.words_for_missing);
                    continue;
                }
                Role::Signal | Role::SparseSignal => {
                    let value = match number() {
                        Some(value) => value,
                        None if cell::is_missing(cell) => f64::NAN,
                        None if self.is_header(line) => return Err(unreadable("a number")),
                        None if matches!(role, Role::SparseSignal) || cell::is_failure(cell) => {
                            if !rows.words.contains_key(name) {
                                rows.words.insert(name.clone(), cell::excerpt(cell));
                            }
                            f64::NAN
                        }
                        None => return Err(unreadable("a number")),
                    };
                    columns.next().expect("each signal has a column").push(value);
                    continue;
                }
                Role::Date(order) => calendar::date_time(cell, order),
                Role::TimeOfDay => calendar::time_of_day(cell),
                Role::Elapsed(scale) => number().and_then(|value| scale.convert(value)),
            };
            time += part.ok_or_else(|| unreadable("a time"))?;
        }
        match cells.skip(self.widest - self.roles.len()).find(|cell| !cell.is_empty()) {
            Some(_) => Err(format!("it has more than the {} cells of the other rows", self.widest)),
            None => Ok(time),
        }
    }
}

/// Whole lines, about `bytes` of them in each.
pub fn pieces(mut rest: &[u8], newline: u8, bytes: usize) -> Vec<&[u8]> {
    let next = || {
        let from = bytes.min(rest.len().checked_sub(1)?);
        rest.split_off(..memchr::memchr(newline, &rest[from..]).map_or(rest.len(), |end| from + end + 1))
    };
    std::iter::from_fn(next).collect()
}

/// Without their ends.
pub fn lines(text: &[u8], newline: u8) -> impl Iterator<Item = &[u8]> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let end = memchr::memchr(newline, rest).or((!rest.is_empty()).then_some(rest.len()))?;
        let mut line = &rest[..end];
        rest = rest.get(end + 1..).unwrap_or_default();
        while let [start @ .., b'\r'] = line {
            line = start;
        }
        Some(line)
    })
}
