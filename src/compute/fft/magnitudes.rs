//! The magnitudes of an FFT whose length is a power of two, in an order of their own.
//!
//! Their order plays no part in an envelope's mean and variance. So the transform decimates in frequency, in place, and
//! never sorts its output. With real and imaginary parts in separate vectors, only its last stages shuffle lanes.

use std::sync::OnceLock;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Roots;

/// Pairs of vectors that take the last stages together, so that none waits for its own results.
const PAIRS: usize = 4;
/// Below this, RustFFT is as quick.
pub const SHORTEST: usize = 512;
/// Up to this many points stay in the nearest cache from one pass to the next.
const CACHED_POINTS: usize = 2048;

/// A vector of points: their real parts, and their imaginary ones.
type Points<S> = [<S as Simd>::f32s; 2];

#[inline(always)]
fn read<S: Simd>(simd: S, floats: &[f32]) -> Points<S> {
    let lanes = S::f32s::LEN;
    [S::f32s::from_slice(simd, &floats[..lanes]), S::f32s::from_slice(simd, &floats[lanes..2 * lanes])]
}

/// With `PAIRED`, each real part is followed by its own imaginary one.
#[inline(always)]
fn read_points<S: Simd, const PAIRED: bool>(simd: S, floats: &[f32]) -> Points<S> {
    let [first, second] = read(simd, floats);
    if PAIRED { first.deinterleave(second).into() } else { [first, second] }
}

#[inline(always)]
fn write<S: Simd>([real, imaginary]: Points<S>, floats: &mut [f32]) {
    let lanes = S::f32s::LEN;
    real.store_slice(&mut floats[..lanes]);
    imaginary.store_slice(&mut floats[lanes..2 * lanes]);
}

#[inline(always)]
fn butterfly<S: Simd>(a: Points<S>, b: Points<S>) -> [Points<S>; 2] {
    [[a[0] + b[0], a[1] + b[1]], [a[0] - b[0], a[1] - b[1]]]
}

#[inline(always)]
fn times<S: Simd>(a: Points<S>, b: Points<S>) -> Points<S> {
    [a[0].mul_sub(b[0], a[1] * b[1]), a[0].mul_add(b[1], a[1] * b[0])]
}

#[inline(always)]
fn interleaved<S: Simd>([a, b]: [Points<S>; 2]) -> [Points<S>; 2] {
    let (real, imaginary) = (a[0].interleave(b[0]), a[1].interleave(b[1]));
    [[real.0, imaginary.0], [real.1, imaginary.1]]
}

/// Vectors of twiddle factors: the root of unity of order `n`, to the `power` of each vector and lane.
fn twiddles(n: usize, [vectors, lanes]: [usize; 2], power: impl Fn(usize, usize) -> usize) -> Vec<f32> {
    let (roots, mut floats) = (Roots::new(n), vec![0.0; vectors * 2 * lanes]);
    for (vector, floats) in floats.chunks_exact_mut(2 * lanes).enumerate() {
        for lane in 0..lanes {
            let root = roots.get(power(vector, lane));
            (floats[lane], floats[lanes + lane]) = (root.re, root.im);
        }
    }
    floats
}

/// The twiddles of a pass serve every longer transform too, so they are kept. The `slot` is the logarithm of the pass's
/// length, or zero for the last stages.
fn table(lanes: usize, slot: usize, make: impl FnOnce() -> Vec<f32>) -> &'static [f32] {
    static TABLES: [[OnceLock<Vec<f32>>; 32]; 5] = [const { [const { OnceLock::new() }; 32] }; 5];
    TABLES[lanes.ilog2() as usize][slot].get_or_init(make)
}

/// Two stages, on each run of `length` points.
#[inline(always)]
fn radix_four<S: Simd, const PAIRED: bool>(simd: S, floats: &mut [f32], length: usize) {
    let (lanes, step) = (S::f32s::LEN, 2 * S::f32s::LEN);
    let power = |vector: usize, lane: usize| (vector % 3 + 1) * (vector / 3 * lanes + lane);
    let factors = table(lanes, length.ilog2() as usize, || twiddles(length, [3 * length / 4 / lanes, lanes], power));
    for run in floats.chunks_exact_mut(2 * length) {
        let (front, back) = run.split_at_mut(length);
        let ((a, b), (c, d)) = (front.split_at_mut(length / 2), back.split_at_mut(length / 2));
        let front = a.chunks_exact_mut(step).zip(b.chunks_exact_mut(step));
        let back = c.chunks_exact_mut(step).zip(d.chunks_exact_mut(step));
        for (((a, b), (c, d)), factors) in front.zip(back).zip(factors.chunks_exact(3 * step)) {
            let factors = [read(simd, factors), read(simd, &factors[step..]), read(simd, &factors[2 * step..])];
            let [even, p] = butterfly::<S>(read_points::<S, PAIRED>(simd, a), read_points::<S, PAIRED>(simd, c));
            let [odd, q] = butterfly::<S>(read_points::<S, PAIRED>(simd, b), read_points::<S, PAIRED>(simd, d));
            let [first, third] = butterfly::<S>(even, odd);
            write::<S>(first, a);
            write::<S>(times::<S>([p[0] + q[1], p[1] - q[0]], factors[0]), b);
            write::<S>(times::<S>(third, factors[1]), c);
            write::<S>(times::<S>([p[0] - q[1], p[1] + q[0]], factors[2]), d);
        }
    }
}

