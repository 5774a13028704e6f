//! Brings a window of any size of numbers into the range where f32 is at its best.
//!
//! A sample becomes `(sample - offset) * scale`. The scale is a power of two and the offset lies on
//! a coarse grid, so f32 and integer samples come through exactly.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::clipping::is_clipped;
use super::{Quality, Window};

/// Inner edges of the ten-bin histogram.
pub const INNER_EDGES: usize = 9;
/// Larger magnitudes are loggers' marks for "no value", and their sum would overflow.
const LARGEST_SAMPLE: f64 = 1e300;
/// Threads share a longer window in pieces of this length. It is fixed, so that the mean does not depend on them.
const PIECE: usize = 1 << 19;

/// How a window was conditioned, and the exact figures found on the way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditioned {
    pub quality: Quality,
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    pub offset: f64,
    pub scale: f64,
    pub levels: Levels,
}

/// The levels that kernels need, moved and scaled like the samples.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Levels {
    /// The mean is `centre + residual`.
    pub centre: f32,
    pub residual: f32,
    /// Where the original zero lies.
    pub zero: f32,
    /// The least value above the mean.
    pub above_mean: f32,
    /// The mean, measured from the original zero.
    pub dc: f32,
    /// The length of a step of 1 in the original units.
    pub unit_step: f32,
    /// The least value at or above each inner edge of the histogram.
    pub edges: [f32; INNER_EDGES],
    unused: f32,
}

#[inline]
pub fn is_present(sample: f64) -> bool {
    sample.abs() <= LARGEST_SAMPLE
}

/// Writes the conditioned samples to the start of `out`; zeros if any is missing.
/// The edges in its levels are placed only for a `histogram`.
pub fn condition(level: Level, window: Window, histogram: bool, out: &mut [f32]) -> Conditioned {
    let out = &mut out[..window.len()];
    let surveys = in_pieces(window, out, |piece, _| {
        dispatch!(level, simd => match piece {
            Window::F32(samples) => survey_f32(simd, samples),
            Window::F64(samples) => survey_f64(simd, samples),
        })
    });
    let (min, max, sum) = surveys.fold((f64::INFINITY, f64::NEG_INFINITY, 0.0), |all, piece| {
        (all.0.min(piece.0), all.1.max(piece.1), all.2 + piece.2)
    });
    if !(sum.is_finite() && -min <= LARGEST_SAMPLE && max <= LARGEST_SAMPLE) {
        out.fill(0.0);
        let present = (0..window.len()).filter(|&i| is_present(window.at(i))).count();
        let quality = Quality { missing_samples: window.len() - present, ..Quality::default() };
        return Conditioned { quality, scale: 1.0, ..Conditioned::default() };
    }
    let mut conditioned = Conditioned::new(min, max, sum / window.len() as f64);
    let Conditioned { offset, scale, .. } = conditioned;
    in_pieces(window, out, |piece, out| {
        dispatch!(level, simd => match piece {
            Window::F32(samples) => convert_f32(simd, samples, offset, scale, out),
            Window::F64(samples) => convert_f64(simd, samples, offset, scale, out),
        })
    })
    .for_each(drop);
    let extremes = [min, max].map(|extreme| conditioned.moved(extreme) as f32);
    conditioned.quality.clipped = min < max && dispatch!(level, simd => is_clipped(simd, out, extremes));
    if histogram {
        conditioned.place_edges(level, window, out);
    }
    conditioned
}

/// The results of `work` for each piece of a window and of `out`, in order.
fn in_pieces<T: Send>(
    window: Window,
    out: &mut [f32],
    work: impl Fn(Window, &mut [f32]) -> T + Sync,
) -> impl Iterator<Item = T> {
    if out.len() <= PIECE {
        return Some(work(window, out)).into_iter().chain(Vec::new());
    }
    let pieces = out.par_chunks_mut(PIECE).enumerate();
    let results = pieces.map(|(number, out)| work(window.slice(number * PIECE..number * PIECE + out.len()), out));
    None.into_iter().chain(results.collect::<Vec<_>>())
}

impl Conditioned {
    fn new(min: f64, max: f64, mean: f64) -> Self {
        let (constant, mean) = (min == max, mean.clamp(min, max));
        let size = if constant { mean.abs() } else { max - min };
        let scale = if size > 0.0 { 1.0 / power_of_two_below(size.max(1e-300)) } else { 1.0 };
        // Subtracting makes no sample larger, and so loses nothing, only if all lie past half the mean.
        let far_from_zero = if mean > 0.0 { min > mean / 2.0 } else { max < mean / 2.0 };
        let offset = match (constant, far_from_zero) {
            (true, _) => mean,
            (false, true) => (mean * scale * 256.0).round() / 256.0 / scale,
            (false, false) => 0.0,
        };
        let quality = Quality { constant, ..Quality::default() };
        let mut this = Self { quality, min, max, mean, offset, scale, levels: Levels::default() };
        let centre = this.moved(mean) as f32;
        this.levels = Levels {
            centre,
            residual: (this.moved(mean) - f64::from(centre)) as f32,
            zero: this.moved(0.0) as f32,
            above_mean: threshold(centre, this.restored(centre.into()) > mean),
            dc: (mean * scale) as f32,
            // Past these limits the curve's length is all width or all height, and the square would overflow.
            unit_step: scale.clamp(1e-18, 1e18) as f32,
            ..Levels::default()
        };
        this
    }

    pub fn moved(&self, sample: f64) -> f64 {
        (sample - self.offset) * self.scale
    }

    pub fn restored(&self, value: f64) -> f64 {
        value / self.scale + self.offset
    }

