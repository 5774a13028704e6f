//! Finds spikes: one to three samples far from those on both sides. An impact rings on, and is none.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::compute::simd::load;
use crate::compute::stats::{mean, median};

const BLOCK: usize = 32;
/// Samples on each side of the peak that may belong to the spike.
const REACH: usize = 3;
/// In robust standard deviations of the neighbours.
const HEIGHT: f64 = 8.0;
/// A block is looked at closely if its largest change is this many times the mean change of both its neighbours.
const SUSPECT: f32 = 5.0;
/// After an impact the spread is greater than before by this factor. A spike must then be higher by it too.
const RINGING: f64 = 3.0;
const LEAST_NEIGHBOURS: usize = 8;

/// At most one in each block of 32 samples. `blocks` is working memory.
#[simd]
pub fn count<S: Simd>(simd: S, values: &[f32], resolution: f32, blocks: &mut Vec<[f32; 2]>) -> u32 {
    // The last block overlaps the one before.
    let start = |block: usize| (block * BLOCK).min(values.len() - 1 - BLOCK);
    blocks.clear();
    for block in 0..if values.len() > 2 * BLOCK { (values.len() - 1).div_ceil(BLOCK) } else { 0 } {
        let own = &values[start(block)..][..=BLOCK];
        let (mut largest, mut sum) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 0.0));
        for at in (0..BLOCK).step_by(S::f32s::LEN) {
            let change = (load(simd, own, at + 1) - load(simd, own, at)).abs();
            (largest, sum) = (largest.max(change), sum + change);
        }
        blocks.push([largest.reduce_max(), sum.reduce_sum() / BLOCK as f32]);
    }
    let (mut found, mut free_from) = (0, 0);
    for (block, &[largest, _]) in blocks.iter().enumerate() {
        let around = blocks[block.saturating_sub(1)][1].max(blocks[(block + 1).min(blocks.len() - 1)][1]);
        if largest > SUSPECT * around.max(resolution) {
            let is_largest = |&at: &usize| (values[at + 1] - values[at]).abs() == largest;
            let jump = (start(block)..start(block) + BLOCK).find(is_largest).unwrap_or(0);
            if jump >= free_from && is_spike(values, jump, resolution.into()) {
                (found, free_from) = (found + 1, jump + REACH + 1);
            }
        }
    }
    found
}

/// Whether the change from the sample `jump` to the next leads into a spike or out of one.
fn is_spike(values: &[f32], jump: usize, resolution: f64) -> bool {
    let (from, to) = (jump.saturating_sub(REACH - 1), (jump + REACH + 1).min(values.len()));
    let sides = [&values[from.saturating_sub(BLOCK)..from], &values[to..(to + BLOCK).min(values.len())]];
    if sides.iter().any(|side| side.len() < LEAST_NEIGHBOURS) {
        return false;
    }
    let ends = [values[from - 1], values[to]].map(f64::from);
    let height = |value: f32| {
        let [before, after] = ends.map(|end| f64::from(value) - end);
        if before * after > 0.0 { before.abs().min(after.abs()) } else { 0.0 }
    };
    let peak = if height(values[jump]) > height(values[jump + 1]) { values[jump] } else { values[jump + 1] };
    // What a spike is measured in: the spread of what `size` makes of each two neighbouring samples.
    let spread = |size: &dyn Fn(f64, f64) -> f64| {
        let of_side = |side: &[f32]| {
            let mut sizes = [0.0; BLOCK];
            sizes
                .iter_mut()
                .zip(side.windows(2))
                .for_each(|(out, two)| *out = size(two[0].into(), two[1].into()).abs());
            1.4826 * median(&mut sizes[..side.len() - 1])
        };
        let [before, after] = sides.map(|side| of_side(side).max(resolution));
        if after > RINGING * before { RINGING * after } else { before.max(after) }
    };
    // A smooth signal shows a spike in its changes, and one near half the rate in its values.
    let centre = mean(sides.iter().copied().flatten().map(|&value| value.into()));
    height(peak) > HEIGHT * spread(&|before, after| after - before)
        || (f64::from(peak) - centre).abs() > HEIGHT * spread(&|value, _| value - centre)
}
