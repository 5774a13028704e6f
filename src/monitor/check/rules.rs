//! Judges each window against its sensor's history, and against the other sensors at that time.

use serde::Serialize;

use super::history::Usual;
use super::measures::Measures;
use super::sorter::Record;

/// Factors on a sensor's usual level, beyond the change that the others share.
const DEAD_WITH_FEW_COUNTS: f64 = 3.0;
const DEAD: f64 = 10.0;
const NOISY_AND_WHITE: f64 = 3.0;
const NOISY: f64 = 10.0;
/// A fall by this factor to white noise is no calm night, whatever the others do.
const DEAD_REGARDLESS: f64 = 30.0;
/// A run of equal samples is a fault if its chance in a window is below this.
const STUCK_CHANCE: f64 = 1e-9;
/// A sensor of vibration drifts from so many usual levels, and from so many spreads of its resting mean.
const DRIFT_LEVELS: f64 = 2.0;
const DRIFT_SPREADS: f64 = 6.0;
/// Any other does from so many times its usual trend and its quiet level.
const DRIFT_TRENDS: f64 = 10.0;
const DRIFT_QUIET_LEVELS: f64 = 3.0;

/// What is wrong with a sensor in a window. Of several, the first here is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FaultKind {
    /// Samples or whole recordings are absent.
    Missing,
    /// It is constant, or records only its own faint noise.
    Dead,
    /// It holds one value for a part of the window.
    Stuck,
    /// Single samples lie far from their neighbours.
    Spikes,
    /// Samples pile up at the end of its range.
    Clipped,
    /// It has far more noise than usual, and the other sensors do not.
    Noisy,
    /// Its zero has moved.
    Drift,
}

crate::options::words!(FaultKind {
    Missing: "missing",
    Dead: "dead",
    Stuck: "stuck",
    Spikes: "spikes",
    Clipped: "clipped",
    Noisy: "noisy",
    Drift: "drift"
});

/// A window's figures as multiples of what is usual for its sensor.
#[derive(Clone, Copy)]
struct Ratios {
    floor: f64,
    quiet_level: f64,
    highest_floor: f64,
    /// Over the limit for a drift, for a sensor of vibration and for any other.
    offset: f64,
    trend: f64,
    steady_trend: f64,
}

impl Ratios {
    const UNKNOWN: Self = Self {
        floor: f64::NAN,
        quiet_level: f64::NAN,
        highest_floor: f64::NAN,
        offset: f64::NAN,
        trend: f64::NAN,
        steady_trend: f64::NAN,
    };

    fn of(record: &Record, usual: &Usual) -> Self {
        let Measures { mean, level, trend, steady_trend, noise, .. } = record.measures;
        // A strong vibration leaks into a window's mean.
        let offset = |(centre, spread): (f64, f64)| {
            (mean - centre).abs().max(trend.abs() / 2.0)
                / (DRIFT_LEVELS * usual.level).max(DRIFT_SPREADS * spread).max(level / 2.0)
        };
        let steepest = (DRIFT_TRENDS * usual.trend).max(DRIFT_QUIET_LEVELS * usual.quiet_level);
        let steepest = if usual.rest.is_none() { steepest } else { f64::NAN };
        Self {
            floor: noise.floor / usual.floor,
            quiet_level: noise.quiet_level / usual.quiet_level,
            highest_floor: noise.highest_floor / usual.floor,
            offset: usual.rest.map_or(f64::NAN, offset),
            trend: trend.abs() / steepest,
            steady_trend: steady_trend / steepest,
        }
    }
}

/// One ratio of all the sensors that have it, rising.
struct Ranking(Vec<f64>);

impl Ranking {
    fn of(all: &[Ratios], ratio: fn(&Ratios) -> f64) -> Self {
        let mut values = Vec::from_iter(all.iter().map(ratio).filter(|value| !value.is_nan()));
        values.sort_unstable_by(f64::total_cmp);
        Self(values)
    }

    /// That which this `share` of the sensors lie below, rounded up, but for the one whose ratio is `own`.
    /// NaN if there is no other.
    fn of_others(&self, own: f64, share: f64) -> f64 {
        let Some(last) = self.0.len().checked_sub(1 + usize::from(!own.is_nan())) else { return f64::NAN };
        let place = (share * last as f64).ceil() as usize;
        self.0[place + usize::from(own <= self.0[place])]
    }
}

