//! Exact order statistics, by a quickselect that partitions whole vectors and follows several ranks at once.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::compute::simd::{fill, lane_numbers, store};
use crate::features::plan::middle_ranks;

/// From this many values, a sample tells where their middle lies.
const SAMPLED_FROM: usize = 4096;
/// Up to this many values are ranked by comparing each with all.
const FEW: usize = 32;

/// Values that sort to consecutive ranks.
pub struct Partition<'a> {
    pub values: &'a mut [f32],
    pub all_equal: bool,
    spare: &'a mut [f32],
    first_rank: usize,
    /// Splits left before bad luck with pivots is answered by a sort.
    patience: u32,
}

impl<'a> Partition<'a> {
    /// The `values` will be shuffled. `spare` is at least as long.
    pub fn whole(values: &'a mut [f32], spare: &'a mut [f32]) -> Self {
        Self { patience: 3 * values.len().ilog2(), values, all_equal: false, spare, first_rank: 0 }
    }

    /// The lower values and the higher ones, which may be none. Equal values stay together.
    #[inline(always)]
    fn halves<S: Simd>(self, simd: S) -> [Self; 2] {
        let Self { values, spare, first_rank, patience, .. } = self;
        let pivot = pivot(values, patience);
        let mut lower = split(simd, values, spare, pivot);
        let all_equal = lower == 0;
        if all_equal {
            // The pivot is the least value. Setting its copies aside is what makes progress through ties.
            values.copy_from_slice(&spare[..values.len()]);
            lower = split(simd, values, spare, pivot.next_up());
        }
        let (high, low_spare) = spare.split_at_mut(values.len() - lower);
        let ((low, high_spare), patience) = (values.split_at_mut(lower), patience - 1);
        [
            Self { values: low, all_equal, spare: low_spare, first_rank, patience },
            Self { values: high, all_equal: false, spare: high_spare, first_rank: first_rank + lower, patience },
        ]
    }

    /// Of the rising `ranks`, fills in those that lie in this part.
    pub fn find<S: Simd>(self, simd: S, ranks: &[usize], found: &mut [f64]) {
        let [from, to] =
            [0, self.values.len()].map(|count| ranks.partition_point(|&rank| rank < self.first_rank + count));
        if from < to {
            narrow(simd, self, &ranks[from..to], &mut found[from..to]);
        }
    }
}

/// Cuts a part into pieces of up to `most` values, as far as they differ.
#[simd]
pub fn pieces<S: Simd>(simd: S, part: Partition, most: usize, take: &mut dyn FnMut(Partition)) {
    if part.values.len() <= most || part.all_equal || part.patience == 0 {
        return take(part);
    }
    part.halves(simd)
        .into_iter()
        .filter(|half| !half.values.is_empty())
        .for_each(|half| pieces(simd, half, most, take));
}

/// Of `len` values, of which `value(i)` gives a vector from `i` on. Both buffers are padded.
#[simd]
pub fn middle_two<S: Simd>(
    simd: S,
    len: usize,
    [values, spare]: [&mut [f32]; 2],
    value: impl Fn(usize) -> S::f32s + Copy,
) -> [f64; 2] {
    let (ranks, mut middle) = (middle_ranks(len), [0.0; 2]);
    let mut kept = 0..0;
    if len >= SAMPLED_FROM {
        let bounds = likely_bounds(simd, len, [values, spare], value);
        kept = keep_between(simd, len, bounds, values, value);
    }
    if !ranks.iter().all(|rank| kept.contains(rank)) {
        fill::<S>(values, len, value);
        kept = 0..len;
    }
    Partition { first_rank: kept.start, ..Partition::whole(&mut values[..kept.len()], spare) }.find(
        simd,
        &ranks,
        &mut middle,
    );
    middle
}

/// The middle lies between these in 99 windows of 100.
#[inline(always)]
fn likely_bounds<S: Simd>(
    simd: S,
    len: usize,
    [sample, spare]: [&mut [f32]; 2],
    value: impl Fn(usize) -> S::f32s,
) -> [f32; 2] {
    let (count, mut bounds) = (2 * len.isqrt(), [0.0; 2]);
    for (slot, number) in sample[..count].iter_mut().zip(0..) {
        *slot = value(scattered(number, len))[0];
    }
    let reach = 13 * count.isqrt() / 10;
    Partition::whole(&mut sample[..count], spare).find(simd, &[count / 2 - reach, count / 2 + reach], &mut bounds);
    bounds.map(|bound| bound as f32)
}

/// Packs the values from `low` to `high` into `kept`, and returns their ranks.
#[inline(always)]
fn keep_between<S: Simd>(
    simd: S,
    len: usize,
    [low, high]: [f32; 2],
    kept: &mut [f32],
    value: impl Fn(usize) -> S::f32s,
) -> Range<usize> {
    let (mut under, mut count) = (0, 0);
    for at in (0..len).step_by(S::f32s::LEN) {
        let mut vector = value(at);
        if at + S::f32s::LEN > len {
            vector = lane_numbers(simd).simd_lt((len - at) as f32).select(vector, S::f32s::splat(simd, f32::INFINITY));
        }
        let between = vector.simd_ge(low) & vector.simd_le(high);
        store::<S>(vector.compress(between), kept, count);
        under += vector.simd_lt(low).to_bitmask().count_ones() as usize;
        count += between.to_bitmask().count_ones() as usize;
    }
    under..under + count
}

