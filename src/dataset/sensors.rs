//! Which sensor each channel of a table of `extract` is. Its files may all call theirs `acc`, or each have a name of its own.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Extraction;
use super::column::{OF_PAIRS, feature_called};
use super::keys::Keys;
use super::stored::StoredValues;
use crate::io::read::calendar::SECOND;
use crate::io::read::units::{is_unit, same_unit};
use crate::io::read::{Reading, fault, name_and_unit};
use crate::io::table::{ColumnName, Pair};
use crate::prose::listed;
use crate::signal::{Stations, Trace};

/// So many dated files that never overlap and never repeat a channel's name may still be sensors that took turns.
const MOST_SENSORS_IN_TURN: usize = 16;

pub struct Sensors {
    /// Of the channels that stand side by side.
    pub names: Vec<String>,
    /// For each stored channel, those that it becomes.
    pub becomes: Vec<BTreeSet<usize>>,
    /// For each piece, its stored channels in rising order, each with the channel that it becomes.
    pieces: Vec<Vec<(usize, usize)>>,
    piece_of: Vec<u32>,
}

/// The rows of one source that have one label.
struct Piece {
    first_row: usize,
    /// In seconds within the source.
    end: f64,
    channels: BTreeSet<usize>,
}

impl Sensors {
    /// Gives the `extraction` the units of the channels that get new names.
    pub fn find(
        keys: &Keys,
        stored: &StoredValues,
        needed: &[String],
        extraction: &mut Extraction,
        notes: &mut Vec<String>,
    ) -> Reading<Self> {
        let (pieces, piece_of) = pieces(keys, stored);
        let as_stored = |piece: &Piece| Vec::from_iter(piece.channels.iter().map(|&at| stored.channels[at].clone()));
        let mut lists: Vec<_> = pieces.iter().map(as_stored).collect();
        let mut order = name_by_stations(keys, &pieces, &mut lists);
        let is_pooled = order.is_empty() && is_named_by_file(keys, stored, &pieces, needed);
        if is_pooled {
            pool_units(&stored.channels, extraction)?;
            lists.iter_mut().flatten().for_each(String::clear);
            let names = listed(&stored.channels);
            notes.push(format!("each file has one channel under a name of its own, and they count as one: {names}"));
        }
        let turned = turned_pairs(stored, needed);
        for name in lists.iter_mut().flatten() {
            turned.get(name).into_iter().for_each(|known| name.clone_from(known));
        }
        // A wide table keeps the columns of a channel that has no values.
        let held: HashSet<_> = pieces.iter().flat_map(|piece| &piece.channels).collect();
        let unheld = Vec::from_iter((0..stored.channels.len()).filter(|at| !held.contains(at) && !is_pooled));
        let in_use: HashSet<_> = lists.iter().flatten().chain(unheld.iter().map(|&at| &stored.channels[at])).collect();
        order
            .extend(stored.channels.iter().map(|name| turned.get(name).unwrap_or(name).clone()).chain([String::new()]));
        let mut seen = HashSet::new();
        order.retain(|name| in_use.contains(name) && seen.insert(name.clone()));

        let places: HashMap<_, _> = order.iter().zip(0..).collect();
        let placed = |(piece, names): (&Piece, &Vec<String>)| {
            Vec::from_iter(piece.channels.iter().copied().zip(names.iter().map(|name| places[name])))
        };
        let pieces: Vec<_> = pieces.iter().zip(&lists).map(placed).collect();
        let mut becomes = vec![BTreeSet::new(); stored.channels.len()];
        let unheld = unheld.iter().map(|&at| (at, places[&stored.channels[at]]));
        for (own, channel) in pieces.iter().flatten().copied().chain(unheld) {
            if becomes[own].insert(channel) && !is_pooled {
                let unit = extraction.units.get(&stored.channels[own]).cloned();
                extraction.units.extend(unit.map(|unit| (order[channel].clone(), unit)));
            }
        }
        Ok(Self { names: order, becomes, pieces, piece_of })
    }

    /// The stored channels of a row, each with the channel that it becomes.
    pub fn of_row<'a>(&'a self, stored: &'a StoredValues, row: usize) -> impl Iterator<Item = (usize, usize)> + 'a {
        let piece = &self.pieces[self.piece_of[row] as usize];
        stored.of_row(row).iter().map(|&own| piece[piece.partition_point(|other| other.0 < own)])
    }
}

