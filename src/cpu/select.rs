//! Exact order statistics, by a quickselect that partitions whole vectors and follows several ranks at once.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

/// Up to this many values are ranked by comparing each with all.
const FEW: usize = 32;

/// Puts the values at the rising `ranks` in `found`. It shuffles `values`; `spare` is at least as long.
pub fn ranks<S: Simd>(simd: S, values: &mut [f32], spare: &mut [f32], ranks: &[usize], found: &mut [f64]) {
    let patience = 3 * values.len().ilog2();
    narrow(simd, Part { values, spare, first_rank: 0, patience }, ranks, &mut found[..ranks.len()]);
}

/// Values that sort to consecutive ranks.
struct Part<'a> {
    values: &'a mut [f32],
    spare: &'a mut [f32],
    first_rank: usize,
    /// Splits left before bad luck with pivots is answered by a sort.
    patience: u32,
}

#[simd]
fn narrow<S: Simd>(simd: S, part: Part, ranks: &[usize], found: &mut [f64]) {
    let Part { values, spare, first_rank, patience } = part;
    if values.len() <= FEW {
        return rank_few(simd, values, first_rank, ranks, found);
    }
    if patience == 0 {
        values.sort_unstable_by(f32::total_cmp);
        return found.iter_mut().zip(ranks).for_each(|(found, rank)| *found = values[rank - first_rank].into());
    }
    let pivot = pivot(values, patience);
    let mut lower = split(simd, values, spare, pivot);
    let all_equal = lower == 0;
    if all_equal {
        // The pivot is the least value. Setting its copies aside is what makes progress through ties.
        values.copy_from_slice(&spare[..values.len()]);
        lower = split(simd, values, spare, pivot.next_up());
    }
    let (high, low_spare) = spare.split_at_mut(values.len() - lower);
    let (low, high_spare) = values.split_at_mut(lower);
    let (low_ranks, high_ranks) = ranks.split_at(ranks.iter().filter(|&&rank| rank < first_rank + lower).count());
    let (low_found, high_found) = found.split_at_mut(low_ranks.len());
    let patience = patience - 1;
    if all_equal {
        low_found.fill(pivot.into());
    } else if !low_ranks.is_empty() {
        narrow(simd, Part { values: low, spare: low_spare, first_rank, patience }, low_ranks, low_found);
    }
    if !high_ranks.is_empty() {
        let first_rank = first_rank + lower;
        narrow(simd, Part { values: high, spare: high_spare, first_rank, patience }, high_ranks, high_found);
    }
}

/// A median of medians, at scattered places so that no period in the signal lines up with them.
#[inline(always)]
fn pivot(values: &[f32], seed: u32) -> f32 {
    let at = |i: u32| {
        let fraction = (9 * seed + i).wrapping_mul(0x9E37_79B9);
        values[((u64::from(fraction) * values.len() as u64) >> 32) as usize]
    };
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

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        #[test]
        fn agrees_with_a_sort(steps in prop::collection::vec(-1000..1000, 1..700), levels in 1..1000, picks in prop::collection::vec(0..700usize, 1..12)) {
            let mut values: Vec<f32> = steps.iter().map(|step| (step % levels) as f32).collect();
            let mut ranks: Vec<_> = picks.iter().map(|pick| pick % values.len()).collect();
            ranks.sort_unstable();
            let mut sorted = values.clone();
            sorted.sort_by(f32::total_cmp);
            let (mut spare, mut found) = (values.clone(), vec![0.0; ranks.len()]);
            dispatch!(Level::new(), simd => super::ranks(simd, &mut values, &mut spare, &ranks, &mut found));
            prop_assert_eq!(found, ranks.iter().map(|&rank| f64::from(sorted[rank])).collect::<Vec<_>>());
        }
    }
}