    /// Edge `index` of the ten-bin histogram, rounded as NumPy rounds it.
    pub fn edge(&self, index: usize) -> f64 {
        let margin = if self.quality.constant { 0.5 } else { 0.0 };
        let (low, high) = (self.min - margin, self.max + margin);
        if index > INNER_EDGES { high } else { index as f64 * ((high - low) / 10.0) + low }
    }

    /// Quantised samples often lie on an edge to within f32's precision. The side that they are
    /// really on decides the threshold.
    fn place_edges(&mut self, level: Level, window: Window, values: &[f32]) {
        let edges: [f64; INNER_EDGES] = std::array::from_fn(|i| self.edge(i + 1));
        let nearest = edges.map(|edge| self.moved(edge).clamp(-1e30, 1e30) as f32);
        let witnesses = match window {
            Window::F32(_) => [None; INNER_EDGES],
            Window::F64(_) => dispatch!(level, simd => find_each(simd, values, &nearest)),
        };
        for i in 0..INNER_EDGES {
            let sample = witnesses[i].map_or(self.restored(nearest[i].into()), |at| window.at(at));
            self.levels.edges[i] = threshold(nearest[i], sample >= edges[i]);
        }
    }
}

/// `value` if it is `inside`, or else the next one up. GPUs may read a subnormal as zero.
fn threshold(value: f32, inside: bool) -> f32 {
    match (inside, value == 0.0) {
        (true, _) => value,
        (false, true) => f32::MIN_POSITIVE,
        (false, false) => value.next_up(),
    }
}

pub fn power_of_two_below(positive: f64) -> f64 {
    f64::from_bits(positive.to_bits() & f64::INFINITY.to_bits())
}

/// Samples per step of a survey: enough independent sums to keep the adders busy.
const SURVEY_STEP: usize = 32;

/// The minimum, maximum and sum. Both precisions add in the same order, so equal samples give equal rows.
#[inline(always)]
fn survey<T: Copy + PartialOrd + Into<f64>>(samples: &[T]) -> (f64, f64, f64) {
    let (mut low, mut high) = ([samples[0]; SURVEY_STEP], [samples[0]; SURVEY_STEP]);
    let mut sums = [0.0; SURVEY_STEP];
    let (steps, rest) = samples.as_chunks::<SURVEY_STEP>();
    for step in steps {
        for lane in 0..SURVEY_STEP {
            low[lane] = if low[lane] < step[lane] { low[lane] } else { step[lane] };
            high[lane] = if high[lane] > step[lane] { high[lane] } else { step[lane] };
            sums[lane] += step[lane].into();
        }
    }
    let min = low.iter().chain(rest).fold(f64::INFINITY, |min, &x| min.min(x.into()));
    let max = high.iter().chain(rest).fold(f64::NEG_INFINITY, |max, &x| max.max(x.into()));
    (min, max, sums.iter().sum::<f64>() + rest.iter().map(|&x| x.into()).sum::<f64>())
}

#[simd]
fn survey_f32<S: Simd>(_: S, samples: &[f32]) -> (f64, f64, f64) {
    survey(samples)
}

#[simd]
fn survey_f64<S: Simd>(_: S, samples: &[f64]) -> (f64, f64, f64) {
    survey(samples)
}

#[simd]
fn convert_f32<S: Simd>(simd: S, samples: &[f32], offset: f64, scale: f64, out: &mut [f32]) {
    if !(scale as f32).is_normal() {
        return convert_f64(simd, samples, offset, scale, out);
    }
    // The offset may have more digits than one f32 holds.
    let coarse = offset as f32;
    let (fine, scale) = (((f64::from(coarse) - offset) * scale) as f32, scale as f32);
    for (out, &sample) in out.iter_mut().zip(samples) {
        *out = (sample - coarse) * scale + fine;
    }
}

#[simd]
fn convert_f64<S: Simd, T: Copy + Into<f64>>(_: S, samples: &[T], offset: f64, scale: f64, out: &mut [f32]) {
    for (out, &sample) in out.iter_mut().zip(samples) {
        // Adding zero makes -0 and 0 one value.
        *out = ((sample.into() - offset) * scale) as f32 + 0.0;
    }
}

/// For each of `wanted`, a position at which `values` holds it.
#[simd]
fn find_each<S: Simd>(simd: S, values: &[f32], wanted: &[f32; INNER_EDGES]) -> [Option<usize>; INNER_EDGES] {
    let mut found = [None; INNER_EDGES];
    let mut sought = *wanted;
    for (number, chunk) in values.chunks(S::f32s::LEN).enumerate() {
        if chunk.len() == S::f32s::LEN {
            let vector = S::f32s::from_slice(simd, chunk);
            let mut any = S::mask32s::splat(simd, false);
            for value in sought {
                any |= vector.simd_eq(value);
            }
            if !any.any_true() {
                continue;
            }
        }
        for (found, sought) in found.iter_mut().zip(&mut sought) {
            if let Some(lane) = chunk.iter().position(|value| value == sought) {
                (*found, *sought) = (Some(number * S::f32s::LEN + lane), f32::NAN);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_piece_of_a_long_window_counts() {
        let count = 2 * PIECE + 3;
        let mut ramp = Vec::from_iter((0..count).map(|at| at as f64));
        let mut out = vec![f32::NAN; count];
        let found = condition(Level::new(), ramp[..].into(), false, &mut out);
        assert_eq!([found.min, found.max, found.mean], [0.0, (count - 1) as f64, (count - 1) as f64 / 2.0]);
        assert!(out.iter().zip(&ramp).all(|(&value, &sample)| found.restored(value.into()) == sample));

        ramp[count - 1] = f64::NAN;
        assert_eq!(condition(Level::new(), ramp[..].into(), false, &mut out).quality.missing_samples, 1);
    }
}
