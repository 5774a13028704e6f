//! The sensors' faults, which must not pass for a change of the structure, and the modes that stay away.

use serde::{Deserialize, Serialize};

use super::input::{Condition, Input, Moment};
use super::repeats::{Repeats, too_many_in_succession};
use crate::modal::UsualShapes;

/// A mode is regular if the baseline has it in this share of the windows that have any.
const REGULAR: f64 = 0.5;
/// It must stay away for this many windows, and so many times as long as it ever did in the baseline.
const SHORTEST_ABSENCE: usize = 6;
const ABSENCE_FACTOR: usize = 2;
/// A mode's sensors work if they carry this share of its squared shape.
const LEAST_COVERAGE: f64 = 0.6;
/// For a sensor of which no baseline is at hand: the missing rows in succession that are a fault.
const CAUTIOUS_GAP: usize = 30;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Health {
    pub sensors: Vec<Sensor>,
    /// For each channel, if the channels are modes.
    modes: Vec<Absence>,
    /// A channel's average stays as it is through a gap of any length, as detectors of format version 2 have it.
    holds_gaps: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sensor {
    pub name: String,
    /// The channels that need it.
    channels: Vec<usize>,
    /// If it is a column itself.
    repeats: Option<Repeats>,
    gap_limit: usize,
    /// When its value last changed.
    changed: Moment,
    outage: Option<Outage>,
    #[serde(skip)]
    has_vanished: bool,
}

/// Rows in succession without a sound value.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outage {
    /// `Sound` until it is too long for chance.
    pub condition: Condition,
    pub start: Moment,
    pub end: Moment,
    pub rows: usize,
}

#[derive(Clone, Serialize, Deserialize)]
struct Absence {
    /// `None` for a mode that is not regular.
    limit: Option<usize>,
    rows: usize,
}

/// A channel whose sensor has just been found faulty.
pub struct Failure {
    /// Among the rows that are scored.
    pub row: usize,
    pub channel: usize,
    /// How long the fault has lasted.
    rows: usize,
}

/// What screening has found in some rows.
#[derive(Default)]
pub struct Screened {
    pub failures: Vec<Failure>,
    /// Whether each sensor was sound, a row after another.
    pub available: Vec<bool>,
    /// For each row, the rows since the latest start of an outage that is a fault and has not ended.
    pub youngest_fault: Vec<Option<usize>>,
    /// Each row and mode that has stayed away too long.
    pub absent: Vec<[usize; 2]>,
    /// The faults that have ended, with their sensors' places.
    pub ended: Vec<(usize, Outage)>,
}

impl Failure {
    /// Whether an alarm that has been on for so many rows is older than the fault.
    pub fn is_within_alarm(&self, alarm_rows: usize) -> bool {
        alarm_rows >= self.rows
    }
}

fn gap_limit(missing: impl ExactSizeIterator<Item = bool>) -> usize {
    let rows = missing.len();
    too_many_in_succession((missing.filter(|&missing| missing).count() + 1) as f64 / (rows + 2) as f64)
}

impl Sensor {
    /// One that is a column, with its values in the baseline if those are at hand.
    pub fn of_column(name: &str, channel: usize, baseline: Option<&[f64]>) -> Self {
        let repeats = Some(baseline.map_or(Repeats::cautious(), Repeats::fit));
        let gap_limit = baseline.map_or(CAUTIOUS_GAP, |values| gap_limit(values.iter().map(|value| value.is_nan())));
        Self { repeats, gap_limit, ..Self::of_channels(name, vec![channel], None) }
    }

    /// One whose condition the input has.
    pub fn of_channels(name: &str, channels: Vec<usize>, baseline: Option<&[Condition]>) -> Self {
        let gap_limit =
            baseline.map_or(CAUTIOUS_GAP, |own| gap_limit(own.iter().map(|&own| own == Condition::Missing)));
        Self {
            name: name.into(),
            channels,
            repeats: None,
            gap_limit,
            changed: Moment::default(),
            outage: None,
            has_vanished: false,
        }
    }

    pub fn is_column(&self) -> bool {
        self.repeats.is_some()
    }

    /// The fault that it has now.
    pub fn fault(&self) -> Option<&Outage> {
        self.outage.as_ref().filter(|outage| outage.condition != Condition::Sound)
    }

    /// This run's table lacks it, so that there is no need to wait.
    pub fn vanish(&mut self) {
        self.has_vanished = true;
    }
}

