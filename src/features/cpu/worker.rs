//! One thread's scratch memory, and the order of the stages for one window.

use bytemuck::Zeroable;
use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::distinct::{DistinctCounter, MOST_TALLIED, weight};
use super::select::Partition;
use super::spectrum::{Spectrum, Transforms};
use super::{Prepared, correlation, frames, ricker, room, select, shape, time};
use crate::compute::backend::Stopwatch;
use crate::compute::condition::{Levels, condition};
use crate::compute::simd::load;
use crate::features::plan::middle_ranks;
use crate::features::summary::NEIGHBOURHOOD;
use crate::features::{Plan, Quality, Stages, Summary, Window};

/// Samples that are worked on at a time, where the whole window is not needed.
const STRETCH: usize = 1 << 13;

#[derive(Default)]
pub struct Worker {
    conditioned: Vec<f32>,
    centred: Vec<f32>,
    scratch: [Scratch; BRANCHES.len()],
}

/// Stages that need nothing of the others.
#[derive(Clone, Copy)]
enum Branch {
    Spectra,
    Time,
    Order,
}

const BRANCHES: [Branch; 3] = [Branch::Spectra, Branch::Time, Branch::Order];

#[derive(Default)]
struct Scratch {
    first: Vec<f32>,
    second: Vec<f32>,
    tally: DistinctCounter,
    spectrum: Spectrum,
}

/// One window on its way through the stages. `x` and `y` are padded, `y` with zeros.
struct Job<'a> {
    plan: &'a Plan,
    transforms: &'a Transforms,
    shared: bool,
    levels: &'a Levels,
    n: usize,
    x: &'a [f32],
    y: &'a [f32],
    scratch: &'a mut Scratch,
    summary: &'a mut Summary,
    stopwatch: &'a mut Stopwatch,
}

impl Worker {
    /// If `shared`, the branches are offered to other threads.
    pub(super) fn run(
        &mut self,
        prepared: &Prepared,
        shared: bool,
        window: Window,
        row: &mut [f64],
        stopwatch: &mut Stopwatch,
    ) -> Quality {
        let (level, plan, transforms, n) =
            (prepared.level, &*prepared.plan, &prepared.transforms, prepared.plan.samples);
        let (x, y) = (room(&mut self.conditioned, n), room(&mut self.centred, n));
        let conditioned = condition(level, window, plan.has(Stages::HISTOGRAM), x);
        let (levels, mut summary) = (&conditioned.levels, Summary::zeroed());
        if conditioned.quality.missing_samples == 0 {
            let centre = |(x, y): (&[f32], &mut [f32])| dispatch!(level, simd => centre(simd, x, levels, y));
            if shared {
                x[..n].par_chunks(STRETCH).zip(y.par_chunks_mut(STRETCH)).for_each(centre)
            } else {
                centre((&x[..n], y))
            }
            y[n..].fill(0.0);
            stopwatch.lap("condition");
            let take = |branch, scratch: &mut Scratch, summary: &mut Summary, stopwatch: &mut Stopwatch| {
                let mut job = Job { plan, transforms, shared, levels, n, x, y, scratch, summary, stopwatch };
                dispatch!(level, simd => job.summarise(simd, branch));
            };
            if shared {
                let mut parts = [summary; BRANCHES.len()];
                (BRANCHES, &mut self.scratch, &mut parts)
                    .into_par_iter()
                    .for_each(|(branch, scratch, part)| take(branch, scratch, part, &mut Stopwatch::default()));
                parts.iter().for_each(|part| summary.join(part));
            } else {
                BRANCHES.into_iter().for_each(|branch| take(branch, &mut self.scratch[0], &mut summary, stopwatch));
            }
        }
        plan.finish(window, &conditioned, &summary, row);
        stopwatch.lap("finish");
        conditioned.quality
    }
}

#[simd]
fn centre<S: Simd>(_: S, x: &[f32], levels: &Levels, y: &mut [f32]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y = x - levels.centre - levels.residual);
}

