//! The dual problem of two classes, by sequential minimal optimisation on working sets.
//!
//! The unknowns are signed weights that sum to zero. A row's slope is its sign less its decision value without the
//! bias. At the optimum no weight that can rise has a higher slope than one that can fall.

use faer::Mat;
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::kernel::{Kernel, Points, norms};
use crate::compute::simd::{WIDEST, counting_from, load, store};
use crate::{Result, Watch};

/// The difference in slopes at which to stop, as in LIBSVM.
const TOLERANCE: f64 = 1e-3;
/// Up to this many rows, all kernel values are kept: 64 MB. Beyond, those of each working set are made anew.
const MOST_KEPT_ROWS: usize = 4096;
const LARGEST_WORKING_SET: usize = 1024;
const BLOCK: usize = 128;
const MOST_STEPS: usize = 10_000_000;

pub struct Solver {
    kernel: Kernel,
    x: Mat<f64>,
    norms: Vec<f64>,
    /// Empty if there are too many rows.
    kept: Vec<f32>,
    signs: Vec<f64>,
    cost: f64,
    pub weights: Vec<f64>,
    slopes: Vec<f64>,
}

impl Solver {
    /// The first `positives` rows are of the one class.
    pub fn new(kernel: Kernel, x: Mat<f64>, positives: usize) -> Self {
        let (rows, norms) = (x.nrows(), norms(&x));
        let signs: Vec<_> = (0..rows).map(|row| if row < positives { 1.0 } else { -1.0 }).collect();
        let kept = if rows <= MOST_KEPT_ROWS {
            square(kernel, Points { x: x.as_ref(), norms: &norms }, rows)
        } else {
            Vec::new()
        };
        Self { kernel, x, norms, kept, slopes: signs.clone(), signs, cost: 0.0, weights: vec![0.0; rows] }
    }

    fn bounds(&self, row: usize) -> [f64; 2] {
        if self.signs[row] > 0.0 { [0.0, self.cost] } else { [-self.cost, 0.0] }
    }

    fn can_rise(&self, row: usize) -> bool {
        self.weights[row] < self.bounds(row)[1]
    }

    fn can_fall(&self, row: usize) -> bool {
        self.weights[row] > self.bounds(row)[0]
    }

    /// The lowest slope of a weight that can fall, and the highest of one that can rise.
    fn extremes(&self) -> [f64; 2] {
        let rows = || 0..self.weights.len();
        let bottom = rows().filter(|&row| self.can_fall(row)).map(|row| self.slopes[row]).fold(f64::INFINITY, f64::min);
        [bottom, rows().filter(|&row| self.can_rise(row)).map(|row| self.slopes[row]).fold(f64::NEG_INFINITY, f64::max)]
    }

    /// Finds the weights for a `cost`, starting from the last ones if `warm`, and returns the bias.
    pub fn solve(&mut self, cost: f64, warm: bool, watch: &Watch) -> Result<f64> {
        self.start(cost, warm && cost > self.cost && self.cost > 0.0);
        let (mut steps, mut working) = (0, Vec::new());
        while let [bottom, top] = self.extremes()
            && top - bottom >= TOLERANCE
            && steps < MOST_STEPS.max(100 * self.signs.len())
        {
            watch.check()?;
            working = self.working_set([bottom, top], &working);
            match self.improve(&working, [bottom, top]) {
                0 => break,
                taken => steps += taken,
            }
        }
        let free = (0..self.weights.len()).filter(|&row| self.can_rise(row) && self.can_fall(row));
        let ([bottom, top], bias) = (self.extremes(), crate::compute::stats::mean(free.map(|row| self.slopes[row])));
        Ok(if bias.is_nan() { bottom.midpoint(top) } else { bias })
    }

    /// A warm start keeps the weights or scales them with the cost, whichever is nearer the optimum.
    fn start(&mut self, cost: f64, warm: bool) {
        let rows = || self.weights.iter().zip(&self.signs).zip(&self.slopes);
        let linear: f64 = rows().map(|((weight, sign), _)| weight * sign).sum();
        let quadratic: f64 = rows().map(|((weight, sign), slope)| weight * (sign - slope)).sum();
        let (ratio, objective) = (cost / self.cost, |factor: f64| factor * (linear - 0.5 * factor * quadratic));
        let factor = if !warm {
            0.0
        } else if objective(ratio) > objective(1.0) {
            ratio
        } else {
            1.0
        };
        for ((weight, slope), sign) in self.weights.iter_mut().zip(&mut self.slopes).zip(&self.signs) {
            *weight = if factor == ratio && weight.abs() == self.cost { sign * cost } else { *weight * factor };
            *slope = sign - factor * (sign - *slope);
        }
        self.cost = cost;
    }