/// The stages within runs of one vector, or of two if `DOUBLE`. Interleaving two vectors lines up each stage's partners.
#[inline(always)]
fn last_stages<S: Simd, const DOUBLE: bool>(simd: S, floats: &[f32], out: &mut [f32]) {
    let (lanes, step, stages) = (S::f32s::LEN, 2 * S::f32s::LEN, S::f32s::LEN.ilog2() as usize);
    let factors =
        &table(lanes, 0, || twiddles(step, [stages, lanes], |stage, lane| lane >> stage << stage))[..stages * step];
    for (floats, out) in floats.chunks_exact(2 * step * PAIRS).zip(out.chunks_exact_mut(step * PAIRS)) {
        let mut pairs = [[read(simd, floats); 2]; PAIRS];
        for (pair, floats) in pairs.iter_mut().zip(floats.chunks_exact(2 * step)) {
            *pair = [read(simd, floats), read(simd, &floats[step..])];
        }
        for stage in usize::from(!DOUBLE)..stages {
            for pair in &mut pairs {
                let [a, b] = if stage > 0 { interleaved::<S>(*pair) } else { *pair };
                let [sum, difference] = butterfly::<S>(a, b);
                *pair = [sum, times::<S>(difference, read(simd, &factors[stage * step..]))];
            }
        }
        for (pair, out) in pairs.into_iter().zip(out.chunks_exact_mut(step)) {
            let [a, b] = interleaved::<S>(pair);
            let [a, b] = butterfly::<S>(a, b);
            write::<S>([a[0].mul_add(a[0], a[1] * a[1]).sqrt(), b[0].mul_add(b[0], b[1] * b[1]).sqrt()], out);
        }
    }
}

/// Finishes each run of `length` points. Depth first, so that most passes stay in the cache.
#[simd]
fn descend<S: Simd>(simd: S, floats: &mut [f32], out: &mut [f32], mut length: usize) {
    if out.len() > CACHED_POINTS {
        for (floats, out) in floats.chunks_exact_mut(2 * length).zip(out.chunks_exact_mut(length)) {
            radix_four::<S, false>(simd, floats, length);
            descend(simd, floats, out, length / 4);
        }
        return;
    }
    while length >= 4 * S::f32s::LEN {
        radix_four::<S, false>(simd, floats, length);
        length /= 4;
    }
    if length > S::f32s::LEN {
        last_stages::<S, true>(simd, floats, out)
    } else {
        last_stages::<S, false>(simd, floats, out)
    }
}

/// `floats` holds each point's real and imaginary part, and is overwritten. There are as many points as `out` has room for.
#[simd]
pub fn unordered<S: Simd>(simd: S, floats: &mut [f32], out: &mut [f32]) {
    radix_four::<S, true>(simd, floats, out.len());
    descend(simd, floats, out, out.len() / 4);
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use num_complex::{Complex32, Complex64};
    use rand::RngExt;

    /// The baseline has narrower vectors than this machine's best.
    #[test]
    fn they_are_those_of_a_transform_in_double_precision() {
        let mut random = crate::compute::stats::random(2);
        for (length, level) in
            (0..8).flat_map(|at| [Level::new(), Level::baseline()].map(|own| (super::SHORTEST << at, own)))
        {
            let mut points = Vec::from_iter(
                (0..length).map(|_| Complex32::new(random.random_range(-0.5..0.5), random.random_range(-0.5..0.5))),
            );
            let mut exact = Vec::from_iter(points.iter().map(|point| Complex64::new(point.re.into(), point.im.into())));
            rustfft::FftPlanner::new().plan_fft_forward(length).process(&mut exact);
            let (mut expected, mut found) =
                (Vec::from_iter(exact.iter().map(|bin| bin.norm() as f32)), vec![0.0; length]);
            dispatch!(level, simd => super::unordered(simd, bytemuck::cast_slice_mut(&mut points), &mut found));
            [&mut expected, &mut found].into_iter().for_each(|own| own.sort_by(f32::total_cmp));
            let is_close = |(a, b): (&f32, &f32)| (a - b).abs() < 1e-6 * ((length as f32).sqrt() + b);
            assert!(found.iter().zip(&expected).all(is_close), "{length} at {level:?}");
        }
    }
}