impl Job<'_> {
    fn summarise<S: Simd>(&mut self, simd: S, branch: Branch) {
        match branch {
            Branch::Spectra => {
                self.correlation(simd);
                self.spectral(simd);
            }
            Branch::Time => {
                self.time_domain(simd);
                self.filters(simd);
            }
            Branch::Order => self.order_statistics(simd),
        }
    }

    fn correlation<S: Simd>(&mut self, simd: S) {
        let (plan, transforms, y) = (self.plan, self.transforms, self.y);
        self.stage(Stages::LAGS, "lags", |job| job.summary.lags = correlation::lag_sums(simd, y, job.n, 0));
        self.stage(Stages::DECORRELATION, "decorrelation", |job| {
            let Scratch { first, spectrum, .. } = job.scratch;
            let lag = correlation::decorrelation_lag(simd, plan, y, job.summary.lags, transforms, spectrum, first);
            job.summary.decorrelation_lag = lag as f64;
        });
    }

    fn filters<S: Simd>(&mut self, simd: S) {
        self.stage(Stages::SPECTROGRAM, "stft", |job| {
            job.summary.spectrogram = frames::transform(simd, job.x, &job.plan.spectrogram, &mut job.scratch.first);
        });
        self.stage(Stages::STFT, "stft", |job| {
            job.summary.stft = frames::transform(simd, job.x, &job.plan.stft, &mut job.scratch.first);
        });
        self.stage(Stages::RICKER, "ricker", |job| {
            job.summary.ricker = ricker::responses(simd, &job.y[..job.n], -job.levels.dc, &mut job.scratch.first);
        });
    }

    fn stage(&mut self, stages: Stages, name: &'static str, work: impl FnOnce(&mut Self)) {
        if self.plan.has(stages) {
            work(self);
            self.stopwatch.lap(name);
        }
    }

    fn time_domain<S: Simd>(&mut self, simd: S) {
        let (n, x, y, levels) = (self.n, self.x, self.y, self.levels);
        self.stage(Stages::MOMENTS, "sums", |job| job.summary.moments = time::moments(simd, y, n));
        self.stage(Stages::STEPS, "sums", |job| job.summary.absolute_steps = time::absolute_steps(simd, x, n));
        self.stage(Stages::PATH, "sums", |job| {
            [job.summary.excess_path, job.summary.area] = time::path(simd, x, n, levels)
        });
        self.stage(Stages::CROSSINGS, "counts", |job| {
            [job.summary.zero_crossings, job.summary.mean_crossings] = time::crossings(simd, x, n, levels);
        });
        self.stage(Stages::TURNS, "counts", |job| [job.summary.maxima, job.summary.minima] = time::turns(simd, x, n));
        self.stage(Stages::PEAKS, "counts", |job| {
            // In stretches, whose running maxima stay in the cache.
            for first in (0..n - 2 * NEIGHBOURHOOD).step_by(STRETCH) {
                let count = (n - first).min(STRETCH + 2 * NEIGHBOURHOOD);
                job.summary.peaks += time::peaks(simd, &x[first..], count, room(&mut job.scratch.first, count));
            }
        });
        self.stage(Stages::HISTOGRAM, "counts", |job| job.summary.at_least = time::at_least(simd, x, n, &levels.edges));
    }

    fn order_statistics<S: Simd>(&mut self, simd: S) {
        let (n, x) = (self.n, self.x);
        self.stage(Stages::RANKS | Stages::DISTINCT, "select", |job| {
            let Job { plan, scratch, summary, stopwatch, .. } = job;
            let (values, spare) = (room(&mut scratch.first, n), room(&mut scratch.second, n));
            values[..n].copy_from_slice(&x[..n]);
            // Copies of a value lie in one piece, so the splits that lead to the ranks serve the tally too.
            let most = if plan.has(Stages::DISTINCT) { MOST_TALLIED } else { n };
            select::pieces(simd, Partition::whole(&mut values[..n], spare), most, &mut |piece| {
                if plan.has(Stages::DISTINCT) {
                    stopwatch.lap("select");
                    summary.repeats += if piece.all_equal {
                        weight(piece.values.len() as u32)
                    } else {
                        scratch.tally.repeats(simd, piece.values)
                    };
                    stopwatch.lap("distinct");
                }
                piece.find(simd, &plan.ranks, &mut summary.ranks);
            });
        });
        self.stage(Stages::DEVIATION, "select", |job| {
            let [below, above] = middle_ranks(n).map(|rank| job.summary.ranks[job.plan.rank_slot(rank)] as f32);
            job.summary.deviation = middle_two(
                simd,
                n,
                job.scratch,
                #[inline(always)]
                |i| (load(simd, x, i) - above).max(-load(simd, x, i) + below),
            );
        });
        self.stage(Stages::STEP_MEDIAN, "select", |job| {
            job.summary.step_median = middle_two(
                simd,
                n - 1,
                job.scratch,
                #[inline(always)]
                |i| time::step(simd, x, i),
            );
        });
        self.stage(Stages::ABSOLUTE_STEP_MEDIAN, "select", |job| {
            job.summary.absolute_step_median = middle_two(
                simd,
                n - 1,
                job.scratch,
                #[inline(always)]
                |i| time::step(simd, x, i).abs(),
            );
        });
    }

    fn spectral<S: Simd>(&mut self, simd: S) {
        let (plan, transforms, y, dc) = (self.plan, self.transforms, self.y, self.levels.dc);
        self.stage(Stages::ON_SPECTRUM, "fft", |job| job.scratch.spectrum.of_window(simd, transforms, &y[..job.n]));
        let Self { scratch: Scratch { first, spectrum, .. }, summary, stopwatch, .. } = self;
        let (mut buffers, mut envelopes) = (std::mem::take(&mut spectrum.buffers), summary.morlet);
        let mut describe = || describe_spectrum(simd, plan, (spectrum, dc), first, summary, stopwatch);
        let mut respond = || {
            for ((envelope, morlet), fft) in envelopes.iter_mut().zip(&plan.morlet).zip(&transforms.morlet) {
                *envelope = spectrum.envelope(simd, fft, morlet, &mut buffers);
            }
        };
        if self.shared {
            rayon::join(describe, respond)
        } else {
            (describe(), respond())
        };
        spectrum.buffers = buffers;
        self.stage(Stages::MORLET, "morlet", |job| job.summary.morlet = envelopes);
        self.stage(Stages::HEAD_MEL, "mfcc", |job| {
            job.scratch.spectrum.of_head(simd, transforms, &plan.head, y, dc);
            shape::ramps(simd, &job.scratch.spectrum.power, &plan.head.filters.runs, &mut job.summary.head_mel);
        });
    }
}

