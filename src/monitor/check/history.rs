//! What is usual for each sensor, from an even sample of its windows.

use super::archive::Sensor;
use super::measures::Measures;
use super::sorter::Record;
use crate::compute::stats::{centre_and_spread, extent, median};
use crate::io::read::units::same_unit;

/// Windows that are kept of each sensor, at most.
const SAMPLE: usize = 512;
/// A level of up to so many counts of the converter is no more than its own noise.
const FEW_COUNTS: f64 = 3.0;
/// Faults are white and a structure is not, so its windows are the reference if they have this share.
const LEAST_COLOURED: f64 = 0.2;
/// A sensor that shows only white noise takes its peers' history, if it is this much louder or fainter than they all are.
const LOUDER_THAN_PEERS: f64 = 3.0;
const FAINTER_THAN_PEERS: f64 = 30.0;
/// Of acceleration and velocity. Such a sensor's mean stays where it is under any load.
const VIBRATION_UNITS: [&str; 11] = ["g", "mg", "ug", "m/s2", "cm/s2", "mm/s2", "um/s2", "m/s", "cm/s", "mm/s", "um/s"];

#[derive(Clone, Default)]
pub struct History {
    kept: Vec<Record>,
    seen: u64,
    /// Every window whose number is a multiple of two to this power is kept.
    thinning: u32,
}

/// In the sensor's unit. NaN if it has no sound window.
#[derive(Clone, Copy, Debug)]
pub struct Usual {
    pub level: f64,
    pub floor: f64,
    pub quiet_level: f64,
    /// The lower quartile of that.
    pub low_level: f64,
    /// Its size.
    pub trend: f64,
    /// For a sensor of vibration: where its mean rests, and the spread about that.
    pub rest: Option<(f64, f64)>,
    /// It is logged far more often than it changes, as a thermometer may be.
    pub is_slow: bool,
    is_white: bool,
}

impl Measures {
    /// The window is constant, or holds only the last few bits of the converter.
    pub fn has_few_counts(&self) -> bool {
        self.level == 0.0 || (self.level <= FEW_COUNTS * self.resolution && self.repeats >= self.samples / 20)
    }
}

impl Record {
    /// It shows what the sensor normally records, or at least something.
    pub fn is_sound(&self) -> bool {
        let own = &self.measures;
        self.missing_samples == 0 && !own.has_few_counts() && own.longest_run < own.samples / 16 + 1
    }
}

/// NaN for nothing.
fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get((share * values.len().saturating_sub(1) as f64).round() as usize).copied().unwrap_or(f64::NAN)
}

impl History {
    pub fn add(&mut self, record: &Record) {
        if self.seen.trailing_zeros() >= self.thinning {
            self.kept.push(*record);
        }
        self.seen += 1;
        if self.kept.len() == SAMPLE {
            (self.kept, self.thinning) = (self.kept.iter().step_by(2).copied().collect(), self.thinning + 1);
        }
    }

    fn usual(mut self, sensor: &Sensor) -> Usual {
        self.kept.sort_by_key(|record| record.time);
        let sound = Vec::from_iter(self.kept.iter().filter(|record| record.is_sound()).map(|record| record.measures));
        let coloured = Vec::from_iter(sound.iter().filter(|own| !own.noise.is_white()).copied());
        let is_white = (coloured.len() as f64) < (LEAST_COLOURED * sound.len() as f64).max(1.0);
        let reference = if is_white { &sound } else { &coloured };
        let of = |measure: fn(&Measures) -> f64, share| quantile(reference.iter().map(measure), share);
        let level = of(|own| own.level, 0.5);
        let vibrates = sensor.unit.as_ref().map(|unit| VIBRATION_UNITS.iter().any(|known| same_unit(unit, known)));
        Usual {
            level,
            floor: of(|own| own.noise.floor, 0.5),
            quiet_level: of(|own| own.noise.quiet_level, 0.5),
            low_level: of(|own| own.noise.quiet_level, 0.25),
            trend: quantile(sound.iter().map(|own| own.trend.abs()), 0.5),
            rest: rest(&sound, level, vibrates),
            is_slow: vibrates != Some(true) && self.is_slow(sound.len()),
            is_white,
        }
    }

