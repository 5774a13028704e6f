//! Complex FFTs whose bins may come in any order, which is all that a convolution or an envelope needs.
//!
//! A long one is laid out as a matrix: the columns are transformed, then the rows. Unlike RustFFT's own at that length,
//! it takes no time to plan, has no tables or scratch of its size, and runs on all threads that are free.

mod chirp;
mod magnitudes;
mod real;
mod roots;
mod strip;

use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::cast_slice_mut;
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex32;
use rayon::prelude::*;
use realfft::{RealFftPlanner, RealToComplex};
use rustfft::FftPlanner;

use super::simd::{aligned, room};
pub use chirp::{chirp, chirp_kernel};
pub use real::{Buffers, RealFft, padded_products};
pub use roots::{Roots, rounded};
use strip::{Line, Reversed, STRIP, StripFft};

/// The longest transform that is done in one piece, and whose plan is kept.
const LONGEST_WHOLE: usize = 1 << 19;
/// Rows are over half as long as this, and their number is a power of two.
const LONGEST_ROW: usize = 1 << 16;
/// Few enough that a thread which becomes free still finds some.
const ROWS_AT_ONCE: usize = 8;
/// Columns that a thread takes. Every quick length makes rows of whole slabs.
const SLAB: usize = LONGEST_ROW / 16;
/// A row's twiddles are products of this many near ones, and a far one for each run of those.
const RUN: usize = 256;

/// The least length from `at_least` of the five in each octave that are quick. So few serve windows of any length.
pub fn quick_length(at_least: usize) -> usize {
    let unit = (at_least.next_power_of_two() / 16).max(2);
    [8, 9, 10, 12, 14].map(|units| units * unit).into_iter().find(|&length| length >= at_least).unwrap_or(16 * unit)
}

/// The least length from `at_least` with no prime factor above 5.
pub fn smooth_length(at_least: usize) -> usize {
    let powers =
        |base| std::iter::successors(Some(1), move |power| Some(power * base)).take_while(|&p| p <= 2 * at_least);
    let odd_parts = powers(3).flat_map(|threes| powers(5).map(move |fives| threes * fives));
    odd_parts.map(|odd: usize| odd * at_least.div_ceil(odd).next_power_of_two()).min().unwrap_or(1)
}

/// Keeps the plans of quick lengths.
pub struct Planners(Mutex<(FftPlanner<f32>, RealFftPlanner<f32>)>);

impl Planners {
    pub fn new() -> Self {
        Self(Mutex::new((FftPlanner::new(), RealFftPlanner::new())))
    }

    /// `length` is a quick one, or a power of two.
    pub fn complex(&self, length: usize) -> Fft {
        let plan = |length| self.0.lock().unwrap_or_else(PoisonError::into_inner).0.plan_fft_forward(length);
        if length <= LONGEST_WHOLE {
            return Fft { row: plan(length), columns: None };
        }
        let rows = length.next_power_of_two() / LONGEST_ROW;
        Fft { row: plan(length / rows), columns: Some((StripFft::new(rows), Roots::new(length))) }
    }

    /// Of any length, with its bins in their order.
    pub fn in_order(&self, length: usize) -> Arc<dyn rustfft::Fft<f32>> {
        if length > LONGEST_WHOLE || length != quick_length(length) {
            return FftPlanner::new().plan_fft_forward(length);
        }
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0.plan_fft_forward(length)
    }

    pub fn real(&self, length: usize) -> Arc<dyn RealToComplex<f32>> {
        if length > 2 * LONGEST_WHOLE || length != quick_length(length) {
            return RealFftPlanner::new().plan_fft_forward(length);
        }
        self.0.lock().unwrap_or_else(PoisonError::into_inner).1.plan_fft_forward(length)
    }
}

/// Writes the points from some place on. A long signal then passes through memory once less.
pub trait PointSource: Fn(usize, &mut [Complex32]) + Sync {}
impl<F: Fn(usize, &mut [Complex32]) + Sync> PointSource for F {}

/// Takes the points from some place on, and writes what becomes of them.
pub trait Sink: Fn(usize, &[Complex32], &mut [Complex32]) + Sync {}
impl<F: Fn(usize, &[Complex32], &mut [Complex32]) + Sync> Sink for F {}

pub struct Fft {
    row: Arc<dyn rustfft::Fft<f32>>,
    columns: Option<(StripFft, Roots)>,
}

impl Fft {
    pub fn points(&self) -> usize {
        self.row.len() * self.columns.as_ref().map_or(1, |(fft, _)| fft.rows())
    }

    /// Transforms what `source` writes into `points`, in an order of its own. Each row then goes to `finish` while it
    /// is in the cache, with padded scratch as long as itself.
    pub fn transform<T: Send>(
        &self,
        source: impl PointSource,
        points: &mut [Complex32],
        scratch: &mut Vec<Complex32>,
        finish: impl Fn(usize, &mut [Complex32], &mut [Complex32]) -> T + Sync,
    ) -> impl Iterator<Item = T> {
        self.by_rows(source, points, scratch, move |number, row, scratch| {
            self.row.process_with_scratch(row, scratch);
            finish(number, row, scratch)
        })
    }

