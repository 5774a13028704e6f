//! The time histories of a Universal File: data set 58 as text, and 58b with binary samples.
//!
//! Each data set lies between two lines of `-1`. Those of 58 have eleven lines of fixed-width fields before the data.

use super::arrays::{self, Variable};
use super::axes::{Axes, MOST_CHANNELS};
use super::calendar::{self, DateOrder};
use super::number::{Kind, Number};
use super::store::Store;
use super::stored::Stored;
use super::time_scale::nanoseconds_in;
use super::wrapped::Series;
use super::{Channel, LeftOut, Opened, Reading, Request, fault, rate};

const DELIMITER: &[u8] = b"    -1";
const HEADER_LINES: usize = 11;
/// Lines are 80 columns wide, and some programs write longer names.
const HEADER_BYTES: u64 = 1 << 12;
const SEARCH_BYTES: usize = 1 << 18;
/// The format's codes for a time response, and for an abscissa of time.
const TIME_RESPONSE: u64 = 1;
const TIME: u64 = 17;

pub fn is_start(head: &[u8]) -> bool {
    let mut lines = head.trim_ascii_start().split(|&byte| byte == b'\n');
    let is_known = |line: &[u8]| {
        ["58", "151", "164", "15", "18", "82", "2411", "2420", "1858"].contains(&field(line, 0..6).as_str())
    };
    head.windows(6).take(80).any(|start| start == DELIMITER)
        && lines.next().map(<[u8]>::trim_ascii) == Some(b"-1")
        && lines.next().is_some_and(is_known)
}

fn field(line: &[u8], columns: std::ops::Range<usize>) -> String {
    String::from_utf8_lossy(line.get(columns.start..columns.end.min(line.len())).unwrap_or_default()).trim().to_owned()
}

/// Where the next line of `-1` starts and ends. The line after binary samples follows them with no break.
fn next_delimiter(store: &Store, mut from: u64) -> Reading<Option<[u64; 2]>> {
    let (first, mut bytes) = (from, 256);
    while from < store.size() {
        let len = (store.size() - from).min(bytes as u64) as usize;
        let is_last = from + len as u64 == store.size();
        let found = store.with_bytes(from, len, |text| {
            memchr::memmem::find_iter(text, DELIMITER).find_map(|at| {
                let rest = &text[at + DELIMITER.len()..text.len().min(at + 84)];
                let end = rest.iter().position(|byte| !b" \r".contains(byte));
                let starts_line = if at == 0 { from == first } else { text[at - 1] == b'\n' };
                let end = end.map_or(is_last.then_some(rest.len()), |end| (rest[end] == b'\n').then_some(end + 1));
                end.filter(|_| starts_line).map(|end| [at, at + DELIMITER.len() + end].map(|place| from + place as u64))
            })
        })?;
        if found.is_some() || is_last {
            return Ok(found);
        }
        (from, bytes) = (from + len as u64 - 128, (8 * bytes).min(SEARCH_BYTES));
    }
    Ok(None)
}

/// The line with the data set's number, and the eleven after it.
struct Header<'a>(&'a [&'a [u8]]);

impl Header<'_> {
    fn integer(&self, line: usize, columns: std::ops::Range<usize>) -> Reading<u64> {
        let text = field(self.0[line], columns);
        text.parse().or_else(|_| fault!("`{text}` in line {} of a data set's header is not a whole number", line + 1))
    }

    fn text(&self, line: usize, columns: std::ops::Range<usize>) -> Option<String> {
        Some(field(self.0[line], columns)).filter(|text| !text.is_empty() && !text.eq_ignore_ascii_case("none"))
    }

    /// The point and the direction of the response, or else the first line of text.
    fn name(&self) -> String {
        let direction = self.text(6, 51..55).and_then(|code| code.parse::<i32>().ok()).and_then(|code| {
            let axis = ["X", "Y", "Z", "RX", "RY", "RZ"].get((code.unsigned_abs() as usize).checked_sub(1)?)?;
            Some(format!(":{}{axis}", if code < 0 { "-" } else { "+" }))
        });
        let point = self.text(6, 31..41).or(self.text(6, 41..51).filter(|node| node != "0"));
        point.map(|point| point + &direction.unwrap_or_default()).or(self.text(1, 0..80)).unwrap_or("0".into())
    }
}

