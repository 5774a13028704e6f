use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use num_complex::Complex64;

use crate::features::summary::FRAME_BINS;

/// A short-time transform of a few bins, as a matrix with the taper and the removal of each
/// frame's mean folded in.
///
/// With `z` a frame less its first sample, row `t - 1` weighs `z[t] + z[length - t]` into the real
/// parts and `z[t] - z[length - t]` into the imaginary ones. The taper's symmetry halves the work.
#[derive(Debug, Default)]
pub struct FrameBank {
    pub length: usize,
    pub hop: usize,
    pub frames: usize,
    pub taper_energy: f64,
    pub rows: Arc<[Weights]>,
}

/// Unused bins are zero. No vector of them spans two cache lines.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Weights {
    pub real: [f32; FRAME_BINS],
    pub imaginary: [f32; FRAME_BINS],
}

impl FrameBank {
    pub(super) fn new(samples: usize, length: usize, bins: Range<usize>) -> Self {
        let hop = length - length / 8;
        let taper: Vec<f64> = (0..length).map(|t| tukey(t, length)).collect();
        let roots: Vec<_> = (0..length).map(|t| Complex64::cis(TAU * t as f64 / length as f64)).collect();
        let tapered = |bin: usize, t: usize| taper[t] * roots[bin * t % length];
        let mut rows = vec![Weights::zeroed(); length / 2];
        for (column, bin) in bins.enumerate() {
            let mean = (0..length).map(|t| tapered(bin, t).re).sum::<f64>() / length as f64;
            for (row, t) in rows.iter_mut().zip(1..) {
                let share = if 2 * t == length { 0.5 } else { 1.0 };
                row.real[column] = (share * (tapered(bin, t).re - mean)) as f32;
                row.imaginary[column] = tapered(bin, t).im as f32;
            }
        }
        let taper_energy = taper.iter().map(|weight| weight * weight).sum();
        Self { length, hop, frames: 0, taper_energy, rows: rows.into() }.resized(samples)
    }

    pub(super) fn resized(&self, samples: usize) -> Self {
        Self { frames: (samples - self.length) / self.hop + 1, rows: self.rows.clone(), ..*self }
    }
}

/// The periodic Tukey taper, flat over three quarters of the frame.
fn tukey(t: usize, length: usize) -> f64 {
    let from_end = t.min(length - t) as f64 / length as f64;
    if from_end < 0.125 { (1.0 - (4.0 * TAU * from_end).cos()) / 2.0 } else { 1.0 }
}
