//! Resampling and filtering an unbroken stretch as it streams by, and detrending its windows.
//!
//! Each operation works on tiles that lie at fixed places from the start of the stretch, so that neither the blocks
//! that are read nor the threads change a result.

mod bridge;
mod passband;
mod queue;
mod resampler;
mod zero_phase;

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex32;
use rayon::prelude::*;

use crate::compute::Window;
use crate::compute::condition::{Conditioned, condition, is_present};
use crate::compute::simd::aligned;
use crate::io::read::{Block, Samples, Times};
use crate::{Error, Result};
pub use passband::Passband;
pub use queue::Queue;
use resampler::Resampler;
use zero_phase::ZeroPhase;

/// What is done to a recording's samples before they are analysed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Filters {
    pub passband: Option<Passband>,
    /// In Hz.
    pub resample: Option<f64>,
    pub detrend: bool,
}

impl Filters {
    /// Refuses what cannot work at a file's `rate`, or without one at any.
    pub fn check(self, rate: Option<f64>) -> Result<()> {
        match (self.resample, rate) {
            (Some(new), _) if !(new.is_finite() && new > 0.0) => Err(format!("‹resample› must be positive, not {new}")),
            (Some(new), Some(rate)) if new > rate => {
                Err(format!("‹resample› {new} is above the rate of {rate} Hz; it can only lower a rate"))
            }
            (Some(new), Some(rate)) if rate / new > resampler::MOST_RATIO => {
                Err(format!("‹resample› can lower a rate by a factor of at most {}", resampler::MOST_RATIO))
            }
            _ => match self.passband.zip(self.resample.or(rate)) {
                Some((passband, new)) => passband.check(rate, new),
                None => Ok(()),
            },
        }
        .map_err(Error::Settings)
    }

    /// The file's samples for each that comes out.
    pub fn ratio(self, rate: f64) -> f64 {
        self.resample.map_or(1.0, |new| rate / new)
    }

    /// Whether a constant comes out as it is, and not as zero.
    pub fn keeps_offset(self) -> bool {
        !self.detrend && self.passband.is_none_or(|passband| passband.low().is_none())
    }
}

/// Lets a position that is a whole number but for rounding count as one.
const ROUNDING: f64 = 1e-6;

/// The first of the file's samples at or after a resampled one. Each stands for those up to the next one's.
pub fn file_position(position: u64, ratio: f64) -> u64 {
    (position as f64 * ratio - ROUNDING).ceil() as u64
}

/// What so many of a file's samples become.
pub fn resampled_length(samples: u64, ratio: f64) -> u64 {
    samples.checked_sub(1).map_or(0, |last| ((last as f64 + ROUNDING) / ratio) as u64 + 1)
}

trait Operation: Send + Sync {
    /// Its inputs for each output.
    fn ratio(&self) -> f64;

    /// The outputs of a whole tile.
    fn tile(&self) -> u64;

    /// What a tile's `outputs` are made from. It may reach past both ends of the stretch.
    fn inputs(&self, outputs: &Range<u64>) -> Range<i64>;

    /// The `samples` are those inputs as they were `conditioned`, with padding.
    fn apply(&self, outputs: &Range<u64>, samples: &[f32], conditioned: &Conditioned, work: &mut Work, out: &mut [f64]);
}

type Work = [Vec<Complex32>; 3];

/// The operations on one stretch.
#[derive(Default)]
pub struct Pipeline {
    stages: Vec<Stage>,
}

struct Stage {
    operation: Arc<dyn Operation>,
    inputs: Queue,
    /// The outputs so far.
    done: u64,
}

impl Pipeline {
    /// Resampling comes first, which leaves the filter fewer samples. Its gain is still that at the file's `rate`.
    pub fn new(filters: Filters, rate: f64) -> Self {
        let ratio = filters.ratio(rate);
        let resampler = (ratio > 1.0).then(|| Resampler::shared(ratio) as Arc<dyn Operation>);
        let filter = filters.passband.map(|passband| ZeroPhase::shared(passband, rate, ratio) as Arc<dyn Operation>);
        let stage = |operation| Stage { operation, inputs: Queue::default(), done: 0 };
        Self { stages: resampler.into_iter().chain(filter).map(stage).collect() }
    }

    /// Returns the rows that are final: all that are left, if the stretch `ends`.
    pub fn push(&mut self, block: Option<Block>, ends: bool) -> Option<Block> {
        self.stages.iter_mut().fold(block, |block, stage| stage.push(block, ends))
    }
}

