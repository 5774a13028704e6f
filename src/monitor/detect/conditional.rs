//! The default detector. Each channel is predicted from the others, which takes out whatever moves them together, such
//! as the weather. Where the weather is measured, its effect is taken out first.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Reading;
use super::baseline::{Baseline, Residuals, Rows, Training};
use super::ewma::{Ewma, slow_share};
use super::gaussian::Scratch;
use super::health::Failure;
use crate::{Result, Watch};

/// Above the root of the channels: the levels at which an alarm starts and ends.
const MARGINS: [f64; 2] = [3.5, 1.0];
/// So many rows in succession with a channel far outside its range raise an alarm at once.
const GROSS_ROWS: u8 = 3;
/// What the weather leaves of slow noise swings only a few times in a baseline, and its range there is too narrow. The
/// bounds widen by this many times the square of the share of the noise that is slow.
const WIDENING_FOR_SLOW_NOISE: f64 = 3.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Conditional {
    pub baseline: Baseline,
    /// Of the channels alone, and with the weather's effect taken out.
    charts: Vec<Ewma>,
    /// The indicator at which an alarm starts, and that at which it ends.
    levels: [f64; 2],
    /// The rows for which the alarm has been on.
    alarm_rows: usize,
    /// For each channel, its latest values in succession that were far outside its range.
    gross: Vec<u8>,
}

impl Conditional {
    /// `reduced` channels were picked from many.
    pub fn fit(rows: Rows, reduced: bool, watch: &Watch) -> Result<Self> {
        let training = Training::new(rows, reduced);
        let mut baseline = training.fit(watch)?;
        let held_out = training.held_out(&baseline, watch)?;
        if let Some(given_weather) = held_out.get(1) {
            baseline.widen_bounds(
                1.0 + WIDENING_FOR_SLOW_NOISE * slow_share(&given_weather.standardised, rows.size).powi(2),
            );
        }
        let charts = held_out.into_par_iter().zip(baseline.regimes()).enumerate();
        let calibrate = |(chart, (own, regimes)): (usize, (Residuals, _))| {
            Ewma::calibrate(own.standardised, &own.weights, regimes, reduced, chart > 0)
        };
        let levels = MARGINS.map(|margin| (rows.size as f64).sqrt() + margin);
        Ok(Self::new(baseline.clone(), charts.map(calibrate).collect::<Result<_>>()?, levels, false))
    }

    pub fn new(baseline: Baseline, charts: Vec<Ewma>, levels: [f64; 2], alarm: bool) -> Self {
        Self { gross: vec![0; baseline.size()], baseline, charts, levels, alarm_rows: alarm.into() }
    }

    /// Forgets the rows that it has scored.
    pub fn reset(&mut self) {
        self.charts.iter_mut().for_each(Ewma::reset);
        self.gross.fill(0);
        self.alarm_rows = 0;
    }

    /// The `failures` of sensors, and those of the weather station, are in the order of their rows.
    pub fn score(&mut self, rows: Rows, failures: &[Failure], stuck_weather: &[[usize; 2]]) -> Vec<Reading> {
        let (residuals, mut failures) = (self.baseline.residuals(rows), failures.iter().peekable());
        let mut scratch: [[Scratch; 2]; 2] = Default::default();
        let mut stuck_weather = stuck_weather.iter().peekable();
        let read = |row: usize| {
            while let Some(failure) = failures.next_if(|failure| failure.row == row) {
                // The evidence for an alarm that is older than the fault must not go with its sensor.
                if !failure.is_within_alarm(self.alarm_rows) {
                    self.charts.iter_mut().for_each(|chart| chart.leave_out(failure.channel));
                    self.gross[failure.channel] = 0;
                }
            }
            while let Some(&[_, stuck_rows]) = stuck_weather.next_if(|stuck| stuck[0] == row) {
                // What a stuck thermometer has failed to explain is no evidence.
                if self.alarm_rows <= stuck_rows {
                    self.charts[1..].iter_mut().for_each(Ewma::reset);
                }
            }
            self.charts.iter_mut().zip(&residuals).for_each(|(chart, own)| chart.add(own.row(row), own.weights[row]));
            let judge = residuals.iter().rposition(|own| own.has_values(row));
            let best = judge.unwrap_or(residuals.len() - 1);
            let is_on = self.alarm_rows > 0;
            let mut of_chart =
                |chart: usize| self.charts[chart].indicator(residuals[chart].weights[row], is_on, &mut scratch[chart]);
            let mut indicator = of_chart(best);
            // An alarm that only the weather shows does not end in a gap of the weather.
            if is_on && best + 1 < residuals.len() {
                indicator = indicator.max(of_chart(best + 1));
            }
            let own = &residuals[best];
            for ((count, value), &is_far) in self.gross.iter_mut().zip(own.row(row)).zip(own.gross_in(row)) {
                *count = if value.is_nan() { *count } else { u8::from(is_far) * (*count + 1).min(GROSS_ROWS) };
            }
            let upper = self.levels[usize::from(is_on)];
            if self.gross.contains(&GROSS_ROWS) {
                indicator = indicator.max(self.levels[0] + 1.0);
                // The weather leaves a range only a few deviations wide. Values near its edge would switch the alarm on
                // and off until the average has caught up.
                let gross = own.row(row).iter().zip(&self.gross).enumerate().filter(|own| *own.1.1 == GROSS_ROWS);
                for (channel, (&residual, _)) in gross.filter(|_| best > 0) {
                    self.charts[best].catch_up(channel, residual);
                }
            }
            let alarm = indicator > upper && (is_on || judge.is_some());
            self.alarm_rows = if alarm { self.alarm_rows + 1 } else { 0 };
            let indicator = if alarm { indicator } else { indicator.min(upper) };
            Reading { indicator, lower: 0.0, upper, alarm, is_judged: judge.is_some() }
        };
        (0..rows.count()).map(read).collect()
    }
}
