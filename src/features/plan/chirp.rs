//! Bluestein's method, for lengths with a large prime factor: with jk = (j² + k² - (k - j)²) / 2, a transform is a
//! convolution with a chirp, and that can be done at any longer length.

use std::f64::consts::PI;

use rustfft::FftPlanner;
use rustfft::num_complex::{Complex32, Complex64};

use super::smooth_length;

/// The bins are conj(FFT(conj(FFT(x · chirp)) · factors)) · chirp.
pub struct Chirp {
    pub chirp: Vec<Complex32>,
    /// As many as the transforms are long.
    pub factors: Vec<Complex32>,
}

impl Chirp {
    /// For the first `wanted` bins of `n` points.
    pub fn new(n: usize, wanted: usize) -> Self {
        let length = smooth_length(n + wanted - 1);
        let rounded = |point: Complex64| Complex32::new(point.re as f32, point.im as f32);
        let turn = |j: usize| Complex64::cis(-PI * ((j as u64).pow(2) % (2 * n as u64)) as f64 / n as f64);
        let (mut kernel, mut chirp) = (vec![Complex64::ZERO; length], Vec::with_capacity(n));
        for (j, value) in (0..n).map(turn).enumerate() {
            chirp.push(rounded(value));
            kernel[(length - j) % length] = value.conj();
            if j < wanted {
                kernel[j] = value.conj();
            }
        }
        FftPlanner::new().plan_fft_forward(length).process(&mut kernel);
        Self { chirp, factors: kernel.iter().map(|bin| rounded(bin.conj() / length as f64)).collect() }
    }
}