impl Stage {
    fn push(&mut self, block: Option<Block>, ends: bool) -> Option<Block> {
        block.into_iter().for_each(|block| self.inputs.push(block));
        let (operation, first, rows) = (&*self.operation, self.done, self.inputs.end());
        let tile = operation.tile();
        while operation.inputs(&(self.done..self.done + tile)).end <= rows as i64 {
            self.done += tile;
        }
        if ends {
            self.done = resampled_length(rows, operation.ratio());
        }
        if self.done == first {
            return None;
        }
        let count = (self.done - first) as usize;
        let mut columns = Vec::from_iter((0..self.inputs.channels()).map(|_| bytemuck::zeroed_vec::<f64>(count)));
        let tiles = columns.iter_mut().enumerate().flat_map(|(channel, column)| {
            column.chunks_mut(tile as usize).zip(0..).map(move |(out, number)| (channel, first + number * tile, out))
        });
        Vec::from_iter(tiles).into_par_iter().for_each_init(Default::default, |memory, (channel, first, out)| {
            self.compute(channel, first..first + out.len() as u64, memory, out);
        });
        self.inputs.drop_before(operation.inputs(&(self.done..self.done + tile)).start.max(0) as u64);
        Some(Block { columns: columns.into_iter().map(Into::into).collect(), times: Times::Following })
    }

    fn compute(&self, channel: usize, outputs: Range<u64>, memory: &mut (Vec<f32>, Work), out: &mut [f64]) {
        let (level, wanted, ratio) = (Level::new(), self.operation.inputs(&outputs), self.operation.ratio());
        let (length, held) = ((wanted.end - wanted.start) as usize, self.inputs.end());
        let inside = wanted.start.max(0) as u64..held.min(wanted.end as u64);
        let (own, samples) = (self.inputs.samples(channel, inside.clone()), aligned(&mut memory.0, length));
        let window = own.window(0..own.len());
        let is_whole = own.len() == length;
        let plain = is_whole.then(|| condition(level, window, false, samples));
        if let Some(conditioned) = plain.filter(|own| own.quality.missing_samples == 0) {
            return self.operation.apply(&outputs, samples, &conditioned, &mut memory.1, out);
        }

        let mut padded = vec![f64::NAN; (inside.start as i64 - wanted.start) as usize];
        own.append_to(&mut padded);
        let has_missing = padded[padded.len() - own.len()..].iter().fold(false, |any, &own| any | !is_present(own));
        padded.resize(length, f64::NAN);
        bridge::fill(&mut padded);
        let conditioned = condition(level, Window::F64(&padded), false, samples);
        if conditioned.quality.missing_samples > 0 {
            return out.fill(f64::NAN);
        }
        self.operation.apply(&outputs, samples, &conditioned, &mut memory.1, out);
        let place = |output: u64| (file_position(output, ratio).min(held) - inside.start) as usize;
        for (out, output) in out.iter_mut().zip(outputs).take_while(|_| has_missing) {
            if !(place(output)..place(output + 1)).all(|at| is_present(window.at(at))) {
                *out = f64::NAN;
            }
        }
    }
}

/// Less the straight line that fits it best. It has no missing sample.
pub fn detrended(window: Window) -> Samples {
    dispatch!(Level::new(), simd => match window {
        Window::F32(samples) => less_line(simd, samples),
        Window::F64(samples) => less_line(simd, samples),
    })
    .into()
}

#[simd]
fn less_line<S: Simd, T: Copy + Into<f64>>(_: S, samples: &[T]) -> Vec<f64> {
    const LANES: usize = 16;
    let (count, first) = (samples.len() as f64, samples[0].into());
    let (middle, mut values) = ((count - 1.0) / 2.0, bytemuck::zeroed_vec(samples.len().next_multiple_of(LANES)));
    values.iter_mut().zip(samples).for_each(|(value, &sample)| *value = sample.into() - first);
    // Places count in windows from the middle, so that no sum overflows.
    let start: [f64; LANES] = std::array::from_fn(|lane| lane as f64 - middle);
    let (mut places, mut sums, mut moments, share) = (start, [0.0; LANES], [0.0; LANES], 1.0 / count);
    for step in values.as_chunks::<LANES>().0 {
        for lane in 0..LANES {
            sums[lane] += step[lane];
            moments[lane] += step[lane] * (places[lane] * share);
            places[lane] += LANES as f64;
        }
    }
    let slope = 12.0 * moments.iter().sum::<f64>() / (count * count - 1.0).max(1.0);
    let (mean, mut places) = (sums.iter().sum::<f64>() * share, start);
    for step in values.as_chunks_mut::<LANES>().0 {
        for lane in 0..LANES {
            step[lane] -= mean + slope * places[lane];
            places[lane] += LANES as f64;
        }
    }
    values.truncate(samples.len());
    values
}

#[cfg(test)]
mod tests {
    use std::f64::consts::{PI, TAU};

