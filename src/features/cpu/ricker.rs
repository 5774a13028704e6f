//! The bank of Mexican-hat filters.
//!
//! Each lane filters its own stretch of the window. A shift by one sample is then a step to the
//! next vector, so that no load is unaligned. The filters are symmetric but for a few taps, so
//! samples are added to their mirror images first, and each such sum serves several filters.

use std::sync::LazyLock;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::room;
use crate::compute::simd::{WIDEST, accumulate, lane_numbers, load, only};
use crate::features::plan::{RICKER_REACH, ricker_filters};
use crate::features::summary::{Response, SCALES};

/// The outputs per lane, and the filters, that are held in registers together.
const TILE: usize = 4;
const GROUP: usize = 3;
/// Outputs per lane that are added in f32 before the totals move to f64.
const BLOCK: usize = 32;

/// Filters of neighbouring scales.
struct Group {
    /// From the centre outwards.
    halves: Vec<[f32; GROUP]>,
    /// For each filter, where a tap before the centre differs from its mirror image, and by how much.
    odd_taps: [Vec<(usize, f32)>; GROUP],
}

static GROUPS: LazyLock<[Group; SCALES / GROUP]> = LazyLock::new(|| {
    std::array::from_fn(|group| {
        let sides: [_; GROUP] = std::array::from_fn(|member| {
            let taps = &ricker_filters()[GROUP * group + member].taps;
            taps.split_at(taps.len() / 2)
        });
        let half = |distance: usize| sides.map(|(_, after)| after.get(distance).copied().unwrap_or(0.0));
        let odd_taps = sides.map(|(before, after)| {
            let differences = before.iter().rev().zip(after).map(|(own, mirror)| own - mirror);
            differences.enumerate().filter(|(_, difference)| difference.abs() > 1e-10).collect()
        });
        Group { halves: (0..sides[GROUP - 1].1.len()).map(half).collect(), odd_taps }
    })
});

/// `outside` stands for the samples beyond the window's ends.
#[simd]
pub fn responses<S: Simd>(simd: S, y: &[f32], outside: f32, scratch: &mut Vec<f32>) -> [Response; SCALES] {
    let lanes = S::f32s::LEN;
    let stretch = y.len().div_ceil(lanes).next_multiple_of(TILE);
    let rows = room(scratch, (stretch + 2 * RICKER_REACH) * lanes);
    let aligned = rows.as_ptr().align_offset(4 * WIDEST).min(WIDEST);
    let rows = &mut rows[aligned..][..(stretch + 2 * RICKER_REACH) * lanes];
    transpose(y, outside, stretch, lanes, rows);

    let outputs_of_lane = -lane_numbers(simd) * stretch as f32 + y.len() as f32;
    let mut totals = [[S::f64s::splat(simd, 0.0); 2]; SCALES];
    for block in (0..stretch).step_by(BLOCK) {
        for (group, totals) in GROUPS.iter().zip(totals.as_chunks_mut::<GROUP>().0) {
            let mut sums = [[S::f32s::splat(simd, 0.0); 2]; GROUP];
            for first in (block..stretch.min(block + BLOCK)).step_by(TILE) {
                let all_inside = (lanes - 1) * stretch + first + TILE <= y.len();
                let tiles = group.filter_tile(simd, rows, first + RICKER_REACH);
                for (outputs, [square, size]) in tiles.into_iter().zip(&mut sums) {
                    for (i, mut output) in outputs.into_iter().enumerate() {
                        if !all_inside {
                            output = only(simd, outputs_of_lane.simd_gt((first + i) as f32), output);
                        }
                        (*square, *size) = (output.mul_add(output, *square), *size + output.abs());
                    }
                }
            }
            for (total, &sum) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                accumulate::<S>(total, sum);
            }
        }
    }
    let mut responses = [Response::zeroed(); SCALES];
    for (response, [squares, sizes]) in responses.iter_mut().zip(totals) {
        *response = Response { square: squares.reduce_sum(), absolute: sizes.reduce_sum() };
    }
    responses
}

impl Group {
    /// The first output has its centre between the row `centre` and the one before.
    #[inline(always)]
    fn filter_tile<S: Simd>(&self, simd: S, rows: &[f32], centre: usize) -> [[S::f32s; TILE]; GROUP] {
        let lanes = S::f32s::LEN;
        let mut outputs = [[S::f32s::splat(simd, 0.0); TILE]; GROUP];
        let tile = |row: usize| &rows[row * lanes..][..TILE * lanes];
        for (distance, taps) in self.halves.iter().enumerate() {
            let (ahead, behind) = (tile(centre + distance), tile(centre - 1 - distance));
            for i in 0..TILE {
                let sum = load(simd, ahead, i * lanes) + load(simd, behind, i * lanes);
                for (outputs, &tap) in outputs.iter_mut().zip(taps) {
                    outputs[i] = sum.mul_add(tap, outputs[i]);
                }
            }
        }
        for (outputs, odd_taps) in outputs.iter_mut().zip(&self.odd_taps) {
            for &(distance, tap) in odd_taps {
                let inputs = tile(centre - 1 - distance);
                for (i, output) in outputs.iter_mut().enumerate() {
                    *output = load(simd, inputs, i * lanes).mul_add(tap, *output);
                }
            }
        }
        outputs
    }
}

/// Row `r` gets sample `lane * stretch + r - RICKER_REACH` in each lane.
#[inline(always)]
fn transpose(y: &[f32], outside: f32, stretch: usize, lanes: usize, rows: &mut [f32]) {
    for (r, row) in rows.chunks_exact_mut(lanes).enumerate() {
        for (lane, slot) in row.iter_mut().enumerate() {
            *slot = y.get((lane * stretch + r).wrapping_sub(RICKER_REACH)).copied().unwrap_or(outside);
        }
    }
}
