//! The paper's detectors: the Mahalanobis distance outside the main components, on an EWMA chart.
//! NLRMC cleans each row first.

use std::collections::BTreeSet;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::gaussian::{Gaussian, apply, dot};
use super::health::Failure;
use super::{DetectMethod, DetectOptions, Reading};
use crate::compute::matrix::{centred, singular_axes};
use crate::compute::stats::{deviation, extent, mean};
use crate::monitor::nlrmc::{Effort, Window};
use crate::{Result, Watch};

#[derive(Clone, Copy, Default)]
pub struct SolverWork {
    pub iterations: usize,
    /// Windows in which the solver stopped before it met its tolerance.
    pub unconverged: usize,
}

const EFFORT: Effort = Effort { tolerance: 1e-4, most_iterations: 500, adapting_iterations: 0 };
const USUAL_VARIANCE_SHARE: f64 = 0.9;
const USUAL_BETA: f64 = 0.2;
const USUAL_RHO: f64 = 5.0;
/// Below this share of the largest singular value, a direction holds only the solver's error.
const NEGLIGIBLE: f64 = 1e-4;

#[derive(Clone, Serialize, Deserialize)]
pub struct Projection {
    /// With none, rows that have gaps are skipped.
    window: Option<Window>,
    mean: Vec<f64>,
    /// The inverse of the covariance, without the main components.
    metric: Vec<f64>,
    /// The mean distance in the baseline, and the widest that the limits get.
    centre: f64,
    reach: f64,
    beta: f64,
    average: f64,
    /// The weight that the starting value still has in the average.
    memory: f64,
    /// The channels whose sensors are faulty. They count as what the others predict.
    #[serde(default)]
    left_out: BTreeSet<usize>,
    /// The rows for which the alarm has been on.
    #[serde(default)]
    alarm_rows: usize,
    /// In this run.
    #[serde(skip)]
    pub work: SolverWork,
}

impl Projection {
    /// The inner error is the baseline's fault.
    pub fn fit(
        baseline: &[f64],
        spreads: &[f64],
        options: &DetectOptions,
        watch: &Watch,
    ) -> Result<Result<Self, String>> {
        let (size, count) = (spreads.len(), baseline.len() / spreads.len());
        let solved = |rows: usize| {
            let cell = |row, channel| [baseline[(count - rows + row) * size + channel], 0.0];
            let mut window = Window::new([rows, size], cell, spreads, options.lambda);
            if options.lambda.is_none() {
                window.protect_gappy_channels();
            }
            window.solve(&mut window.workspace(), EFFORT, watch).map(|_| window)
        };
        let (rows, window) = match (options.method(), options.window) {
            (DetectMethod::Nlrmc, Some(rows)) if !(2 * size..=count).contains(&rows) => {
                return Ok(Err(format!("‹window› must be from {} to the baseline's {count} rows", 2 * size)));
            }
            (DetectMethod::Nlrmc, rows) => {
                let whole = solved(count)?;
                (whole.low_rank_matrix(), Some(rows.filter(|&rows| rows < count).map_or(Ok(whole), solved)?))
            }
            _ => {
                let whole: Vec<_> =
                    baseline.chunks_exact(size).filter(|row| row.iter().all(|value| !value.is_nan())).collect();
                if whole.len() < super::least_rows(size) {
                    return Ok(Err(format!(
                        "this method uses only rows with no gaps, and the baseline has {} of those",
                        whole.len()
                    )));
                }
                (Mat::from_fn(whole.len(), size, |row, channel| whole[row][channel]), None)
            }
        };
        let centres: Vec<_> = (0..size).map(|channel| mean(rows.col_as_slice(channel).iter().copied())).collect();
        let rows = centred(&rows, &centres);
        let (values, axes) = singular_axes(&rows)?;
        let share = if options.method() == DetectMethod::Mahalanobis {
            0.0
        } else {
            options.variance.unwrap_or(USUAL_VARIANCE_SHARE)
        };
        let held = |count: usize| values[..count].iter().map(|value| value * value).sum::<f64>();
        let real = values.iter().filter(|&&value| value > NEGLIGIBLE * values[0]).count();
        if real == 0 {
            return Ok(Err("nothing of the baseline is left in the low-rank part; raise ‹lambda›".into()));
        }
        let first = (0..real - 1).find(|&count| held(count) >= share * held(size)).unwrap_or(real - 1);
        let degrees = (rows.nrows() as f64 - 1.0).sqrt();
        let whitener = Mat::from_fn(size, real - first, |channel, axis| {
            axes[(channel, first + axis)] * degrees / values[first + axis]
        });
        let distances: Vec<_> = (&rows * &whitener).row_iter().map(|row| row.norm_l2()).collect();
        let (centre, beta) = (mean(distances.iter().copied()), options.beta.unwrap_or(USUAL_BETA));
        Ok(Ok(Self {
            window,
            mean: centres,
            metric: (&whitener * whitener.transpose()).col_iter().flat_map(|column| column.iter().copied()).collect(),
            centre,
            reach: options.rho.unwrap_or(USUAL_RHO) * deviation(&distances) * (beta / (2.0 - beta)).sqrt(),
            beta,
            average: centre,
            memory: 1.0,
            left_out: BTreeSet::new(),
            alarm_rows: 0,
            work: SolverWork::default(),
        }))
    }

