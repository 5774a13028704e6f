//! Turns a table of `extract` into one row for each window, in the order of time.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Extraction;
use crate::Selection;
use crate::io::read::calendar::SECOND;
use crate::io::read::frame::{Categories, Clock, Column, Frame, Values};
use crate::io::read::units::{is_unit, same_unit};
use crate::io::read::{Reading, fault, name_and_unit, natural_key};

pub const TEXT_KEYS: [&str; 4] = ["source", "channel", "label", "flags"];
const NUMBER_KEYS: [&str; 4] = ["start_sample", "samples", "rate", "missing_samples"];
/// Side by side, channels that seldom occur together leave most cells empty.
const MOST_CELLS_PER_VALUE: usize = 50;

/// Where each row of a feature table was cut from.
pub struct Windows {
    pub sources: Categories,
    pub start_samples: Vec<i64>,
    /// The start and end within the source, in seconds.
    pub spans: Vec<[f64; 2]>,
}

/// The keys of the rows as they are stored.
struct Keys {
    sources: Categories,
    channels: Option<Categories>,
    labels: Option<Categories>,
    starts: Vec<f64>,
    samples: Vec<f64>,
    rates: Vec<f64>,
}

/// How the channels are spread over the files.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Together,
    /// Each file has one channel, and files of several cover the same time.
    FilePerSensor,
    /// Each file has one channel under a name of its own. They count as one channel, with no name.
    NamePerFile,
}

/// Any other table comes back as it is. The `extraction` gets the channels.
pub fn arrange(mut frame: Frame, extraction: &mut Extraction) -> Reading<(Frame, Option<Windows>)> {
    let Some(keys) = Keys::take(&mut frame) else {
        // Without its sources it is a plain table, but its keys are still no features.
        let was_extracted = frame.columns.iter().any(|column| column.name == NUMBER_KEYS[0]);
        frame
            .columns
            .iter_mut()
            .for_each(|column| column.measured &= !(was_extracted && NUMBER_KEYS.contains(&column.name.as_str())));
        return Ok((frame, None));
    };
    let times = frame.clock.as_ref().and_then(|clock| clock.times.iter().copied().collect::<Option<Vec<_>>>());
    let layout = keys.layout(times.as_deref());
    let groups = keys.rows_of_each_window(times.as_deref(), layout)?;
    let (channels, channel_of) = keys.channels(layout);
    if groups.len() * channels.len() > (MOST_CELLS_PER_VALUE * frame.rows).max(1 << 16) {
        fault!("its {} channels seldom occur in the same file, so they cannot stand side by side", channels.len());
    }
    if let Some(pooled) = keys.channels.as_ref().filter(|_| layout == Layout::NamePerFile) {
        pool_units(&pooled.names, extraction)?;
    }
    extraction.channels = keys.shapes(&channels, &channel_of, extraction.whole_recordings)?;

    let firsts = || groups.iter().map(|rows| rows[0]);
    let side_by_side = |Column { name, values, measured, unit }| match values {
        Values::Numbers(values) if keys.channels.is_some() && !is_of_the_window(&name, &values, &groups) => {
            let mut spread = vec![vec![f64::NAN; groups.len()]; channels.len()];
            for (window, rows) in groups.iter().enumerate() {
                rows.iter().for_each(|&row| spread[channel_of[row]][window] = values[row]);
            }
            let column = |(place, values): (usize, _)| {
                let name =
                    if channels[place].is_empty() { name.clone() } else { format!("{}__{name}", channels[place]) };
                (place, Column { name, values: Values::Numbers(values), measured, unit: unit.clone() })
            };
            spread.into_iter().enumerate().map(column).collect()
        }
        Values::Numbers(values) => {
            vec![(
                0,
                Column { name, values: Values::Numbers(firsts().map(|row| values[row]).collect()), measured, unit },
            )]
        }
        Values::Text(text) => {
            let agreed = |rows: &Vec<usize>| {
                text.codes[rows[0]].filter(|_| rows.iter().all(|&row| text.codes[row] == text.codes[rows[0]]))
            };
            vec![(
                0,
                Column {
                    name,
                    values: Values::Text(text.with_codes(groups.iter().map(agreed).collect())),
                    measured,
                    unit,
                },
            )]
        }
        Values::Unread => vec![(0, Column { name, values: Values::Unread, measured, unit })],
    };
    let mut columns: Vec<_> = frame.columns.into_par_iter().flat_map_iter(side_by_side).collect();
    columns.sort_by_key(|&(channel, _)| channel);
    let clock = frame.clock.map(|clock| Clock { times: firsts().map(|row| clock.times[row]).collect(), ..clock });
    let windows = Windows {
        sources: keys.sources.with_codes(firsts().map(|row| keys.sources.codes[row]).collect()),
        start_samples: firsts().map(|row| keys.starts[row] as i64).collect(),
        spans: firsts()
            .map(|row| [keys.start(row), (keys.starts[row] + keys.samples[row]) / keys.rates[row]])
            .collect(),
    };
    let clock = clock.filter(|clock| clock.times.iter().all(Option::is_some));
    Ok((
        Frame {
            rows: groups.len(),
            columns: columns.into_iter().map(|(_, column)| column).collect(),
            clock,
            notes: frame.notes,
        },
        Some(windows),
    ))
}

