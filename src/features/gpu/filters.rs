//! Short-time transforms and the Mexican-hat filters: products of the samples with fixed weights.

use serde::Serialize;

use crate::compute::gpu::recipe::{Access, Dispatch, MOST_THREADS, Recipe};
use crate::features::plan::{FrameBank, RICKER_REACH, ricker_filters};
use crate::features::summary::{FRAME_BINS, SCALES};
use crate::features::{Plan, Stages};

pub fn add(recipe: &mut Recipe, plan: &Plan) {
    if plan.has(Stages::SPECTROGRAM) {
        frames(recipe, &plan.spectrogram, field!(spectrogram), false);
    }
    if plan.has(Stages::STFT) {
        frames(recipe, &plan.stft, field!(stft), true);
    }
    if plan.has(Stages::RICKER) {
        ricker(recipe);
    }
}

fn frames(recipe: &mut Recipe, bank: &FrameBank, first_field: usize, likeness: bool) {
    let parts = (bank.rows.len() / 256).next_power_of_two().min(MOST_THREADS / 8);
    let threads = (8 * parts * bank.frames).next_power_of_two().clamp(64, MOST_THREADS);
    // Each group redoes one frame of the group before, so it takes at least two of its own.
    let group_frames = bank.frames.div_ceil(recipe.slices()).max(2);
    let groups = bank.frames.div_ceil(group_frames);
    let words = FRAME_BINS + if likeness { 2 } else { 0 };
    let dispatch = Dispatch::new("stft", "frames.wgsl", groups, threads)
        .reads_windows()
        .reads("rows", recipe.table(&bank.rows))
        .records_from(recipe.sums(groups, words, first_field..first_field + words))
        .constant("LENGTH", bank.length)
        .constant("HOP", bank.hop)
        .constant("FRAMES", bank.frames)
        .constant("PARTS", parts)
        .constant("GROUP_FRAMES", group_frames)
        .constant("GROUP_WORDS", words)
        .option("LIKENESS", likeness);
    recipe.dispatches.push(dispatch);
}

/// Where a filter's taps are in the table, in quads.
#[derive(Serialize)]
struct Filter {
    first: usize,
    quads: usize,
}

fn ricker(recipe: &mut Recipe) {
    let (mut taps, mut filters) = (Vec::<f32>::new(), Vec::new());
    for filter in ricker_filters() {
        filters.push(Filter { first: taps.len() / 4, quads: filter.taps.len() / 4 });
        taps.extend(&filter.taps);
    }
    let output_quads = if recipe.samples <= 1024 { 2 } else { 3 };
    let threads = recipe.samples.div_ceil(4 * output_quads).next_power_of_two().clamp(32, 128);
    let words = (2 * SCALES).next_multiple_of(4);
    let dispatch = Dispatch::new("ricker", "ricker.wgsl", recipe.slices(), threads)
        .reads_windows()
        .bind("taps", Access::Uniform, recipe.table(&taps))
        .records_from(recipe.sums(recipe.slices(), words, field!(ricker)..field!(ricker) + 2 * SCALES))
        .constant("SLICE_WORDS", words)
        .constant("TAP_QUADS", taps.len() / 4)
        .constant("HALO_QUADS", RICKER_REACH / 4)
        .constant("OUTPUT_QUADS", output_quads)
        .option("FILTERS", filters);
    recipe.dispatches.push(dispatch);
}