pub fn open(store: Store, request: &Request) -> Reading<Opened> {
    let (mut opened, mut variables, mut offset, mut count) = (Opened::default(), Vec::new(), 0, 0);
    while let Some([_, start]) = next_delimiter(&store, offset)? {
        let head = store.up_to(start, HEADER_BYTES)?;
        let lines: Vec<_> = head.split_inclusive(|&byte| byte == b'\n').take(1 + HEADER_LINES).collect();
        let (header, data) = (Header(&lines), start + lines.iter().map(|line| line.len() as u64).sum::<u64>());
        // A stray `-1` must not turn each start of a data set into an end.
        if lines.first().is_some_and(|line| line.trim_ascii() == b"-1") {
            offset = start;
            continue;
        }
        let is_function = lines.len() > HEADER_LINES && field(lines[0], 0..6) == "58";
        let is_binary = is_function && field(lines[0], 6..7).eq_ignore_ascii_case("b");
        let after = if is_binary { data.saturating_add(header.integer(0, 31..43)?).min(store.size()) } else { start };
        let [end, next] = next_delimiter(&store, after)?.unwrap_or([store.size(); 2]);
        (offset, count) = (next, count + 1);
        if count > MOST_CHANNELS {
            fault!("it is over the limit of {MOST_CHANNELS} data sets");
        }
        if !is_function {
            continue;
        }
        let (precision, samples, is_even) =
            (header.integer(7, 0..10)?, header.integer(7, 10..20)?, header.integer(7, 20..30)? == 1);
        let unit =
            header.text(8, 47..67).map_or(Some(1e9), |unit| nanoseconds_in(&unit)).map(|nanoseconds| nanoseconds / 1e9);
        let is_history = header.integer(6, 0..5)? == TIME_RESPONSE
            || header.integer(6, 0..5)? == 0 && header.integer(8, 0..10)? == TIME;
        let channel = Channel::new(header.name(), header.text(9, 47..67).as_deref());
        let unit = match unit.filter(|_| is_history && matches!(precision, 2 | 4)) {
            Some(unit) if is_even || !is_binary => unit,
            found => {
                let cause = if found.is_some() {
                    "its binary samples are unevenly spaced; export it as text"
                } else {
                    "it is not a real-valued function of time"
                };
                opened.left_out.push(LeftOut::new(channel.name, cause));
                continue;
            }
        };
        let rate = rate::of_step(&field(lines[7], 43..56), unit).filter(|_| is_even);
        let date = header.text(3, 0..80).and_then(|date| {
            calendar::date_time(date.as_bytes(), DateOrder::Ymd)
                .filter(|_| date.contains(|c: char| c.is_alphabetic()) || date.as_bytes().get(4) == Some(&b'-'))
        });
        if !is_binary {
            let series = Series {
                store: store.clone(),
                bytes: data.min(end)..end,
                missing: samples,
                scale: 1.0,
                time_unit: (!is_even).then_some(unit),
            };
            opened.recordings.push(series.recording(channel, rate, date, false));
            continue;
        }
        let number = Number::new(Kind::Float, 2 * precision as usize, header.integer(0, 7..13)? == 2);
        let Some(number) = number.filter(|_| header.integer(0, 13..19).is_ok_and(|format| format == 2)) else {
            fault!("its binary samples are not IEEE 754 numbers; export it as text")
        };
        let rows = samples.min((after - data) / number.bytes as u64);
        opened.notes.extend((rows < samples).then(|| arrays::ENDS_EARLY.to_owned()));
        let stored = Stored::array(store.clone(), data, after - data, number, &Axes::vector(rows))?;
        variables.push(Variable { rate, start: date, ..Variable::single(channel, rows, stored) });
    }
    if count == 0 {
        fault!("it is not a Universal File: no data set starts with a line of -1");
    }
    opened.append(arrays::recordings(variables, Vec::new(), request)?);
    Ok(opened)
}
