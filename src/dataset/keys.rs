//! The key columns of a table of `extract`, and which of its rows belong to one window.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;

use crate::io::read::calendar::SECOND;
use crate::io::read::frame::{Categories, Frame, Values};
use crate::io::read::{Reading, fault, natural_key};
use crate::io::table::Flags;

pub const TEXT_KEYS: [&str; 4] = ["source", "channel", "label", "flags"];
pub const NUMBER_KEYS: [&str; 4] = ["start_sample", "samples", "rate", "missing_samples"];
/// A window looks for its partner among this many before it, and as many after it. A clock that is set back makes
/// several start at once.
const NEIGHBOURS: usize = 3;

/// The keys of the rows as they are stored.
pub struct Keys {
    pub sources: Categories,
    /// `None` in a wide table.
    pub channels: Option<Categories>,
    labels: Option<Categories>,
    pub flags: Vec<Flags>,
    /// In nanoseconds, if every row has one.
    pub times: Option<Vec<i64>>,
    pub starts: Vec<f64>,
    pub samples: Vec<f64>,
    pub rates: Vec<f64>,
}

fn flags_of(cells: &Categories) -> Vec<Flags> {
    let parse =
        |cell: &String| cell.split(',').filter_map(|name| Flags::from_name(&name.trim().to_uppercase())).collect();
    let distinct: Vec<Flags> = cells.names.iter().map(parse).collect();
    cells.codes.iter().map(|code| code.map_or(Flags::empty(), |code| distinct[code as usize])).collect()
}

impl Keys {
    /// Removes the keys from the frame, but for `source` and `label`. `None` if it is no table of windows.
    pub fn take(frame: &mut Frame) -> Option<Self> {
        let values = |name: &str| frame.columns.iter().find(|column| column.name == name).map(|column| &column.values);
        let text = |name| if let Some(Values::Text(text)) = values(name) { Some(text.clone()) } else { None };
        let numbers =
            |name| if let Some(Values::Numbers(numbers)) = values(name) { Some(numbers.clone()) } else { None };
        let or_ones = |name| numbers(name).unwrap_or_else(|| vec![1.0; frame.rows]);
        let (sources, starts) = (text("source")?, numbers("start_sample")?);
        let keys = Self {
            sources,
            channels: text("channel"),
            labels: text("label"),
            flags: text("flags").map_or_else(|| vec![Flags::empty(); frame.rows], |cells| flags_of(&cells)),
            times: frame.clock.as_ref().and_then(|clock| clock.times.iter().copied().collect()),
            starts,
            samples: or_ones("samples"),
            rates: or_ones("rate"),
        };
        frame.columns.retain(|column| {
            !NUMBER_KEYS.contains(&column.name.as_str())
                && !["channel", "flags", "start_time"].contains(&column.name.as_str())
        });
        Some(keys)
    }

    pub fn rows(&self) -> std::ops::Range<usize> {
        0..self.starts.len()
    }

    pub fn label(&self, row: usize) -> Option<u32> {
        self.labels.as_ref()?.codes[row]
    }

    /// In seconds within its source.
    pub fn start(&self, row: usize) -> f64 {
        self.starts[row] / self.rates[row]
    }

    /// Likewise.
    pub fn end(&self, row: usize) -> f64 {
        (self.starts[row] + self.samples[row]) / self.rates[row]
    }

