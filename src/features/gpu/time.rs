//! Sums, counts and lags.

use super::fft::{self, FftInput, Sink, Transform};
use super::threads_for;
use crate::compute::fft::smooth_length;
use crate::compute::gpu::recipe::{Buffer, Dispatch, Recipe};
use crate::features::summary::{INNER_EDGES, LAGS, NEIGHBOURHOOD};
use crate::features::{Plan, Stages};

pub fn add(recipe: &mut Recipe, plan: &Plan) {
    sums(recipe, plan);
    counts(recipe, plan);
    if plan.has(Stages::LAGS) {
        lags(recipe, plan);
    }
}

/// A stage, a variable of the shader that sums for it, and that sum's field in the summary.
type Sum = (Stages, String, usize);

fn sum(stage: Stages, name: &str, field: usize) -> Sum {
    (stage, name.to_owned(), field)
}

/// A dispatch over slices, if any of its sums is planned.
fn over_slices(
    recipe: &mut Recipe,
    plan: &Plan,
    stage: &'static str,
    shader: &'static str,
    all: Vec<Sum>,
) -> Option<Dispatch> {
    let (names, fields): (Vec<_>, Vec<_>) =
        all.into_iter().filter(|sum| plan.has(sum.0)).map(|(_, name, field)| (name, field)).unzip();
    let words = Some(names.len().next_multiple_of(4)).filter(|&words| words > 0)?;
    let dispatch = Dispatch::new(stage, shader, recipe.slices(), threads_for(plan.samples))
        .reads_windows()
        .records_from(recipe.sums(recipe.slices(), words, fields))
        .constant("SLICE_WORDS", words)
        .option("SUMS", names);
    Some(dispatch)
}

fn sums(recipe: &mut Recipe, plan: &Plan) {
    let trends = [field!(moments.trend), field!(moments.energy_trend)];
    let mut all = vec![
        sum(Stages::MOMENTS, "square", field!(moments.square)),
        sum(Stages::MOMENTS, "cube", field!(moments.cube)),
        sum(Stages::MOMENTS, "fourth", field!(moments.fourth)),
        sum(Stages::MOMENTS, "absolute", field!(moments.absolute)),
        sum(Stages::MOMENTS, "trend", trends[0]),
        sum(Stages::MOMENTS, "energy_trend", trends[1]),
        sum(Stages::STEPS, "absolute_steps", field!(absolute_steps)),
        sum(Stages::PATH, "path_correction", field!(excess_path)),
        sum(Stages::PATH, "area", field!(area)),
    ];
    all.extend((0..4).map(|lane| (Stages::PATH, format!("excess_path{lane}"), field!(excess_path))));
    let dispatch = over_slices(recipe, plan, "sums", "sums.wgsl", all);
    recipe.dispatches.extend(dispatch);
    // The shader measures time in half samples, which are whole numbers.
    for output in recipe.outputs.iter_mut().filter(|output| trends.contains(&output.field)) {
        output.factor = 0.5 / plan.samples as f64;
    }
}

fn counts(recipe: &mut Recipe, plan: &Plan) {
    let mut all = vec![
        sum(Stages::CROSSINGS, "zero_crossings", field!(zero_crossings)),
        sum(Stages::CROSSINGS, "mean_crossings", field!(mean_crossings)),
        sum(Stages::TURNS, "maxima", field!(maxima)),
        sum(Stages::TURNS, "minima", field!(minima)),
        sum(Stages::PEAKS, "peaks", field!(peaks)),
    ];
    all.extend((0..INNER_EDGES).map(|i| (Stages::HISTOGRAM, format!("at_least{i}"), field!(at_least) + i)));
    if let Some(dispatch) = over_slices(recipe, plan, "counts", "counts.wgsl", all) {
        recipe.dispatches.push(dispatch.constant("NEIGHBOURHOOD", NEIGHBOURHOOD).constant("INNER_EDGES", INNER_EDGES));
    }
}

fn lags(recipe: &mut Recipe, plan: &Plan) {
    // A lag costs next to nothing, and a crossing found among them saves two FFTs.
    let lags = if plan.has(Stages::DECORRELATION) && plan.samples > 4096 { 32 } else { LAGS.next_multiple_of(4) };
    let lags_word = recipe.sums(recipe.slices(), lags, field!(lags)..field!(lags) + LAGS);
    let sums = Dispatch::new("lags", "lags.wgsl", recipe.slices(), threads_for(plan.samples));
    recipe.dispatches.push(sums.reads_windows().records_from(lags_word).constant("SLICE_WORDS", lags));
    if !plan.has(Stages::DECORRELATION) {
        return;
    }

    const STAGE: &str = "decorrelation";
    let word = recipe.values([field!(decorrelation_lag)]);
    let pending = recipe.reserve::<f32>(Buffer::Scratch("pending"), 1);
    let search = Dispatch::new(STAGE, "decorrelation.wgsl", 1, lags).records_from(word).writes("pending", pending);
    recipe.dispatches.push(search.constant("LAGS_WORD", lags_word).constant("LAST_LAG", plan.last_lag()));
    if plan.last_lag() >= lags {
        let transform = Transform {
            pending: Some(pending),
            ..Transform::new(STAGE, smooth_length((plan.samples + plan.last_lag()).div_ceil(2)))
        };
        let spectrum = fft::add(recipe, transform, FftInput::SamplePairs, Sink::Points);
        fft::add(recipe, transform, FftInput::Power(spectrum), Sink::Decorrelation { word, last_lag: plan.last_lag() });
    }
}