    /// The rows that can be part of a step.
    /// If they are too many: the worst, then the free ones of the last set, then the next worst.
    fn working_set(&self, [bottom, top]: [f64; 2], last: &[usize]) -> Vec<usize> {
        let rows = || 0..self.weights.len();
        let rises = |row: &usize| self.can_rise(*row) && self.slopes[*row] >= bottom;
        let falls = |row: &usize| self.can_fall(*row) && self.slopes[*row] <= top;
        let all: Vec<_> = rows().filter(|row| rises(row) || falls(row)).collect();
        if all.len() <= LARGEST_WORKING_SET {
            return all;
        }
        let worst_first = |mut rows: Vec<usize>, sign: f64| {
            rows.sort_by(|&a, &b| (sign * self.slopes[a]).total_cmp(&(sign * self.slopes[b])));
            rows
        };
        let (rising, falling) =
            (worst_first(rows().filter(rises).collect(), -1.0), worst_first(rows().filter(falls).collect(), 1.0));
        let pairs =
            |ranks: std::ops::Range<usize>| ranks.flat_map(|rank| [rising.get(rank), falling.get(rank)]).flatten();
        let free = last.iter().filter(|&&row| self.can_rise(row) && self.can_fall(row));
        let (quarter, mut taken) = (LARGEST_WORKING_SET / 4, vec![false; self.weights.len()]);
        let ranked = pairs(0..quarter).chain(free).chain(pairs(quarter..LARGEST_WORKING_SET)).copied();
        let mut set: Vec<_> =
            ranked.filter(|&row| !std::mem::replace(&mut taken[row], true)).take(LARGEST_WORKING_SET).collect();
        set.sort_unstable();
        set
    }

    fn gather(&self, rows: &[usize]) -> (Mat<f64>, Vec<f64>) {
        (
            Mat::from_fn(rows.len(), self.x.ncols(), |at, column| self.x[(rows[at], column)]),
            rows.iter().map(|&row| self.norms[row]).collect(),
        )
    }

    /// Optimises the weights of `rows` alone, and returns the number of steps.
    fn improve(&mut self, rows: &[usize], [bottom, top]: [f64; 2]) -> usize {
        let (count, stride) = (self.weights.len(), rows.len().next_multiple_of(WIDEST));
        let values = if self.kept.is_empty() {
            let (x, norms) = self.gather(rows);
            square(self.kernel, Points { x: x.as_ref(), norms: &norms }, stride)
        } else {
            let mut values = vec![0.0; rows.len() * stride];
            for (line, &row) in values.chunks_exact_mut(stride).zip(rows) {
                let kept = &self.kept[row * count..][..count];
                line.iter_mut().zip(rows).for_each(|(value, &other)| *value = kept[other]);
            }
            values
        };
        let padded = |value: &dyn Fn(usize) -> f32, padding| {
            (0..stride).map(|at| if at < rows.len() { value(at) } else { padding }).collect()
        };
        let mut part = WorkingSet {
            diagonal: padded(&|at| values[at * stride + at], 0.0),
            slopes: padded(&|at| (self.slopes[rows[at]] - bottom.midpoint(top)) as f32, 0.0),
            no_rise: padded(&|at| barrier(self.can_rise(rows[at])), f32::INFINITY),
            no_fall: padded(&|at| barrier(self.can_fall(rows[at])), f32::INFINITY),
            weights: rows.iter().map(|&row| self.weights[row]).collect(),
            bounds: rows.iter().map(|&row| self.bounds(row)).collect(),
            values,
        };
        let enough = (0.1 * (top - bottom)).max(0.9 * TOLERANCE) as f32;
        let steps = dispatch!(Level::new(), simd => descend(simd, &mut part, enough));

        let changes = rows
            .iter()
            .zip(part.weights)
            .map(|(&row, weight)| (row, weight - std::mem::replace(&mut self.weights[row], weight)));
        let (changed, changes): (Vec<_>, Vec<_>) = changes.filter(|&(_, change)| change != 0.0).unzip();
        if self.kept.is_empty() {
            let (x, norms) = self.gather(&changed);
            let all = Points { x: self.x.as_ref(), norms: &self.norms };
            self.slopes.par_chunks_mut(BLOCK).enumerate().for_each(|(block, slopes)| {
                let values = self.kernel.block(
                    all.rows(block * BLOCK..block * BLOCK + slopes.len()),
                    Points { x: x.as_ref(), norms: &norms },
                );
                for (column, change) in changes.iter().enumerate() {
                    slopes
                        .iter_mut()
                        .zip(values.col_as_slice(column))
                        .for_each(|(slope, value)| *slope -= change * value);
                }
            });
        } else {
            for (row, change) in changed.into_iter().zip(changes) {
                self.slopes
                    .iter_mut()
                    .zip(&self.kept[row * count..])
                    .for_each(|(slope, &value)| *slope -= change * f64::from(value));
            }
        }
        steps
    }
}

