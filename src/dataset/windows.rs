//! Turns a table of `extract` into one row for each window, in the order of time.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Extraction;
use super::column::ColumnInfo;
use super::faults::Faults;
use super::keys::{Keys, NUMBER_KEYS};
use super::sensors::Sensors;
use super::stored::{Quantity, StoredValues};
use crate::io::read::frame::{Categories, Clock, Column, Frame, Values};
use crate::io::read::{Reading, fault};
use crate::io::table::Flags;

/// Side by side, channels that seldom occur together leave most cells empty.
const MOST_CELLS_PER_VALUE: usize = 50;

/// Where each row of a feature table was cut from.
pub struct Windows {
    pub sources: Categories,
    pub start_samples: Vec<i64>,
    /// The start and end within the source, in seconds.
    pub spans: Vec<[f64; 2]>,
}

/// A table as the analyses see it.
pub struct Arranged {
    pub frame: Frame,
    /// One for each of its columns.
    pub infos: Vec<ColumnInfo>,
    pub windows: Option<Windows>,
    pub faults: Faults,
}

/// For each stored channel and each channel that it becomes: the windows, each with the row that it is stored in.
type Cells = Vec<BTreeMap<usize, Vec<[u32; 2]>>>;

/// Any other table stays as it is. The `extraction` gets the channels. `needed` are the columns that a model asks for.
pub fn arrange(mut frame: Frame, extraction: &mut Extraction, needed: &[String]) -> Reading<Arranged> {
    let Some(keys) = Keys::take(&mut frame) else { return Ok(plain(frame)) };
    let Frame { columns, clock, mut notes, .. } = frame;
    let (stored, of_windows) = StoredValues::new(columns, &keys);
    let sensors = Sensors::find(&keys, &stored, needed, extraction, &mut notes)?;
    let (mut groups, channels) = (keys.rows_of_each_window()?, &sensors.names);
    let channels_of = |row: usize| sensors.of_row(&stored, row).map(|(_, channel)| channel);
    if groups.iter().any(|rows| rows.iter().flat_map(|&row| channels_of(row)).count() < channels.len()) {
        groups = keys.pair_by_overlap(groups, channels_of);
    }
    if keys.channels.is_some()
        && groups.len() * channels.len() > (MOST_CELLS_PER_VALUE * keys.rows().len()).max(1 << 16)
    {
        fault!("its {} channels seldom occur in the same file, so they cannot stand side by side", channels.len());
    }

    let mut cells: Cells = sensors.becomes.iter().map(|own| own.iter().map(|&at| (at, Vec::new())).collect()).collect();
    let (mut flags, stored_flags) =
        (vec![vec![Flags::MISSING; groups.len()]; channels.len()], stored.flags(&keys, &mut notes));
    for (window, &row) in groups.iter().enumerate().flat_map(|(window, rows)| rows.iter().map(move |row| (window, row)))
    {
        for (own, channel) in sensors.of_row(&stored, row) {
            cells[own].entry(channel).or_default().push([window as u32, row as u32]);
            flags[channel][window] = stored_flags(row, own);
        }
    }
    drop(stored_flags);
    extraction.channels = shapes(&keys, channels, &cells, extraction.whole_recordings)?;

    let side_by_side = |quantity: Quantity| match quantity.of_whole_windows(&groups) {
        Some(column) => vec![(0, ColumnInfo::of_window(&column), column)],
        None => spread(quantity, &cells, channels, groups.len()),
    };
    let mut columns = Vec::from_iter(of_windows.into_iter().map(|column| {
        let place = if matches!(column.values, Values::Numbers(_)) { channels.len() } else { 0 };
        (place, ColumnInfo::of_window(&column), for_each_window(column, &groups))
    }));
    columns.par_extend(stored.quantities.into_par_iter().flat_map_iter(side_by_side));
    columns.sort_by_key(|&(channel, ..)| channel);
    let (infos, columns) = columns.into_iter().map(|(_, info, column)| (info, column)).unzip();

    let firsts = || groups.iter().map(|rows| rows[0]);
    let clock = clock.map(|clock| Clock { times: firsts().map(|row| clock.times[row]).collect(), ..clock });
    let windows = Windows {
        sources: keys.sources.with_codes(firsts().map(|row| keys.sources.codes[row]).collect()),
        start_samples: firsts().map(|row| keys.starts[row] as i64).collect(),
        spans: firsts().map(|row| [keys.start(row), keys.end(row)]).collect(),
    };
    let frame = Frame {
        rows: groups.len(),
        columns,
        clock: clock.filter(|clock| clock.times.iter().all(Option::is_some)),
        notes,
    };
    Ok(Arranged { frame, infos, windows: Some(windows), faults: Faults::new(channels.iter().cloned().zip(flags)) })
}