fn describe_spectrum<S: Simd>(
    simd: S,
    plan: &Plan,
    (spectrum, dc): (&Spectrum, f32),
    scratch: &mut Vec<f32>,
    summary: &mut Summary,
    stopwatch: &mut Stopwatch,
) {
    let power = &spectrum.power;
    if plan.has(Stages::WHOLE_SHAPE) {
        summary.whole = shape::describe(simd, power, 0..plan.bins(), dc.abs(), scratch);
        stopwatch.lap("shape");
    }
    if plan.has(Stages::BAND_SHAPE) {
        summary.band = shape::describe(simd, power, plan.band_bins.clone(), 0.0, scratch);
        stopwatch.lap("shape");
    }
    if plan.has(Stages::WELCH) {
        let tapered = room(scratch, plan.bins());
        spectrum.tapered_power(simd, plan.samples, tapered);
        summary.welch = shape::describe_power(simd, tapered, plan.bins());
        stopwatch.lap("shape");
    }
    if plan.has(Stages::HUMAN_RANGE | Stages::SUBBANDS | Stages::MEL) {
        shape::ramps(simd, power, &plan.human_range, &mut summary.human_range);
        shape::ramps(simd, power, &plan.subbands, &mut summary.subbands);
        shape::ramps(simd, power, &plan.mel.runs, &mut summary.mel);
        stopwatch.lap("bands");
    }
}

fn middle_two<S: Simd>(
    simd: S,
    len: usize,
    scratch: &mut Scratch,
    value: impl Fn(usize) -> S::f32s + Copy,
) -> [f64; 2] {
    select::middle_two(simd, len, [room(&mut scratch.first, len), room(&mut scratch.second, len)], value)
}
