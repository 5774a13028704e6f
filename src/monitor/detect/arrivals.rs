//! Which rows of a table are new to a detector, which come late, and which have a date that cannot be believed.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::input::{Input, Station};
use crate::monitor::YEAR;

/// Evenly spaced dates are kept as runs, and so many runs at most. Earlier dates then count as seen.
const MOST_RUNS: usize = 5000;
/// Of a polynomial digest, which can be extended a row at a time.
const MULTIPLIER: u64 = 0xD1B5_4A32_D192_ED03;

/// The rows that a detector has seen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Arrivals {
    /// Each run's first date, step and length.
    runs: Vec<(i64, i64, usize)>,
    /// Every date up to this counts as seen.
    horizon: Option<i64>,
    /// The date and the values of the latest row.
    last: Option<(i64, Vec<f64>)>,
    last_source: Option<u64>,
    /// The time that the latest row or recording has jumped over, and the latest gap of over a year. Rows that then
    /// arrive within one of these show that the clock was wrong, and has come back.
    jumps: [Option<[i64; 2]>; 2],
    /// The baseline's last date, and how many of its rows have it.
    baseline_end: Option<(i64, usize)>,
    monitored: Totals,
    /// Without dates, a table is known by its start: the count and digest of all rows so far, and of the latest table.
    starts: [(usize, u64); 2],
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Totals {
    rows: usize,
    values: usize,
    /// A sum over the rows, so that their order plays no part.
    digest: u64,
}

/// What to do with the rows of a table.
#[derive(Default)]
pub struct Plan {
    /// To be scored in order.
    pub rows: Vec<usize>,
    /// To be scored apart.
    pub late: Vec<usize>,
    /// `rows` start at the end of the baseline, since some that were scored have been joined by others or have changed.
    pub replays: bool,
    /// Among `rows`, those that came after later ones.
    pub reordered: usize,
    pub has_news: bool,
}

fn is_far(earlier: i64, later: i64) -> bool {
    later.abs_diff(earlier) as f64 > YEAR + 1e15
}

/// The rows to use: without any lone row or recording at either end that is over a year from the others. `known` are
/// the first and the last date of earlier runs.
pub fn believable(input: &Input, known: Option<[i64; 2]>) -> Range<usize> {
    let times = if input.dated { &input.times[..] } else { return 0..input.len() };
    let mut groups = Vec::new();
    for group in times.chunk_by(|&a, &b| !is_far(a, b)) {
        let first = groups.last().map_or(0, |last: &Range<usize>| last.end);
        groups.push(first..first + group.len());
    }
    let is_supported = |group: &&Range<usize>| {
        let (first, last) = (times[group.start], times[group.end - 1]);
        let is_one_file =
            input.sources.get((*group).clone()).is_some_and(|own| own.iter().all(|&source| source == own[0]));
        let is_near_known = known.is_some_and(|[start, end]| {
            (first <= end || !is_far(end, first)) && (last >= start || !is_far(last, start))
        });
        is_near_known || !(first == last || is_one_file) || (known.is_none() && 2 * group.len() > times.len())
    };
    match (groups.iter().find(is_supported), groups.iter().rfind(is_supported)) {
        (Some(first), Some(last)) => first.start..last.end,
        _ if known.is_some() => 0..0,
        _ => 0..times.len(),
    }
}

fn extended(digest: u64, input: &Input, rows: Range<usize>) -> u64 {
    rows.fold(digest, |digest, at| digest.wrapping_mul(MULTIPLIER).wrapping_add(input.digest(at)))
}

impl Totals {
    fn add(&mut self, input: &Input, rows: impl IntoIterator<Item = usize>) {
        for at in rows {
            self.rows += 1;
            self.values += input.count_values(at);
            self.digest = self.digest.wrapping_add(input.digest(at));
        }
    }
}

impl Arrivals {
    pub fn of_baseline(input: &Input, rows: usize) -> Self {
        let mut arrivals = Self::default();
        arrivals.record_order(input, &Vec::from_iter(0..rows));
        if let Some(end) = input.date(rows - 1) {
            arrivals.remember(input.times[..rows].to_vec());
            arrivals.baseline_end = Some((end, rows - input.times.partition_point(|&time| time < end)));
        } else {
            arrivals.starts = [(rows, extended(0, input, 0..rows)); 2];
        }
        arrivals
    }

    /// Every date up to that of the `last` row counts as seen.
    pub fn up_to(last: Option<(i64, Vec<f64>)>) -> Self {
        let horizon = last.as_ref().map(|last| last.0);
        Self { horizon, baseline_end: horizon.map(|end| (end, usize::MAX)), last, ..Self::default() }
    }

    pub fn last(&self) -> Option<i64> {
        self.last.as_ref().map(|last| last.0)
    }

    /// The first and the last date.
    pub fn span(&self) -> Option<[i64; 2]> {
        let first = self.runs.first().filter(|_| self.horizon.is_none()).map_or(i64::MIN, |run| run.0);
        self.last().map(|last| [first, last])
    }

    fn seen(&self) -> Vec<i64> {
        self.runs.iter().flat_map(|&(first, step, count)| (0..count as i64).map(move |at| first + at * step)).collect()
    }

