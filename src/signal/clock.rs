//! The rate that timestamps imply, and the places where they break from it.

use crate::compute::stats::mean;
use crate::io::read::calendar::SECOND;
use crate::io::read::{CLOCK_DRIFT, Reading, fault, nominal_rate};

/// A stretch this long whose pace is off by over [`RATE_CHANGE`] has another rate, not jitter.
const PACE_SAMPLES: u64 = 4096;
const RATE_CHANGE: f64 = 0.02;

/// Follows a recording's timestamps. All times are in nanoseconds.
#[derive(Clone, Debug)]
pub struct Clock {
    period: f64,
    /// How far off the stamps' rounding and jitter may leave the period, relatively.
    precision: f64,
    /// The step to which the stamps are rounded, if that is over half a period; otherwise zero.
    tick: f64,
    last: Option<i64>,
    /// Samples since the stamp last changed, and whether the stretch began among them.
    unchanged: u32,
    first_tick: bool,
    /// How late the last stamp was against a smoothed clock.
    lateness: i64,
    /// The time and the count of samples since the pace was last checked.
    pace: (i64, u64),
}

impl Clock {
    /// From the first stamps of a recording.
    pub fn estimate(times: &[i64]) -> Reading<Self> {
        let steps: Vec<i64> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        if let Some(&step) = steps.first().filter(|&&first| first > 0 && steps.iter().all(|&step| step == first)) {
            return Ok(Self::new(step as f64, 0.0));
        }
        let mut forward: Vec<_> = steps.iter().copied().filter(|&step| step > 0).collect();
        if 2 * forward.len() <= steps.iter().filter(|&&step| step != 0).count() {
            fault!(
                "its times do not advance, so they give no rate; to do without them, give ‹time_column› none and ‹rate›"
            );
        }
        let middle = (forward.len() - 1) / 2;
        let median = *forward.select_nth_unstable(middle).1;
        let (period, tick) =
            coarser_than_samples(&steps, median).or_else(|| rounded_to_ticks(&steps, median)).unwrap_or_else(|| {
                let usual = |around: f64| {
                    mean(steps.iter().map(|&step| step as f64).filter(|step| (step - around).abs() <= around / 2.0))
                };
                (usual(usual(median as f64)), 0.0)
            });
        let mut trial = Self::new(period, tick);
        let breaks = times.iter().filter(|&&time| trial.breaks_at(time).unwrap_or(false)).count();
        if !period.is_finite() || (breaks > 1 && 5 * breaks > forward.len()) {
            let seconds = |step: Option<&i64>| *step.unwrap_or(&0) as f64 / SECOND as f64;
            let (least, most) = (seconds(steps.iter().min()), seconds(steps.iter().max()));
            fault!(
                "the sampling is uneven, with steps from {least} to {most} s; resample it, or give ‹time_column› none and ‹rate›"
            );
        }
        // Each unbroken stretch is timed by its two ends. Where samples share stamps, their count is off by one at most.
        let (whole, limit) = (period.round() as i64, (period.max(tick) / 2.0) as u64);
        let errors = steps.iter().map(|step| step.abs_diff(whole)).filter(|&error| error <= limit);
        let (jitter, timed) = errors.fold((0, 0), |(most, count), error| (error.max(most), count + 1));
        let (grain, timed) = match tick {
            0.0 => (2.0 * jitter as f64, f64::from(timed) * period),
            _ => (tick.min(period), (steps.len() as f64 * period - 2.0 * tick).max(tick)),
        };
        Ok(Self { precision: grain * (1.0 + breaks as f64).sqrt() / timed, ..Self::new(period, tick) })
    }

    /// The nearest usual rate, as far as the stamps' precision or a clock's drift explains the difference.
    pub fn nominal_rate(&self) -> f64 {
        nominal_rate(SECOND as f64 / self.period, self.precision.max(CLOCK_DRIFT))
    }

    fn new(period: f64, tick: f64) -> Self {
        Self { period, precision: 0.0, tick, last: None, unchanged: 0, first_tick: true, lateness: 0, pace: (0, 0) }
    }

    /// Takes the next stamp, and says whether a gap, a repeat or a backward step comes before it.
    #[inline]
    pub fn breaks_at(&mut self, time: i64) -> Reading<bool> {
        let Some(last) = self.last.replace(time) else {
            self.pace = (time, 0);
            return Ok(false);
        };
        let step = (time - last) as f64;
        let broken =
            if self.tick > self.period { self.breaks_between_ticks(step) } else { self.breaks_in_jitter(time - last) };
        self.pace.1 += 1;
        if broken {
            (self.unchanged, self.first_tick, self.lateness, self.pace) = (0, true, 0, (time, 0));
        } else if self.pace.1 == PACE_SAMPLES {
            self.check_pace(time)?;
        }
        Ok(broken)
    }

