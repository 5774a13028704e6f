//! Binary files of the Seismic Analysis Code: 70 floats, 40 integers and 24 texts of eight bytes, then the samples.

use chrono::NaiveDate;

use super::arrays::{self, Variable};
use super::axes::Axes;
use super::calendar::{SECOND, midnight};
use super::number::{Kind, Number};
use super::store::Store;
use super::stored::Stored;
use super::{Channel, Opened, Reading, Request, fault, rate};

const HEADER_BYTES: u64 = 632;
const UNSET: i32 = -12345;

// The places of the fields that are read, in words of four bytes.
const DELTA: usize = 0;
const BEGIN: usize = 5;
const YEAR: usize = 70;
const VERSION: usize = 76;
const POINTS: usize = 79;
const FILE_TYPE: usize = 85;
const IS_EVEN: usize = 105;
const NETWORK_STATION_LOCATION_CHANNEL: [usize; 4] = [152, 110, 116, 150];

fn word(header: &[u8], place: usize, big_endian: bool) -> Option<i32> {
    let bytes = header.get(4 * place..4 * place + 4)?.try_into().ok()?;
    Some(if big_endian { i32::from_be_bytes(bytes) } else { i32::from_le_bytes(bytes) })
}

/// Whether it is big-endian, which only the header's version shows. `None` if it is no SAC file.
pub fn byte_order(head: &[u8]) -> Option<bool> {
    let fits = |&big_endian: &bool| {
        matches!(word(head, VERSION, big_endian), Some(6 | 7)) && matches!(word(head, IS_EVEN, big_endian), Some(0 | 1))
    };
    [false, true].into_iter().find(fits).filter(|_| head.len() as u64 >= HEADER_BYTES)
}

pub fn open(store: Store, request: &Request) -> Reading<Opened> {
    let header = store.up_to(0, HEADER_BYTES)?;
    let Some(big_endian) = byte_order(&header) else {
        fault!("it is not a binary SAC file of version 6 or 7; save alphanumeric SAC as binary")
    };
    let integer = |place| word(&header, place, big_endian).unwrap_or(UNSET);
    if integer(FILE_TYPE) != 1 || integer(IS_EVEN) != 1 {
        fault!("it holds a spectrum or unevenly spaced values, not an evenly sampled time series");
    }
    let (promised, available) = (integer(POINTS).max(0) as u64, store.size() - HEADER_BYTES);
    // Version 7 repeats its times after the samples, in double precision and with these two first.
    let float = |place: usize, in_footer: u64| {
        let footer = store.bytes(HEADER_BYTES + 4 * promised + 8 * in_footer, 8).ok().filter(|_| integer(VERSION) == 7);
        let double = footer.and_then(|bytes| Number::new(Kind::Float, 8, big_endian)?.first(&bytes));
        double.unwrap_or(f32::from_bits(integer(place) as u32).into())
    };
    let start = || {
        let [year, day, hour, minute, second, millisecond] = std::array::from_fn(|at| i64::from(integer(YEAR + at)));
        let date = midnight(NaiveDate::from_yo_opt(year as i32, day.try_into().ok()?)?)?;
        let begin =
            Some(float(BEGIN, 1)).filter(|&begin| begin != f64::from(UNSET) && begin.abs() < 1e9).unwrap_or(0.0);
        let clock = ((hour * 60 + minute) * 60 + second) * 1000 + millisecond;
        (0..=86_401_000).contains(&clock).then(|| date + clock * 1_000_000 + (begin * SECOND as f64).round() as i64)
    };
    let codes = NETWORK_STATION_LOCATION_CHANNEL.map(|place| {
        String::from_utf8_lossy(&header[4 * place..][..8]).replace("-12345", "").trim_matches([' ', '\0']).to_owned()
    });
    let name = if codes.iter().all(String::is_empty) { "0".into() } else { codes.join(".") };
    let (rows, number) = (promised.min(available / 4), Number::new(Kind::Float, 4, big_endian).expect("it is a float"));
    let stored = Stored::array(store.clone(), HEADER_BYTES, available, number, &Axes::vector(rows))?;
    let rate = Some(rate::nominal(1.0 / float(DELTA, 0), 2.0 * f64::from(f32::EPSILON)));
    let variable =
        Variable { rate, start: start(), utc: true, ..Variable::single(Channel::new(name, None), rows, stored) };
    let mut opened = arrays::recordings(vec![variable], Vec::new(), request)?;
    opened.notes.extend((rows < promised).then(|| arrays::ENDS_EARLY.to_owned()));
    Ok(opened)
}
