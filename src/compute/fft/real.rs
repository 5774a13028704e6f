//! The spectrum of a real signal of any length.

use std::ops::Mul;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex32;
use rayon::prelude::*;
use realfft::RealToComplex;

use super::{Fft, Planners, Roots, chirp, chirp_kernel, quick_length, room};

/// RustFFT has quick passes for these factors, and for an even length it does well with one more that is small.
/// Otherwise a convolution is as quick, and takes a fraction of the time to plan.
const QUICK_FACTORS: [usize; 5] = [2, 3, 5, 7, 11];
const LARGEST_OTHER_FACTOR: usize = 29;
/// Fewer are not worth a thread.
const ROOTS_AT_ONCE: usize = 1 << 16;

pub struct RealFft {
    pub length: usize,
    method: Method,
}

enum Method {
    Direct(Arc<dyn RealToComplex<f32>>),
    /// Of an odd length, for only the bins that are needed.
    Chirped(Chirped),
    /// Two samples make a point. The roots then separate the bins.
    Paired(Chirped, Vec<Complex32>),
}

struct Chirped {
    fft: Fft,
    chirp: Vec<Complex32>,
    factors: Vec<Complex32>,
}

#[derive(Default)]
pub struct Buffers {
    pub points: Vec<Complex32>,
    pub scratch: Vec<Complex32>,
}

impl RealFft {
    pub fn new(length: usize, planners: &Planners) -> Self {
        let (mut rest, half) = (length, length / 2);
        for factor in QUICK_FACTORS {
            while rest.is_multiple_of(factor) {
                rest /= factor;
            }
        }
        let method = if rest == 1 || (length.is_multiple_of(2) && rest <= LARGEST_OTHER_FACTOR) {
            Method::Direct(planners.real(length))
        } else if length.is_multiple_of(2) {
            let roots = Roots::new(length);
            let roots =
                (0..half.div_ceil(2)).into_par_iter().with_min_len(ROOTS_AT_ONCE).map(|bin| roots.get(bin)).collect();
            Method::Paired(Chirped::new(half, half, planners), roots)
        } else {
            Method::Chirped(Chirped::new(length, half + 1, planners))
        };
        Self { length, method }
    }

    /// Of `scale` times the `samples`.
    pub fn transform<S: Simd>(
        &self,
        simd: S,
        samples: &[f32],
        scale: f32,
        bins: &mut [Complex32],
        buffers: &mut Buffers,
    ) {
        match &self.method {
            Method::Direct(fft) => {
                let input = &mut cast_slice_mut(room(&mut buffers.points, self.length / 2))[..self.length];
                scaled(simd, samples, scale, input);
                fft.process_with_scratch(input, bins, room(&mut buffers.scratch, fft.get_scratch_len()))
                    .expect("the buffers have the transform's sizes")
            }
            Method::Chirped(chirped) => chirped.transform(simd, (samples, scale), bins, buffers),
            Method::Paired(chirped, roots) => {
                let (pairs, half): (&[Complex32], _) = (cast_slice(samples), self.length / 2);
                chirped.transform(simd, (pairs, scale), &mut bins[..half], buffers);
                separate(simd, roots, bins);
            }
        }
    }
}

impl Chirped {
    fn new(points: usize, wanted: usize, planners: &Planners) -> Self {
        let (fft, chirp) = (planners.complex(quick_length(points + wanted - 1)), chirp(points));
        let (mut factors, scale) = (bytemuck::zeroed_vec(fft.points()), 1.0 / fft.points() as f32);
        let kernel = |first, out: &mut [Complex32]| chirp_kernel(&chirp, [wanted, fft.points()], first, out);
        fft.transform(kernel, &mut factors, &mut Vec::new(), |_, row, _| {
            row.iter_mut().for_each(|factor| *factor = factor.conj() * scale)
        })
        .for_each(drop);
        Self { fft, chirp, factors }
    }