    /// One stamp that is merely late or early is followed by one back on the smoothed clock.
    #[inline]
    fn breaks_in_jitter(&mut self, step: i64) -> bool {
        let (error, allowed) = (step.wrapping_sub(self.period as i64), (self.period / 2.0).max(self.tick) as u64);
        let late = self.lateness.wrapping_add(error);
        self.lateness = late - (late >> 3);
        step <= 0 || (error.unsigned_abs() > allowed && late.unsigned_abs() > allowed)
    }

    /// Takes the leading stamps that need no closer look, as nearly all do, and says how many.
    pub fn take_steady(&mut self, times: &[i64]) -> usize {
        let Some(mut last) = self.last.filter(|_| self.tick <= self.period) else { return 0 };
        let times = &times[..times.len().min((PACE_SAMPLES - 1 - self.pace.1) as usize)];
        // Stamps that a program has counted out are exact, and leave a clock with no lateness as it is.
        let period = self.period as i64;
        let exact = |times: &[i64]| {
            times.iter().zip(&times[1..]).fold((times[0] - last) ^ period, |bits, (a, b)| bits | ((b - a) ^ period))
                == 0
        };
        let (mut clock, mut taken) = (self.clone(), 0);
        if self.lateness == 0 && period > 0 && !times.is_empty() && exact(times) {
            (last, taken) = (times[times.len() - 1], times.len());
        }
        for &time in &times[taken..] {
            if clock.breaks_in_jitter(time - last) {
                break;
            }
            (last, taken, self.lateness) = (time, taken + 1, clock.lateness);
        }
        (self.last, self.pace.1) = (Some(last), self.pace.1 + taken as u64);
        taken
    }

    /// Several samples share each stamp, so it is their number that shows a loss or a repeat.
    fn breaks_between_ticks(&mut self, step: f64) -> bool {
        self.unchanged += 1;
        let surplus = f64::from(self.unchanged) - self.tick / self.period;
        let allowed = 1.0 + 0.01 * self.tick / self.period;
        if step == 0.0 {
            return surplus + 1.0 > allowed;
        }
        let too_few = !self.first_tick && surplus < -allowed;
        (self.unchanged, self.first_tick) = (0, false);
        too_few || (step - self.tick).abs() > self.tick / 2.0
    }

    /// Call this at the end too.
    pub fn check_pace(&mut self, time: i64) -> Reading<()> {
        let (elapsed, expected) = ((time - self.pace.0) as f64, self.pace.1 as f64 * self.period);
        if (elapsed - expected).abs() > RATE_CHANGE * expected + 16.0 * self.period + self.tick {
            let (before, after) = (SECOND as f64 / self.period, SECOND as f64 * self.pace.1 as f64 / elapsed);
            fault!("the rate changes within the file, between {before:.4} and {after:.4} Hz; split it there");
        }
        self.pace = (time, 0);
        Ok(())
    }
}

/// Clocks round to a power of ten of seconds, or to minutes.
fn is_tick(step: i64) -> bool {
    let near = |round: f64| (step as f64 / round - 1.0).abs() < 1e-3;
    near(10f64.powf((step as f64).log10().round())) || near(60e9)
}

/// The period and tick of stamps that repeat because the samples come faster than the clock ticks.
fn coarser_than_samples(steps: &[i64], tick: i64) -> Option<(f64, f64)> {
    let is_one_tick = |step: i64| (step - tick).abs() <= tick / 2;
    let runs = steps.split_inclusive(|&step| step != 0).skip(1).filter(|run| is_one_tick(run[run.len() - 1]));
    let mut counts: Vec<_> = runs.map(<[i64]>::len).collect();
    // One stuck stretch is a fault. Rounding repeats stamps all along.
    let repeating = counts.iter().filter(|&&count| count > 1).count();
    if !is_tick(tick) || repeating == 0 || 50 * repeating < counts.len() || (repeating < 3 && repeating < counts.len())
    {
        return None;
    }
    let middle = counts.len() / 2;
    let usual = *counts.select_nth_unstable(middle).1;
    let per_tick =
        mean(counts.iter().filter(|count| count.abs_diff(usual) <= 1 + usual / 100).map(|&count| count as f64));
    (per_tick > 1.0).then_some((tick as f64 / per_tick, tick as f64))
}

