//! The bank of Mexican-hat filters.
//!
//! Each lane filters its own stretch of the window. A shift by one sample is then a step to the
//! next vector, so that one load serves several taps and none is unaligned.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::room;
use crate::features::plan::{RICKER_REACH, ricker_filters};
use crate::features::summary::{Response, SCALES};
use crate::simd::{WIDEST, accumulate, lane_numbers, load, only};

/// Outputs per lane held in registers.
const TILE: usize = 8;
/// Taps applied to each loaded vector.
const TAPS: usize = 4;

/// `outside` stands for the samples beyond the window's ends.
#[simd]
pub fn responses<S: Simd>(simd: S, y: &[f32], outside: f32, scratch: &mut Vec<f32>) -> [Response; SCALES] {
    let lanes = S::f32s::LEN;
    let stretch = y.len().div_ceil(lanes).next_multiple_of(TILE);
    let rows = room(scratch, (stretch + 2 * RICKER_REACH) * lanes);
    let aligned = rows.as_ptr().align_offset(4 * WIDEST).min(WIDEST);
    let rows = &mut rows[aligned..][..(stretch + 2 * RICKER_REACH) * lanes];
    transpose(y, outside, stretch, lanes, rows);

    let zero = S::f32s::splat(simd, 0.0);
    let outputs_of_lane = -lane_numbers(simd) * stretch as f32 + y.len() as f32;
    let mut totals = [[S::f64s::splat(simd, 0.0); 2]; SCALES];
    for first in (0..stretch).step_by(TILE) {
        let all_inside = (lanes - 1) * stretch + first + TILE <= y.len();
        for (filter, [squares, sizes]) in ricker_filters().iter().zip(&mut totals) {
            let inputs = &rows[(first + RICKER_REACH - filter.taps.len() / 2) * lanes..];
            let mut outputs = filter_tile(simd, inputs, &filter.taps);
            if !all_inside {
                for (i, output) in outputs.iter_mut().enumerate() {
                    *output = only(simd, outputs_of_lane.simd_gt((first + i) as f32), *output);
                }
            }
            let (mut square, mut size) = (zero, zero);
            for output in outputs {
                (square, size) = (output.mul_add(output, square), size + output.abs());
            }
            accumulate::<S>(squares, square);
            accumulate::<S>(sizes, size);
        }
    }
    let mut responses = [Response::zeroed(); SCALES];
    for (response, [squares, sizes]) in responses.iter_mut().zip(totals) {
        *response = Response { square: squares.reduce_sum(), absolute: sizes.reduce_sum() };
    }
    responses
}

#[inline(always)]
fn filter_tile<S: Simd>(simd: S, inputs: &[f32], taps: &[f32]) -> [S::f32s; TILE] {
    let lanes = S::f32s::LEN;
    let mut outputs = [S::f32s::splat(simd, 0.0); TILE];
    for (step, taps) in taps.as_chunks::<TAPS>().0.iter().enumerate() {
        let inputs = &inputs[step * TAPS * lanes..][..(TILE + TAPS - 1) * lanes];
        for (shift, &tap) in taps.iter().enumerate() {
            for (i, output) in outputs.iter_mut().enumerate() {
                *output = load(simd, inputs, (i + shift) * lanes).mul_add(tap, *output);
            }
        }
    }
    outputs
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