    /// As [`Self::transform`] for a power of two, but `finish` gets each row's magnitudes, padded, and their number.
    pub fn magnitudes<T: Send>(
        &self,
        source: impl PointSource,
        points: &mut [Complex32],
        scratch: &mut Vec<Complex32>,
        finish: impl Fn(&[f32], usize) -> T + Sync,
    ) -> impl Iterator<Item = T> {
        self.by_rows(source, points, scratch, move |_, row, scratch| {
            let (level, count) = (Level::new(), row.len());
            if count >= magnitudes::SHORTEST {
                let out = &mut cast_slice_mut(scratch)[..count];
                dispatch!(level, simd => magnitudes::unordered(simd, cast_slice_mut(row), out));
            } else {
                self.row.process_with_scratch(row, scratch);
                dispatch!(level, simd => magnitudes_of(simd, row, cast_slice_mut(scratch)));
            }
            finish(cast_slice_mut(scratch), count)
        })
    }

    /// Does all but the transforms of the rows, which are left to `finish`.
    fn by_rows<T: Send>(
        &self,
        source: impl PointSource,
        points: &mut [Complex32],
        scratch: &mut Vec<Complex32>,
        finish: impl Fn(usize, &mut [Complex32], &mut [Complex32]) -> T + Sync,
    ) -> impl Iterator<Item = T> {
        let needed = self.row.get_inplace_scratch_len().max(self.row.len());
        let work = |number, row: &mut [Complex32], scratch: &mut Vec<Complex32>| {
            self.twiddle(number, row);
            finish(number, row, aligned(scratch, needed))
        };
        let Some((columns, _)) = &self.columns else {
            source(0, points);
            return Some(work(0, points, scratch)).into_iter().chain(Vec::new());
        };
        self.transform_columns((columns, Reversed::Output), source, points, |_, done, out| out.copy_from_slice(done));
        let rows = points.par_chunks_exact_mut(self.row.len()).with_max_len(ROWS_AT_ONCE).enumerate();
        None.into_iter()
            .chain(rows.map_init(Vec::new, |scratch, (number, row)| work(number, row, scratch)).collect::<Vec<_>>())
    }

    /// `sink` makes each part of `out` from that of FFT(conj(FFT(source)) · factors).
    /// The `factors` are in the order that [`Self::transform`] gives.
    pub fn convolve(
        &self,
        (source, factors): (impl PointSource, &[Complex32]),
        (points, scratch): (&mut [Complex32], &mut Vec<Complex32>),
        out: &mut [Complex32],
        sink: impl Sink,
    ) {
        let back = |number: usize, row: &mut [Complex32], scratch: &mut [Complex32]| {
            dispatch!(Level::new(), simd => conjugate_products(simd, row, &factors[number * row.len()..]));
            self.row.process_with_scratch(row, scratch);
            self.twiddle(number, row);
        };
        self.transform(source, points, scratch, back).for_each(drop);
        let Some((columns, _)) = &self.columns else { return sink(0, &points[..out.len()], out) };
        let source = |first: usize, part: &mut [Complex32]| part.copy_from_slice(&points[first..][..part.len()]);
        self.transform_columns((columns, Reversed::Input), source, out, sink);
    }

    fn twiddle(&self, number: usize, row: &mut [Complex32]) {
        if let Some((columns, roots)) = &self.columns {
            dispatch!(Level::new(), simd => twiddle(simd, roots, columns.bin(number), row));
        }
    }

    /// `out` may end before the matrix does.
    fn transform_columns(
        &self,
        (fft, reversed): (&StripFft, Reversed),
        source: impl PointSource,
        out: &mut [Complex32],
        sink: impl Sink,
    ) {
        let mut slabs = Vec::from_iter((0..self.row.len() / SLAB).map(|_| Vec::new()));
        out.chunks_mut(SLAB).zip((0..slabs.len()).cycle()).for_each(|(part, slab)| slabs[slab].push(part));
        slabs.into_par_iter().with_max_len(1).enumerate().for_each(|(slab, mut rows)| {
            let mut strip = vec![Line([Complex32::ZERO; STRIP]); fft.rows()];
            for first in (0..SLAB).step_by(STRIP) {
                let places = (slab * SLAB + first..).step_by(self.row.len());
                places.clone().zip(&mut strip).for_each(|(at, line)| source(at, &mut line.0));
                fft.transform(&mut strip, reversed);
                for ((at, line), row) in places.zip(&strip).zip(&mut rows) {
                    let part = first.min(row.len())..(first + STRIP).min(row.len());
                    sink(at, &line.0[..part.len()], &mut row[part]);
                }
            }
        });
    }
}

#[simd]
fn twiddle<S: Simd>(_: S, roots: &Roots, number: usize, row: &mut [Complex32]) {
    let near: [_; RUN] = std::array::from_fn(|at| roots.get(number * at));
    for (run, points) in row.as_chunks_mut::<RUN>().0.iter_mut().enumerate() {
        let far = roots.get(number * run * RUN);
        points.iter_mut().zip(&near).for_each(|(point, near)| *point *= near * far);
    }
}

#[simd]
fn conjugate_products<S: Simd>(_: S, points: &mut [Complex32], factors: &[Complex32]) {
    points.iter_mut().zip(factors).for_each(|(point, factor)| *point = point.conj() * factor);
}

#[simd]
fn magnitudes_of<S: Simd>(_: S, bins: &[Complex32], out: &mut [f32]) {
    out.iter_mut().zip(bins).for_each(|(out, bin)| *out = bin.norm_sqr().sqrt());
}
