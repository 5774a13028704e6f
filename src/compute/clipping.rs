//! Recognises a saturated sensor.
//!
//! A quantised signal also repeats its extreme value, but less often than the level next to it.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

/// An extreme must occur this many times as often as the next level.
const PILE: u32 = 3;
/// Fewer copies than this count only if they are neighbours, in a signal of over [`MANY_LEVELS`].
const SURE_PILE: u32 = 8;
const MANY_LEVELS: f32 = 200.0;

#[simd]
pub fn is_clipped<S: Simd>(_: S, values: &[f32], [min, max]: [f32; 2]) -> bool {
    let copies = |level: f32| values.iter().map(|&value| u32::from(value == level)).sum::<u32>();
    if values.iter().map(|&value| u32::from((value == min) | (value == max))).sum::<u32>() <= PILE {
        return false;
    }
    for (extreme, outwards) in [(min, -1.0), (max, 1.0)] {
        let pile = copies(extreme);
        if pile < PILE {
            continue;
        }
        // Distances that are not negative order like their bits, and zero wraps around to the end.
        let distance = |value: f32| ((extreme - value) * outwards).abs().to_bits().wrapping_sub(1);
        let nearest = values.iter().map(|&value| distance(value)).min().unwrap_or(0);
        let next_level = values.iter().map(|&value| u32::from(distance(value) == nearest)).sum::<u32>();
        let is_fine =
            || values.windows(2).any(|pair| pair[0] != pair[1] && MANY_LEVELS * (pair[1] - pair[0]).abs() < max - min);
        let is_flat_top = || values.windows(PILE as usize).any(|run| run.iter().all(|&value| value == extreme));
        if pile >= PILE * next_level && (pile >= SURE_PILE || (is_flat_top() && is_fine())) {
            return true;
        }
    }
    false
}