    /// It hardly ever changes within a window, and yet takes many values over time.
    fn is_slow(&self, sound: usize) -> bool {
        let calm = self.kept.iter().filter(|record| record.missing_samples == 0 && !record.is_sound());
        let calm = Vec::from_iter(calm.map(|record| record.measures));
        let means = || calm.iter().map(|own| own.mean);
        let steps = calm.iter().map(|own| own.resolution).chain(
            means()
                .zip(means().skip(1))
                .map(|(a, b)| (a - b).abs())
                .filter(|_| calm.iter().all(|own| own.level == 0.0)),
        );
        let ([low, high], [resolution, _]) = (extent(means()), extent(steps.filter(|&step| step > 0.0)));
        let is_lively = |record: &&Record| {
            record.is_sound() && record.measures.noise.quiet_level > 10.0 * record.measures.resolution
        };
        calm.len() > sound
            && 20 * self.kept.iter().filter(is_lively).count() < self.kept.len()
            && high - low >= 2.0 * resolution
    }
}

/// Of the quarter of the time in which the mean is nearest to zero, or else steadiest. With no unit to tell whether it
/// `vibrates`, a sensor does if it rests at zero.
fn rest(sound: &[Measures], level: f64, vibrates: Option<bool>) -> Option<(f64, f64)> {
    let means = Vec::from_iter(sound.iter().map(|own| own.mean));
    let quarters = Vec::from_iter(means.chunks(means.len().div_ceil(4).max(1)).map(centre_and_spread));
    let least = |size: &dyn Fn(&(f64, f64)) -> f64| quarters.iter().copied().min_by(|a, b| size(a).total_cmp(&size(b)));
    let at_zero =
        least(&|(centre, spread)| centre.abs() + spread).filter(|(centre, spread)| centre.abs() + spread < 0.5 * level);
    let overall = median(&mut means.clone());
    match vibrates {
        Some(true) => at_zero.or(least(&|(centre, spread)| spread + 0.1 * (centre - overall).abs())),
        Some(false) => None,
        None => at_zero,
    }
}

/// The same unit and rate; with no unit, names that differ only in their digits.
fn are_alike(a: &Sensor, b: &Sensor) -> bool {
    let letters = |name: &str| name.replace(|letter: char| letter.is_ascii_digit(), "");
    (a.rate / b.rate - 1.0).abs() < 0.01
        && match (&a.unit, &b.unit) {
            (Some(a), Some(b)) => same_unit(a, b),
            (None, None) => letters(&a.name) == letters(&b.name),
            _ => false,
        }
}

/// A sensor that was dead or noisy all the time has no history to differ from, and is held to that of its peers.
pub fn usual_of_each(histories: Vec<History>, sensors: &[Sensor]) -> Vec<Usual> {
    let own = Vec::from_iter(histories.into_iter().zip(sensors).map(|(history, sensor)| history.usual(sensor)));
    let settled = |(usual, sensor): (&Usual, &Sensor)| {
        let is_peer =
            |(other, peer): &(&Usual, &Sensor)| !other.is_white && other.rest.is_some() && are_alike(sensor, peer);
        let mut peers =
            Vec::from_iter(own.iter().zip(sensors).filter(|_| usual.is_white).filter(is_peer).map(|peer| peer.0));
        peers.sort_by(|a, b| a.quiet_level.total_cmp(&b.quiet_level));
        match peers[..] {
            [faintest, .., loudest]
                if usual.quiet_level > LOUDER_THAN_PEERS * loudest.quiet_level
                    || usual.level < faintest.low_level / FAINTER_THAN_PEERS =>
            {
                Usual { rest: usual.rest, is_slow: usual.is_slow, ..*peers[peers.len() / 2] }
            }
            _ => *usual,
        }
    };
    own.iter().zip(sensors).map(settled).collect()
}
