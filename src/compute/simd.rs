//! Building blocks for kernels that are written once and compiled for each SIMD level.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;

/// Lanes of the widest vector. Buffers run this far past their data, so a last load needs no care.
pub const WIDEST: usize = 16;

/// Room past the data for a vector load at the furthest shift that a kernel uses.
const PADDING: usize = 2 * WIDEST;

/// A buffer of `len` values and the [`PADDING`]. It allocates only when it grows, and then loses its values.
pub fn room<T: Zeroable>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len + PADDING {
        // Its pages are not touched here, so the threads that first write them share the faults.
        *buffer = bytemuck::zeroed_vec(len + PADDING);
    }
    &mut buffer[..len + PADDING]
}

/// As [`room`], from the start of a cache line, so that no vector straddles two.
pub fn aligned<T: Zeroable>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    const LINE: usize = 64;
    let all = room(buffer, len + LINE / size_of::<T>());
    let skipped = all.as_ptr().addr().wrapping_neg() % LINE / size_of::<T>();
    &mut all[skipped..][..len + PADDING]
}

/// Vectors added in f32 before the total moves to f64.
const VECTORS_PER_BLOCK: usize = 32;

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[at..at + S::f32s::LEN])
}

#[inline(always)]
pub fn store<S: Simd>(vector: S::f32s, values: &mut [f32], at: usize) {
    vector.store_slice(&mut values[at..at + S::f32s::LEN]);
}

/// 0, 1, 2, ...
#[inline(always)]
pub fn lane_numbers<S: Simd>(simd: S) -> S::f32s {
    S::f32s::from_fn(simd, |lane| lane as f32)
}

/// `first`, `first + 1`, ...
#[inline(always)]
pub fn counting_from<S: Simd>(simd: S, first: usize) -> S::f32s {
    lane_numbers(simd) + first as i32 as f32
}

/// `vector` where `mask` holds, zero elsewhere.
#[inline(always)]
pub fn only<S: Simd>(simd: S, mask: S::mask32s, vector: S::f32s) -> S::f32s {
    mask.select(vector, S::f32s::splat(simd, 0.0))
}

/// One where `mask` holds, zero elsewhere.
#[inline(always)]
pub fn count<S: Simd>(simd: S, mask: S::mask32s) -> S::f32s {
    only(simd, mask, S::f32s::splat(simd, 1.0))
}

/// Adds the lanes of `vector` into `total`, in f64.
#[inline(always)]
pub fn accumulate<S: Simd>(total: &mut S::f64s, vector: S::f32s) {
    let (low, high) = vector.widen();
    *total += low + high;
}

/// `K` sums over the positions `0..len`. `terms(i)` gives the terms of one vector of positions
/// from `i`; those past `len` are ignored.
#[inline(always)]
pub fn sums<S: Simd, const K: usize>(simd: S, len: usize, mut terms: impl FnMut(usize) -> [S::f32s; K]) -> [f64; K] {
    let lanes = S::f32s::LEN;
    let whole = len - len % lanes;
    let mut totals = [S::f64s::splat(simd, 0.0); K];
    let mut at = 0;
    while at < whole {
        let end = whole.min(at + VECTORS_PER_BLOCK * lanes);
        let mut block = [S::f32s::splat(simd, 0.0); K];
        while at < end {
            let terms = terms(at);
            for k in 0..K {
                block[k] += terms[k];
            }
            at += lanes;
        }
        for k in 0..K {
            accumulate::<S>(&mut totals[k], block[k]);
        }
    }
    if whole < len {
        let inside = lane_numbers(simd).simd_lt((len - whole) as f32);
        let terms = terms(whole);
        for k in 0..K {
            accumulate::<S>(&mut totals[k], only(simd, inside, terms[k]));
        }
    }
    let mut result = [0.0; K];
    for k in 0..K {
        result[k] = totals[k].reduce_sum();
    }
    result
}

/// Writes `value(i)` at each vector of positions that covers `0..len`.
#[inline(always)]
pub fn fill<S: Simd>(out: &mut [f32], len: usize, mut value: impl FnMut(usize) -> S::f32s) {
    let lanes = S::f32s::LEN;
    for (i, vector) in out[..len.next_multiple_of(lanes)].chunks_exact_mut(lanes).enumerate() {
        value(i * lanes).store_slice(vector);
    }
}

/// The base-2 logarithm of positive normal numbers, to about 1e-7. Zero gives -127.
#[inline(always)]
pub fn log2<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // Splitting at the square root of a half keeps the series' argument under 0.172.
    let bits: S::i32s = x.bitcast();
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa: S::f32s = (bits - (exponent << 23)).bitcast();
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let s2 = s * s;
    let mut series = S::f32s::splat(simd, 1.0 / 7.0);
    for coefficient in [1.0 / 5.0, 1.0 / 3.0, 1.0] {
        series = series.mul_add(s2, coefficient);
    }
    (s * series).mul_add(2.0 * std::f32::consts::LOG2_E, exponent.to_float::<S::f32s>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use fearless_simd::{Level, dispatch};

    #[test]
    fn log2_matches_the_standard_library() {
        #[inline(always)]
        fn first_lane<S: Simd>(simd: S, x: f32) -> f32 {
            log2(simd, S::f32s::splat(simd, x))[0]
        }
        for step in -3000..3000 {
            let x = 1.013_f32.powi(step);
            let got = f64::from(dispatch!(Level::new(), simd => first_lane(simd, x)));
            let want = f64::from(x).log2();
            assert!((got - want).abs() <= 2e-7 * want.abs().max(1.0), "{x}: {got} for {want}");
        }
    }
}
