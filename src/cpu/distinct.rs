//! How often each value occurs, without a sort and without a branch that depends on the data.
//!
//! Every value writes its position into the slot that it hashes to, and the last writer wins. All
//! copies of the winning value are then counted at the winner's position. The losers, a small
//! share, go into another round with another hash.

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::room;
use crate::simd::WIDEST;

/// With more values, the table would not fit in the cache.
pub const MOST_TALLIED: usize = 1 << 15;

#[derive(Default)]
pub struct Tally {
    winners: Vec<u32>,
    copies: Vec<u32>,
    contenders: Vec<u32>,
    losers: Vec<u32>,
}

impl Tally {
    /// Σ k log2 k over the distinct values, where k is how often each occurs.
    pub fn repeats<S: Simd>(&mut self, simd: S, values: &[f32]) -> f64 {
        let values: &[u32] = bytemuck::cast_slice(values);
        let mut multiplier = 0x9E37_79B1_u32;
        let mut total = 0.0;
        let mut left = values.len();
        for round in 0.. {
            let keys = if round == 0 { values } else { &self.contenders[..left] };
            let (winners, copies) =
                (room(&mut self.winners, (2 * left).next_power_of_two()), room(&mut self.copies, left));
            copies.fill(0);
            let counted = left;
            left = count_winners(simd, keys, multiplier, winners, copies, room(&mut self.losers, left));
            total += weigh(simd, &copies[..counted.next_multiple_of(WIDEST)]);
            if left < 2 {
                break;
            }
            std::mem::swap(&mut self.contenders, &mut self.losers);
            multiplier = multiplier.wrapping_mul(0x2C1B_3C6D);
        }
        total
    }
}

/// Returns the number of losers.
#[simd]
fn count_winners<S: Simd>(
    _: S,
    keys: &[u32],
    multiplier: u32,
    winners: &mut [u32],
    copies: &mut [u32],
    losers: &mut [u32],
) -> usize {
    let shift = 32 - (2 * keys.len()).next_power_of_two().ilog2();
    let slot = |key: u32| (key.wrapping_mul(multiplier) >> shift) as usize;
    let copies = &mut copies[..keys.len()];
    for (&key, position) in keys.iter().zip(0..) {
        winners[slot(key)] = position;
    }
    let mut lost = 0;
    for &key in keys {
        let winner = winners[slot(key)] as usize;
        let won = keys[winner] == key;
        copies[winner] += u32::from(won);
        losers[lost] = key;
        lost += usize::from(!won);
    }
    lost
}

#[simd]
fn weigh<S: Simd>(simd: S, copies: &[u32]) -> f64 {
    static SMALL: LazyLock<[f64; 1024]> = LazyLock::new(|| std::array::from_fn(|k| weight(k as u32)));
    let small = &*SMALL;
    let mut total = 0.0;
    for counts in copies.chunks_exact(S::u32s::LEN) {
        let mut repeated = S::u32s::from_slice(simd, counts).simd_gt(1).to_bitmask();
        while repeated != 0 {
            let k = counts[repeated.trailing_zeros() as usize];
            total += small.get(k as usize).copied().unwrap_or_else(|| weight(k));
            repeated &= repeated - 1;
        }
    }
    total
}

pub fn weight(k: u32) -> f64 {
    f64::from(k) * f64::from(k.max(1)).log2()
}
