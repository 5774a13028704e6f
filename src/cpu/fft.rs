//! Complex FFTs whose bins may come in any order, which is all that a convolution or an envelope needs.
//!
//! A long one is laid out as a matrix: the columns are transformed, then the rows. Unlike RustFFT's own at that length,
//! it takes no time to plan, has no tables or scratch of its size, and runs on all threads that are free.

use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex32;
use rayon::prelude::*;
use realfft::{RealFftPlanner, RealToComplex};
use rustfft::FftPlanner;

use super::room;
use crate::features::plan::Roots;
use crate::transpose::transpose;

/// The longest transform that is done in one piece, and whose plan is kept.
const LONGEST_WHOLE: usize = 1 << 19;
const ROW: usize = 1 << 16;
/// Columns that a thread takes, and those that it transforms at once.
const SLAB: usize = 1 << 13;
const STRIP: usize = 64;
/// A row's twiddles are products of this many near ones and as many far ones.
const RUN: usize = ROW.isqrt();

/// The least length from `at_least` of the five in each octave that are quick. So few serve windows of any length.
pub fn quick_length(at_least: usize) -> usize {
    let unit = (at_least.next_power_of_two() / 16).max(2);
    [8, 9, 10, 12, 14].map(|units| units * unit).into_iter().find(|&length| length >= at_least).unwrap_or(16 * unit)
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
        Fft { row: plan(ROW), columns: Some((plan(length / ROW), Roots::new(length))) }
    }

    pub fn real(&self, length: usize) -> Arc<dyn RealToComplex<f32>> {
        if length > 2 * LONGEST_WHOLE || length != quick_length(length) {
            return RealFftPlanner::new().plan_fft_forward(length);
        }
        self.0.lock().unwrap_or_else(PoisonError::into_inner).1.plan_fft_forward(length)
    }
}

pub struct Fft {
    row: Arc<dyn rustfft::Fft<f32>>,
    columns: Option<(Arc<dyn rustfft::Fft<f32>>, Roots)>,
}

impl Fft {
    pub fn points(&self) -> usize {
        self.row.len() * self.columns.as_ref().map_or(1, |(fft, _)| fft.len())
    }

    /// Leaves the bins in an order of its own.
    pub fn transform(&self, points: &mut [Complex32], scratch: &mut Vec<Complex32>) {
        self.transform_columns(points);
        self.each_row(points, scratch, |number, row, scratch| {
            self.twiddle(number, row);
            self.row.process_with_scratch(row, scratch);
        });
    }

    /// FFT(conj(FFT(points)) · factors), in order. The `factors` are in the order that [`Self::transform`] gives.
    pub fn convolve(&self, points: &mut [Complex32], factors: &[Complex32], scratch: &mut Vec<Complex32>) {
        self.transform_columns(points);
        self.each_row(points, scratch, |number, row, scratch| {
            self.twiddle(number, row);
            self.row.process_with_scratch(row, scratch);
            dispatch!(Level::new(), simd => conjugate_products(simd, row, &factors[number * row.len()..]));
            self.row.process_with_scratch(row, scratch);
            self.twiddle(number, row);
        });
        self.transform_columns(points);
    }

    fn each_row(
        &self,
        points: &mut [Complex32],
        scratch: &mut Vec<Complex32>,
        work: impl Fn(usize, &mut [Complex32], &mut [Complex32]) + Sync,
    ) {
        let needed = self.row.get_inplace_scratch_len();
        if self.columns.is_none() {
            return work(0, points, room(scratch, needed));
        }
        let rows = points.par_chunks_exact_mut(ROW).enumerate();
        rows.for_each_init(Vec::new, |scratch, (number, row)| work(number, row, room(scratch, needed)));
    }

    fn twiddle(&self, number: usize, row: &mut [Complex32]) {
        if let Some((_, roots)) = &self.columns {
            dispatch!(Level::new(), simd => twiddle(simd, roots, number, row));
        }
    }

    fn transform_columns(&self, points: &mut [Complex32]) {
        let Some((fft, _)) = &self.columns else { return };
        let mut slabs: [Vec<_>; ROW / SLAB] = Default::default();
        points.chunks_exact_mut(SLAB).enumerate().for_each(|(at, part)| slabs[at % (ROW / SLAB)].push(part));
        slabs.into_par_iter().for_each(|mut rows| {
            // A point is moved as the bits of one f64.
            let [mut strip, mut columns] = std::array::from_fn(|_| vec![0.0_f64; STRIP * rows.len()]);
            let mut scratch = vec![Complex32::ZERO; fft.get_inplace_scratch_len()];
            for part in (0..SLAB).step_by(STRIP).map(|first| first..first + STRIP) {
                cast_slice_mut(&mut strip)
                    .chunks_exact_mut(STRIP)
                    .zip(&rows)
                    .for_each(|(own, row)| own.copy_from_slice(&row[part.clone()]));
                transpose(&strip, STRIP, &mut columns);
                fft.process_with_scratch(cast_slice_mut(&mut columns), &mut scratch);
                transpose(&columns, rows.len(), &mut strip);
                cast_slice(&strip)
                    .chunks_exact(STRIP)
                    .zip(&mut rows)
                    .for_each(|(own, row)| row[part.clone()].copy_from_slice(own));
            }
        });
    }
}

#[simd]
fn twiddle<S: Simd>(_: S, roots: &Roots, number: usize, row: &mut [Complex32]) {
    let near: [_; RUN] = std::array::from_fn(|at| roots.get(number * at));
    for (run, points) in row.chunks_exact_mut(RUN).enumerate() {
        let far = roots.get(number * run * RUN);
        points.iter_mut().zip(&near).for_each(|(point, near)| *point *= near * far);
    }
}

#[simd]
fn conjugate_products<S: Simd>(_: S, points: &mut [Complex32], factors: &[Complex32]) {
    points.iter_mut().zip(factors).for_each(|(point, factor)| *point = point.conj() * factor);
}
