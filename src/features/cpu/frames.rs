//! The short-time transform, as a small matrix product per frame.

use bytemuck::Zeroable;
use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::room;
use crate::compute::simd::{load, store};
use crate::features::plan::FrameBank;
use crate::features::summary::{FRAME_BINS, Frames};

/// Frames whose power is added in f32 before the total moves to f64.
const FRAMES_PER_BLOCK: usize = 32;

/// The bins of one frame.
type Bins<S> = [f32x16<S>; FRAME_BINS / 16];

#[simd]
pub fn transform<S: Simd>(simd: S, x: &[f32], bank: &FrameBank, scratch: &mut Vec<f32>) -> Frames {
    let pairs = bank.rows.len();
    let padded = pairs.next_multiple_of(16);
    let (sums, differences) = room(scratch, 2 * padded).split_at_mut(padded);
    let zero = f32x16::splat(simd, 0.0);
    let mut totals = Frames::zeroed();
    let (mut before, mut norm_before): (Bins<S>, f32) = ([zero; 2], 0.0);
    for first in (0..bank.frames).step_by(FRAMES_PER_BLOCK) {
        let mut block: Bins<S> = [zero; 2];
        for frame in first..bank.frames.min(first + FRAMES_PER_BLOCK) {
            fold(simd, &x[frame * bank.hop..][..bank.length], sums, differences);
            let (mut real, mut imaginary): (Bins<S>, Bins<S>) = ([zero; 2], [zero; 2]);
            for ((row, &sum), &difference) in bank.rows.iter().zip(&*sums).zip(&*differences) {
                for half in 0..2 {
                    let bins = 16 * half..16 * half + 16;
                    real[half] = f32x16::from_slice(simd, &row.real[bins.clone()]).mul_add(sum, real[half]);
                    imaginary[half] =
                        f32x16::from_slice(simd, &row.imaginary[bins]).mul_add(difference, imaginary[half]);
                }
            }
            let (mut energy, mut product) = (zero, zero);
            for half in 0..2 {
                let power = real[half].mul_add(real[half], imaginary[half] * imaginary[half]);
                let amplitude = power.sqrt();
                block[half] += power;
                energy += power;
                product = amplitude.mul_add(before[half], product);
                before[half] = amplitude;
            }
            let norm = energy.reduce_sum().sqrt();
            if norm * norm_before > 0.0 {
                totals.cosines += f64::from(product.reduce_sum() / (norm * norm_before));
                totals.pairs += 1.0;
            }
            norm_before = norm;
        }
        for (total, &power) in totals.power.iter_mut().zip(block.iter().flat_map(|half| half.as_slice())) {
            *total += f64::from(power);
        }
    }
    totals
}

/// Pairs each sample with its mirror image. Frames hold at least 60 samples, so no load leaves the frame.
#[inline(always)]
fn fold<S: Simd>(simd: S, frame: &[f32], sums: &mut [f32], differences: &mut [f32]) {
    let (first, length) = (frame[0], frame.len());
    for at in (0..length / 2).step_by(S::f32s::LEN) {
        let front = load(simd, frame, at + 1);
        let back = load(simd, frame, length - at - S::f32s::LEN).reverse();
        store::<S>((front - first) + (back - first), sums, at);
        store::<S>(front - back, differences, at);
    }
}
