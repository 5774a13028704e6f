//! The host's side of the shaders for the spectra of segments.

use super::segments::{IN_A_SUM, Segments, hop};
use crate::compute::gpu::fft::{self, FftInput, Transform};
use crate::compute::gpu::recipe::{Buffer, Dispatch, Limits, MOST_THREADS, Recipe};

/// Bins of a mel filter that one thread adds.
const BINS_IN_A_SUM: usize = 4096;

/// Its summary is the sum of the powers, the powers of each segment, or the mel energies of each.
pub fn recipe(plan: &Segments, limits: Limits) -> Recipe {
    let (n, bins, pairs) = (plan.length, plan.bins.len(), plan.count.div_ceil(2));
    let width = plan.cepstrum.as_ref().map_or(bins, |cepstrum| cepstrum.stride());
    let fields = if plan.is_averaged { bins } else { plan.count * width };
    let mut recipe = Recipe::empty(plan.samples, 1, fields, limits);

    let means = recipe.reserve::<[f32; 2]>(Buffer::Scratch("means"), pairs);
    let threads = (n / 16).next_power_of_two().clamp(64, MOST_THREADS);
    let average = Dispatch::new("fft", "segment_means.wgsl", pairs, threads)
        .reads_windows()
        .writes("means", means)
        .constant("SEGMENT", n)
        .constant("SEGMENTS", plan.count)
        .constant("HOP", hop(n));
    recipe.dispatches.push(average);
    let source = FftInput::Segments { taper: recipe.table(&plan.taper), means, hop: hop(n), count: plan.count };
    let (points, _) = fft::add_any(&mut recipe, Transform { count: pairs, ..Transform::new("fft", n) }, source, n);

    let widest = plan.cepstrum.iter().flat_map(|own| &own.filters).map(|filter| filter.bins.len()).max();
    let runs = match widest {
        Some(widest) => widest.div_ceil(BINS_IN_A_SUM).max(1),
        None if plan.is_averaged => plan.count.div_ceil(IN_A_SUM),
        None => 1,
    };
    let mut powers =
        Dispatch::new("powers", "segment_powers.wgsl", (runs * fields).div_ceil(MOST_THREADS), MOST_THREADS)
            .reads("source", points)
            .reads("sides", recipe.table(&plan.sides))
            .records_from(recipe.array(runs, 0..fields))
            .constant("SEGMENT", n)
            .constant("SEGMENTS", plan.count)
            .constant("FIRST_BIN", plan.bins.start)
            .constant("WIDTH", width)
            .constant("FIELDS", fields)
            .constant("RUNS", runs)
            .constant("RUN_LENGTH", if plan.is_averaged { IN_A_SUM } else { BINS_IN_A_SUM })
            .option("AVERAGED", plan.is_averaged);
    if let Some(cepstrum) = &plan.cepstrum {
        let (mut filters, mut weights) = (vec![[0; 4]; width], Vec::new());
        for (entry, filter) in filters.iter_mut().zip(&cepstrum.filters) {
            *entry = [filter.bins.start, filter.bins.len(), weights.len(), 0].map(|number| number as u32);
            weights.extend_from_slice(&filter.weights);
        }
        // A buffer cannot be empty.
        weights.push(0.0);
        powers = powers.reads("filters", recipe.table(&filters)).reads("weights", recipe.table(&weights));
    }
    recipe.dispatches.push(powers);
    recipe
}
