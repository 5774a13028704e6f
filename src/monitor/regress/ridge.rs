//! Ridge regression on the columns of the trees, a quartic in the level and two harmonics of the year.
//! Unlike the trees it is smooth and can extrapolate, so their errors partly cancel.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use serde::{Deserialize, Serialize};

use super::inputs::Columns;
use super::linear::{DAYS_IN_A_YEAR, harmonics};
use crate::compute::matrix::{gram, matrix};
use crate::compute::stats::mean;
use crate::learn::prepare::Scaler;
use crate::{Error, Result};

/// The fit is O(n³) in the columns.
pub const MOST_COLUMNS: usize = 2048;
/// As a share of each term's variance. Trailing means are nearly collinear, and little is needed to steady them.
const PENALTY: f64 = 1e-3;
const BLOCK_ROWS: usize = 8192;
/// The second, third and fourth.
const POWERS: usize = 3;

#[derive(Serialize, Deserialize)]
pub struct Ridge {
    season: Option<Season>,
    intercept: f64,
    weights: Vec<f64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Season {
    /// That of the day of the year.
    column: usize,
    /// Training has covered about a year. Over less, a wave cannot be told from a drift.
    has_harmonics: bool,
}

/// Beyond the training range of -1 to 1, a power goes on along its tangent.
fn power(level: f64, exponent: i32) -> f64 {
    let within = level.clamp(-1.0, 1.0);
    within.powi(exponent) + f64::from(exponent) * within.powi(exponent - 1) * (level - within)
}

fn terms(scaler: &Scaler, columns: &[&[f64]], season: Option<Season>, rows: &[usize]) -> Mat<f64> {
    let centred = |column: usize, row: usize| 2.0 * scaler.scale(column, columns[column][row]) - 1.0;
    let (day, waves) = (season.map(|own| own.column), if season.is_some_and(|own| own.has_harmonics) { 4 } else { 0 });
    matrix(rows.len(), columns.len() + POWERS + waves, |term, out| {
        for (out, &row) in out.iter_mut().zip(rows) {
            *out = match (term.checked_sub(columns.len()), day) {
                // The day of the year jumps each January, which no structure does.
                (None, _) if Some(term) == day => 0.0,
                (None, _) => centred(term, row),
                (Some(extra @ POWERS..), Some(day)) => harmonics(columns[day][row] / DAYS_IN_A_YEAR)[extra - POWERS],
                (Some(extra), _) => power(centred(0, row), extra as i32 + 2),
            };
        }
    })
}

impl Ridge {
    pub fn fit(scaler: &Scaler, columns: Columns, targets: &[f64], rows: &[usize]) -> Result<Self> {
        let has_harmonics = columns.days_between(rows[0], rows[rows.len() - 1]) > 0.9 * DAYS_IN_A_YEAR;
        let season = columns.season().map(|column| Season { column, has_harmonics });
        let centre = mean(rows.iter().map(|&row| targets[row]));
        // With a column of ones and one of the target, the mean products hold all that the fit needs.
        let products = |block: &[usize]| {
            let mut terms = terms(scaler, columns.used(), season, block);
            let ones = terms.ncols();
            terms.resize_with(
                block.len(),
                ones + 2,
                |at, term| if term == ones { 1.0 } else { targets[block[at]] - centre },
            );
            gram(terms.as_ref()) / rows.len() as f64
        };
        let moments = rows.chunks(BLOCK_ROWS).map(products).reduce(|sum, next| sum + next).expect("there are rows");
        let count = moments.ncols() - 2;
        let penalised = Mat::from_fn(count, count, |a, b| {
            let covariance = moments[(a, b)] - moments[(a, count)] * moments[(b, count)];
            // The floor is for terms that are constant.
            if a == b { covariance * (1.0 + PENALTY) + 1e-9 } else { covariance }
        });
        let factor = penalised.llt(Side::Lower).map_err(|_| Error::Failed("the ridge model has no solution".into()))?;
        let weights = factor.solve(moments.col(count + 1).subrows(0, count));
        let intercept = centre - moments.col(count).subrows(0, count).transpose() * &weights;
        Ok(Self { season, intercept, weights: weights.iter().copied().collect() })
    }

    pub fn predict(&self, scaler: &Scaler, columns: &[&[f64]], rows: &[usize]) -> Vec<f64> {
        let (terms, mut sums) = (terms(scaler, columns, self.season, rows), vec![self.intercept; rows.len()]);
        for (term, weight) in self.weights.iter().enumerate() {
            sums.iter_mut().zip(terms.col_as_slice(term)).for_each(|(sum, value)| *sum += weight * value);
        }
        sums
    }
}

/// The trees' prediction and the ridge model's, of which the latter has the weight `share`.
pub fn blend(trees: f64, ridge: f64, share: f64) -> f64 {
    trees + share * (ridge - trees)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(30))]

        #[test]
        fn a_quartic_and_a_yearly_wave_are_recovered_for_a_later_year(
            [quartic, wave, offset] in prop::array::uniform3(-5.0..5.0_f64),
        ) {
            let days = Vec::from_iter((0..1460).map(f64::from));
            let level = Vec::from_iter(days.iter().map(|day| (day / 23.0).sin()));
            let season = Vec::from_iter(days.iter().map(|day| day % 365.0 + 1.0));
            let truth = Vec::from_iter(level.iter().zip(&season).map(|(level, day)| {
                1e3 * offset + quartic * level.powi(4) + wave * (std::f64::consts::TAU * day / 365.25).cos()
            }));
            let all = [&level[..], &season, &days];
            let (columns, rows) = (Columns::new(&all, true, false), Vec::from_iter(0..1460));
            let scaler = Scaler::fit(columns.used(), &rows[..1095]);
            let ridge = Ridge::fit(&scaler, columns, &truth, &rows[..1095]).unwrap();
            for (found, truth) in ridge.predict(&scaler, columns.used(), &rows[1095..]).iter().zip(&truth[1095..]) {
                prop_assert!((found - truth).abs() < 0.01 * (quartic.abs() + wave.abs()), "{found} {truth}");
            }
        }
    }
}
