//! Complex FFTs of any length, with the work before and after fused into the first and last pass.

use std::collections::BTreeSet;
use std::f64::consts::{PI, TAU};

use num_complex::{Complex32, Complex64};
use rustfft::FftPlanner;
use serde::Serialize;

use super::butterfly;
use crate::compute::fft::{chirp, chirp_kernel, rounded, smooth_length};
use crate::compute::gpu::recipe::{Buffer, Dispatch, Limits, MOST_THREADS, Recipe};

/// The largest DFT done in registers. A length with a larger prime factor takes Bluestein's detour.
const LARGEST_BUTTERFLY: usize = 20;

pub type Point = Complex32;

#[derive(Clone, Copy)]
pub struct Transform {
    pub stage: &'static str,
    pub length: usize,
    /// Transforms of this length for each window.
    pub count: usize,
    /// If given, windows whose entry here is zero are skipped.
    pub pending: Option<Buffer>,
}

impl Transform {
    pub fn new(stage: &'static str, length: usize) -> Self {
        Self { stage, length, count: 1, pending: None }
    }
}

/// See `fft_source.wgsl`.
#[derive(Clone)]
pub enum FftInput {
    Samples,
    SamplePairs,
    /// After a pre-emphasis with this coefficient.
    EmphasisedPairs(f64),
    /// Of tapered frames that overlap by half, one to a transform.
    FramePairs {
        taper: Buffer,
    },
    /// Two of `count` tapered segments, less their means, as the real and the imaginary parts.
    Segments {
        taper: Buffer,
        means: Buffer,
        hop: usize,
        count: usize,
    },
    /// Overlapping blocks of samples, the first of which starts `lead` before the window.
    Blocks {
        hop: usize,
        lead: usize,
    },
    /// `count` weighted bands of the conjugate of each spectrum, each with its centre moved to the first point.
    Bands {
        spectra: Buffer,
        bins: usize,
        weights: Buffer,
        centres: Buffer,
        count: usize,
    },
    Morlet {
        spectrum: Buffer,
        bins: usize,
        weights: Buffer,
        first_bins: Vec<usize>,
    },
    Power(Buffer),
    Points(Buffer),
    /// Another source times a table, and zero past the table's end.
    Chirped {
        source: Box<FftInput>,
        chirp: Buffer,
        points: usize,
    },
}

/// See `fft_sink.wgsl`.
#[derive(Clone, Copy)]
pub enum Sink {
    Points,
    ConjugateProducts { factors: Buffer, count: usize },
    Magnitudes { buffer: Buffer, stride: usize, start: usize },
    Decorrelation { word: usize, last_lag: usize },
}

/// Adds a transform whose length has no large prime factor. Returns the buffer that gets its points, if any does.
pub fn add(recipe: &mut Recipe, transform: Transform, mut source: FftInput, sink: Sink) -> Buffer {
    let radices = passes(transform.length, recipe.limits).expect("the caller has checked the length");
    let mut done = 1;
    let mut target = Buffer::Scratch("ping");
    for &radix in &radices {
        let sink = if done * radix == transform.length { sink } else { Sink::Points };
        let ping_is_read = matches!(
            source,
            FftInput::Points(read) | FftInput::Power(read) | FftInput::Bands { spectra: read, .. }
                if read == Buffer::Scratch("ping")
        );
        target = Buffer::Scratch(if ping_is_read { "pong" } else { "ping" });
        let dispatch = pass(recipe, transform, radix, done);
        let dispatch = source.attach(recipe, transform, dispatch);
        let dispatch = sink.attach(recipe, transform, dispatch, target);
        recipe.dispatches.push(dispatch);
        (done, source) = (done * radix, FftInput::Points(target));
    }
    target
}

