//! Covariance-driven stochastic subspace identification (SSI-cov) of one octave, with canonical weighting.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use num_complex::{Complex32, Complex64};

use super::signal::{Signal, whitener, widened};
use crate::modal::mode::mac;

/// The mixes of the channels that enter the model.
const REFERENCES: usize = 8;
/// They are those with the most correlation at these lags, and so with the sharpest peaks.
const SHARP_LAGS: std::ops::Range<usize> = 2..10;
/// Of the Hankel matrix: references times lags.
const MOST_ROWS: usize = 40;
const FEWEST_ROWS: usize = 12;
const BINS_PER_ROW: usize = 16;
/// A noise floor, so that very clean records do not split their modes.
const RIDGE: f64 = 0.02;
/// The top order is this far above the number of significant canonical correlations.
const SPARE_ORDERS: usize = 5;
const ORDERS_TRIED: usize = 6;
/// The least coherence of a pole's past and future, over what noise reaches.
pub const LEAST_STRENGTH: f64 = 1.15;

pub struct StateSpace {
    /// References by directions.
    pub mix: Mat<Complex64>,
    pub lags: usize,
    /// Its leading blocks are the state matrices of the lower orders.
    transition: Mat<Complex64>,
    /// The state, from the references' next and from their latest `lags` samples.
    from_future: Mat<Complex64>,
    from_past: Mat<Complex64>,
    /// The canonical correlations, over what noise reaches.
    correlations: Vec<f64>,
}

pub struct Pole {
    pub value: Complex64,
    pub order: usize,
    pub strength: f64,
    /// The eigenvectors, with zeros up to the top order.
    left: Vec<Complex64>,
    right: Vec<Complex64>,
}

impl StateSpace {
    /// `present` is the share of the window that has samples.
    pub fn fit(signal: &Signal, present: f64) -> Option<Self> {
        let samples = signal.octave.bins() as f64 * present;
        let references = signal.directions().min(REFERENCES);
        let lags = ((samples as usize / BINS_PER_ROW).clamp(FEWEST_ROWS, MOST_ROWS) / references).max(3);
        let weights = signal.lag_weights((2 * lags + 1).max(SHARP_LAGS.end));
        let correlations = signal.sums(weights.subcols(0, 2 * lags + 1));
        let mix = choose_references(signal, &weights, &correlations[0])?;
        let correlations: Vec<_> = correlations.iter().map(|matrix| &mix * matrix * mix.adjoint()).collect();

        let (references, rows) = (mix.nrows(), lags * mix.nrows());
        let blocks = |lag: fn(isize, isize) -> isize| {
            Mat::from_fn(rows, rows, |row, column| {
                let lag = lag((row / references) as isize, (column / references) as isize);
                let (matrix, row, column) = (&correlations[lag.unsigned_abs()], row % references, column % references);
                if lag < 0 { matrix[(column, row)].conj() } else { matrix[(row, column)] }
            })
        };
        let (future, past) = (inverse_root(blocks(|i, j| i - j))?, inverse_root(blocks(|i, j| j - i))?);
        let hankel = &future * blocks(|i, j| i + j + 1) * past.adjoint();
        // Its singular values are at most 1, so its Gram matrix loses nothing that matters.
        let eigen = (&hankel * hankel.adjoint()).self_adjoint_eigen(Side::Lower).ok()?;
        let square = |rank: usize| eigen.S()[rows - 1 - rank].re.max(1e-12);
        // The largest squared canonical correlation of pure noise, by Wachter's law.
        let share = (rows as f64 / samples).min(0.5);
        let noise = 4.0 * share * (1.0 - share);
        let order = ((0..rows).take_while(|&rank| square(rank) > noise).count() + SPARE_ORDERS).min(3 * rows / 5);
        let axes = |power: f64| {
            let scales: Vec<_> = (0..order).map(|rank| square(rank).powf(power)).collect();
            Mat::from_fn(order, rows, |rank, row| eigen.U()[(row, rows - 1 - rank)].conj() * scales[rank])
        };
        let (from_future, from_past) = (axes(-0.25) * future, axes(-0.75) * hankel * past);
        let transition = &from_future * blocks(|i, j| i + j + 2) * from_past.adjoint();
        let correlations = (0..order).map(|rank| (square(rank) / noise).sqrt()).collect();
        transition.is_all_finite().then_some(Self { mix, lags, transition, from_future, from_past, correlations })
    }

    pub fn top_order(&self) -> usize {
        self.correlations.len()
    }

