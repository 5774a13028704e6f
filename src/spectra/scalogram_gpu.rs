//! The host's side of the shaders for scalograms.

use super::scalogram::{MARGIN, Scalogram, TAPS};
use crate::compute::gpu::fft::{self, FftInput, Point, Sink, Transform};
use crate::compute::gpu::recipe::{Dispatch, Limits, MOST_THREADS, Recipe};

/// Samples of a frame that one thread adds.
const RUN_LENGTH: usize = 256;

/// Its summary is the sums of the magnitudes, by scale and then by frame.
pub fn recipe(plan: &Scalogram, limits: Limits) -> Recipe {
    let (frames, runs) = (plan.frames(), plan.samples.div_ceil(plan.frames()).div_ceil(RUN_LENGTH));
    let mut recipe = Recipe::empty(plan.samples, 1, plan.scales * frames, limits);
    for octave in &plan.octaves {
        let (scales, bins) = (octave.wavelets.len(), octave.length());
        let blocks = FftInput::Blocks { hop: octave.hop(), lead: MARGIN * octave.step };
        let forward = Transform { count: octave.blocks, ..Transform::new("fft", bins) };
        let spectra = fft::add(&mut recipe, forward, blocks, Sink::Points);

        let mut weights = vec![Point::ZERO; scales * octave.points];
        for (padded, wavelet) in weights.chunks_mut(octave.points).zip(&octave.wavelets) {
            padded[..wavelet.weights.len()].copy_from_slice(&wavelet.weights);
        }
        let centres = Vec::from_iter(octave.wavelets.iter().map(|wavelet| wavelet.centre as u32));
        let (weights, centres) = (recipe.table(&weights), recipe.table(&centres));
        let bands = FftInput::Bands { spectra, bins, weights, centres, count: scales };
        let inverse = Transform { count: octave.blocks * scales, ..Transform::new("wavelets", octave.points) };
        let envelopes = fft::add(&mut recipe, inverse, bands, Sink::Points);

        let fields = octave.first_scale * frames..(octave.first_scale + scales) * frames;
        let groups = (runs * fields.len()).div_ceil(MOST_THREADS);
        let add = Dispatch::new("magnitudes", "scalogram.wgsl", groups, MOST_THREADS)
            .reads("source", envelopes)
            .reads("starts", recipe.table(&plan.starts))
            .records_from(recipe.array(runs, fields))
            .constant("STEP", octave.step)
            .constant("POINTS", octave.points)
            .constant("MARGIN", MARGIN)
            .constant("TAPS", TAPS)
            .constant("BLOCKS", octave.blocks)
            .constant("SCALES", scales)
            .constant("FRAMES", frames)
            .constant("RUNS", runs)
            .constant("RUN_LENGTH", RUN_LENGTH);
        let add = if octave.step > 1 { add.reads("taps", recipe.table(&octave.taps)) } else { add };
        recipe.dispatches.push(add);
    }
    recipe
}
