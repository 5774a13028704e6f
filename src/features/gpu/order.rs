//! Order statistics and distinct counts.

use serde::Serialize;

use crate::compute::gpu::recipe::{Buffer, Dispatch, MOST_THREADS, Output, Recipe};
use crate::features::plan::middle_ranks;
use crate::features::{Plan, Stages};

/// Words of one rank's histogram, as `select.wgsl` lays it out.
const BINS: usize = 16 * 17;
/// Parts of one that the distinct counts are summed in.
const FRACTIONS: usize = 1 << 16;

pub fn add(recipe: &mut Recipe, plan: &Plan) {
    let ranks_word = recipe.values(field!(ranks)..field!(ranks) + plan.ranks.len());
    let at_once = if recipe.limits.workgroup_bytes >= 20 << 10 { 16 } else { 8 };
    for (i, ranks) in plan.ranks.chunks(at_once).enumerate() {
        let series = Series { name: "samples", length: plan.samples, first: 0, ranks: ranks.to_vec() };
        select(recipe, &[series], ranks_word + i * at_once, &[], ["tallies of samples", "more tallies of samples"][i]);
    }
    medians(recipe, plan, ranks_word);
    if plan.has(Stages::DISTINCT) {
        distinct(recipe);
    }
}

/// Values made from the samples, and the ranks wanted of them. `first` counts the ranks of earlier series.
#[derive(Serialize)]
struct Series {
    name: &'static str,
    length: usize,
    first: usize,
    ranks: Vec<usize>,
}

fn medians(recipe: &mut Recipe, plan: &Plan, ranks_word: usize) {
    let n = plan.samples;
    let (mut all, mut fields) = (Vec::new(), Vec::new());
    for (stage, name, length, field) in [
        (Stages::DEVIATION, "deviations", n, field!(deviation)),
        (Stages::STEP_MEDIAN, "steps", n - 1, field!(step_median)),
        (Stages::ABSOLUTE_STEP_MEDIAN, "absolute_steps", n - 1, field!(absolute_step_median)),
    ] {
        if plan.has(stage) {
            all.push(Series { name, length, first: fields.len(), ranks: middle_ranks(length).into() });
            fields.extend([field, field + 1]);
        }
    }
    if !all.is_empty() {
        let middle_words = middle_ranks(n).map(|rank| ranks_word + plan.rank_slot(rank));
        let first_word = recipe.values(fields);
        select(
            recipe,
            &all,
            first_word,
            if plan.has(Stages::DEVIATION) { &middle_words } else { &[] },
            "tallies of medians",
        );
    }
}

fn select(recipe: &mut Recipe, series: &[Series], first_word: usize, middle_words: &[usize], tallies: &'static str) {
    let ranks = series.iter().map(|series| series.ranks.len()).sum();
    let mut dispatch = Dispatch::new("select", "select.wgsl", 1, MOST_THREADS)
        .reads_windows()
        .records_from(first_word)
        .constant("RANKS", ranks)
        .option("SERIES", series)
        .option("MIDDLE_WORDS", middle_words);
    if recipe.slices() > 1 {
        dispatch = dispatch.writes("tallies", recipe.reserve::<u32>(Buffer::Zeroed(tallies), 4 * ranks * BINS));
        for round in 0..4 {
            recipe
                .dispatches
                .push(Dispatch { groups: recipe.slices(), ..dispatch.clone().constant("ROUNDS_DONE", round) });
        }
    }
    recipe.dispatches.push(dispatch.constant("ROUNDS_DONE", 4));
}

fn distinct(recipe: &mut Recipe) {
    let (n, first_word) = (recipe.samples, recipe.words(2));
    for (word, factor) in [(first_word, 1.0), (first_word + 1, 1.0 / FRACTIONS as f64)] {
        recipe.outputs.push(Output { word, field: field!(repeats), factor, integer: true });
    }
    let dispatch = |shader, groups, threads, slots| {
        let dispatch = Dispatch::new("distinct", shader, groups, threads).reads_windows().records_from(first_word);
        dispatch.constant("SLOTS", slots).constant("FRACTIONS", FRACTIONS)
    };
    if recipe.slices() == 1 {
        let slots = (n / 2).clamp(128, 2000).min((recipe.limits.workgroup_bytes - 128) / 16);
        let threads = if n <= 2048 { 128 } else { MOST_THREADS };
        recipe.dispatches.push(dispatch("distinct_short.wgsl", 1, threads, slots).constant("MOST_PROBES", 64));
        return;
    }
    const GROUP_ITEMS: usize = 4096;
    let slots = n + n / 2;
    let table = recipe.reserve::<[u32; 2]>(Buffer::Zeroed("hash table"), slots);
    for (filling, items) in [(true, n), (false, slots)] {
        let dispatch = dispatch("distinct_long.wgsl", items.div_ceil(GROUP_ITEMS), MOST_THREADS, slots)
            .writes("table", table)
            .constant("MOST_PROBES", slots)
            .constant("GROUP_ITEMS", GROUP_ITEMS);
        recipe.dispatches.push(dispatch.option("FILLING", filling));
    }
}
