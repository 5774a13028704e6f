//! Puts the sensors of a station on the time grid of one of them, before any window is cut.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::interpolation::{PHASES, REACH, interpolate, nearest};
use super::staged::{Staged, Stretch};
use super::{Lengths, Piece};
use crate::io::read::{Block, Reading, Samples, Times};

/// Of all channels. It does not depend on threads or memory, and so neither do the results.
const BLOCK_SAMPLES: usize = 1 << 18;
const BLOCK_ROWS: [u64; 2] = [1 << 10, 1 << 14];
/// A sensor has a value up to this many samples beyond its ends, so that a small offset costs no window.
const SLACK: f64 = 0.99;

/// One recording of a sensor.
pub struct Member {
    pub staged: Arc<Staged>,
    pub sensor: usize,
    /// Of its channels, among the station's.
    pub places: Vec<usize>,
}

/// Yields all channels of the station, and then a copy of each of `resampled` with its nearest samples as they are.
pub struct Aligner {
    /// The first gives the grid.
    members: Vec<Member>,
    channels: usize,
    pub resampled: Vec<usize>,
    /// Samples of the members that it has yielded.
    pub supplied: u64,
    spans: VecDeque<Span>,
    last_time: Option<i64>,
    epoch: i64,
}

/// Rows of one of the grid's stretches, and the stretches that have values for some of them.
struct Span {
    stretch: usize,
    rows: Range<u64>,
    covers: Vec<Cover>,
    is_begun: bool,
}

struct Cover {
    member: usize,
    stretch: usize,
    /// Of the grid.
    rows: Range<u64>,
    /// Its row less the grid's, if that is the same whole number throughout.
    shift: Option<i64>,
}

/// The row of `to` that was sampled when `row` of `from` was.
fn same_moment(from: &Stretch, row: f64, to: &Stretch) -> f64 {
    to.clock.row_at(from.clock.time_of(row) + from.span[0].saturating_sub(to.span[0]) as f64)
}

impl Aligner {
    /// It yields the first member's rows within the `intervals` of time. Unless it `resamples`, each sensor gives its
    /// nearest samples, unchanged.
    pub fn new(
        members: Vec<Member>,
        channels: usize,
        (intervals, epoch): (&[[i64; 2]], i64),
        lengths: Lengths,
        resamples: bool,
    ) -> Self {
        let mut spans = VecDeque::new();
        for (index, grid) in members[0].staged.stretches.iter().enumerate() {
            let row_at = |time: i64| grid.clock.row_at(time.saturating_sub(grid.span[0]) as f64);
            for &[from, to] in intervals.iter().filter(|[from, to]| *from <= grid.span[1] && *to >= grid.span[0]) {
                let start = if from <= grid.span[0] { 0 } else { (row_at(from) + 0.5).ceil() as u64 };
                let end = if to >= grid.span[1] { grid.rows } else { (row_at(to).round() as u64).min(grid.rows) };
                let mut span = Span { stretch: index, rows: start..end, covers: Vec::new(), is_begun: false };
                span.find_covers(&members, resamples);
                span.trim(&members, lengths);
                spans.extend((!span.rows.is_empty()).then_some(span));
            }
        }
        let shifted = spans.iter().flat_map(|span| &span.covers).filter(|cover| resamples && cover.shift.is_none());
        let mut resampled = Vec::from_iter(shifted.flat_map(|cover| &members[cover.member].places).copied());
        resampled.sort_unstable();
        resampled.dedup();
        Self { members, channels, resampled, supplied: 0, spans, last_time: None, epoch }
    }

    pub fn next(&mut self) -> Reading<Option<Piece>> {
        self.spans.pop_front_if(|span| span.rows.is_empty());
        let Some(span) = self.spans.front_mut() else { return Ok(None) };
        let count = ((BLOCK_SAMPLES / self.channels) as u64).clamp(BLOCK_ROWS[0], BLOCK_ROWS[1]);
        let rows = span.rows.start..span.rows.end.min(span.rows.start + count);
        span.rows.start = rows.end;
        span.covers.retain(|cover| cover.rows.end > rows.start);
        let follows = std::mem::replace(&mut span.is_begun, true);

        let (span, mut sources) = (&self.spans[0], vec![Vec::new(); self.channels]);
        for cover in span.covers.iter().filter(|cover| cover.rows.start < rows.end) {
            let places = &self.members[cover.member].places;
            places.iter().enumerate().for_each(|(channel, &place)| sources[place].push((cover, channel)));
            self.supplied += places.len() as u64 * (cover.rows.end.min(rows.end) - cover.rows.start.max(rows.start));
        }
        let grid = &self.members[0].staged.stretches[span.stretch];
        let all = (0..self.channels).map(|place| (place, self.resampled.binary_search(&place).is_ok()));
        let wanted = Vec::from_iter(all.chain(self.resampled.iter().map(|&place| (place, false))));
        let column = |&(place, resamples): &(usize, bool)| self.column(grid, &sources[place], &rows, resamples);
        let columns = wanted.par_iter().with_min_len(4).map(column).collect::<Reading<_>>()?;

        let time = |row: u64| {
            grid.span[0].saturating_sub(self.epoch).saturating_add(grid.clock.time_of(row as f64).round() as i64)
        };
        let times = [time(rows.start), time(rows.end - 1)];
        let step_before =
            self.last_time.replace(times[1]).filter(|_| !follows).map(|last| times[0].saturating_sub(last));
        let block = Block { columns, times: Times::From(times[0]) };
        Ok(Some(Piece { block, first_row: grid.first_row + rows.start, span: times, step_before }))
    }