/// The period and tick of stamps whose steps are one or two ticks, in the even pattern that rounding gives.
fn rounded_to_ticks(steps: &[i64], median: i64) -> Option<(f64, f64)> {
    let tick = [median, median / 2].into_iter().find(|&tick| tick > 0 && is_tick(tick))?;
    let ticks = |step: i64| (step + tick / 2) / tick;
    let rarer = 3 - ticks(median);
    let places: Vec<_> = (0..steps.len())
        .filter(|&at| ticks(steps[at]) == rarer && (steps[at] - rarer * tick).abs() <= tick / 100)
        .collect();
    let spacing = steps.len() as f64 / places.len() as f64;
    let even = places.windows(2).filter(|pair| ((pair[1] - pair[0]) as f64 - spacing).abs() < 1.5).count();
    let period = mean(steps.iter().filter(|&&step| (1..=2).contains(&ticks(step))).map(|&step| step as f64));
    (places.len() >= 8 && spacing <= 50.0 && 10 * even >= 8 * places.len()).then_some((period, tick as f64))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The nominal rate, and the rows before which the stamps break.
    fn follow(seconds: impl IntoIterator<Item = f64>) -> Result<(f64, Vec<usize>), String> {
        let times: Vec<_> = seconds.into_iter().map(|time| (time * 1e9).round() as i64).collect();
        let mut clock = Clock::estimate(&times[..times.len().min(10_000)]).map_err(|fault| fault.0.to_string())?;
        let mut breaks = Vec::new();
        for (row, &time) in times.iter().enumerate() {
            breaks.extend(clock.breaks_at(time).map_err(|fault| fault.0.to_string())?.then_some(row));
        }
        Ok((clock.nominal_rate(), breaks))
    }

    fn at(rate: f64, samples: impl IntoIterator<Item = usize>) -> impl Iterator<Item = f64> {
        samples.into_iter().map(move |sample| sample as f64 / rate)
    }

    #[test]
    fn gaps_repeats_and_backward_steps_break() {
        let samples = (0..100).chain(101..200).chain(199..300).chain(250..400);
        assert_eq!(follow(at(100.0, samples)), Ok((100.0, vec![100, 199, 300])));
        assert_eq!(follow(at(100.0, (0..100).chain([99; 50]).chain(150..900))).unwrap().1.len(), 51);
    }

    #[test]
    fn rounded_stamps_give_the_true_rate_and_still_show_a_gap() {
        for (rate, tick) in
            [(128.0, 1e-3), (512.0, 1e-3), (800.0, 1e-3), (1024.0, 1e-3), (2048.0, 1e-3), (200.0, 0.01), (100.0, 1.0)]
        {
            let times = at(rate, (37..5000).chain(5400..20_000)).map(|time| (time / tick + 1e-6).floor() * tick);
            assert_eq!(follow(times), Ok((rate, vec![4963])), "{rate} Hz rounded to {tick} s");
        }
    }

    #[test]
    fn uneven_or_changing_sampling_is_refused() {
        assert!(follow([1.0, 2.0, 4.0, 7.0, 8.0].map(|day| day * 86_400.0)).unwrap_err().contains("uneven"));
        assert!(follow([5.0; 20]).unwrap_err().contains("do not advance"));
        let faster = at(100.0, 0..20_000).chain(at(128.0, 25_600..40_000));
        assert!(follow(faster).unwrap_err().contains("the rate changes"));
    }

    #[test]
    fn the_rate_is_a_usual_one_only_as_far_as_the_stamps_or_a_clocks_drift_explain() {
        for (rate, tick, rows, found) in [
            (4096.0, 1e-9, 400, 4096.0),
            (51_200.0 / 31.0, 1e-6, 600, 51_200.0 / 31.0),
            (100.01, 1e-6, 9000, 100.0),
            (100.05, 1e-6, 9000, 100.05),
            (100.05, 1e-3, 9000, 100.05),
            (1024.0, 1e-3, 300, 1024.0),
            (416.0, 1e-3, 3000, 416.0),
        ] {
            let measured = follow(at(rate, 0..rows).map(|time| (time / tick).round() * tick)).unwrap().0;
            assert!((measured / found - 1.0).abs() < 2e-5, "{rate}: {measured}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(32))]

        #[test]
        fn jitter_is_no_break_but_a_lost_sample_is(jitter in prop::collection::vec(-0.22..0.22, 3000), lost in 10..2990usize) {
            let times = jitter.iter().enumerate().filter(|&(i, _)| i != lost).map(|(i, late)| (i as f64 + late) / 250.0);
            prop_assert_eq!(follow(times), Ok((250.0, vec![lost])));
        }
    }
}
