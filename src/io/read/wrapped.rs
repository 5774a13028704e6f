//! One series that is written with several values to a line, as strong-motion records and UFF are.

use std::ops::Range;

use rayon::prelude::*;

use super::calendar::{self, DateOrder, SECOND};
use super::store::Store;
use super::{Block, Blocks, Channel, Opened, Reading, Recording, Times, fault, rate};

/// Text that one thread parses at a time.
const PIECE_BYTES: usize = 1 << 17;
const HEAD_BYTES: u64 = 4096;

pub struct Series {
    pub store: Store,
    pub bytes: Range<u64>,
    /// The samples that the header promises and that have not come yet.
    pub missing: u64,
    pub scale: f64,
    /// Each sample follows its time, in this many seconds.
    pub time_unit: Option<f64>,
}

impl Series {
    pub fn recording(self, channel: Channel, rate: Option<f64>, start: Option<i64>, utc: bool) -> Recording {
        let (length, stamped) = (self.missing.min((self.bytes.end - self.bytes.start) / 2), self.time_unit.is_some());
        Recording {
            channels: vec![channel],
            rate,
            stamped,
            epoch: start,
            utc,
            length,
            note: None,
            blocks: Box::new(self),
        }
    }
}

/// Fixed-width fields may have no space before a minus sign.
fn parse(mut text: &[u8]) -> Reading<Vec<f64>> {
    let mut values = Vec::with_capacity(text.len() / 8);
    loop {
        text = text.trim_ascii_start();
        match fast_float2::parse_partial::<f64, _>(text) {
            Ok((value, used)) if matches!(text.get(used), None | Some(b' ' | b'-' | b'+' | b'\t' | b'\r' | b'\n')) => {
                values.push(value);
                text = &text[used..];
            }
            _ if matches!(text, [] | [0x1A]) => return Ok(values),
            _ => fault!(
                "`{}` among its samples is not a number",
                super::text::cell::excerpt(&text[..text.len().min(16)])
            ),
        }
    }
}

impl Blocks for Series {
    fn next(&mut self, _: &[usize], bytes: usize) -> Reading<Option<Block>> {
        let mut values = Vec::new();
        while values.is_empty() && !self.bytes.is_empty() && self.missing > 0 {
            let mut text = self
                .store
                .bytes(self.bytes.start, (self.bytes.end - self.bytes.start).min(bytes.max(PIECE_BYTES) as u64))?;
            let is_last = self.bytes.start + text.len() as u64 == self.bytes.end;
            let whole = memchr::memrchr(b'\n', &text).map_or(text.len(), |end| end + 1);
            self.bytes.start += if is_last { text.len() } else { whole } as u64;
            // Fortran writes the exponent of a double with a D.
            text.iter_mut().for_each(|byte| *byte = if *byte == b'D' { b'E' } else { *byte });
            let pieces = super::text::pieces(&text[..whole], b'\n', PIECE_BYTES);
            values = pieces.into_par_iter().map(parse).collect::<Reading<Vec<_>>>()?.concat();
            // A last line with no end is whole only if it completes the count.
            let last =
                parse(&text[whole..]).ok().filter(|last| is_last && (values.len() + last.len()) as u64 >= self.missing);
            values.extend(last.into_iter().flatten());
        }
        let times = self.time_unit.map(|unit| {
            let times = values
                .as_chunks::<2>()
                .0
                .iter()
                .map(|pair| (pair[0] * unit * SECOND as f64).round().clamp(-4e18, 4e18) as i64)
                .collect::<Vec<_>>();
            values = values.as_chunks::<2>().0.iter().map(|pair| pair[1]).collect();
            times
        });
        values.truncate(self.missing.min(values.len() as u64) as usize);
        self.missing -= values.len() as u64;
        if self.scale != 1.0 {
            values.iter_mut().for_each(|value| *value *= self.scale);
        }
        let times = times.map_or(Times::Following, |times| Times::Each(times[..values.len()].to_vec().into()));
        Ok((!values.is_empty()).then(|| Block { columns: vec![values.into()], times }))
    }

    fn notes(&self) -> Vec<String> {
        Vec::from_iter((self.missing > 0).then(|| "it ends before the last sample that its header promises".into()))
    }
}