impl Absence {
    fn fit(input: &Input, channel: usize, rows: usize) -> Self {
        let absent = (0..rows).filter(|&at| input.has_values(at)).map(|at| input.values[channel][at].is_nan());
        let absent = Vec::from_iter(absent);
        let longest = absent.chunk_by(bool::eq).filter(|run| run[0]).map(<[bool]>::len).max().unwrap_or(0);
        let is_regular = (absent.iter().filter(|&&absent| !absent).count() as f64) >= REGULAR * absent.len() as f64;
        let limit = gap_limit(absent.into_iter()).max(ABSENCE_FACTOR * longest).max(SHORTEST_ABSENCE);
        Self { limit: is_regular.then_some(limit), rows: 0 }
    }
}

impl Health {
    pub fn new(sensors: Vec<Sensor>, holds_gaps: bool) -> Self {
        Self { sensors, modes: Vec::new(), holds_gaps }
    }

    /// Takes the channels for modes. The first `rows` are the baseline.
    pub fn watch_modes(&mut self, input: &Input, rows: usize) {
        self.modes = (0..input.values.len()).map(|channel| Absence::fit(input, channel, rows)).collect();
    }

    /// Forgets the rows that it has screened.
    pub fn reset(&mut self) {
        for sensor in &mut self.sensors {
            sensor.repeats.iter_mut().for_each(Repeats::reset);
            sensor.outage = None;
        }
        self.modes.iter_mut().for_each(|mode| mode.rows = 0);
    }

    /// Takes the values of faulty sensors out of the `values`, which are those of the input's rows from `first`.
    pub fn screen(
        &mut self,
        input: &Input,
        first: usize,
        moments: &[Moment],
        values: &mut [f64],
        shapes: Option<&UsualShapes>,
    ) -> Screened {
        let mut screened = Screened::default();
        for (row, (values, &moment)) in values.chunks_exact_mut(input.values.len()).zip(moments).enumerate() {
            let (mut conditions, first_sensor) = (input.conditions.iter(), screened.available.len());
            for (place, sensor) in self.sensors.iter_mut().enumerate() {
                let (condition, is_certain, earlier) = match &mut sensor.repeats {
                    Some(_) if values[sensor.channels[0]].is_nan() => (Condition::Missing, sensor.has_vanished, None),
                    Some(repeats) => {
                        let verdict = repeats.add(input.values[sensor.channels[0]][first + row]);
                        sensor.changed = if verdict.rows == 1 { moment } else { sensor.changed };
                        let condition = if verdict.is_suspect { Condition::Stuck } else { Condition::Sound };
                        (condition, verdict.is_stuck, Some((sensor.changed, verdict.rows - 1)))
                    }
                    None => {
                        let own = conditions.next().and_then(|own| own.get(first + row));
                        own.map_or((Condition::Sound, false, None), |&own| (own, own != Condition::Missing, None))
                    }
                };
                screened.available.push(condition == Condition::Sound);
                if condition == Condition::Sound {
                    let ended = sensor.outage.take().filter(|outage| outage.condition != Condition::Sound);
                    screened.ended.extend(ended.map(|outage| (place, outage)));
                    continue;
                }
                // The features of a window with a few missing samples may be sound.
                if condition != Condition::Missing {
                    sensor.channels.iter().for_each(|&channel| values[channel] = f64::NAN);
                }
                let (start, rows) = earlier.unwrap_or((moment, 0));
                let outage =
                    sensor.outage.get_or_insert(Outage { condition: Condition::Sound, start, end: moment, rows });
                (outage.end, outage.rows) = (moment, outage.rows + 1);
                if outage.condition == Condition::Sound
                    && (is_certain || outage.rows >= sensor.gap_limit && condition == Condition::Missing)
                {
                    outage.condition = condition;
                    let channels =
                        sensor.channels.iter().filter(|_| !self.holds_gaps || condition != Condition::Missing);
                    screened.failures.extend(channels.map(|&channel| Failure { row, channel, rows: outage.rows }));
                }
            }
            screened.youngest_fault.push(self.sensors.iter().filter_map(|sensor| Some(sensor.fault()?.rows)).min());
            let (available, has_any) = (&screened.available[first_sensor..], super::baseline::has_values(values));
            for (channel, (mode, value)) in self.modes.iter_mut().zip(values).enumerate() {
                let is_covered = || shapes.is_none_or(|shapes| shapes.coverage(channel, available) >= LEAST_COVERAGE);
                mode.rows = if value.is_nan() { mode.rows + usize::from(has_any && is_covered()) } else { 0 };
                screened.absent.extend(mode.limit.filter(|&limit| mode.rows >= limit).map(|_| [row, channel]));
            }
        }
        screened
    }
}