#[simd]
fn narrow<S: Simd>(simd: S, part: Partition, ranks: &[usize], found: &mut [f64]) {
    if part.all_equal {
        return found.fill(part.values[0].into());
    }
    if part.values.len() <= FEW {
        return rank_few(simd, part.values, part.first_rank, ranks, found);
    }
    if part.patience == 0 {
        part.values.sort_unstable_by(f32::total_cmp);
        return found
            .iter_mut()
            .zip(ranks)
            .for_each(|(found, rank)| *found = part.values[rank - part.first_rank].into());
    }
    let [low, high] = part.halves(simd);
    let (low_ranks, high_ranks) = ranks.split_at(ranks.iter().filter(|&&rank| rank < high.first_rank).count());
    let (low_found, high_found) = found.split_at_mut(low_ranks.len());
    if !low_ranks.is_empty() {
        narrow(simd, low, low_ranks, low_found);
    }
    if !high_ranks.is_empty() {
        narrow(simd, high, high_ranks, high_found);
    }
}

/// Places under `len` with which no period in the signal lines up.
#[inline(always)]
fn scattered(number: u32, len: usize) -> usize {
    ((u64::from(number.wrapping_mul(0x9E37_79B9)) * len as u64) >> 32) as usize
}

/// A median of medians.
#[inline(always)]
fn pivot(values: &[f32], seed: u32) -> f32 {
    let at = |i: u32| values[scattered(9 * seed + i, values.len())];
    let (min, max) = (|a: f32, b: f32| if a < b { a } else { b }, |a: f32, b: f32| if a > b { a } else { b });
    let median = |a, b, c| max(min(a, b), min(max(a, b), c));
    let of_three = |i| median(at(i), at(i + 1), at(i + 2));
    median(of_three(0), of_three(3), of_three(6))
}

/// Packs the values under `pivot` at the start of `values` and the rest at the start of `high`.
/// Returns how many are under.
#[inline(always)]
fn split<S: Simd>(simd: S, values: &mut [f32], high: &mut [f32], pivot: f32) -> usize {
    let lanes = S::f32s::LEN;
    let whole = values.len() - values.len() % lanes;
    let mut lower = 0;
    for at in (0..whole).step_by(lanes) {
        let vector = S::f32s::from_slice(simd, &values[at..at + lanes]);
        let under = vector.simd_lt(pivot);
        vector.compress(under).store_slice(&mut values[lower..lower + lanes]);
        vector.compress(!under).store_slice(&mut high[at - lower..at - lower + lanes]);
        lower += under.to_bitmask().count_ones() as usize;
    }
    for at in whole..values.len() {
        let value = values[at];
        (values[lower], high[at - lower]) = (value, value);
        lower += usize::from(value < pivot);
    }
    lower
}

#[inline(always)]
fn rank_few<S: Simd>(simd: S, values: &[f32], first_rank: usize, ranks: &[usize], found: &mut [f64]) {
    let mut padded = [f32::INFINITY; FEW];
    padded[..values.len()].copy_from_slice(values);
    let (front, back) = (f32x16::from_slice(simd, &padded[..16]), f32x16::from_slice(simd, &padded[16..]));
    let mut front_above = front.simd_lt(front).to_vector();
    let mut back_above = front_above;
    for &value in values {
        front_above -= front.simd_gt(value).to_vector();
        back_above -= back.simd_gt(value).to_vector();
    }
    let none = f32x16::splat(simd, f32::NEG_INFINITY);
    for (found, rank) in found.iter_mut().zip(ranks) {
        let rank = (rank - first_rank) as i32;
        let reached = front_above.simd_le(rank).select(front, none).max(back_above.simd_le(rank).select(back, none));
        *found = reached.reduce_max().into();
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use proptest::prelude::*;
    use rand::RngExt;

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        #[test]
        fn agrees_with_a_sort(steps in prop::collection::vec(-1000..1000, 1..700), levels in 1..1000, most in 1..900usize, picks in prop::collection::vec(0..700usize, 1..12)) {
            let mut values: Vec<f32> = steps.iter().map(|step| (step % levels) as f32).collect();
            let mut ranks: Vec<_> = picks.iter().map(|pick| pick % values.len()).collect();
            ranks.sort_unstable();
            let mut sorted = values.clone();
            sorted.sort_by(f32::total_cmp);
            let (mut spare, mut found) = (values.clone(), vec![0.0; ranks.len()]);
            let whole = super::Partition::whole(&mut values, &mut spare);
            dispatch!(Level::new(), simd => super::pieces(simd, whole, most, &mut |piece| piece.find(simd, &ranks, &mut found)));
            prop_assert_eq!(found, ranks.iter().map(|&rank| f64::from(sorted[rank])).collect::<Vec<_>>());
        }

        /// With `misled`, the sampled places hold outliers, so that the bounds miss the middle.
        #[test]
        fn the_middle_is_exact_whatever_the_sample_says(seed: u64, len in 4000..9000usize, levels in 1..5000, misled: bool) {
            let mut random = crate::compute::stats::random(seed);
            let mut values: Vec<_> = (0..len + 16).map(|_| random.random_range(0..levels) as f32).collect();
            (0..200).filter(|_| misled).for_each(|number| values[super::scattered(number, len)] = 1e6);
            let [mut first, mut second] = [values.clone(), values.clone()];
            let found = dispatch!(Level::new(), simd => {
                super::middle_two(simd, len, [&mut first, &mut second], |at| crate::compute::simd::load(simd, &values, at))
            });
            values[..len].sort_by(f32::total_cmp);
            prop_assert_eq!(found, [(len - 1) / 2, len / 2].map(|rank| f64::from(values[rank])));
        }
    }
}