    fn remember(&mut self, mut times: Vec<i64>) {
        times.extend(self.seen());
        times.sort();
        times.dedup();
        self.runs.clear();
        for time in times.into_iter().filter(|&time| Some(time) > self.horizon) {
            match self.runs.last_mut() {
                Some((first, step, count @ 1)) if !is_far(*first, time) => (*step, *count) = (time - *first, 2),
                Some((first, step, count)) if step.checked_mul(*count as i64) == time.checked_sub(*first) => {
                    *count += 1
                }
                _ => self.runs.push((time, 0, 1)),
            }
        }
        let forgotten = self.runs.drain(..self.runs.len().saturating_sub(MOST_RUNS)).next_back();
        self.horizon = forgotten.map(|(first, step, count)| first + step * (count as i64 - 1)).or(self.horizon);
    }

    /// The place of the first row after the baseline.
    fn first_monitored(&self, input: &Input) -> usize {
        let Some((end, ties)) = self.baseline_end.filter(|_| input.dated) else { return 0 };
        let before = input.times.partition_point(|&time| time < end);
        before + ties.min(input.times[before..].partition_point(|&time| time == end))
    }

    /// Rows may share a time, and the tables may have been cut between those.
    fn first_after_the_last(&self, input: &Input) -> usize {
        let Some((last, values)) = &self.last else { return 0 };
        let is_last = |at: &usize| {
            let mut pairs = input.values.iter().map(|column| column[*at]).zip(values);
            pairs.all(|(own, value)| own == *value || (own.is_nan() && value.is_nan()))
        };
        let [earlier, until] = [last - 1, *last].map(|limit| input.times.partition_point(|&time| time <= limit));
        (earlier..until).find(is_last).map_or(if earlier > 0 { until } else { 0 }, |at| at + 1)
    }

    pub fn plan(&self, input: &Input, station: &Station) -> Plan {
        if !input.dated {
            let is_start =
                |&&(rows, digest): &&(usize, u64)| rows <= input.len() && extended(0, input, 0..rows) == digest;
            let first = self.starts.iter().find(is_start).map_or(0, |start| start.0);
            return Plan { rows: (first..input.len()).collect(), has_news: first < input.len(), ..Plan::default() };
        }
        let (seen, first, first_new) = (self.seen(), self.first_monitored(input), self.first_after_the_last(input));
        let is_seen = |&at: &usize| {
            let time = input.times[at];
            (at < first_new && Some(time) <= self.horizon)
                || seen.binary_search(&time).is_ok() && (at < first_new || Some(time) > self.last())
        };
        let (again, unseen): (Vec<_>, Vec<_>) = (0..input.len()).partition(is_seen);
        let (mut late, rows): (Vec<_>, Vec<_>) = unseen.into_iter().partition(|&at| at < first_new);

        let mut totals = Totals::default();
        totals.add(input, again.into_iter().filter(|&at| at >= first));
        totals.values += self.values_of(station);
        let (before, reordered) = (self.monitored, late.iter().filter(|&&at| at >= first).count());
        let is_whole = before.rows > 0 && totals.rows >= before.rows && totals.values >= before.values;
        let has_grown = reordered > 0 || totals.values > before.values;
        if is_whole && (has_grown || totals.digest != before.digest) {
            late.retain(|&at| at < first);
            let has_news = has_grown || !rows.is_empty();
            return Plan { rows: (first..input.len()).collect(), late, replays: true, reordered, has_news };
        }
        let is_in_a_jump = |at: &usize| {
            *at >= first && self.jumps.iter().flatten().any(|&[from, to]| (from + 1..to).contains(&input.times[*at]))
        };
        if rows.is_empty() && late.iter().any(is_in_a_jump) {
            let (rows, late): (Vec<_>, _) = late.into_iter().partition(is_in_a_jump);
            return Plan { reordered: rows.len(), rows, late, replays: false, has_news: true };
        }
        Plan { has_news: !rows.is_empty(), rows, late, ..Plan::default() }
    }

    /// Those from the end of the baseline to the latest row.
    fn values_of(&self, station: &Station) -> usize {
        self.baseline_end.zip(self.last()).map_or(0, |(end, last)| station.count_values(end.0, last))
    }

    fn record_order(&mut self, input: &Input, rows: &[usize]) {
        let (Some(&latest), mut last) = (rows.last().filter(|_| input.dated), self.last()) else { return };
        for &at in rows {
            let (time, source) = (input.times[at], input.sources.get(at).copied());
            if let Some(last) = last.filter(|&last| time != last && (source.is_none() || source != self.last_source)) {
                self.jumps[0] = Some([last, time]);
                self.jumps[1] = if is_far(last, time) { Some([last, time]) } else { self.jumps[1] };
            }
            (last, self.last_source) = (Some(time), source);
        }
        self.last = Some((input.times[latest], input.values.iter().map(|column| column[latest]).collect()));
    }

    /// Takes the rows of the `plan` as seen.
    pub fn record(&mut self, input: &Input, station: &Station, plan: &Plan) {
        if !input.dated {
            let (rows, digest) = self.starts[0];
            let all = extended(digest, input, input.len() - plan.rows.len()..input.len());
            self.starts = [(rows + plan.rows.len(), all), (input.len(), extended(0, input, 0..input.len()))];
            return;
        }
        let (first, of_station) = (self.first_monitored(input), if plan.replays { 0 } else { self.values_of(station) });
        if plan.replays {
            (self.monitored, self.jumps) = Default::default();
            self.last = self.baseline_end.map(|end| (end.0, Vec::new()));
        }
        self.record_order(input, &plan.rows);
        let rows = || plan.rows.iter().chain(&plan.late).copied();
        self.monitored.add(input, rows().filter(|&at| at >= first));
        self.monitored.values += self.values_of(station).saturating_sub(of_station);
        self.remember(rows().map(|at| input.times[at]).collect());
    }
}