/// Without its sources a table is a plain one, but its keys are still no features.
fn plain(mut frame: Frame) -> Arranged {
    let was_extracted = frame.columns.iter().any(|column| column.name == NUMBER_KEYS[0]);
    for column in &mut frame.columns {
        column.measured &= !(was_extracted && NUMBER_KEYS.contains(&column.name.as_str()));
    }
    let infos = frame.columns.iter().map(ColumnInfo::of_header).collect();
    Arranged { frame, infos, windows: None, faults: Faults::default() }
}

/// A column for each channel, with that channel's place.
fn spread(quantity: Quantity, cells: &Cells, channels: &[String], windows: usize) -> Vec<(usize, ColumnInfo, Column)> {
    let mut columns = BTreeMap::new();
    for (stored, values) in quantity.by_channel(cells.len()) {
        for (&channel, cells) in &cells[stored] {
            let column = columns.entry(channel).or_insert_with(|| vec![f64::NAN; windows]);
            cells.iter().for_each(|&[window, row]| column[window as usize] = values[row as usize]);
        }
    }
    let column = |(place, values): (usize, _)| {
        let info = ColumnInfo::of_channel(&channels[place], &quantity.name, quantity.unit.clone());
        let (name, unit) = (info.name.clone(), quantity.unit.clone());
        (place, info, Column { name, values: Values::Numbers(values), measured: quantity.measured, unit })
    };
    columns.into_iter().map(column).collect()
}

/// Text stays where a window's rows agree on it. A window of several files has the source of the first.
fn for_each_window(column: Column, groups: &[Vec<usize>]) -> Column {
    let values = match column.values {
        Values::Numbers(values) => Values::Numbers(groups.iter().map(|rows| values[rows[0]]).collect()),
        Values::Text(text) => {
            let agree = |rows: &[usize]| rows.iter().all(|&row| text.codes[row] == text.codes[rows[0]]);
            let code = |rows: &Vec<usize>| text.codes[rows[0]].filter(|_| column.name == "source" || agree(rows));
            Values::Text(text.with_codes(groups.iter().map(code).collect()))
        }
        Values::Unread => Values::Unread,
    };
    Column { values, ..column }
}

/// The rate and window of each channel. Either changes what a column means.
fn shapes(keys: &Keys, names: &[String], cells: &Cells, whole: bool) -> Reading<BTreeMap<String, (f64, Option<u64>)>> {
    let mut shapes = vec![None; names.len()];
    for (&channel, cells) in cells.iter().flatten() {
        for row in cells.iter().map(|&[_, row]| row as usize) {
            let (first, samples) = shapes[channel].get_or_insert((row, (!whole).then_some(keys.samples[row] as u64)));
            if !Extraction::same_rate(keys.rates[*first], keys.rates[row]) {
                let at =
                    |row: usize| format!("{} Hz in `{}`", keys.rates[row], keys.sources.get(row).unwrap_or_default());
                fault!(
                    "it mixes rates, {} and {}, so a column would mix values that cannot be compared; extract each rate on its own",
                    at(*first),
                    at(row)
                );
            }
            *samples = samples.filter(|&samples| Extraction::same_rate(samples as f64, keys.samples[row]));
        }
    }
    let shape = |(name, shape): (&String, Option<(usize, _)>)| {
        shape.map(|(first, samples)| (name.clone(), (keys.rates[first], samples)))
    };
    Ok(names.iter().zip(shapes).filter_map(shape).collect())
}
