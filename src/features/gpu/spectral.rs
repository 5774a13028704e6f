//! The spectrum of the whole window, and all that is read from it.

use std::mem::offset_of;
use std::ops::Range;

use super::fft::{self, FftInput, Point, Sink, Transform};
use super::threads_for;
use crate::compute::gpu::recipe::{Buffer, Dispatch, MOST_THREADS, Output, Recipe};
use crate::features::plan::{HEAD_SAMPLES, Morlet, PRE_EMPHASIS};
use crate::features::summary::{AMPLITUDE_SHARES, POWER_SHARES, STRONG_PEAK, Shape};
use crate::features::{Plan, Stages};

const SPECTRUM: Buffer = Buffer::Scratch("spectrum");

pub fn add(recipe: &mut Recipe, plan: &Plan) {
    if plan.has(Stages::ON_SPECTRUM) {
        let untangle = real_transform(recipe, "fft", plan.samples, FftInput::SamplePairs);
        recipe.dispatches.push(untangle);
    }
    for (stage, bins, field) in [
        (Stages::WHOLE_SHAPE, 0..plan.bins(), field!(whole)),
        (Stages::BAND_SHAPE, plan.band_bins.clone(), field!(band)),
        (Stages::WELCH, 0..plan.bins(), field!(welch)),
    ] {
        if plan.has(stage) {
            shape(recipe, plan, stage, bins, field);
        }
    }
    let runs =
        [(&plan.human_range, field!(human_range)), (&plan.subbands, field!(subbands)), (&plan.mel.runs, field!(mel))];
    ramps(recipe, "bands", plan.bins(), &runs);
    if plan.has(Stages::MORLET) {
        morlet(recipe, plan);
    }
    if plan.has(Stages::HEAD_MEL) {
        let untangle = real_transform(recipe, "mfcc", HEAD_SAMPLES, FftInput::EmphasisedPairs(PRE_EMPHASIS));
        let untangle = untangle.reads_windows().reads("spectrum_of_ones", recipe.table(&plan.head.spectrum_of_ones));
        recipe.dispatches.push(untangle);
        ramps(recipe, "mfcc", plan.head.spectrum_of_ones.len(), &[(&plan.head.filters.runs, field!(head_mel))]);
    }
}

/// Adds the FFT, and returns the dispatch that makes the one-sided spectrum of it.
fn real_transform(recipe: &mut Recipe, stage: &'static str, length: usize, pairs: FftInput) -> Dispatch {
    let (half, bins) = (length / 2, length / 2 + 1);
    let threads = if bins < 2048 { 64 } else { MOST_THREADS };
    let dispatch = Dispatch::new(stage, "spectrum.wgsl", bins.div_ceil(threads), threads)
        .writes("spectrum", recipe.reserve::<Point>(SPECTRUM, bins))
        .constant("BINS", bins);
    let (dispatch, (points, stride)) = if length.is_multiple_of(2) {
        (
            dispatch.reads("roots", fft::half_circle(recipe, half)),
            fft::add_any(recipe, Transform::new(stage, half), pairs, half),
        )
    } else {
        (dispatch, fft::add_any(recipe, Transform::new(stage, length), FftInput::Samples, bins))
    };
    dispatch.reads("source", points).constant("POINTS", stride)
}

fn shape(recipe: &mut Recipe, plan: &Plan, stage: Stages, bins: Range<usize>, first_field: usize) {
    // The words of `shape.wgsl` in their order: a field, and how many numbers it has.
    let words = [
        (offset_of!(Shape, power_crossings), 2),
        (offset_of!(Shape, power), 1),
        (offset_of!(Shape, peak), 1),
        (offset_of!(Shape, amplitude_crossings), 3),
        (offset_of!(Shape, information), 1),
        (offset_of!(Shape, moments), 4),
        (offset_of!(Shape, harmonic), 1),
        (offset_of!(Shape, neighbour_product), 1),
        (offset_of!(Shape, turning_points), 1),
        (offset_of!(Shape, sum), 1),
        (offset_of!(Shape, centre), 1),
        (offset_of!(Shape, peak_index), 1),
        (offset_of!(Shape, strong_index), 1),
        (offset_of!(Shape, last), 1),
        (offset_of!(Shape, head), 3),
    ];
    let tapered = stage == Stages::WELCH;
    let fields = words[..if tapered { 3 } else { words.len() }]
        .iter()
        .flat_map(|&(offset, count)| (0..count).map(move |i| first_field + offset / size_of::<f64>() + i));
    let dispatch = Dispatch::new("shape", "shape.wgsl", 1, threads_for(2 * bins.len()))
        .reads("spectrum", SPECTRUM)
        .records_from(recipe.values(fields))
        .constant("BINS", plan.bins())
        .constant("FIRST_BIN", bins.start)
        .constant("COUNT", bins.len())
        .option("TAPERED", tapered)
        .option("AMPLITUDE_SHARES", AMPLITUDE_SHARES)
        .option("POWER_SHARES", POWER_SHARES)
        .option("STRONG_PEAK", STRONG_PEAK);
    recipe.dispatches.push(if stage == Stages::WHOLE_SHAPE { dispatch.reads_windows() } else { dispatch });
}

