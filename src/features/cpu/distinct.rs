//! How often each value occurs, without a sort and without a branch that depends on the data.
//!
//! Every value writes its position into the slot that it hashes to, and the last writer wins. All
//! copies of the winning value are then counted at the winner's position. The losers, a small
//! share, go into another round with another hash.

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::room;
use crate::compute::simd::WIDEST;

/// With more values, the table would be far larger than the nearest cache.
pub const MOST_TALLIED: usize = 1 << 12;
const SLOTS_PER_VALUE: usize = 4;

#[derive(Default)]
pub struct DistinctCounter {
    /// By slot.
    winners: Vec<u32>,
    /// By the winner's position, and without the winner itself. All zero between rounds.
    copies: Vec<u32>,
    contenders: Vec<u32>,
    losers: Vec<u32>,
    /// For each loser, who took its slot.
    rivals: Vec<u32>,
}

impl DistinctCounter {
    /// Σ k log2 k over the distinct values, where k is how often each occurs.
    pub fn repeats<S: Simd>(&mut self, simd: S, values: &[f32]) -> f64 {
        let values: &[u32] = bytemuck::cast_slice(values);
        let mut multiplier = 0x9E37_79B1_u32;
        let mut total = 0.0;
        let mut left = values.len();
        for round in 0.. {
            let keys = if round == 0 { values } else { &self.contenders[..left] };
            let (losers, rivals) = (room(&mut self.losers, left), room(&mut self.rivals, left));
            let slots = (SLOTS_PER_VALUE * left).next_power_of_two();
            compete(simd, keys, multiplier, &mut room(&mut self.winners, slots)[..slots], rivals);
            let (lost, copies) = (keep_losers(simd, keys, losers, rivals), room(&mut self.copies, left));
            left = count_copies(keys, &mut losers[..lost], rivals, copies);
            // Where few keys lost, only their rivals need a look.
            let counts = if 2 * lost < keys.len() {
                rivals[..lost].iter_mut().for_each(|rival| *rival = std::mem::take(&mut copies[*rival as usize]));
                rivals[lost..][..WIDEST].fill(0);
                &mut rivals[..lost.next_multiple_of(WIDEST)]
            } else {
                &mut copies[..keys.len().next_multiple_of(WIDEST)]
            };
            total += weigh(simd, counts);
            counts.fill(0);
            if left < 2 {
                break;
            }
            std::mem::swap(&mut self.contenders, &mut self.losers);
            multiplier = multiplier.wrapping_mul(0x2C1B_3C6D);
        }
        total
    }
}

/// Gives each key the position of the one that has won its slot.
#[simd]
fn compete<S: Simd>(_: S, keys: &[u32], multiplier: u32, winners: &mut [u32], rivals: &mut [u32]) {
    let (shift, last) = (32 - winners.len().ilog2(), winners.len() - 1);
    rivals.iter_mut().zip(keys).for_each(|(slot, key)| *slot = key.wrapping_mul(multiplier) >> shift);
    let slots = &mut rivals[..keys.len()];
    // The mask changes no slot, and spares the check of its bounds.
    slots.iter().zip(0..).for_each(|(&slot, position)| winners[slot as usize & last] = position);
    slots.iter_mut().for_each(|slot| *slot = winners[*slot as usize & last]);
}

/// Packs the keys that are not their own rivals, with those rivals, and says how many they are.
#[simd]
fn keep_losers<S: Simd>(simd: S, keys: &[u32], losers: &mut [u32], rivals: &mut [u32]) -> usize {
    let (lanes, mut lost) = (S::u32s::LEN, 0);
    let lane_numbers = S::u32s::from_fn(simd, |lane| lane as u32);
    for (keys, at) in keys.chunks_exact(lanes).zip((0..).step_by(lanes)) {
        let own = S::u32s::from_slice(simd, &rivals[at..at + lanes]);
        let beaten = own.simd_ne(lane_numbers + at as u32);
        own.compress(beaten).store_slice(&mut rivals[lost..lost + lanes]);
        S::u32s::from_slice(simd, keys).compress(beaten).store_slice(&mut losers[lost..lost + lanes]);
        lost += beaten.to_bitmask().count_ones() as usize;
    }
    for at in keys.len() - keys.len() % lanes..keys.len() {
        (losers[lost], rivals[lost]) = (keys[at], rivals[at]);
        lost += usize::from(rivals[at] != at as u32);
    }
    lost
}

/// Packs the losers that are no copies of their rivals, and says how many they are.
fn count_copies(keys: &[u32], losers: &mut [u32], rivals: &[u32], copies: &mut [u32]) -> usize {
    let (copies, mut left) = (&mut copies[..keys.len()], 0);
    for (at, &rival) in rivals[..losers.len()].iter().enumerate() {
        let is_copy = keys[rival as usize] == losers[at];
        copies[rival as usize] += u32::from(is_copy);
        losers[left] = losers[at];
        left += usize::from(!is_copy);
    }
    left
}

/// It overwrites `copies`.
#[simd]
fn weigh<S: Simd>(simd: S, copies: &mut [u32]) -> f64 {
    static SMALL: LazyLock<[f64; 1024]> = LazyLock::new(|| std::array::from_fn(|k| weight(k as u32 + 1)));
    let (small, lanes, mut repeated) = (&*SMALL, S::u32s::LEN, 0);
    for at in (0..copies.len()).step_by(lanes) {
        let counts = S::u32s::from_slice(simd, &copies[at..at + lanes]);
        counts.compress(counts.simd_gt(0)).store_slice(&mut copies[repeated..repeated + lanes]);
        repeated += counts.simd_gt(0).to_bitmask().count_ones() as usize;
    }
    copies[..repeated]
        .iter()
        .fold(0.0, |total, &k| total + small.get(k as usize).copied().unwrap_or_else(|| weight(k + 1)))
}

pub fn weight(k: u32) -> f64 {
    f64::from(k) * f64::from(k.max(1)).log2()
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        #[test]
        fn agrees_with_the_runs_of_a_sort(steps in prop::collection::vec(0..3000, 1..2500), levels in 1..3000) {
            let mut values: Vec<_> = steps.iter().map(|step| (step % levels) as f32).collect();
            let found = dispatch!(Level::new(), simd => super::DistinctCounter::default().repeats(simd, &values));
            values.sort_by(f32::total_cmp);
            let expected: f64 = values.chunk_by(f32::eq).map(|run| run.len() as f64 * (run.len() as f64).log2()).sum();
            prop_assert!((found - expected).abs() <= 1e-12 * expected);
        }
    }
}