    pub fn poles(&self, order: usize) -> Vec<Pole> {
        let Ok(eigen) = self.transition.submatrix(0, 0, order, order).eigen() else { return Vec::new() };
        let (right, left) = (eigen.U(), eigen.U().partial_piv_lu().inverse());
        let padded = |entry: &dyn Fn(usize) -> Complex64| -> Vec<_> {
            (0..self.top_order()).map(|at| if at < order { entry(at) } else { Complex64::ZERO }).collect()
        };
        let variance = |vector: &[Complex64]| -> f64 {
            vector.iter().zip(&self.correlations).map(|(entry, correlation)| entry.norm_sqr() / correlation).sum()
        };
        let pole = |number: usize| {
            let (left, right) = (padded(&|at| left[(number, at)]), padded(&|at| right[(at, number)]));
            // It collapses when a high order splits a mode in two.
            let strength = (variance(&left) * variance(&right)).sqrt().recip();
            Pole { value: eigen.S()[number], order, strength, left, right }
        };
        (0..order).map(pole).collect()
    }

    /// One pole for each cluster of strong poles that two orders or more agree on.
    pub fn stable_poles(&self, is_sought: impl Fn(Complex64) -> bool) -> Vec<Pole> {
        // No pole is stronger than the largest canonical correlation.
        if self.correlations.first().is_none_or(|&largest| largest <= LEAST_STRENGTH) {
            return Vec::new();
        }
        let lower = |&order: &usize| Some(order.checked_sub(2)?.min(4 * order / 5)).filter(|&order| order > 0);
        let orders = std::iter::successors(Some(self.top_order()), lower).take(ORDERS_TRIED);
        let mut poles: Vec<_> = orders.flat_map(|order| self.poles(order)).collect();
        poles.retain(|pole| pole.strength > LEAST_STRENGTH && is_sought(pole.value));
        // Low orders are biased, and high ones split modes.
        let merit = |pole: &Pole| pole.strength * (pole.order as f64).sqrt();
        poles.sort_by(|a, b| merit(a).total_cmp(&merit(b)));
        let mut stable = Vec::new();
        while let Some(best) = poles.pop() {
            let cluster: Vec<_> = poles.extract_if(.., |other| best.is_near(other)).collect();
            if cluster.iter().any(|other| other.order != best.order) {
                stable.push(best);
            }
        }
        stable
    }

    /// Two filters of the references that estimate a pole's modal coordinate, from the future and from the past.
    /// Each has the references' weights for one lag after another.
    pub fn filters(&self, pole: &Pole) -> [Vec<Complex64>; 2] {
        let (left, right) = (faer::RowRef::from_slice(&pole.left), faer::RowRef::from_slice(&pole.right));
        [left * &self.from_future, right.conjugate() * &self.from_past].map(|row| row.iter().copied().collect())
    }
}

impl Pole {
    /// Within the half-power width, and with a like state vector.
    fn is_near(&self, other: &Self) -> bool {
        let decay = self.value.norm().ln().abs().max(other.value.norm().ln().abs());
        (self.value / other.value).ln().norm() / (decay + 0.01) + 2.0 * (1.0 - mac(&self.right, &other.right)) < 1.0
    }
}

fn choose_references(signal: &Signal, weights: &Mat<Complex32>, covariance: &Mat<Complex64>) -> Option<Mat<Complex64>> {
    let white = whitener(covariance.as_ref(), 0.0)?;
    let (size, octave) = (white.nrows(), signal.octave);
    if size <= REFERENCES {
        return Some(white);
    }
    // The margins are faded out, since their modes belong to other octaves.
    let (start, end) = (octave.first as f64, (octave.first + octave.bins()) as f64);
    let fade = |cell: usize| {
        let bin = start + octave.middle(cell);
        ((bin - start) / (octave.low - start)).min((end - bin) / (end - octave.high).max(1.0)).min(1.0)
    };
    let fades: Vec<_> = (0..octave.cells).map(|cell| fade(cell) as f32).collect();
    let faded =
        Mat::from_fn(octave.cells, SHARP_LAGS.len(), |cell, at| weights[(cell, SHARP_LAGS.start + at)] * fades[cell]);
    let mut sharpness = Mat::<Complex64>::zeros(size, size);
    for (sum, weights) in signal.sums(faded.as_ref()).iter().zip(faded.col_iter()) {
        let mut correlation = &white * sum * white.adjoint();
        let of_noise = widened(weights.sum()) / octave.cells as f64;
        (0..size).for_each(|at| correlation[(at, at)] -= of_noise);
        sharpness += &correlation * correlation.adjoint() + correlation.adjoint() * &correlation;
    }
    let eigen = sharpness.self_adjoint_eigen(Side::Lower).ok()?;
    Some(eigen.U().subcols(size - REFERENCES, REFERENCES).adjoint() * white)
}

/// The inverse of the Cholesky factor.
fn inverse_root(mut covariance: Mat<Complex64>) -> Option<Mat<Complex64>> {
    let size = covariance.nrows();
    (0..size).for_each(|at| covariance[(at, at)] += RIDGE);
    let mut inverse = Mat::identity(size, size);
    covariance.llt(Side::Lower).ok()?.L().solve_lower_triangular_in_place(&mut inverse);
    Some(inverse)
}