    /// The rows of one source that start together, in the order of time, or else of their sources.
    pub fn rows_of_each_window(&self) -> Reading<Vec<Vec<usize>>> {
        let mut by_name: Vec<_> = (0..self.sources.names.len()).collect();
        by_name.sort_by_cached_key(|&code| (natural_key(&self.sources.names[code]), &self.sources.names[code]));
        let mut ranks = vec![0; by_name.len()];
        by_name.into_iter().enumerate().for_each(|(rank, code)| ranks[code] = rank);
        let source = |row: usize| self.sources.codes[row].map(|code| ranks[code as usize]);
        let times = self.times.as_deref();
        let time = |row: usize| times.map_or(0, |times| times[row]);
        let channel = |row: usize| self.channels.as_ref().map(|channels| channels.codes[row]);

        let mut order: Vec<_> = (0..self.starts.len()).collect();
        order.par_sort_by(|&a, &b| {
            (source(a), time(a)).cmp(&(source(b), time(b))).then(self.start(a).total_cmp(&self.start(b)))
        });
        let sample = |a: usize, b: usize| self.rates[a].min(self.rates[b]).recip();
        let at_one_place = |a: usize, b: usize| (self.start(a) - self.start(b)).abs() < 0.75 * sample(a, b);
        let at_once = |&a: &usize, &b: &usize| {
            let is_near = times
                .map_or_else(|| at_one_place(a, b), |_| (time(a).abs_diff(time(b)) as f64) < 0.75e9 * sample(a, b));
            source(a) == source(b) && is_near
        };
        let mut groups = Vec::new();
        for rows in order.chunk_by_mut(at_once) {
            rows.sort_by(|&a, &b| channel(a).cmp(&channel(b)).then(self.start(a).total_cmp(&self.start(b))));
            // A clock that is set back, as in autumn, repeats times within a channel. Each round is a window.
            let first = groups.len();
            for repeats in rows.chunk_by(|&a, &b| channel(a) == channel(b)) {
                if let Some(pair) = repeats.windows(2).find(|pair| at_one_place(pair[0], pair[1])) {
                    let source = self.sources.get(pair[0]).unwrap_or_default();
                    fault!(
                        "it has the window at sample {} of `{source}` twice; each recording needs a source of its own",
                        self.starts[pair[0]]
                    );
                }
                groups.resize_with(groups.len().max(first + repeats.len()), Vec::new);
                groups[first..].iter_mut().zip(repeats).for_each(|(group, &row)| group.push(row));
            }
        }
        groups.sort_by_key(|rows| time(rows[0]));
        Ok(groups)
    }

    /// Whether two rows share at least half of the shorter one's time.
    fn overlap(&self, times: &[i64], a: usize, b: usize) -> bool {
        let seconds = |row: usize| self.samples[row] / self.rates[row];
        let later = (times[b] - times[a]) as f64 / SECOND as f64;
        seconds(a).min(later + seconds(b)) - later.max(0.0) >= 0.499 * seconds(a).min(seconds(b))
    }

    /// Sensors with a file each seldom start together. Each window joins the nearest one of earlier channels that has
    /// its label and overlaps it. `channels` gives those of a row.
    pub fn pair_by_overlap<C: Iterator<Item = usize>>(
        &self,
        windows: Vec<Vec<usize>>,
        channels: impl Fn(usize) -> C,
    ) -> Vec<Vec<usize>> {
        let Some(times) = &self.times else { return windows };
        let mut windows: Vec<_> = windows.into_iter().zip(0..).collect();
        windows.sort_by_cached_key(|(rows, _)| rows.iter().flat_map(|&row| channels(row)).min());
        let mut paired = BTreeMap::<(Option<u32>, i64, usize), (Vec<usize>, HashSet<usize>)>::new();
        for (mut rows, place) in windows {
            let key = (self.label(rows[0]), times[rows[0]], place);
            let own = || rows.iter().flat_map(|&row| channels(row));
            let near = paired.range(..key).rev().take(NEIGHBOURS).chain(paired.range(key..).take(NEIGHBOURS));
            let fitting = near.filter(|(at, (others, taken))| {
                at.0 == key.0 && self.overlap(times, others[0], rows[0]) && !own().any(|own| taken.contains(&own))
            });
            let nearest = fitting.map(|(at, _)| *at).min_by_key(|at| (at.1.abs_diff(key.1), at.2));
            let (others, taken) = paired.entry(nearest.unwrap_or(key)).or_default();
            taken.extend(own());
            others.append(&mut rows);
        }
        let mut paired = Vec::from_iter(paired.into_iter().map(|((_, _, place), (rows, _))| (place, rows)));
        paired.sort_unstable_by_key(|&(place, _)| place);
        paired.into_iter().map(|(_, rows)| rows).collect()
    }
}