/// Each list of runs comes with the field at which its sums start.
fn ramps(recipe: &mut Recipe, stage: &'static str, bins: usize, lists: &[(&Vec<Range<usize>>, usize)]) {
    const PIECE_BINS: usize = 2048;
    const THREADS: usize = 64;
    let first_word = recipe.record_words;
    let mut pieces: Vec<[u32; 4]> = Vec::new();
    for (runs, first_field) in lists {
        for (run, field) in runs.iter().zip((*first_field..).step_by(2)) {
            let span = run.len().max(2) - 1;
            for start in run.clone().step_by(PIECE_BINS) {
                pieces
                    .push([start, run.end.min(start + PIECE_BINS), run.start, run.start + span].map(|bin| bin as u32));
                let word = recipe.words(2);
                let output =
                    |ramp| Output { word: word + ramp, field: field + ramp, factor: 1.0 / span as f64, integer: false };
                recipe.outputs.extend([output(0), output(1)]);
            }
        }
    }
    let Some(longest) = pieces.iter().map(|piece| (piece[1] - piece[0]) as usize).max() else { return };
    let lanes = (longest / 8).next_power_of_two().clamp(2, 32);
    let dispatch = Dispatch::new(stage, "ramps.wgsl", (pieces.len() * lanes).div_ceil(THREADS), THREADS)
        .reads("spectrum", SPECTRUM)
        .reads("pieces", recipe.table(&pieces))
        .records_from(first_word)
        .constant("BINS", bins)
        .constant("PIECES", pieces.len())
        .constant("LANES", lanes);
    recipe.dispatches.push(dispatch);
}

/// The forward transform gives the envelope backwards, which no sum over it can tell.
fn morlet(recipe: &mut Recipe, plan: &Plan) {
    let stride = plan.morlet.iter().map(Morlet::points).sum();
    let buffer = recipe.reserve::<f32>(Buffer::Scratch("magnitudes"), stride);
    let mut envelopes: Vec<[u32; 2]> = Vec::new();
    let mut start = 0;
    for alike in plan.morlet.chunk_by(|a, b| a.points() == b.points()) {
        let length = alike[0].points();
        let padded =
            alike.iter().flat_map(|morlet| morlet.weights.iter().copied().chain(std::iter::repeat(0.0)).take(length));
        let weights = recipe.table(&padded.collect::<Vec<f32>>());
        let first_bins = alike.iter().map(|morlet| morlet.first_bin).collect();
        let source = FftInput::Morlet { spectrum: SPECTRUM, bins: plan.bins(), weights, first_bins };
        let transform = Transform { count: alike.len(), ..Transform::new("morlet", length) };
        fft::add(recipe, transform, source, Sink::Magnitudes { buffer, stride, start });
        envelopes.extend((0..alike.len()).map(|i| [(start + i * length) as u32, length as u32]));
        start += alike.len() * length;
    }
    let dispatch = Dispatch::new("morlet", "envelope.wgsl", envelopes.len(), threads_for(plan.morlet[0].points()))
        .reads("magnitudes", buffer)
        .reads("envelopes", recipe.table(&envelopes))
        .records_from(recipe.values(field!(morlet)..field!(morlet) + 2 * envelopes.len()))
        .constant("STRIDE", stride);
    recipe.dispatches.push(dispatch);
}
