//! Bluestein's method, for lengths with a large prime factor: with jk = (j² + k² - (k - j)²) / 2, a transform is a
//! convolution with a chirp, and that can be done at any longer length.
//!
//! The bins are conj(FFT(conj(FFT(x · chirp)) · factors)) · chirp, with factors = conj(FFT(kernel)) / length.

use num_complex::Complex32;

use super::Roots;

/// exp(-πi j² / n) for each of `n` points.
pub fn chirp(n: usize) -> Vec<Complex32> {
    let (roots, mut square) = (Roots::new(2 * n), 0);
    let point = |j: usize| {
        let point = roots.get(square);
        square += 2 * j + 1;
        square = square.min(square.wrapping_sub(2 * n));
        point
    };
    (0..n).map(point).collect()
}

/// For the first `wanted` bins, at a `length` of at least `chirp.len() + wanted - 1`.
pub fn chirp_kernel(chirp: &[Complex32], wanted: usize, length: usize) -> Vec<Complex32> {
    let mut kernel = Vec::with_capacity(length);
    kernel.extend(chirp[..wanted].iter().map(Complex32::conj));
    kernel.resize(length + 1 - chirp.len(), Complex32::ZERO);
    kernel.extend(chirp[1..].iter().rev().map(Complex32::conj));
    kernel
}