/// The first lines, each with where the next starts.
fn head_lines(head: &[u8]) -> Vec<(String, u64)> {
    let with_end = |end: &mut u64, line: &[u8]| {
        *end += line.len() as u64;
        Some((String::from_utf8_lossy(line).trim().to_owned(), *end))
    };
    head.split_inclusive(|&byte| byte == b'\n').take(20).scan(0, with_end).collect()
}

fn numbers_in(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || ",=".contains(c)).filter(|word| word.parse::<f64>().is_ok())
}

/// The line with the count and the step is the fourth, in `NPTS= 400, DT= .02 SEC` or in `400 .02 NPTS, DT`.
pub fn is_peer(head: &[u8]) -> bool {
    head_lines(head).get(3).is_some_and(|(line, _)| line.contains("NPTS") && line.contains("DT"))
}

pub fn open_peer(store: Store) -> Reading<Opened> {
    let head = store.up_to(0, HEAD_BYTES)?;
    let lines = head_lines(&head);
    let numbers: Vec<_> =
        lines.get(3).filter(|_| is_peer(&head)).map_or(Vec::new(), |(line, _)| numbers_in(line).collect());
    let (Some(missing), Some(rate)) = (
        numbers.first().and_then(|count| count.parse().ok()),
        numbers.get(1).and_then(|step| rate::of_step(step, 1.0)),
    ) else {
        fault!("it is not a PEER record: its fourth line does not give NPTS and DT")
    };
    let quantity = lines[2].0.to_lowercase();
    let unit =
        quantity.split_once("units of").and_then(|(_, unit)| unit.split([' ', ',', '.']).find(|word| !word.is_empty()));
    let name =
        ["acceleration", "velocity", "displacement"].into_iter().find(|name| quantity.contains(name)).unwrap_or("0");
    let series = Series { bytes: lines[3].1..store.size(), store, missing, scale: 1.0, time_unit: None };
    Ok(Opened::from(series.recording(Channel::new(name, unit), Some(rate), None, false)))
}

/// K-NET's and KiK-net's counts, in gal. `Record Time` is in Japan's time, and 15 s after the first sample.
fn knet(store: Store, lines: &[(String, u64)]) -> Option<Recording> {
    let value = |key: &str| lines.iter().find_map(|(line, _)| line.strip_prefix(key)).map(str::trim);
    let (gal, counts) = value("Scale Factor")?.split_once("(gal)/")?;
    let rate: f64 = value("Sampling Freq(Hz)")?.trim_end_matches("Hz").parse().ok()?;
    let start = calendar::date_time(value("Record Time")?.as_bytes(), DateOrder::Ymd)? - (9 * 3600 + 15) * SECOND;
    let bytes = lines.iter().find(|(line, _)| line.starts_with("Memo"))?.1..store.size();
    let missing = (rate * value("Duration Time(s)")?.parse::<f64>().ok()?).round() as u64;
    let series = Series {
        store,
        bytes,
        missing,
        scale: gal.parse::<f64>().ok()? / counts.parse::<f64>().ok()?,
        time_unit: None,
    };
    Some(series.recording(Channel::new(value("Dir.")?, Some("gal")), Some(rate), Some(start), true))
}

/// Reads a text that starts as a known record of this kind does, or names it. `None` for any other.
pub fn open_known(head: &[u8], store: impl FnOnce() -> Reading<Store>) -> Option<Reading<Opened>> {
    let lines = head_lines(head);
    let first = lines.first()?.0.to_lowercase();
    let has = |start: &str| lines.iter().any(|(line, _)| line.starts_with(start));
    let kind = match () {
        _ if is_peer(head) => return Some(store().and_then(open_peer)),
        _ if first.starts_with("origin time") && has("Scale Factor") => {
            let open =
                |store| knet(store, &lines).map_or_else(|| fault!("its K-NET header is damaged"), |one| Ok(one.into()));
            return Some(store().and_then(open));
        }
        _ if first.starts_with("timeseries ") && first.contains("slist") => "an SLIST",
        _ if first.starts_with("event date") && has("Number of Data") => "an ITACA",
        _ if first.ends_with("accelerogram") && first.starts_with(|c: char| c.is_ascii_digit()) => "a USGS SMC",
        _ if first.contains("corrected accel") && first.contains("chan") => "a CSMIP or COSMOS",
        _ => return None,
    };
    Some(Err(super::Fault::new(format!("it is {kind} record, {WAY_OUT}"))))
}

pub const WAY_OUT: &str = "with one series at several values to a line; save it as one column, or as miniSEED or SAC";