/// The ratios of the other sensors. They are NaN for a sensor that is alone, and `max` and `min` then count them as usual.
#[derive(Clone, Copy)]
struct Others {
    /// The medians.
    floor: f64,
    quiet_level: f64,
    highest_floor: f64,
    offset: f64,
    /// The greatest, since a load may show in only a few sensors.
    loudest: f64,
    steepest: f64,
}

/// The fault of each of some simultaneous windows. `usual` is by sensor.
pub fn judge(windows: &[Record], usual: &[Usual]) -> impl Iterator<Item = Option<FaultKind>> {
    let ratios = |record: &Record| {
        if record.is_sound() { Ratios::of(record, &usual[record.sensor as usize]) } else { Ratios::UNKNOWN }
    };
    let all = Vec::from_iter(windows.iter().map(ratios));
    let ranked = |ratio| Ranking::of(&all, ratio);
    let [floors, levels, peaks] =
        [ranked(|own| own.floor), ranked(|own| own.quiet_level), ranked(|own| own.highest_floor)];
    let [offsets, trends] = [ranked(|own| own.offset), ranked(|own| own.trend)];
    windows.iter().zip(all).map(move |(record, own)| {
        let others = Others {
            floor: floors.of_others(own.floor, 0.5),
            quiet_level: levels.of_others(own.quiet_level, 0.5),
            highest_floor: peaks.of_others(own.highest_floor, 0.5),
            offset: offsets.of_others(own.offset, 0.5),
            loudest: levels.of_others(own.quiet_level, 1.0),
            steepest: trends.of_others(own.trend, 1.0),
        };
        fault(record, &usual[record.sensor as usize], own, others)
    })
}

fn fault(record: &Record, usual: &Usual, own: Ratios, others: Others) -> Option<FaultKind> {
    let (measures, is_clipped) = (&record.measures, record.clipped != 0);
    Some(match () {
        () if record.missing_samples > 0 => FaultKind::Missing,
        () if !usual.is_slow && is_dead(measures, usual, others) => FaultKind::Dead,
        () if !usual.is_slow && is_stuck(record, usual) => FaultKind::Stuck,
        // Equal spikes pile up as clipped samples do, but have no flat tops.
        () if measures.spikes > 0 && !(is_clipped && measures.longest_run > 0) => FaultKind::Spikes,
        () if is_clipped && !measures.has_few_counts() => FaultKind::Clipped,
        () if is_noisy(measures, usual, own, others) => FaultKind::Noisy,
        () if own.offset > 1.0 && others.offset.max(0.0) < 0.5 => FaultKind::Drift,
        () if own.steady_trend > 1.0 && others.steepest.max(0.0) < 0.5 => FaultKind::Drift,
        () => return None,
    })
}

fn is_dead(own: &Measures, usual: &Usual, others: Others) -> bool {
    let fall = usual.low_level / own.level;
    let own_fall = fall * others.quiet_level.min(1.0);
    if own.has_few_counts() {
        return own.level == 0.0 || fall.is_nan() || own_fall > DEAD_WITH_FEW_COUNTS;
    }
    (own_fall > DEAD && !others.quiet_level.is_nan()) || (fall > DEAD_REGARDLESS && own.noise.is_white())
}

fn is_stuck(Record { measures: own, clipped, .. }: &Record, usual: &Usual) -> bool {
    let [run, repeats, samples] = [own.longest_run, own.repeats, own.samples].map(f64::from);
    // How often a sample repeats outside the run, with one more each way so that it is never certain.
    let chance = (repeats - run + 2.0) / (samples - run + 2.0);
    // A coarse converter holds its value whenever the structure is calm, and a clipped one at every peak.
    let is_explained = usual.low_level < 2.0 * own.resolution || (*clipped != 0 && run < repeats / 2.0);
    run > 0.0 && samples * chance.powf(run - 1.0) < STUCK_CHANCE && !is_explained
}

fn is_noisy(Measures { noise, .. }: &Measures, usual: &Usual, own: Ratios, others: Others) -> bool {
    let throughout = noise.is_white() && own.floor > NOISY_AND_WHITE * others.floor.max(others.quiet_level).max(1.0);
    // A burst, or noise with a colour, looks like a vehicle unless the others show that there was none.
    let burst = noise.highest_white_floor / usual.floor > NOISY * others.highest_floor.max(1.0);
    let coloured = own.quiet_level > NOISY * others.loudest.max(1.0).powi(2);
    throughout || (!others.floor.is_nan() && !own.floor.is_nan() && (burst || coloured))
}