/// Adds a transform of any length, of which only the first `wanted` bins are needed.
/// Returns their buffer, and the points that each transform has in it.
pub fn add_any(recipe: &mut Recipe, transform: Transform, source: FftInput, wanted: usize) -> (Buffer, usize) {
    let n = transform.length;
    if passes(n, recipe.limits).is_some() {
        return (add(recipe, transform, source, Sink::Points), n);
    }
    let (chirp, length) = (chirp(n), smooth_length(n + wanted - 1));
    let mut kernel = vec![Point::ZERO; length];
    chirp_kernel(&chirp, [wanted, length], 0, &mut kernel);
    let mut kernel: Vec<_> = kernel.iter().map(|point| Complex64::new(point.re.into(), point.im.into())).collect();
    FftPlanner::new().plan_fft_forward(length).process(&mut kernel);
    let factors = recipe.table(&Vec::from_iter(kernel.iter().map(|bin| rounded(bin.conj() / length as f64))));
    let chirp = recipe.table(&chirp);
    let transform = Transform { length, ..transform };
    let chirped = FftInput::Chirped { source: Box::new(source), chirp, points: n };
    let product = add(recipe, transform, chirped, Sink::ConjugateProducts { factors, count: length });
    (
        add(recipe, transform, FftInput::Points(product), Sink::ConjugateProducts { factors: chirp, count: wanted }),
        wanted,
    )
}

/// exp(-πik / half) for k up to `half`: what separates a real signal's bins from its packed pairs.
pub fn half_circle(recipe: &mut Recipe, half: usize) -> Buffer {
    recipe.table(&Vec::from_iter((0..=half).map(|k| rounded(Complex64::cis(-PI * k as f64 / half as f64)))))
}

impl FftInput {
    fn attach(&self, recipe: &mut Recipe, transform: Transform, dispatch: Dispatch) -> Dispatch {
        let (name, dispatch) = match self {
            Self::Samples => ("samples", dispatch.reads_windows()),
            Self::SamplePairs => ("sample_pairs", dispatch.reads_windows()),
            Self::FramePairs { taper } => ("frame_pairs", dispatch.reads_windows().reads("taper", *taper)),
            Self::Segments { taper, means, hop, count } => {
                let dispatch = dispatch.reads_windows().reads("taper", *taper).reads("means", *means);
                ("segments", dispatch.constant("HOP", *hop).constant("SEGMENTS", *count))
            }
            Self::Blocks { hop, lead } => {
                ("blocks", dispatch.reads_windows().constant("HOP", *hop).constant("LEAD", *lead))
            }
            Self::Bands { spectra, bins, weights, centres, count } => {
                let dispatch = dispatch.reads("source", *spectra).reads("weights", *weights).reads("centres", *centres);
                ("bands", dispatch.constant("BINS", *bins).constant("BANDS", *count))
            }
            Self::EmphasisedPairs(emphasis) => {
                ("emphasised_pairs", dispatch.reads_windows().option("KEPT_BY_EMPHASIS", 1.0 - emphasis))
            }
            Self::Morlet { spectrum, bins, weights, first_bins } => {
                let dispatch = dispatch.reads("source", *spectrum).reads("weights", *weights);
                ("morlet", dispatch.constant("BINS", *bins).option("FIRST_BINS", first_bins))
            }
            Self::Power(points) => {
                ("power", dispatch.reads("source", *points).reads("roots", half_circle(recipe, transform.length)))
            }
            Self::Points(points) => ("points", dispatch.reads("source", *points)),
            Self::Chirped { source, chirp, points } => {
                return source.attach(
                    recipe,
                    transform,
                    dispatch.reads("chirp", *chirp).constant("CHIRP_POINTS", *points),
                );
            }
        };
        dispatch.option("SOURCE", name)
    }
}

impl Sink {
    fn attach(self, recipe: &mut Recipe, transform: Transform, dispatch: Dispatch, target: Buffer) -> Dispatch {
        let (name, dispatch) = match self {
            Self::Points => {
                ("points", dispatch.writes("sink", recipe.reserve::<Point>(target, transform.count * transform.length)))
            }
            Self::ConjugateProducts { factors, count } => {
                let dispatch = dispatch.writes("sink", recipe.reserve::<Point>(target, transform.count * count));
                ("conjugate_products", dispatch.reads("factors", factors).constant("FACTORS", count))
            }
            Self::Magnitudes { buffer, stride, start } => (
                "magnitudes",
                dispatch.writes("sink", buffer).constant("SINK_STRIDE", stride).constant("SINK_START", start),
            ),
            Self::Decorrelation { word, last_lag } => {
                ("decorrelation", dispatch.records_from(word).constant("LAST_LAG", last_lag))
            }
        };
        dispatch.option("SINK", name)
    }
}