    /// NaN where none of the `sources` has a value. Where several have, the first holds.
    fn column(
        &self,
        grid: &Stretch,
        sources: &[(&Cover, usize)],
        rows: &Range<u64>,
        resamples: bool,
    ) -> Reading<Samples> {
        let (mut parts, mut done) = (Vec::new(), rows.start);
        let missing = |count: u64| Samples::from(vec![f32::NAN; count as usize]);
        for &(cover, channel) in sources {
            let (stretch, own) = (
                &self.members[cover.member].staged.stretches[cover.stretch],
                cover.rows.start.max(done)..cover.rows.end.min(rows.end),
            );
            if own.is_empty() {
                continue;
            }
            parts.extend((own.start > done).then(|| missing(own.start - done)));
            done = own.end;
            parts.push(match cover.shift {
                Some(shift) => stretch
                    .samples(channel, own.start.wrapping_add_signed(shift)..own.end.wrapping_add_signed(shift))?,
                None => {
                    let (count, end) = ((own.end - own.start) as usize, stretch.rows as f64);
                    let [first, last] =
                        [own.start, own.end - 1].map(|row| same_moment(grid, row as f64, stretch).clamp(-1.0, end));
                    let read = (first - REACH as f64) as u64
                        ..((last.max(first) + 2.0) as u64 + REACH as u64).min(stretch.rows);
                    let positions = [first - read.start as f64, (last - first).max(0.0) / (count - 1).max(1) as f64];
                    let samples = stretch.samples(channel, read)?;
                    let values = if resamples { interpolate } else { nearest }(&samples.to_f64(), positions, count);
                    match samples {
                        Samples::F32(_) => Vec::from_iter(values.into_iter().map(|value| value as f32)).into(),
                        Samples::F64(_) => values.into(),
                    }
                }
            });
        }
        parts.extend((rows.end > done).then(|| missing(rows.end - done)));
        Ok(if parts.len() == 1 { parts.swap_remove(0) } else { Samples::concat(parts.iter()) })
    }
}

impl Span {
    fn find_covers(&mut self, members: &[Member], resamples: bool) {
        let grid = &members[0].staged.stretches[self.stretch];
        self.covers.push(Cover { member: 0, stretch: self.stretch, rows: self.rows.clone(), shift: Some(0) });
        let near = 2 * super::duration(1.0, members[0].staged.rate);
        for (member, Member { staged, .. }) in members.iter().enumerate().skip(1) {
            let touches = |(_, own): &(_, &Stretch)| {
                own.span[0] <= grid.span[1].saturating_add(near) && own.span[1] >= grid.span[0].saturating_sub(near)
            };
            for (stretch, own) in staged.stretches.iter().enumerate().filter(touches) {
                let [first, last] = [-SLACK, own.rows as f64 - 1.0 + SLACK].map(|row| same_moment(own, row, grid));
                let rows = (first.ceil() as u64).max(self.rows.start)..((last + 1.0) as u64).min(self.rows.end);
                if rows.is_empty() {
                    continue;
                }
                let probes = rows.clone().step_by(BLOCK_ROWS[0] as usize).chain([rows.end - 1]).map(|row| row as f64);
                let mut shifts = probes.map(|row| same_moment(grid, row, own) - row).peekable();
                let (whole, most) = (
                    shifts.peek().map_or(0.0, |shift| shift.round()),
                    if resamples { 0.5 / PHASES as f64 } else { 0.5 },
                );
                let is_inside = rows.start as f64 + whole >= 0.0 && rows.end as f64 + whole <= own.rows as f64;
                let shift = (is_inside && shifts.all(|shift| (shift - whole).abs() <= most)).then_some(whole as i64);
                self.covers.push(Cover { member, stretch, rows, shift });
            }
        }
        self.covers.sort_by_key(|cover| cover.rows.start);
    }

    /// Loggers seldom start and stop together. Within half a window of its ends, the span keeps to the time that all
    /// have, if a window still fits.
    fn trim(&mut self, members: &[Member], lengths: Lengths) {
        let rows = self.rows.end.saturating_sub(self.rows.start);
        let window = lengths.sliding.map_or(rows, |(window, _)| rows.min(window as u64));
        let mut sensors = BTreeMap::new();
        for Cover { member, rows, .. } in &self.covers {
            let extent = sensors.entry(members[*member].sensor).or_insert(rows.clone());
            extent.end = extent.end.max(rows.end);
        }
        let start = sensors.values().map(|own| own.start).filter(|&start| start <= self.rows.start + window / 2).max();
        let end = sensors.values().map(|own| own.end).filter(|&end| end + window / 2 >= self.rows.end).min();
        let common = start.unwrap_or(self.rows.start)..end.unwrap_or(self.rows.end);
        if common.end >= common.start + lengths.shortest() as u64 {
            self.rows = common;
        }
    }
}