/// The kernel values of every two points, in lines of `stride`. Only one half is computed.
fn square(kernel: Kernel, points: Points, stride: usize) -> Vec<f32> {
    let count = points.norms.len();
    let mut values = vec![0.0; count * stride];
    for first in (0..count).step_by(BLOCK / 2) {
        let end = count.min(first + BLOCK / 2);
        let block = kernel.block(points.rows(first..count), points.rows(first..end));
        for line in first..end {
            values[line * stride + first..]
                .iter_mut()
                .zip(block.col_as_slice(line - first))
                .for_each(|(out, &value)| *out = value as f32);
        }
        for line in end..count {
            values[line * stride + first..]
                .iter_mut()
                .zip(block.row(line - first).iter())
                .for_each(|(out, &value)| *out = value as f32);
        }
    }
    values
}

/// A working set, padded to whole vectors.
struct WorkingSet {
    values: Vec<f32>,
    diagonal: Vec<f32>,
    slopes: Vec<f32>,
    /// Zero where the weight may move that way, and infinite where not.
    no_rise: Vec<f32>,
    no_fall: Vec<f32>,
    weights: Vec<f64>,
    bounds: Vec<[f64; 2]>,
}

fn barrier(open: bool) -> f32 {
    if open { 0.0 } else { f32::INFINITY }
}

/// The greatest of the values that it is shown, and its place; the last among equals.
struct Leader<S: Simd> {
    values: S::f32s,
    places: S::f32s,
}

impl<S: Simd> Leader<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { values: S::f32s::splat(simd, f32::NEG_INFINITY), places: S::f32s::splat(simd, 0.0) }
    }

    #[inline(always)]
    fn see(&mut self, values: S::f32s, places: S::f32s) {
        self.places = values.simd_ge(self.values).select(places, self.places);
        self.values = self.values.max(values);
    }

    #[inline(always)]
    fn finish(self, simd: S) -> (f32, usize) {
        let best = self.values.reduce_max();
        (best, crate::compute::simd::only(simd, self.values.simd_eq(best), self.places).reduce_max() as usize)
    }
}

/// Takes steps until the slopes differ by less than `enough`, or it is time for a smaller set.
/// Each step raises the weight with the highest slope and lowers the one that gains most with it.
#[simd]
fn descend<S: Simd>(simd: S, part: &mut WorkingSet, enough: f32) -> usize {
    const LEAST_CURVATURE: f32 = 1e-12;
    let (lanes, stride) = (S::f32s::LEN, part.slopes.len());
    let (slopes, diagonal) = (&mut part.slopes[..stride], &part.diagonal[..stride]);
    let (no_rise, no_fall) = (&mut part.no_rise[..stride], &mut part.no_fall[..stride]);
    let line = |row: usize| &part.values[row * stride..][..stride];
    let (mut rising, mut falling, mut step) = (0, 0, 0.0);
    for steps in 0..8 * stride {
        let (mut highest, mut lowest, mut places) =
            (Leader::new(simd), S::f32s::splat(simd, f32::INFINITY), counting_from(simd, 0));
        let (up, down) = (line(rising), line(falling));
        for at in (0..stride / lanes).map(|vector| vector * lanes) {
            let slope = (load(simd, down, at) - load(simd, up, at)).mul_add(step as f32, load(simd, slopes, at));
            store::<S>(slope, slopes, at);
            highest.see(slope - load(simd, no_rise, at), places);
            lowest = lowest.min(slope + load(simd, no_fall, at));
            places += lanes as f32;
        }
        let top;
        (top, rising) = highest.finish(simd);
        if top - lowest.reduce_min() < enough {
            return steps;
        }
        let (mut partner, mut places, up) = (Leader::new(simd), counting_from(simd, 0), line(rising));
        for at in (0..stride / lanes).map(|vector| vector * lanes) {
            let lead = (S::f32s::splat(simd, top) - load(simd, slopes, at) - load(simd, no_fall, at)).max(0.0);
            let curvature =
                load(simd, up, at).mul_add(-2.0, load(simd, diagonal, at) + diagonal[rising]).max(LEAST_CURVATURE);
            partner.see(lead * lead / curvature, places);
            places += lanes as f32;
        }
        falling = partner.finish(simd).1.min(part.weights.len() - 1);
        let curvature = (diagonal[rising] + diagonal[falling] - 2.0 * up[falling]).max(LEAST_CURVATURE);
        let rooms = [part.bounds[rising][1] - part.weights[rising], part.weights[falling] - part.bounds[falling][0]];
        step = f64::from((top - slopes[falling]) / curvature).min(rooms[0]).min(rooms[1]).max(0.0);
        part.weights[rising] = if step == rooms[0] { part.bounds[rising][1] } else { part.weights[rising] + step };
        part.weights[falling] = if step == rooms[1] { part.bounds[falling][0] } else { part.weights[falling] - step };
        for row in [rising, falling] {
            no_rise[row] = barrier(part.weights[row] < part.bounds[row][1]);
            no_fall[row] = barrier(part.weights[row] > part.bounds[row][0]);
        }
    }
    8 * stride
}
