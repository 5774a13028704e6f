//! Local time to UTC, through the hour that autumn repeats.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use jiff::tz::{AmbiguousOffset, Offset};

use super::calendar::{self, DAY, SECOND};
use super::{Block, Blocks, Reading, Recording, Times, fault};
use crate::{Error, Result};

/// Clocks change on a whole minute.
const MINUTE: i64 = 60 * SECOND;

/// A time zone: a name such as `Europe/Berlin`, `UTC`, or a fixed offset such as `+01:00`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeZone(jiff::tz::TimeZone);

impl FromStr for TimeZone {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text.trim()).map(Self).map_err(|_| {
            Error::Settings(format!("`{text}` is not a time zone: write a name such as Europe/Berlin, UTC, or +01:00"))
        })
    }
}

impl fmt::Display for TimeZone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = jiff::fmt::temporal::DateTimePrinter::new().time_zone_to_string(&self.0);
        f.write_str(&name.map_err(|_| fmt::Error)?)
    }
}

impl TimeZone {
    /// The earlier and the later time in UTC at which the zone's clocks show `local`. They differ only in autumn.
    pub(crate) fn occurrences(&self, local: i64) -> Reading<[i64; 2]> {
        let civil = Offset::UTC.to_datetime(jiff::Timestamp::from_nanosecond(local.into())?);
        let offsets = match self.0.to_ambiguous_timestamp(civil).offset() {
            AmbiguousOffset::Unambiguous { offset } => [offset; 2],
            AmbiguousOffset::Fold { before, after } => [before, after],
            // Some zones skip midnight, but their day starts all the same.
            AmbiguousOffset::Gap { before, .. } if local % DAY == 0 => [before; 2],
            AmbiguousOffset::Gap { before, .. } => fault!(
                "the time {} does not exist in {self}. For a clock that ignores summer time, give ‹time_zone› {}",
                calendar::format(local),
                Self(jiff::tz::TimeZone::fixed(before))
            ),
        };
        Ok(offsets.map(|offset| local - i64::from(offset.seconds()) * SECOND))
    }

    /// For a time that stands alone, so that no neighbour tells which hour is meant.
    pub(crate) fn only_occurrence(&self, local: i64) -> Reading<i64> {
        match self.occurrences(local)? {
            [earlier, later] if earlier == later => Ok(earlier),
            _ => fault!("the time {} occurs twice in {self}: write its offset from UTC", calendar::format(local)),
        }
    }

    /// A table's column of times. One that starts in the repeated hour and stays in it is taken as the first.
    pub(crate) fn convert_column(&self, times: &mut [Option<i64>]) -> Reading<()> {
        let mut series = Series::new(self.clone());
        series.look_ahead(times.iter().flatten().copied())?;
        times.iter_mut().flatten().try_for_each(|time| series.convert(*time).map(|utc| *time = utc))
    }
}

/// Converts stamps in their order. In the repeated hour it takes the occurrence that goes on from those before.
struct Series {
    zone: TimeZone,
    /// The minute of the latest stamp, and what is added to a time in it for each occurrence.
    minute: (Range<i64>, [i64; 2]),
    /// The latest three stamps in UTC, oldest first.
    recent: Option<[i64; 3]>,
    /// While looking ahead, the latest local stamp.
    ahead: Option<i64>,
    starts_late: bool,
}

impl Series {
    fn new(zone: TimeZone) -> Self {
        Self { zone, minute: (0..0, [0; 2]), recent: None, ahead: None, starts_late: false }
    }

    #[inline]
    fn occurrences(&mut self, local: i64) -> Reading<[i64; 2]> {
        if !self.minute.0.contains(&local) {
            let start = local - local.rem_euclid(MINUTE);
            self.minute = (start..start + MINUTE, self.zone.occurrences(local)?.map(|utc| utc - local));
        }
        Ok(self.minute.1.map(|shift| local + shift))
    }

