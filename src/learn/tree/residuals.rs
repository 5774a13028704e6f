//! Splits that lower the squared error, found from histograms. A node's is its parent's less its sibling's.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::bins::{BINS, Binned};
use super::{Criterion, Split};
use crate::compute::simd::{load, store};

/// Cells of a histogram's fill that are worth a thread.
const TASK_CELLS: usize = 1 << 18;
/// Rows whose bins are fetched before any is used, so that the waits overlap.
const FETCHED_ROWS: usize = 64;

/// A sum of residuals in fixed point, with the count of rows in its low bits. One addition updates
/// both, and the result is exact, so that it does not depend on the threads.
type FixedPointSum = i64;
type Histogram = Vec<[FixedPointSum; BINS]>;

/// The bins a row after another, as histograms are filled.
pub struct RowBins(Vec<u8>);

impl RowBins {
    pub fn new(data: &Binned) -> Self {
        let mut bins = vec![0; data.rows * data.columns.len()];
        bins.par_chunks_mut(data.columns.len()).with_min_len(4096).enumerate().for_each(|(row, bins)| {
            bins.iter_mut().zip(&data.columns).for_each(|(bin, column)| *bin = column[row]);
        });
        Self(bins)
    }
}

pub struct State {
    total: FixedPointSum,
    histogram: Histogram,
}

pub struct Residuals<'a> {
    bins: &'a RowBins,
    width: usize,
    least_leaf: usize,
    count_bits: u32,
    /// The residual that one step of the fixed point stands for.
    unit: f64,
    tallies: Vec<FixedPointSum>,
    spare: Vec<Histogram>,
}

impl<'a> Residuals<'a> {
    pub fn new(data: &Binned, bins: &'a RowBins, least_leaf: usize) -> Self {
        let (width, count_bits) = (data.columns.len(), data.rows.ilog2() + 1);
        Self { bins, width, least_leaf, count_bits, unit: 1.0, tallies: vec![0; data.rows], spare: Vec::new() }
    }

    /// The root of a tree that is to fit `residuals` on `rows`. None is larger than `largest`.
    pub fn root(&mut self, residuals: &[f64], largest: f64, rows: &[u32]) -> State {
        self.unit = largest.max(1e-290) / 2_f64.powi(62 - 2 * self.count_bits as i32);
        let (steps, mut total) = (self.unit.recip(), 0);
        for &row in rows {
            self.tallies[row as usize] = (((residuals[row as usize] * steps) as i64) << self.count_bits) + 1;
            total += self.tallies[row as usize];
        }
        State { total, histogram: self.histogram(rows) }
    }

    fn count(&self, tally: FixedPointSum) -> i64 {
        tally & ((1 << self.count_bits) - 1)
    }

    fn histogram(&mut self, rows: &[u32]) -> Histogram {
        let mut histogram = self.spare.pop().unwrap_or_default();
        histogram.clear();
        histogram.resize(self.width, [0; BINS]);
        self.fill(&mut histogram, rows, rayon::current_num_threads());
        histogram
    }

    fn fill(&self, histogram: &mut Histogram, rows: &[u32], threads: usize) {
        if threads > 1 && rows.len() * self.width > TASK_CELLS {
            let ((first, second), mut other) = (rows.split_at(rows.len() / 2), vec![[0; BINS]; self.width]);
            rayon::join(
                || self.fill(histogram, first, threads / 2),
                || self.fill(&mut other, second, threads - threads / 2),
            );
            return histogram
                .as_flattened_mut()
                .iter_mut()
                .zip(other.as_flattened())
                .for_each(|(own, other)| *own += other);
        }
        let bins = |row: u32| &self.bins.0[row as usize * self.width..][..self.width];
        for rows in rows.chunks(FETCHED_ROWS) {
            let touched =
                rows.iter().map(|&row| bins(row)[0] ^ bins(row)[self.width - 1] ^ self.tallies[row as usize] as u8);
            std::hint::black_box(touched.fold(0, |all, byte| all ^ byte));
            for &row in rows {
                let tally = self.tallies[row as usize];
                let ((fours, rest), (bin_fours, bin_rest)) =
                    (histogram.as_chunks_mut::<4>(), bins(row).as_chunks::<4>());
                for (four, bins) in fours.iter_mut().zip(bin_fours) {
                    (0..4).for_each(|at| four[at][usize::from(bins[at])] += tally);
                }
                rest.iter_mut().zip(bin_rest).for_each(|(cells, &bin)| cells[usize::from(bin)] += tally);
            }
        }
    }
}

impl Criterion for Residuals<'_> {
    type State = State;
    type Value = f64;

    fn value(&mut self, state: &State) -> f64 {
        (state.total >> self.count_bits) as f64 * self.unit / self.count(state.total) as f64
    }

    fn split(&mut self, state: &State, rows: &[u32], _: u64) -> Option<Split> {
        (rows.len() >= 2 * self.least_leaf).then(|| dispatch!(Level::new(), simd => search(simd, self, state)))?
    }

    fn divide(&mut self, state: State, split: &Split, sides: [&[u32]; 2], leaves: bool) -> [State; 2] {
        let State { total, mut histogram } = state;
        let left: FixedPointSum = histogram[split.feature][..=split.bin.into()].iter().sum();
        let mut states = [left, total - left].map(|total| State { total, histogram: Vec::new() });
        if leaves {
            self.spare.push(histogram);
            return states;
        }
        let smaller = usize::from(sides[1].len() < sides[0].len());
        states[smaller].histogram = self.histogram(sides[smaller]);
        histogram
            .as_flattened_mut()
            .iter_mut()
            .zip(states[smaller].histogram.as_flattened())
            .for_each(|(own, sibling)| *own -= sibling);
        states[1 - smaller].histogram = histogram;
        states
    }
}

/// Of equal splits, that of the first feature and the lowest bin wins.
#[simd]
fn search<S: Simd>(simd: S, node: &Residuals, state: &State) -> Option<Split> {
    let (rows, least) = (node.count(state.total), node.least_leaf as f32);
    // Scaled so that squares fit in an f32.
    let scale = 0.5_f32.powi(62 - 2 * node.count_bits as i32);
    let mean = (state.total >> node.count_bits) as f32 * scale / rows as f32;
    let (mut sums, mut counts, mut gains) = ([0.0; BINS], [0; BINS], [0.0; BINS]);
    let (mut best, mut top) = (None, 0.0);
    for (feature, cells) in state.histogram.iter().enumerate() {
        let mut left = 0;
        for bin in 0..BINS {
            left += cells[bin];
            (sums[bin], counts[bin]) = ((left >> node.count_bits) as f32, node.count(left) as i32);
        }
        let mut highest = S::f32s::splat(simd, 0.0);
        for at in (0..BINS).step_by(S::f32s::LEN) {
            let count = S::i32s::from_slice(simd, &counts[at..at + S::f32s::LEN]).to_float::<S::f32s>();
            let (rest, excess) =
                (S::f32s::splat(simd, rows as f32) - count, load(simd, &sums, at) * scale - count * mean);
            let gain =
                crate::compute::simd::only(simd, count.min(rest).simd_ge(least), excess * excess / (count * rest));
            store::<S>(gain, &mut gains, at);
            highest = highest.max(gain);
        }
        if highest.reduce_max() > top {
            top = highest.reduce_max();
            best = gains.iter().position(|&gain| gain == top).map(|bin| (feature, bin as u8));
        }
    }
    let gain = f64::from(top) * rows as f64 * (node.unit / f64::from(scale)).powi(2);
    best.map(|(feature, bin)| Split { feature, bin, gain })
}
