//! Turns a shader's template into WGSL.
//!
//! Sizes become constants and short loops are unrolled, which keeps arrays in registers. Lines that
//! start with `#` are Jinja statements.

use std::collections::BTreeMap;
use std::mem::offset_of;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};

use super::recipe::{Access, Dispatch, Recipe};
use crate::compute::condition::Levels;

macro_rules! templates {
    ($($name:literal),+ $(,)?) => {
        [$(($name, include_str!(concat!("../../../shaders/", $name)))),+]
    };
}

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().line_statement_prefix("#").keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("the syntax is valid"));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    for (name, source) in templates![
        "shared/complex.wgsl",
        "shared/record.wgsl",
        "shared/reduce.wgsl",
        "shared/report_sums.wgsl",
        "shared/tally.wgsl",
        "shared/window.wgsl",
        "learning/nearest.wgsl",
        "learning/nearest_trials.wgsl",
        "learning/shortlist.wgsl",
        "learning/tree_trials.wgsl",
        "learning/tree_winners.wgsl",
        "counts.wgsl",
        "cross.wgsl",
        "decorrelation.wgsl",
        "distinct_long.wgsl",
        "distinct_short.wgsl",
        "envelope.wgsl",
        "fft.wgsl",
        "fft_sink.wgsl",
        "fft_source.wgsl",
        "frame_bins.wgsl",
        "frames.wgsl",
        "lags.wgsl",
        "ramps.wgsl",
        "ricker.wgsl",
        "scalogram.wgsl",
        "segment_means.wgsl",
        "segment_powers.wgsl",
        "select.wgsl",
        "shape.wgsl",
        "spectrum.wgsl",
        "sums.wgsl",
    ] {
        environment.add_template(name, source).expect("the templates are tested");
    }
    environment
});

pub fn render(recipe: &Recipe, dispatch: &Dispatch) -> String {
    let constants = BTreeMap::from([
        ("SAMPLES", recipe.samples),
        ("CHANNELS", recipe.channels),
        ("SLICES", recipe.slices()),
        ("SLICE_QUADS", recipe.slice_quads()),
        ("RECORD_WORDS", recipe.record_words),
        ("LEVEL_QUADS", size_of::<Levels>() / 16),
        ("LEVEL_CENTRE", offset_of!(Levels, centre) / 4),
        ("LEVEL_RESIDUAL", offset_of!(Levels, residual) / 4),
        ("LEVEL_ZERO", offset_of!(Levels, zero) / 4),
        ("LEVEL_ABOVE_MEAN", offset_of!(Levels, above_mean) / 4),
        ("LEVEL_DC", offset_of!(Levels, dc) / 4),
        ("LEVEL_UNIT_STEP", offset_of!(Levels, unit_step) / 4),
        ("LEVEL_EDGES", offset_of!(Levels, edges) / 4),
    ]);
    render_with(constants, dispatch)
}

/// Of a shader that works on no windows.
pub fn render_alone(dispatch: &Dispatch) -> String {
    render_with(BTreeMap::new(), dispatch)
}

fn render_with(mut constants: BTreeMap<&'static str, usize>, dispatch: &Dispatch) -> String {
    constants.extend(&dispatch.constants);
    let declarations = dispatch.bindings.iter().enumerate().map(|(index, &(name, access, _))| {
        let space = match access {
            Access::Read => "storage, read",
            Access::Write => "storage, read_write",
            Access::Uniform => "uniform",
        };
        (name, format!("@group(0) @binding({index}) var<{space}> {name}"))
    });
    let mut context = dispatch.options.clone();
    context.extend(constants.iter().map(|(&name, &value)| (name, value.into())));
    context.insert("bind", Value::from_pairs(declarations));
    let body = TEMPLATES.get_template(dispatch.shader).and_then(|template| template.render(context));
    let prelude: String = constants.iter().map(|(name, value)| format!("const {name} = {value}u;\n")).collect();
    prelude + &body.expect("the templates are tested")
}