    /// Takes the first stamps, and says whether they show which occurrence the series starts in.
    fn look_ahead(&mut self, stamps: impl Iterator<Item = i64>) -> Reading<bool> {
        for local in stamps {
            let ([earlier, later], before) = (self.occurrences(local)?, self.ahead.replace(local));
            // Only the second occurrence leads out of the hour with no gap, and only the first steps back.
            if earlier == later || before.is_some_and(|before| before - local >= (later - earlier) / 2) {
                self.starts_late = earlier == later && before.is_some_and(|before| local > before);
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline]
    fn convert(&mut self, local: i64) -> Reading<i64> {
        let [earlier, later] = self.occurrences(local)?;
        let is_late = earlier != later
            && self.recent.map_or(self.starts_late, |[a, b, last]| {
                // One of two steps may be a gap.
                let expected = last + std::cmp::min_by_key(b - a, last - b, |step| step.abs());
                later.abs_diff(expected) <= earlier.abs_diff(expected)
            });
        let utc = if is_late { later } else { earlier };
        self.recent = Some(self.recent.map_or([utc; 3], |[_, b, last]| [b, last, utc]));
        Ok(utc)
    }
}

/// Opens a file again, with its stamps as they are written.
pub type Reopen = Arc<dyn Fn() -> Reading<Vec<Recording>> + Send + Sync>;

/// Makes the times of the file's `index`th recording UTC, if they are local.
pub fn convert(recording: Recording, index: usize, zone: &TimeZone, reopen: &Reopen) -> Reading<Recording> {
    match recording.epoch.filter(|_| !recording.utc) {
        None => Ok(recording),
        Some(0) => {
            let (series, again) = (Series::new(zone.clone()), Some((reopen.clone(), index)));
            let blocks = Box::new(Converted { blocks: recording.blocks, series, again, note: None });
            Ok(Recording { blocks, utc: true, ..recording })
        }
        // Elapsed times run on through a change of the clocks.
        Some(start) => {
            let [earlier, later] = zone.occurrences(start)?;
            let note = (earlier != later).then(|| undecided(zone)).or(recording.note);
            Ok(Recording { epoch: Some(earlier), utc: true, note, ..recording })
        }
    }
}

fn undecided(zone: &TimeZone) -> String {
    format!("its stamps lie in the hour that {zone} repeats in autumn, and were taken as the first of the two")
}

struct Converted {
    blocks: Box<dyn Blocks>,
    series: Series,
    /// Until the first block.
    again: Option<(Reopen, usize)>,
    note: Option<String>,
}

fn stamps(block: &Block) -> &[i64] {
    match &block.times {
        Times::Each(times) => times,
        Times::From(start) => std::slice::from_ref(start),
        Times::Following => &[],
    }
}

impl Converted {
    /// The stamps are read twice, since an hour of all channels may not fit in memory.
    fn settle_start(&mut self, mut again: Recording, channel: usize, bytes: usize) -> Reading<()> {
        while let Some(block) = again.blocks.next(&[channel], bytes)? {
            if self.series.look_ahead(stamps(&block).iter().copied())? {
                return Ok(());
            }
        }
        self.note = Some(undecided(&self.series.zone));
        Ok(())
    }
}

impl Blocks for Converted {
    fn next(&mut self, wanted: &[usize], bytes: usize) -> Reading<Option<Block>> {
        let Some(mut block) = self.blocks.next(wanted, bytes)? else { return Ok(None) };
        if let Some(((reopen, index), &first)) = self.again.take().zip(stamps(&block).first()) {
            let [earlier, later] = self.series.occurrences(first)?;
            if earlier != later {
                let Some(again) = reopen()?.into_iter().nth(index) else { fault!("it changed while it was read") };
                self.settle_start(again, wanted[0], bytes)?;
            }
        }
        let mut converted = stamps(&block).to_vec();
        converted.iter_mut().try_for_each(|time| self.series.convert(*time).map(|utc| *time = utc))?;
        block.times = match block.times {
            Times::Each(_) => Times::Each(converted.into()),
            Times::From(_) => Times::From(converted[0]),
            Times::Following => Times::Following,
        };
        Ok(Some(block))
    }

    fn notes(&self) -> Vec<String> {
        self.blocks.notes().into_iter().chain(self.note.clone()).collect()
    }

    fn working_bytes(&self, wanted: &[usize]) -> u64 {
        self.blocks.working_bytes(wanted)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Berlin's clocks went from UTC+2 to UTC+1 at 01:00 UTC on 27 October 2024.
    const CHANGE: i64 = 1_729_990_800 * SECOND;

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        #[test]
        fn an_even_series_comes_through_the_autumn_unbroken(
            step in prop::sample::select(vec![1, 7, 60, 600, 1800]), start in -10_000..4000i64, hourly: bool
        ) {
            let (step, start) = if hourly { (3600, start - 20_000) } else { (step, start) };
            let utc: Vec<_> = (start..10_000).step_by(step).map(|seconds| CHANGE + seconds * SECOND).collect();
            let local = |time: &i64| Some(time + if *time < CHANGE { 120 } else { 60 } * MINUTE);
            let mut times: Vec<_> = utc.iter().map(local).collect();
            "Europe/Berlin".parse::<TimeZone>().unwrap().convert_column(&mut times).unwrap();
            prop_assert_eq!(times.into_iter().flatten().collect::<Vec<_>>(), utc);
        }
    }
}