/// One round of butterflies within a pass. `twiddles` is where its table starts.
#[derive(Serialize)]
struct Step {
    radix: usize,
    done: usize,
    twiddles: usize,
}

fn pass(recipe: &mut Recipe, transform: Transform, radix: usize, done: usize) -> Dispatch {
    let table = |radix: usize, done: usize| {
        let angle = move |at: usize| -TAU * (at / done * (at % done)) as f64 / (radix * done) as f64;
        Vec::from_iter((0..radix * done).map(|at| rounded(Complex64::cis(angle(at)))))
    };
    let mut twiddles = if done > 1 { table(radix, done) } else { Vec::new() };
    let mut steps: Vec<Step> = Vec::new();
    for radix in factors(radix, LARGEST_BUTTERFLY).expect("a pass has only small prime factors") {
        let done = steps.iter().map(|step| step.radix).product();
        steps.push(Step { radix, done, twiddles: twiddles.len() });
        twiddles.extend(table(radix, done));
    }
    let columns = match transform.length / radix {
        1 => 1,
        _ if radix <= 128 && tile_points(radix, 16) * size_of::<Point>() <= recipe.limits.workgroup_bytes => 16,
        _ => 8,
    };
    let threads = (columns * radix / steps[0].radix).next_multiple_of(32).min(MOST_THREADS);
    let butterflies: BTreeSet<_> = steps.iter().map(|step| step.radix).collect();
    let groups = transform.count * (transform.length / radix).div_ceil(columns);
    let dispatch = Dispatch::new(transform.stage, "fft.wgsl", groups, threads)
        .reads("twiddles", recipe.table(&twiddles))
        .constant("LENGTH", transform.length)
        .constant("TRANSFORMS", transform.count)
        .constant("RADIX", radix)
        .constant("DONE", done)
        .constant("COLUMNS", columns)
        .constant("TILE_POINTS", tile_points(radix, columns))
        .option("STEPS", steps)
        .option("BUTTERFLIES", butterflies.into_iter().map(butterfly::function).collect::<String>());
    transform.pending.into_iter().fold(dispatch, |dispatch, pending| dispatch.reads("pending", pending))
}

/// With the gaps that `place` in `fft.wgsl` leaves.
fn tile_points(radix: usize, columns: usize) -> usize {
    if columns == 1 { radix + radix / 16 } else { radix * (columns + 1) }
}

/// The radix of each pass over memory: a single one if all points fit in a workgroup's.
fn passes(length: usize, limits: Limits) -> Option<Vec<usize>> {
    factors(length, LARGEST_BUTTERFLY)?;
    let room = limits.workgroup_bytes / size_of::<Point>();
    if length <= 4096 && tile_points(length, 1) <= room {
        return Some(vec![length]);
    }
    factors(length, (room / tile_points(1, 8)).min(256))
}

/// The fewest factors up to `largest`, as even as can be, rising.
fn factors(n: usize, largest: usize) -> Option<Vec<usize>> {
    fn exactly(n: usize, count: u32, largest: usize) -> Option<Vec<usize>> {
        if count == 1 {
            return (n <= largest).then(|| vec![n]);
        }
        let mut tops = (2..=largest).filter(|&top| n.is_multiple_of(top) && top.saturating_pow(count) >= n);
        tops.find_map(|top| Some([exactly(n / top, count - 1, top)?, vec![top]].concat()))
    }
    (1..=n.ilog2().max(1)).find_map(|count| exactly(n, count, largest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_get_the_designs_that_measured_fastest() {
        let h100 = Limits { workgroup_bytes: 48 << 10, binding_bytes: 2 << 30 };
        assert_eq!(passes(15_000, h100), Some(vec![120, 125]));
        assert_eq!(passes(4000, h100), Some(vec![4000]));
        assert_eq!(passes(46_080, h100), Some(vec![192, 240]));
        assert_eq!(passes(30_011, h100), None);
        assert_eq!(factors(4000, LARGEST_BUTTERFLY), Some(vec![10, 20, 20]));
        assert_eq!(factors(512, LARGEST_BUTTERFLY), Some(vec![8, 8, 8]));
    }
}
