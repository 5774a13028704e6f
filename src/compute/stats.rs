//! Small statistics and seeds that learning and monitoring share.

/// NaN for nothing.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// Of a sample, with one degree of freedom less.
pub fn deviation(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    (values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0)).sqrt()
}

/// Those that are not NaN.
pub fn present(values: &[f64]) -> Vec<f64> {
    values.iter().copied().filter(|value| !value.is_nan()).collect()
}

/// It reorders the values. NaN for nothing.
pub fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    if count == 0 {
        return f64::NAN;
    }
    let (below, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    if count % 2 == 1 { upper } else { upper.midpoint(below.iter().copied().fold(f64::NEG_INFINITY, f64::max)) }
}

/// The median, and the median absolute deviation scaled to a normal's standard deviation. NaN is skipped.
pub fn centre_and_spread(values: &[f64]) -> (f64, f64) {
    let mut values = present(values);
    let centre = median(&mut values);
    values.iter_mut().for_each(|value| *value = (*value - centre).abs());
    (centre, 1.4826 * median(&mut values))
}

/// The least and the greatest, skipping NaN. For nothing, the least is the greater.
pub fn extent(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    values.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)])
}

/// From 0, with the mean of their ranks for equal values.
pub fn ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted: Vec<_> = values.iter().map(|value| value + 0.0).zip(0..).collect();
    sorted.sort_unstable_by(|a: &(f64, usize), b| a.0.total_cmp(&b.0));
    let (mut ranks, mut below) = (vec![0.0; values.len()], 0);
    for equal in sorted.chunk_by(|a, b| a.0 == b.0) {
        equal.iter().for_each(|&(_, row)| ranks[row] = below as f64 + (equal.len() - 1) as f64 / 2.0);
        below += equal.len();
    }
    ranks
}

/// The place of the greatest; the first among equals.
pub fn argmax<T: PartialOrd + Copy>(values: impl IntoIterator<Item = T>) -> usize {
    values
        .into_iter()
        .enumerate()
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
        .map_or(0, |best| best.0)
}

/// The places from the greatest value down; the earlier first among equals, and NaN last.
pub fn argsort_descending(values: &[f64]) -> Vec<usize> {
    let key = |at: usize| if values[at].is_nan() { f64::NEG_INFINITY } else { values[at] + 0.0 };
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&a, &b| key(b).total_cmp(&key(a)));
    order
}

/// The `count` of `places` with the highest `values`, rising.
pub fn highest(places: &[usize], values: &[f64], count: usize) -> Vec<usize> {
    let mut kept: Vec<_> = argsort_descending(values).into_iter().take(count).map(|at| places[at]).collect();
    kept.sort_unstable();
    kept
}

/// A seed for the `index`th thing that is drawn from `seed`.
pub fn derived_seed(seed: u64, index: u64) -> u64 {
    use rand::{Rng, SeedableRng};
    rand_xoshiro::SplitMix64::seed_from_u64(seed ^ index.wrapping_add(1).wrapping_mul(0xD1B5_4A32_D192_ED03)).next_u64()
}

pub fn random(seed: u64) -> rand_xoshiro::Xoshiro256PlusPlus {
    rand::SeedableRng::seed_from_u64(seed)
}