    use proptest::prelude::*;
    use rand::RngExt;

    use super::*;

    fn run(filters: Filters, rate: f64, samples: &[f64], sizes: &[usize]) -> Vec<f64> {
        let (mut pipeline, mut out, mut rest) = (Pipeline::new(filters, rate), Vec::new(), samples);
        for &size in sizes.iter().cycle() {
            let part = rest.split_off(..size.min(rest.len())).unwrap();
            let block = Block { columns: vec![part.to_vec().into()], times: Times::Following };
            let done = pipeline.push((!part.is_empty()).then_some(block), part.is_empty());
            done.iter().for_each(|block| block.columns[0].append_to(&mut out));
            if part.is_empty() {
                break;
            }
        }
        out
    }

    fn worst(found: &[f64], expected: impl Fn(f64) -> f64) -> f64 {
        let errors = found.iter().zip(0..).map(|(found, at)| (found - expected(f64::from(at))).abs());
        errors.max_by(f64::total_cmp).unwrap()
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(40))]

        #[test]
        fn blocks_change_no_bit_and_missing_samples_stay_where_they_are(
            sizes in prop::collection::vec(1..9000usize, 1..6),
            samples in 1..90_000usize,
            resample in prop::option::of(prop_oneof![Just(20.0), Just(39.0625), 11.0..100.0]),
            passband in prop::option::of(prop::sample::select(&["0.5:5", "2:", ":3"])),
            gaps in prop::collection::vec((0..90_000usize, prop_oneof![1..3usize, 3..30_000usize]), 0..4),
        ) {
            let filters = Filters { passband: passband.map(|text| text.parse().unwrap()), resample, detrend: false };
            let mut random = crate::compute::stats::random(samples as u64);
            let mut signal = Vec::from_iter((0..samples).map(|_| random.random::<f64>()));
            gaps.iter().for_each(|&(first, length)| signal.iter_mut().skip(first).take(length).for_each(|own| *own = f64::NAN));
            let [whole, pieces] = [&[samples][..], &sizes].map(|sizes| run(filters, 100.0, &signal, sizes));
            prop_assert_eq!(bytemuck::cast_slice::<_, u64>(&whole), bytemuck::cast_slice::<_, u64>(&pieces));
            let ratio = filters.ratio(100.0);
            prop_assert_eq!(whole.len(), ((samples - 1) as f64 / ratio + 1e-9) as usize + 1);
            for (at, value) in whole.into_iter().enumerate() {
                let [first, end] = [at, at + 1].map(|at| samples.min((at as f64 * ratio - 1e-7).ceil() as usize));
                prop_assert_eq!(value.is_nan(), signal[first..end].iter().any(|sample| sample.is_nan()));
                prop_assert!(value.is_nan() || value.abs() < 3.0);
            }
        }

        #[test]
        fn resampling_is_flat_has_no_delay_and_stops_aliases(
            ratio in prop_oneof![Just(5.0), Just(2.56), 1.0001..40.0f64], kept in 0.0..0.4f64, share in 0.0..1.0f64
        ) {
            let filters = Filters { resample: Some(100.0), ..Filters::default() };
            let tone = |cycles: f64| {
                let samples = (0..(3000.0 * ratio) as u32).map(|at| 50.0 + (TAU * cycles * f64::from(at) / ratio + 1.0).sin());
                run(filters, 100.0 * ratio, &Vec::from_iter(samples), &[5000])
            };
            prop_assert!(worst(&tone(kept), |at| 50.0 + (TAU * kept * at + 1.0).sin()) < 1e-3);
            if ratio > 1.2 {
                prop_assert!(worst(&tone(0.6 + share * (ratio / 2.0 - 0.6))[20..2980], |_| 50.0) < 1e-4);
            }
        }

        #[test]
        fn a_sine_on_a_steep_slope_has_butterworths_gain_right_up_to_the_edges(hertz in 0.3..45.0f64, low in 0.4..5.0f64) {
            let filters = Filters { passband: Some(Passband::new(Some(low), None)?), ..Filters::default() };
            let sine = |at: f64| (TAU * hertz * at / 100.0 + 1.0).sin();
            let gain = 1.0 / (1.0 + ((PI * low / 100.0).tan() / (PI * hertz / 100.0).tan()).powi(8));
            let found = run(filters, 100.0, &Vec::from_iter((0..20_000).map(f64::from).map(|at| 1e4 + 0.002 * at + sine(at))), &[777]);
            prop_assert!(worst(&found, |at| gain * sine(at)) < 0.03);
            prop_assert!(worst(&found[2000..18_000], |at| gain * sine(at + 2000.0)) < 2e-5);
        }
    }
}
