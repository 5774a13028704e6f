//! Joins two tracks of one mode.
//!
//! When damage changes a mode's shape or frequency at a stroke, the mode starts a new track. Such twins seldom share a
//! window, whereas two close modes usually do, and so each window is evidence for the one or the other.

use super::assignment::assign;
use super::shape::MeanShape;
use super::tracker::{ESTABLISHED, Track, Tracker, cost};
use crate::modal::mode::mac;

/// Evidence is kept for tracks this near each other.
const NEIGHBOURHOOD: f64 = 0.25;
/// The share of a twin's windows that the other is seen in too.
const SHARED_BY_TWINS: f64 = 0.1;
/// Odds of 400 to 1: three windows, if the older track was seen in nearly all before them.
const ENOUGH_EVIDENCE: f64 = 6.0;
const LEAST_MAC: f64 = 0.15;
/// How far apart twins of the same shape may be, with one live channel and with many. It falls with their MAC.
const GATES: [f64; 2] = [0.08, 0.18];
const SAME_FREQUENCY: f64 = 0.01;
const REGULAR: f64 = 0.8;
/// The distance that costs as much as a MAC of 0.55, and a cost that no pair within the gates reaches.
const COST_SCALE: f64 = 0.04;
const NO_PAIR_COST: f64 = 30.0;
const MOST_SHAPES: usize = 4;
/// An earlier shape is dropped if it is this like a later one.
const SAME_SHAPE_MAC: f64 = 0.9;

impl Tracker {
    /// Weighs the latest window, and joins at most one pair.
    pub(super) fn mend_twins(&mut self) {
        let mut is_enough = false;
        for (place, younger) in self.tracks.iter().enumerate().filter(|(_, track)| track.last == self.windows) {
            for older in self.tracks[..place].iter().filter(|older| may_be_twins(older, younger)) {
                let presence = older.presence().clamp(SHARED_BY_TWINS, 1.0 - SHARED_BY_TWINS);
                let is_shared = older.last == self.windows;
                let odds =
                    if is_shared { SHARED_BY_TWINS / presence } else { (1.0 - SHARED_BY_TWINS) / (1.0 - presence) };
                let evidence = self.evidence.entry((older.id, younger.id)).or_default();
                *evidence += odds.ln();
                is_enough |= *evidence > ENOUGH_EVIDENCE && !is_shared;
            }
        }
        if !is_enough {
            return;
        }
        // Two close modes may change together, so every likely pair has a say in which goes with which.
        let evidence = |younger: usize, older: usize| {
            self.evidence.get(&(self.tracks[older].id, self.tracks[younger].id)).copied().unwrap_or(0.0)
        };
        let recent = (0..self.tracks.len()).filter(|&place| self.windows - self.tracks[place].last < ESTABLISHED);
        let pairs = recent.flat_map(|younger| (0..younger).map(move |older| (younger, older)));
        let offers: Vec<_> = pairs
            .filter(|&(younger, older)| {
                self.tracks[older].last < self.tracks[younger].last && evidence(younger, older) > 0.0
            })
            .filter_map(|(younger, older)| Some((younger, older, cost_of(&self.tracks[older], &self.tracks[younger])?)))
            .collect();
        let taken = assign(&offers, NO_PAIR_COST);
        if let Some(&(younger, older, _)) = taken.iter().find(|offer| evidence(offer.0, offer.1) > ENOUGH_EVIDENCE) {
            self.join(older, younger);
        }
    }

    fn join(&mut self, older: usize, younger: usize) {
        let mut twin = self.tracks.remove(younger);
        let track = &mut self.tracks[older];
        let is_new = |old: &MeanShape| twin.shapes.iter().all(|new| mac(new.entries(), old.entries()) < SAME_SHAPE_MAC);
        track.shapes.retain(is_new);
        twin.shapes.append(&mut track.shapes);
        twin.shapes.truncate(MOST_SHAPES);
        let sightings = track.sightings + twin.sightings;
        *track = Track {
            id: track.id,
            number: track.number.or(twin.number),
            mean_level: track.mean_level
                + (twin.mean_level - track.mean_level) * twin.sightings as f64 / sightings as f64,
            sightings: sightings.min(twin.last - track.first + 1),
            tones: track.tones + twin.tones,
            misses: track.misses + twin.misses + (twin.level - track.level).abs(),
            first: track.first,
            ..twin
        };
        self.merged.insert(twin.id, track.id);
        // A third track that has shared windows with either of the two is no twin of the whole.
        let of_twin = |&(a, b): &(u32, u32), _: &mut f64| a == twin.id || b == twin.id;
        for ((a, b), evidence) in self.evidence.extract_if(.., of_twin).collect::<Vec<_>>() {
            let third = if a == twin.id { b } else { a };
            if third != track.id {
                let kept = self.evidence.entry((third.min(track.id), third.max(track.id))).or_default();
                *kept = kept.min(evidence);
            }
        }
    }
}

/// Two names are never joined, since tables already hold both.
fn may_be_twins(older: &Track, younger: &Track) -> bool {
    (older.level - younger.level).abs() < NEIGHBOURHOOD
        && older.sightings >= ESTABLISHED
        && (older.number.is_none() || younger.number.is_none())
}

/// `None` if they are too unlike.
fn cost_of(older: &Track, younger: &Track) -> Option<f64> {
    let shape = younger.shapes[0].entries();
    let mac = older.shapes.iter().map(|old| mac(old.entries(), shape)).fold(0.0, f64::max);
    let live = shape.iter().filter(|entry| !entry.re.is_nan()).count() as f64;
    let (distance, widest) = ((older.level - younger.level).abs(), GATES[1] - (GATES[1] - GATES[0]) / live);
    // A sensor that is turned round can change a shape wholly. The new track then takes over just where the old one ends.
    let takes_over = distance < SAME_FREQUENCY
        && older.presence() > REGULAR
        && (1..=ESTABLISHED).contains(&younger.first.saturating_sub(older.last));
    let is_alike = (mac > LEAST_MAC && distance < mac * widest) || (mac > 0.0 && takes_over);
    // A rare track must not take the place of a regular one.
    (may_be_twins(older, younger) && is_alike)
        .then(|| cost(mac, distance / COST_SCALE) + 2.0 * (1.0 - older.presence()))
}
