//! What a table's numeric columns are for, judged by their names and first values.

use std::collections::{HashMap, HashSet};

use super::{Conventions, Reading, fault};

/// Splits `Acc z [g]` or `Time (s)` into a name and a unit.
pub fn name_and_unit(header: &str) -> (&str, Option<&str>) {
    let bracketed = |open, close| header.strip_suffix(close)?.rsplit_once(open);
    match bracketed('[', ']').or_else(|| bracketed('(', ')')) {
        // `Temp(3)` is an element of an array.
        Some((name, unit)) if unit.parse::<u32>().is_err() && unit.len() <= 16 => (name.trim(), Some(unit.trim())),
        _ => (header, None),
    }
}

fn words(name: &str) -> Vec<String> {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '#').filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

fn nanoseconds_in(unit: &str) -> Option<f64> {
    Some(match unit.to_lowercase().as_str() {
        "ns" | "nanos" | "nanoseconds" => 1.0,
        "us" | "µs" | "μs" | "usec" | "micros" | "microseconds" => 1e3,
        "ms" | "msec" | "millis" | "milliseconds" => 1e6,
        "s" | "sec" | "secs" | "second" | "seconds" => 1e9,
        "min" | "minutes" => 60e9,
        "h" | "hr" | "hours" => 3600e9,
        "d" | "day" | "days" => 86_400e9,
        _ => return None,
    })
}

pub fn names_time(header: &str) -> bool {
    const TIME: [&str; 17] = [
        "time",
        "t",
        "timestamp",
        "timestamps",
        "times",
        "datetime",
        "ts",
        "epoch",
        "unixtime",
        "elapsed",
        "seconds",
        "millis",
        "tempo",
        "tiempo",
        "temps",
        "zeit",
        "tijd",
    ];
    const QUALIFIERS: [&str; 10] =
        ["unix", "utc", "posix", "stamp", "relative", "rel", "in", "sample", "since", "start"];
    let (name, unit) = name_and_unit(header);
    let words = words(name);
    let is_time = |word: &String| TIME.contains(&word.as_str());
    let fits = |word: &String| is_time(word) || QUALIFIERS.contains(&word.as_str()) || nanoseconds_in(word).is_some();
    // `T [°C]` is a temperature.
    let other_unit = name.len() <= 2 && unit.is_some_and(|unit| nanoseconds_in(unit).is_none());
    words.iter().any(is_time) && words.iter().all(fits) && !other_unit
}

/// Whether the values, of which most must rise, are times. Short names also stand for temperatures.
pub fn looks_like_time(header: &str, values: &[f64]) -> bool {
    let steps = || values.windows(2).map(|pair| pair[1] - pair[0]);
    let mostly_rising =
        20 * steps().filter(|&step| step < 0.0).count() <= values.len() && steps().any(|step| step > 0.0);
    names_time(header) && (name_and_unit(header).0.len() > 2 || mostly_rising)
}

/// Whether a column is for words, so that nobody misses it among the channels.
pub fn names_remarks(header: &str) -> bool {
    const REMARKS: [&str; 8] = ["comment", "comments", "remark", "remarks", "note", "notes", "label", "source"];
    REMARKS.iter().any(|name| header.trim().eq_ignore_ascii_case(name))
}

/// Whether a column only numbers the rows.
pub fn is_counter(header: &str, values: &[f64]) -> bool {
    const COUNTERS: [&str; 16] = [
        "#", "n", "no", "nr", "i", "id", "idx", "index", "row", "sample", "samples", "count", "counter", "scan", "seq",
        "number",
    ];
    let words = words(name_and_unit(header).0);
    let named = words.iter().all(|word| COUNTERS.contains(&word.as_str()) || word == "record");
    let counts =
        10 * values.windows(2).filter(|pair| pair[1] - pair[0] == 1.0).count() >= 9 * values.len().saturating_sub(1);
    let by_pandas = header.starts_with("Unnamed: ") || header.starts_with("__index_level_");
    header == "RECORD" || ((named || by_pandas) && counts && values.len() > 1)
}

/// How the numbers of a time column become nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct TimeScale {
    nanoseconds: f64,
    /// The number at which the time is zero.
    origin: f64,
    /// Nanoseconds that the numbers are precise to.
    grain: i64,
    /// The numbers count from 1970.
    pub dated: bool,
}

