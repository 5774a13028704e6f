//! Follows modes from one window to the next. Frequencies are natural logarithms here, so differences are shares.

use std::collections::BTreeMap;

use num_complex::Complex64;
use serde::{Deserialize, Serialize};

use super::assignment::{Offer, assign};
use super::shape::MeanShape;
use crate::compute::stats::{argmax, median};
use crate::modal::mode::mac;

/// A mode can join a track if it is this like it, and this near. The gate doubles over some windows without it.
const LEAST_MAC: f64 = 0.7;
const GATE: f64 = 0.05;
const GATE_DOUBLES_IN: f64 = 20.0;
/// A poor estimate of the shape will do if the frequency is just as expected.
const POOR_MAC: f64 = 0.3;
const NARROW_GATE: f64 = 0.02;
const NARROW_GATE_IN_SCATTERS: f64 = 4.0;
/// For finding how far the temperature has moved all modes.
const WIDE_GATE: f64 = 0.15;
/// What it costs to leave a mode to a new track. A shape at [`LEAST_MAC`] costs 1, and a frequency at the gate 1.5.
const NEW_TRACK_COST: f64 = 3.5;
/// The least weight of a new shape in its track's mean.
const SHAPE_WEIGHT: f64 = 0.05;
/// A track with fewer sightings may be chance.
pub const ESTABLISHED: u64 = 3;
/// A track with no name is forgotten after this many windows without it, for each time that it was seen.
const PATIENCE: u64 = 12;