    pub fn has_window(&self) -> bool {
        self.window.is_some()
    }

    /// Forgets the rows that it has scored, but for those in its window.
    pub fn reset(&mut self) {
        (self.average, self.memory, self.alarm_rows) = (self.centre, 1.0, 0);
        self.left_out.clear();
    }

    /// A distribution with no bound along the main components.
    pub fn distribution(&self) -> Gaussian {
        let mut precision = self.metric.clone();
        let ridge = 1e-6 * extent(precision.iter().copied())[1];
        precision.iter_mut().step_by(self.mean.len() + 1).for_each(|value| *value += ridge);
        Gaussian::new(self.mean.clone(), precision)
    }

    pub fn score(&mut self, rows: &[f64], failures: &[Failure], watch: &Watch) -> Result<Vec<Reading>> {
        let (mut workspace, mut pull) = (self.window.as_ref().map(Window::workspace), vec![0.0; self.mean.len()]);
        let mut readings = Vec::with_capacity(rows.len() / pull.len());
        let (distribution, mut failures) = (self.distribution(), failures.iter().peekable());
        for (at, row) in rows.to_vec().chunks_exact_mut(pull.len()).enumerate() {
            // The evidence for an alarm must not go with its sensor.
            while let Some(failure) = failures.next_if(|failure| failure.row == at) {
                self.left_out.extend((!failure.is_within_alarm(self.alarm_rows)).then_some(failure.channel));
            }
            self.left_out.retain(|&channel| row[channel].is_nan());
            if let Some((window, workspace)) =
                self.window.as_mut().zip(workspace.as_mut()).filter(|_| row.iter().any(|value| !value.is_nan()))
            {
                let place = window.push(row);
                let convergence = window.solve(workspace, EFFORT, watch)?;
                self.work.iterations += convergence.iterations;
                self.work.unconverged += usize::from(!convergence.converged);
                row.iter_mut().enumerate().for_each(|(channel, value)| *value = window.low_rank(place, channel));
            }
            self.left_out.iter().for_each(|&channel| row[channel] = f64::NAN);
            let gaps = row.iter().filter(|value| value.is_nan()).count();
            let is_judged = gaps == self.left_out.len() && gaps < row.len();
            if is_judged {
                if gaps > 0 {
                    distribution.fill(row);
                }
                row.iter_mut().zip(&self.mean).for_each(|(value, mean)| *value -= mean);
                apply(&self.metric, row, &mut pull);
                self.average += self.beta * (dot(row, &pull).max(0.0).sqrt() - self.average);
                self.memory *= 1.0 - self.beta;
            }
            let reach = self.reach * (1.0 - self.memory * self.memory).sqrt();
            let (indicator, lower, upper) = (self.average, self.centre - reach, self.centre + reach);
            // Fewer channels lie nearer.
            let lower = if self.left_out.is_empty() { lower } else { lower.min(0.0) };
            let alarm = indicator < lower || indicator > upper;
            self.alarm_rows = if alarm { self.alarm_rows + 1 } else { 0 };
            readings.push(Reading { indicator, lower, upper, alarm, is_judged });
        }
        Ok(readings)
    }
}
