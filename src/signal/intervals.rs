//! Labels that hold from one time to another.

use crate::io::read::{Reading, fault};

/// What a window is labelled, as an index into the list of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    None,
    One(u32),
    /// The label changes within the window.
    Mixed,
}

/// In nanoseconds. `end` is the first time outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval {
    pub start: i64,
    pub end: i64,
    pub label: u32,
}

pub const ALWAYS: Interval = Interval { start: i64::MIN, end: i64::MAX, label: 0 };

/// Sorted, and with no two that overlap.
#[derive(Clone, Debug, Default)]
pub struct Intervals(Vec<Interval>);

impl Intervals {
    /// Joins those of one label that touch. Fails with two of different labels that overlap.
    pub fn new(mut intervals: Vec<Interval>) -> Result<Self, [Interval; 2]> {
        intervals.sort_unstable();
        let mut joined: Vec<Interval> = Vec::new();
        for next in intervals {
            match joined.last_mut() {
                Some(last) if next.start <= last.end && next.label == last.label => last.end = last.end.max(next.end),
                Some(last) if next.start < last.end => return Err([*last, next]),
                _ => joined.push(next),
            }
        }
        Ok(Self(joined))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that hold at some time from `first` to `last`.
    pub fn touching(&self, first: i64, last: i64) -> &[Interval] {
        let from = self.0.partition_point(|interval| interval.end <= first);
        &self.0[from..self.0.partition_point(|interval| interval.start <= last).max(from)]
    }

    /// Of a window with these first and last sample times.
    /// An end that no interval follows may name the last sample itself.
    pub fn label(&self, first: i64, last: i64) -> Label {
        match self.touching(first, last) {
            [] => Label::None,
            [only] if only.start <= first && last <= only.end => Label::One(only.label),
            _ => Label::Mixed,
        }
    }
}

/// The labels of one source.
#[derive(Clone, Debug, Default)]
pub struct SourceLabels {
    pub names: Vec<String>,
    pub(super) intervals: Intervals,
    pub(super) dated: bool,
    /// The dates are in UTC, as opposed to some local time.
    pub(super) utc: bool,
}

impl SourceLabels {
    /// What to add to a recording's own times to compare them with the intervals, given the time of its first sample.
    pub fn shift(&self, epoch: Option<i64>, utc: bool, first_time: i64) -> Reading<i64> {
        let zone = |utc| if utc { "are tied to UTC" } else { "have no offset from UTC" };
        match epoch {
            Some(_) if self.dated && utc != self.utc => fault!(
                "its times {} and those of its labels {}, which is ambiguous: give ‹time_zone› for the local ones",
                zone(utc),
                zone(self.utc)
            ),
            Some(epoch) if self.dated => Ok(epoch),
            Some(_) => Ok(-first_time),
            None if self.dated && !self.intervals.is_empty() => {
                fault!("its labels are given by date, but it has no dates")
            }
            None => Ok(0),
        }
    }

    /// Of a window, by the shifted times of its first and last sample.
    pub fn label(&self, first: i64, last: i64) -> Label {
        self.intervals.label(first, last)
    }

    /// The same for sources that have the same labels, whenever those hold.
    pub fn class(&self) -> u64 {
        self.names.iter().map(|name| crate::io::table::stamp::digest(0, name.as_bytes())).fold(0, u64::wrapping_add)
    }

    /// Changes when the labels within a span of shifted times do.
    pub fn digest(&self, [first, last]: [i64; 2]) -> u32 {
        let within = self.intervals.touching(first, last).iter();
        let described =
            within.map(|i| (i.start.max(first), i.end.min(last.saturating_add(1)), &self.names[i.label as usize]));
        crc32fast::hash(serde_json::json!(described.collect::<Vec<_>>()).to_string().as_bytes())
    }
}