/// Channels that count as one need one unit.
fn pool_units(channels: &[String], extraction: &mut Extraction) -> Reading<()> {
    let unit =
        |name: &String| extraction.units.get(name).map(String::as_str).or(name_and_unit(name).1).map(str::to_owned);
    let mut known = channels.iter().filter_map(|name| Some((name, unit(name).filter(|unit| is_unit(unit))?)));
    let Some((first, unit)) = known.next() else { return Ok(()) };
    if let Some((other, own)) = known.find(|(_, own)| !same_unit(own, &unit)) {
        fault!(
            "`{first}` is in {unit} and `{other}` in {own}, so a column means two things; extract each unit on its own"
        );
    }
    extraction.units.insert(String::new(), unit);
    Ok(())
}

/// Whether a column is one that the user has added for whole windows, such as the temperature.
fn is_of_the_window(name: &str, values: &[f64], groups: &[Vec<usize>]) -> bool {
    let agrees = |rows: &Vec<usize>| rows.iter().all(|&row| values[row].to_bits() == values[rows[0]].to_bits());
    Selection::named([name]).is_err() && groups.iter().all(agrees)
}

impl Keys {
    /// Removes the keys from the frame, but for `source` and `label`. `None` if it is no table of windows.
    fn take(frame: &mut Frame) -> Option<Self> {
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

    fn start(&self, row: usize) -> f64 {
        self.starts[row] / self.rates[row]
    }

    /// Whether two rows have one label, and share at least half of the longer one's time.
    fn overlap(&self, times: &[i64], a: usize, b: usize) -> bool {
        let seconds = |row: usize| self.samples[row] / self.rates[row];
        let later = (times[b] - times[a]) as f64 / SECOND as f64;
        let shared = seconds(a).min(later + seconds(b)) - later.max(0.0);
        shared >= 0.499 * seconds(a).max(seconds(b))
            && self.labels.as_ref().is_none_or(|labels| labels.codes[a] == labels.codes[b])
    }

    /// Sensors with a file each seldom start together. Each window joins the nearest of an earlier channel's.
    fn pair_by_overlap(&self, times: &[i64], mut groups: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
        let channel = |row: usize| self.channels.as_ref().map(|channels| channels.codes[row]);
        groups.sort_by_key(|rows| (channel(rows[0]), times[rows[0]]));
        let mut paired = BTreeMap::<(i64, usize), Vec<usize>>::new();
        for (index, mut rows) in groups.into_iter().enumerate() {
            let key = (times[rows[0]], index);
            let fits = |others: &[usize]| {
                self.overlap(times, others[0], rows[0])
                    && others.iter().all(|&other| rows.iter().all(|&row| channel(row) != channel(other)))
            };
            let neighbours = paired.range(..key).next_back().into_iter().chain(paired.range(key..).next());
            let nearest = neighbours.filter(|(_, others)| fits(others)).min_by_key(|(at, _)| at.0.abs_diff(key.0));
            paired.entry(nearest.map_or(key, |(at, _)| *at)).or_default().append(&mut rows);
        }
        paired.into_values().collect()
    }

    fn layout(&self, times: Option<&[i64]>) -> Layout {
        let Some(channels) = self.channels.as_ref().filter(|channels| channels.names.len() > 1) else {
            return Layout::Together;
        };
        let (mut of_source, mut at_time) = (BTreeMap::new(), BTreeMap::new());
        let rows = || 0..channels.codes.len();
        if rows()
            .any(|row| *of_source.entry(self.sources.codes[row]).or_insert(channels.codes[row]) != channels.codes[row])
        {
            return Layout::Together;
        }
        let shares_a_time = |times: &[i64]| {
            rows().any(|row| *at_time.entry(times[row] / SECOND).or_insert(channels.codes[row]) != channels.codes[row])
        };
        let overlaps = |times: &[i64]| {
            let mut order: Vec<_> = rows().collect();
            order.par_sort_by_key(|&row| times[row]);
            let differ = |pair: &&[usize]| channels.codes[pair[0]] != channels.codes[pair[1]];
            order.windows(2).filter(differ).any(|pair| self.overlap(times, pair[0], pair[1]))
        };
        if times.is_some_and(shares_a_time) || times.is_some_and(overlaps) {
            Layout::FilePerSensor
        } else {
            Layout::NamePerFile
        }
    }

    fn rows_of_each_window(&self, times: Option<&[i64]>, layout: Layout) -> Reading<Vec<Vec<usize>>> {
        let mut by_name: Vec<_> = (0..self.sources.names.len()).collect();
        by_name.sort_by_cached_key(|&code| (natural_key(&self.sources.names[code]), &self.sources.names[code]));
        let mut ranks = vec![0; by_name.len()];
        by_name.into_iter().enumerate().for_each(|(rank, code)| ranks[code] = rank);
        let file = |row: usize| self.sources.codes[row].map(|code| ranks[code as usize]);
        let source = |row: usize| file(row).filter(|_| layout != Layout::FilePerSensor);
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
            rows.sort_by(|&a, &b| {
                (channel(a), file(a)).cmp(&(channel(b), file(b))).then(self.start(a).total_cmp(&self.start(b)))
            });
            // A clock that is set back, as in autumn, repeats times within a channel. Each round is a window.
            let first = groups.len();
            for repeats in rows.chunk_by(|&a, &b| channel(a) == channel(b)) {
                if let Some(pair) =
                    repeats.windows(2).find(|pair| file(pair[0]) == file(pair[1]) && at_one_place(pair[0], pair[1]))
                {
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
        if let Some(times) = times.filter(|_| layout == Layout::FilePerSensor) {
            return Ok(self.pair_by_overlap(times, groups));
        }
        groups.sort_by_key(|rows| time(rows[0]));
        Ok(groups)
    }

    /// Their names, and each row's.
    fn channels(&self, layout: Layout) -> (Vec<String>, Vec<usize>) {
        let named =
            self.channels.as_ref().filter(|channels| !channels.names.is_empty() && layout != Layout::NamePerFile);
        let Some(channels) = named else { return (vec![String::new()], vec![0; self.starts.len()]) };
        (channels.names.clone(), channels.codes.iter().map(|code| code.unwrap_or(0) as usize).collect())
    }

    /// The rate and window of each channel. Either changes what a column means.
    fn shapes(
        &self,
        names: &[String],
        channel_of: &[usize],
        whole: bool,
    ) -> Reading<BTreeMap<String, (f64, Option<u64>)>> {
        let mut shapes = vec![None; names.len()];
        for (row, &channel) in channel_of.iter().enumerate() {
            let (first, samples) =
                shapes[channel].get_or_insert((row, Some(self.samples[row] as u64).filter(|_| !whole)));
            if !Extraction::same_rate(self.rates[*first], self.rates[row]) {
                let at =
                    |row: usize| format!("{} Hz in `{}`", self.rates[row], self.sources.get(row).unwrap_or_default());
                fault!(
                    "it mixes rates, {} and {}, so a column means two things; extract each rate on its own",
                    at(*first),
                    at(row)
                );
            }
            *samples = samples.filter(|&samples| Extraction::same_rate(samples as f64, self.samples[row]));
        }
        let shape = |(name, shape): (&String, Option<(usize, _)>)| {
            shape.map(|(first, samples)| (name.clone(), (self.rates[first], samples)))
        };
        Ok(names.iter().zip(shapes).filter_map(shape).collect())
    }
}
