//! Bluestein's method, for lengths with a large prime factor: with jk = (j² + k² - (k - j)²) / 2, a transform is a
//! convolution with a chirp, and that can be done at any longer length.
//!
//! The bins are conj(FFT(conj(FFT(x · chirp)) · factors)) · chirp, with factors = conj(FFT(kernel)) / length.

use num_complex::Complex32;
use rayon::prelude::*;

use super::Roots;

/// exp(-πi j² / n) for each of `n` points.
pub fn chirp(n: usize) -> Vec<Complex32> {
    const RUN: usize = 1 << 16;
    let (roots, mut chirp) = (Roots::new(2 * n), bytemuck::zeroed_vec(n));
    let (front, back) = chirp.split_at_mut(n / 2 + 1);
    front.par_chunks_mut(RUN).enumerate().for_each(|(run, points)| {
        let mut square = (((run * RUN) as u64).pow(2) % (2 * n as u64)) as usize;
        for (point, j) in points.iter_mut().zip(run * RUN..) {
            *point = roots.get(square);
            square += 2 * j + 1;
            square = square.min(square.wrapping_sub(2 * n));
        }
    });
    // (n - j)² and j² differ by a multiple of 2n, and by n more if that is odd.
    let sign = if n.is_multiple_of(2) { 1.0 } else { -1.0 };
    back.iter_mut().rev().zip(&front[1..]).for_each(|(slot, mirror)| *slot = mirror * sign);
    chirp
}

/// Writes the kernel's points from `first` on. It is for the first `wanted` bins, at a `length` of at least
/// `chirp.len() + wanted - 1`.
pub fn chirp_kernel(chirp: &[Complex32], [wanted, length]: [usize; 2], first: usize, out: &mut [Complex32]) {
    let front = chirp[..wanted].get(first..).unwrap_or_default();
    let back = chirp.get(length + 1 - first - out.len()..).unwrap_or_default();
    out.fill(Complex32::ZERO);
    out.iter_mut().zip(front).for_each(|(slot, point)| *slot = point.conj());
    out.iter_mut().rev().zip(back).for_each(|(slot, point)| *slot = point.conj());
}