impl TimeScale {
    /// Numbers as large as a Unix time are one, in the unit that their size implies.
    /// Others are seconds unless a unit is given.
    pub fn of(header: &str, unit: Option<&str>, first: f64) -> Self {
        let (name, in_header) = name_and_unit(header);
        let stated = unit
            .or(in_header)
            .and_then(nanoseconds_in)
            .or_else(|| words(name).iter().find_map(|word| nanoseconds_in(word)));
        // From 1985 to 2096.
        let is_date = |nanoseconds: &f64| (0.5e18..4e18).contains(&(first * nanoseconds));
        let nanoseconds = stated.or_else(|| [1e9, 1e6, 1e3, 1.0].into_iter().find(is_date)).unwrap_or(1e9);
        let dated = is_date(&nanoseconds);
        // An f64 holds a Unix time to a quarter of a microsecond.
        Self { nanoseconds, origin: 0.0, grain: if dated { 1000 } else { 1 }, dated }
    }

    /// MATLAB's date numbers count days from the year 0, to ten microseconds.
    /// `None` unless `first` lies from 1950 to 2100.
    pub fn matlab(first: f64) -> Option<Self> {
        (712_224.0..767_011.0).contains(&first).then_some(Self {
            nanoseconds: 86_400e9,
            origin: 719_529.0,
            grain: 100_000,
            dated: true,
        })
    }

    /// Spreadsheets count days from the end of 1899. `None` unless `first` lies from 1970 to 2100.
    pub fn spreadsheet(first: f64) -> Option<Self> {
        (25_569.0..73_051.0).contains(&first).then_some(Self {
            nanoseconds: 86_400e9,
            origin: 25_569.0,
            grain: 1_000_000,
            dated: true,
        })
    }

    /// Unix times are. Spreadsheets and MATLAB count local days.
    pub fn is_utc(self) -> bool {
        self.dated && self.origin == 0.0
    }

    pub fn convert(self, value: f64) -> Option<i64> {
        let grain = self.grain;
        let grains = (value - self.origin) * (self.nanoseconds / grain as f64);
        (grains.abs() < 4.6e18 / grain as f64).then(|| (grains + 0.5f64.copysign(grains)) as i64 * grain)
    }
}

/// What the user has said about the time column.
pub enum TimeChoice {
    Find,
    None,
    Column(usize),
}

impl TimeChoice {
    pub fn among(headers: &[String], conventions: &Conventions) -> Reading<Self> {
        let Some(wanted) = &conventions.time_column else { return Ok(Self::Find) };
        match headers.iter().position(|header| header == wanted || name_and_unit(header).0.eq_ignore_ascii_case(wanted))
        {
            Some(column) => Ok(Self::Column(column)),
            None if wanted.eq_ignore_ascii_case("none") => Ok(Self::None),
            None => fault!("--time-column {wanted} is not among its columns: {}", headers.join(", ")),
        }
    }
}

/// A name that has occurred gets `.1`, `.2` and so on, as in pandas.
pub fn make_unique<'a>(names: impl Iterator<Item = &'a mut String>) {
    let (mut taken, mut copies) = (HashSet::new(), HashMap::new());
    for name in names {
        let stem = name.clone();
        while !taken.insert(name.clone()) {
            let copies = copies.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1);
            *name = format!("{stem}.{copies}");
        }
    }
}

/// Puts `run_2` before `run_10`.
pub fn natural_key(name: &str) -> Vec<u8> {
    let mut key = Vec::with_capacity(name.len() + 8);
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()) {
        let digits = &run[run.iter().take_while(|&&byte| byte == b'0').count()..];
        if run[0].is_ascii_digit() {
            key.extend([b'0', digits.len().min(255) as u8]);
        }
        key.extend(digits);
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_columns_are_known_by_name() {
        for header in ["time", "Time (s)", "TIMESTAMP", "t_ms", "Elapsed time [ms]", "Tempo", "unix_time", "Time (-)"] {
            assert!(names_time(header), "{header}");
        }
        for header in ["T [°C]", "rise time", "temperature", "t1", "s", "acc_t"] {
            assert!(!names_time(header), "{header}");
        }
        assert!(!looks_like_time("Ts", &[26.9, 27.4, 27.2, 27.1, 27.3]));
    }

    #[test]
    fn time_units_come_from_the_name_or_the_size() {
        let convert = |header, value| {
            let scale = TimeScale::of(header, None, value);
            (scale.convert(value).unwrap(), scale.dated)
        };
        assert_eq!(convert("time", 1.25), (1_250_000_000, false));
        assert_eq!(convert("time_ms", 1250.0), (1_250_000_000, false));
        assert_eq!(convert("time", 1_700_000_000.01), (1_700_000_000_010_000_000, true));
        assert_eq!(convert("time", 1_700_000_000_010.0), (1_700_000_000_010_000_000, true));
    }
}
