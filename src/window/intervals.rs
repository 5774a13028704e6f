//! Labels that hold from one time to another.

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

    /// Of a window with these first and last sample times. An end that no interval follows may name the last sample itself.
    pub fn label(&self, first: i64, last: i64) -> Label {
        match self.touching(first, last) {
            [] => Label::None,
            [only] if only.start <= first && last <= only.end => Label::One(only.label),
            _ => Label::Mixed,
        }
    }
}