/// Files may list their channels in different orders. `B~A` becomes `A~B` if the model or an earlier row has that.
fn turned_pairs(stored: &StoredValues, needed: &[String]) -> HashMap<String, String> {
    let mut turned = HashMap::new();
    if stored.quantities.iter().any(|own| feature_called(&own.name).is_some_and(|own| own.0.name() == OF_PAIRS)) {
        let mut known: HashSet<_> = needed.iter().map(|name| ColumnName::parse(name).channel).collect();
        let all: HashSet<_> = stored.channels.iter().collect();
        for name in &stored.channels {
            let pair = Pair::parse(name, |sensor| all.contains(&Pair(sensor, sensor).to_string()));
            match pair.map(|Pair(first, second)| Pair(second, first).to_string()) {
                Some(other) if known.contains(&*other) && !known.contains(&**name) => {
                    _ = turned.insert(name.clone(), other)
                }
                _ => _ = known.insert(name),
            }
        }
    }
    turned
}

/// And the piece of each row.
fn pieces(keys: &Keys, stored: &StoredValues) -> (Vec<Piece>, Vec<u32>) {
    let (mut pieces, mut places) = (Vec::new(), HashMap::new());
    let place = |row: usize| {
        let place = *places.entry((keys.sources.codes[row], keys.label(row))).or_insert(pieces.len());
        if place == pieces.len() {
            pieces.push(Piece { first_row: row, end: 0.0, channels: BTreeSet::new() });
        }
        let piece = &mut pieces[place];
        piece.first_row = if keys.start(row) < keys.start(piece.first_row) { row } else { piece.first_row };
        piece.end = piece.end.max(keys.end(row));
        piece.channels.extend(stored.of_row(row));
        place as u32
    };
    let piece_of = keys.rows().map(place).collect();
    (pieces, piece_of)
}

/// Gives each piece's channels the names that they have in their station. Returns the channels of the stations that
/// have several sensors.
fn name_by_stations(keys: &Keys, pieces: &[Piece], lists: &mut [Vec<String>]) -> Vec<String> {
    let Some(times) = &keys.times else { return Vec::new() };
    let held = Vec::from_iter((0..pieces.len()).filter(|&at| !lists[at].is_empty()));
    let trace = |&at: &usize| {
        let Piece { first_row: row, end, .. } = pieces[at];
        let length = ((end - keys.start(row)) * SECOND as f64) as i64;
        Trace {
            path: keys.sources.get(row).unwrap_or_default(),
            channels: &lists[at],
            span: [times[row], times[row].saturating_add(length)],
            group: keys.label(row).map_or(u64::MAX, u64::from),
        }
    };
    let found = Stations::find(&Vec::from_iter(held.iter().map(trace)));
    held.iter().zip(&found.sensor_of).for_each(|(&at, &sensor)| lists[at].clone_from(&found.sensors[sensor].channels));
    found
        .stations
        .into_iter()
        .filter(|station| station.sensors.len() > 1)
        .flat_map(|station| station.channels)
        .collect()
}

/// Whether the channels are named after their files, as `X097_DE_time` is, and so are all one sensor. A sensor's own
/// name comes back in file after file.
fn is_named_by_file(keys: &Keys, stored: &StoredValues, pieces: &[Piece], needed: &[String]) -> bool {
    let mut of_source = HashMap::new();
    let (mut sources, mut labels) = (HashSet::new(), HashSet::new());
    for piece in pieces {
        let source = keys.sources.codes[piece.first_row];
        for &channel in &piece.channels {
            if *of_source.entry(source).or_insert(channel) != channel {
                return false;
            }
            sources.insert((channel, source));
            labels.insert((channel, keys.label(piece.first_row)));
        }
    }
    let count = HashSet::<_>::from_iter(of_source.values()).len();
    let never_repeats = sources.len() == count;
    let follows_labels =
        labels.len() == count && HashSet::<_>::from_iter(labels.iter().filter_map(|(_, label)| *label)).len() > 1;
    // A model knows how its own table was read.
    let names = || needed.iter().map(|name| ColumnName::parse(name));
    let is_stored: HashSet<_> = stored.channels.iter().map(String::as_str).collect();
    let wants_one = names().any(|name| name.channel.is_empty() && feature_called(name.feature).is_some());
    match keys.times {
        _ if count < 2 || names().any(|name| is_stored.contains(name.channel)) => false,
        Some(_) => never_repeats && (follows_labels || wants_one || count > MOST_SENSORS_IN_TURN),
        None => never_repeats || follows_labels,
    }
}

/// Channels that count as one need one unit.
fn pool_units(channels: &[String], extraction: &mut Extraction) -> Reading<()> {
    let unit =
        |name: &String| extraction.units.get(name).map(String::as_str).or(name_and_unit(name).1).map(str::to_owned);
    let mut known = channels.iter().filter_map(|name| Some((name, unit(name).filter(|unit| is_unit(unit))?)));
    let Some((first, unit)) = known.next() else { return Ok(()) };
    if let Some((other, own)) = known.find(|(_, own)| !same_unit(own, &unit)) {
        fault!(
            "`{first}` is in {unit} and `{other}` in {own}, so a column would mix values that cannot be compared; extract each unit on its own"
        );
    }
    extraction.units.insert(String::new(), unit);
    Ok(())
}