/// A mode of one window.
pub struct Sighting<'a> {
    pub level: f64,
    /// The standard error of the level.
    pub error: f64,
    pub harmonic: bool,
    pub shape: &'a [Complex64],
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Track {
    /// Older tracks have lower ones.
    pub id: u32,
    /// The 3 of `mode_3`.
    pub number: Option<usize>,
    /// Where it is expected next, and where it is on average.
    pub level: f64,
    pub mean_level: f64,
    /// The shape that was seen last, then those that the mode has had before.
    pub shapes: Vec<MeanShape>,
    pub sightings: u64,
    /// The windows in which a machine's tone stood in its place.
    pub tones: u64,
    /// The sum of the distances from where it was expected.
    pub misses: f64,
    /// The windows of its first and its last sighting.
    pub first: u64,
    pub last: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tracker {
    /// By rising id.
    pub tracks: Vec<Track>,
    /// Those with any mode. An outage does not age a track.
    pub windows: u64,
    pub next_id: u32,
    /// For an older and a younger track, the logarithm of the odds that they are one mode.
    pub(super) evidence: BTreeMap<(u32, u32), f64>,
    /// The tracks that have turned out to be older ones.
    #[serde(skip)]
    pub(super) merged: BTreeMap<u32, u32>,
}

/// A mode and a track that may belong together.
struct Pair {
    sighting: usize,
    track: usize,
    mac: f64,
    /// Which of the track's shapes is the most like the mode's.
    shape: usize,
}

impl Track {
    /// From its first sighting to its last. It is low while there are few.
    pub fn presence(&self) -> f64 {
        self.sightings as f64 / (self.last - self.first + 3) as f64
    }

    /// The mean distance from where it was expected.
    pub fn scatter(&self) -> f64 {
        self.misses / (self.sightings - 1).max(1) as f64
    }

    fn add(&mut self, sighting: &Sighting, shape: usize, window: u64) {
        let miss = sighting.level - self.level;
        self.sightings += 1;
        self.misses += miss.abs();
        // An uncertain frequency moves the track less.
        self.level += 0.8 * miss / (1.0 + (sighting.error / 0.005).powi(2));
        self.mean_level += (sighting.level - self.mean_level) / self.sightings as f64;
        self.shapes[..=shape].rotate_right(1);
        self.shapes[0].add(sighting.shape, SHAPE_WEIGHT);
        self.last = window;
    }
}

/// It grows faster than the distance, so that two modes which move together keep their order.
pub(super) fn cost(mac: f64, distance_over_gate: f64) -> f64 {
    (1.0 - mac) / (1.0 - LEAST_MAC) + distance_over_gate * (0.5 + distance_over_gate)
}

impl Tracker {
    /// Takes the next window, and returns the id of each mode's track. A tone has none.
    pub fn follow(&mut self, sightings: &[Sighting]) -> Vec<Option<u32>> {
        let mut ids = vec![None; sightings.len()];
        if sightings.iter().all(|sighting| sighting.harmonic) {
            return ids;
        }
        self.windows += 1;
        let pairs = self.pairs(sightings);
        let drift = self.drift(sightings, &pairs);
        self.tracks.iter_mut().for_each(|track| track.level += drift);

        let offers: Vec<_> = pairs.iter().filter_map(|pair| self.offer(&sightings[pair.sighting], pair)).collect();
        for (sighting, track, _) in assign(&offers, NEW_TRACK_COST) {
            let pair = pairs.iter().find(|pair| (pair.sighting, pair.track) == (sighting, track));
            self.tracks[track].add(&sightings[sighting], pair.map_or(0, |pair| pair.shape), self.windows);
            ids[sighting] = Some(self.tracks[track].id);
        }
        for pair in pairs.iter().filter(|pair| sightings[pair.sighting].harmonic && pair.mac > LEAST_MAC) {
            let track = &mut self.tracks[pair.track];
            let is_in_its_place = (sightings[pair.sighting].level - track.level).abs() < NARROW_GATE;
            track.tones += u64::from(is_in_its_place && track.last < self.windows);
        }
        self.carry_unseen_tracks();
        for (id, sighting) in ids.iter_mut().zip(sightings).filter(|(id, sighting)| id.is_none() && !sighting.harmonic)
        {
            *id = Some(self.start_track(sighting));
        }
        self.mend_twins();
        self.forget_stale_tracks();
        ids
    }

    /// The id that a track has now.
    pub fn current_id(&self, mut id: u32) -> u32 {
        while let Some(&older) = self.merged.get(&id) {
            id = older;
        }
        id
    }

    fn pairs(&self, sightings: &[Sighting]) -> Vec<Pair> {
        let mut pairs = Vec::new();
        for (number, sighting) in sightings.iter().enumerate() {
            let near = |(_, track): &(usize, &Track)| (sighting.level - track.level).abs() < WIDE_GATE + GATE;
            for (place, track) in self.tracks.iter().enumerate().filter(near) {
                let macs = track.shapes.iter().map(|shape| mac(shape.entries(), sighting.shape));
                let shape = if track.shapes.len() > 1 { argmax(macs) } else { 0 };
                let mac = mac(track.shapes[shape].entries(), sighting.shape);
                pairs.extend((mac > POOR_MAC).then_some(Pair { sighting: number, track: place, mac, shape }));
            }
        }
        pairs
    }

    /// The move that all modes have made together since the last window.
    fn drift(&self, sightings: &[Sighting], pairs: &[Pair]) -> f64 {
        let step = |sighting: usize, track: usize| sightings[sighting].level - self.tracks[track].level;
        let offer = |pair: &Pair| {
            let (distance, track) = (step(pair.sighting, pair.track).abs() / WIDE_GATE, &self.tracks[pair.track]);
            let is_old = track.sightings >= ESTABLISHED.min(self.windows - 1);
            let is_sure = if pair.mac > LEAST_MAC { is_old } else { track.presence() > 0.5 };
            (is_sure && distance < 1.0 && !sightings[pair.sighting].harmonic)
                .then(|| (pair.sighting, pair.track, cost(pair.mac, distance) + 0.5 * (1.0 - track.presence())))
        };
        let taken = assign(&pairs.iter().filter_map(offer).collect::<Vec<_>>(), NEW_TRACK_COST);
        let mut steps: Vec<_> = taken.iter().map(|offer| step(offer.0, offer.1)).collect();
        match steps[..] {
            [_, _, _, ..] => median(&mut steps),
            [a, b] if (a - b).abs() < GATE / 2.0 => a.midpoint(b),
            _ => 0.0,
        }
    }

    fn offer(&self, sighting: &Sighting, pair: &Pair) -> Option<Offer> {
        let track = &self.tracks[pair.track];
        let gate = GATE * (1.0 + ((self.windows - track.last - 1) as f64 / GATE_DOUBLES_IN).min(1.0));
        let distance = (sighting.level - track.level).abs();
        let narrow_gate = (NARROW_GATE_IN_SCATTERS * track.scatter()).clamp(NARROW_GATE, GATE);
        let fits =
            if pair.mac > LEAST_MAC { distance < gate } else { distance < narrow_gate && track.presence() > 0.5 };
        // A regular track wins over a rare or a young one, and a present shape over an earlier one.
        let handicap = 1.2 * (1.0 - track.presence()) + if pair.shape > 0 { 0.2 } else { 0.0 };
        (fits && !sighting.harmonic).then(|| (pair.sighting, pair.track, cost(pair.mac, distance / gate) + handicap))
    }

    /// A track that is not seen settles where the season has put the others, since the errors of drifts would add up.
    fn carry_unseen_tracks(&mut self) {
        let seen = self.tracks.iter().filter(|track| track.last == self.windows && track.sightings >= ESTABLISHED);
        let season = median(&mut seen.map(|track| track.level - track.mean_level).collect::<Vec<_>>());
        for track in self.tracks.iter_mut().filter(|track| track.last < self.windows && season.is_finite()) {
            track.level += (track.mean_level + season - track.level) / PATIENCE.max(track.sightings.min(200)) as f64;
        }
    }

    fn start_track(&mut self, sighting: &Sighting) -> u32 {
        let (id, level, window) = (self.next_id, sighting.level, self.windows);
        self.next_id += 1;
        self.tracks.push(Track {
            id,
            number: None,
            level,
            mean_level: level,
            shapes: vec![MeanShape::of(sighting.shape)],
            sightings: 1,
            tones: 0,
            misses: 0.0,
            first: window,
            last: window,
        });
        id
    }

    fn forget_stale_tracks(&mut self) {
        let is_stale =
            |track: &mut Track| track.number.is_none() && self.windows - track.last > PATIENCE * track.sightings;
        for stale in self.tracks.extract_if(.., is_stale) {
            self.evidence.retain(|&(older, younger), _| older != stale.id && younger != stale.id);
        }
    }
}