    fn transform<S: Simd, T: Copy + Sync>(
        &self,
        simd: S,
        (input, scale): (&[T], f32),
        bins: &mut [Complex32],
        buffers: &mut Buffers,
    ) where
        Complex32: Mul<T, Output = Complex32>,
    {
        let points = &mut room(&mut buffers.points, self.fft.points())[..self.fft.points()];
        self.fft.convolve(
            (|first, out| padded_products(simd, &self.chirp, input, first, out), &self.factors),
            (points, &mut buffers.scratch),
            bins,
            |first, points, bins| unchirp(simd, points, self.chirp.get(first..).unwrap_or_default(), scale, bins),
        );
    }
}

/// Those from `first` on. They are zero past the end of the `factors`.
#[simd]
pub fn padded_products<S: Simd, T: Copy>(_: S, points: &[Complex32], factors: &[T], first: usize, out: &mut [Complex32])
where
    Complex32: Mul<T, Output = Complex32>,
{
    let first = first.min(factors.len());
    let (products, padding) = out.split_at_mut(out.len().min(factors.len() - first));
    products
        .iter_mut()
        .zip(&points[first..])
        .zip(&factors[first..])
        .for_each(|((out, &point), &factor)| *out = point * factor);
    padding.fill(Complex32::ZERO);
}

#[simd]
fn scaled<S: Simd>(_: S, values: &[f32], factor: f32, out: &mut [f32]) {
    out.iter_mut().zip(values).for_each(|(out, value)| *out = value * factor);
}

#[simd]
fn unchirp<S: Simd>(_: S, points: &[Complex32], chirp: &[Complex32], scale: f32, bins: &mut [Complex32]) {
    bins.iter_mut().zip(points).zip(chirp).for_each(|((bin, point), chirp)| *bin = point.conj() * chirp * scale);
}

/// Turns the bins of a signal's pairs, which fill all of `bins` but the last, into its own.
/// A bin and its mirror image are made from each other, so the `roots` go only as far as the middle.
#[simd]
fn separate<S: Simd>(_: S, roots: &[Complex32], bins: &mut [Complex32]) {
    let half = bins.len() - 1;
    bins[half] = bins[0];
    let (front, back) = bins.split_at_mut(half.div_ceil(2));
    for ((here, mirror), root) in front.iter_mut().zip(back.iter_mut().rev()).zip(roots) {
        let (even, odd) = ((*here + mirror.conj()) * 0.5, (*here - mirror.conj()) * root * 0.5);
        *here = Complex32::new(even.re + odd.im, even.im - odd.re);
        *mirror = Complex32::new(even.re - odd.im, -even.im - odd.re);
    }
    if half.is_multiple_of(2) {
        back[0] = back[0].conj();
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use rand::RngExt;

    use super::*;

    /// Short and long lengths of each method.
    #[test]
    fn bins_are_those_of_a_transform_in_double_precision() {
        let (planners, mut random) = (Planners::new(), crate::compute::stats::random(1));
        for length in (100..260).chain([30_000, 30_002, 30_011, 360_007, 655_366, 700_001]) {
            let input: Vec<f32> = (0..length).map(|_| random.random_range(-1.0..1.0)).collect();
            let mut expected: Vec<_> = input.iter().map(|&sample| f64::from(sample).into()).collect();
            rustfft::FftPlanner::<f64>::new().plan_fft_forward(length).process(&mut expected);
            let (fft, mut bins) = (RealFft::new(length, &planners), vec![Complex32::ZERO; length / 2 + 1]);
            dispatch!(Level::new(), simd => fft.transform(simd, &input, 1.0, &mut bins, &mut Buffers::default()));
            let errors =
                bins.iter().zip(expected).map(|(bin, exact)| (bin - crate::compute::fft::rounded(exact)).norm());
            assert!(errors.fold(0.0, f32::max) < 1.5e-6 * (length as f32).sqrt(), "{length}");
        }
    }
}
