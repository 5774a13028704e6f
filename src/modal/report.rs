//! The report of one window: what an engineer checks before trusting its modes.

use std::path::Path;

use faer::{Mat, Side};
use fearless_simd::Level;
use num_complex::Complex64;

use super::figures::shape_figure;
use super::identify::{DiagramPole, Identifier, Scratch, filled};
use super::listing::{HEADER, lines};
use super::mode::{Mode, mac};
use super::sensors::Places;
use crate::compute::Window;
use crate::compute::fft::{Planners, smooth_length};
use crate::compute::kernel::Thread;
use crate::compute::stats::extent;
use crate::prose::{count, listed, rounded};
use crate::report::{Axis, Chart, Page, mac_map};
use crate::spectra::cross::{CpuCrossSpectra, CrossSpectra};

const SINGULAR_VALUES: usize = 3;
/// The spectrum is of this many channels at most, spread evenly through the list.
const MOST_CHANNELS: usize = 32;
/// A segment is this many times shorter than the window.
const SEGMENTS: usize = 16;
const MOST_FREQUENCIES: usize = 2000;
/// A window with fewer cycles of a mode estimates its damping poorly.
const ENOUGH_CYCLES: f64 = 500.0;

/// One window of all channels.
pub struct Shown<'a> {
    /// Which one it is, in words.
    pub subject: String,
    pub names: &'a [String],
    pub channels: &'a [Window<'a>],
    pub rate: f64,
}

pub fn page(window: &Shown, identifier: &Identifier, places: Option<&Places>) -> Page {
    let (mut poles, mut scratch) = (Vec::new(), Scratch::default());
    let modes = identifier.modes(window.channels, &mut scratch, Some(&mut poles));
    let live = scratch.live_channels();
    let (tones, structural): (Vec<_>, Vec<_>) = modes.iter().partition(|mode| mode.harmonic);
    let frequencies = |modes: &[&Mode]| listed(&Vec::from_iter(modes.iter().map(|mode| rounded(mode.frequency))));
    let mut finding = match structural.len() {
        0 => "No mode stands out from the noise in this window.".into(),
        found => format!("Found {}, at {} Hz.", count(found, "mode"), frequencies(&structural)),
    };
    if !tones.is_empty() {
        finding += &format!(" Machine tones: {} Hz.", frequencies(&tones));
    }
    let dead = window.names.iter().enumerate().filter(|(place, _)| !live.contains(place));
    let dead: Vec<_> = dead.map(|(_, name)| name.clone()).collect();
    let seconds = window.channels[0].len() as f64 / window.rate;
    let mut notes = Vec::from_iter(places.and_then(Places::note));
    notes.extend((!dead.is_empty()).then(|| format!("Left out as dead, stuck or missing: {}.", listed(&dead))));
    notes.extend(structural.first().filter(|mode| mode.frequency * seconds < ENOUGH_CYCLES).map(|mode| {
        let cycles = mode.frequency * seconds;
        format!("The window holds only {cycles:.0} cycles of its lowest mode. A good estimate of damping needs 1,000.")
    }));

    let mut page = Page::new("Modes of one window", Path::new(""), &finding, &notes);
    page.subject.clone_from(&window.subject);
    page.section(
        "Modes",
        "Each value has its standard error. Strength is 1 for noise, and higher for a clearer mode. Collinearity is 1 where all sensors move in phase or in antiphase, as in a lightly damped structure.",
    )
    .table(HEADER, lines(&modes));

    let [lowest, highest] = identifier.range();
    let range = match extent(modes.iter().map(|mode| mode.frequency)) {
        [low, high] if low <= high => [lowest.max(low / 3.0), highest.min(high * 3.0)],
        _ => [lowest, highest],
    };
    let title = "frequency (Hz)".into();
    let axis = if range[1] > 40.0 * range[0] { Axis::Logarithmic(title) } else { Axis::Linear(title) };
    if !live.is_empty() {
        let curves = singular_values(window, &live, range);
        let mut chart = Chart::new(axis.clone(), Axis::Linear("dB".into()), 340.0);
        chart = marked(chart, &modes, extent(curves.iter().flatten().map(|point| point[1])));
        for (curve, (name, colour)) in curves.into_iter().zip([("first", 0), ("second", 2), ("third", 4)]) {
            chart = chart.line(name, colour, curve);
        }
        page.section(
            "Singular values of the spectrum",
            "These are the singular values of the cross-spectral matrix, with the channels scaled to equal power. Each mode should stand on a peak of \
             the first curve, or of the second where two modes are close.",
        )
        .figure(chart.draw("The singular values of the cross-spectral matrix"));

        poles.retain(|pole| (range[0]..=range[1]).contains(&pole.frequency));
        let points = |strong: bool| {
            let of_kind = poles.iter().filter(move |pole| pole.strong == strong);
            of_kind.map(|&DiagramPole { frequency, order, .. }| [frequency, order as f64])
        };
        let top = poles.iter().map(|pole| pole.order).max().unwrap_or(1) as f64;
        let chart =
            Chart::new(axis, Axis::Linear("model order".into()), 340.0).line("", 5, range.map(|end| [end, 0.0]));
        let chart = marked(chart, &modes, [0.0, top]).dots("weak or implausible pole", 4, points(false));
        page.section(
            "Stabilisation diagram",
            "A mode shows as a column of strong poles that keep their frequency as the model order rises. Each octave has a model of its \
             own, in which one order is one mode, so the columns differ in height.",
        )
        .figure(chart.dots("strong pole", 0, points(true)).draw("The stabilisation diagram"));
    }
    if modes.len() > 1 && live.len() > 1 {
        let names: Vec<_> = modes.iter().enumerate().map(|(place, mode)| name(place, mode)).collect();
        page.section(
            "MAC matrix",
            "The modal assurance criterion (MAC) is 1 for equal shapes. A high value off the diagonal means that the sensors \
             cannot tell two modes apart by their shapes.",
        )
        .figure(mac_map(&Vec::from_iter(names.iter().map(String::as_str)), |a, b| {
            mac(&modes[a].shape, &modes[b].shape)
        }));
    }
    for (place, mode) in modes.iter().enumerate().filter(|_| live.len() > 1) {
        let kind = if mode.harmonic { "A machine's tone. " } else { "" };
        let heading = format!("Shape {}", name(place, mode));
        page.section(
            &heading,
            format!(
                "{kind}The drawing shows the real part of the shape, whose collinearity is {:.2}.",
                mode.collinearity
            ),
        )
        .figure(shape_figure(&heading, &mode.shape, window.names, places));
    }
    page
}

fn name(place: usize, mode: &Mode) -> String {
    format!("{}: {} Hz", place + 1, rounded(mode.frequency))
}

/// With a numbered line at each mode and tone.
fn marked(mut chart: Chart, modes: &[Mode], [bottom, top]: [f64; 2]) -> Chart {
    for (name, colour, harmonic) in [("mode", 5, false), ("machine tone", 1, true)] {
        let own = modes.iter().filter(|mode| mode.harmonic == harmonic);
        chart = chart.rules(name, colour, own.map(|mode| mode.frequency), [bottom, top]);
    }
    modes
        .iter()
        .zip(1..)
        .fold(chart, |chart, (mode, number)| chart.label(&number.to_string(), 5, [mode.frequency, top]))
}

/// The largest few at each frequency in `range`, in dB below the highest.
fn singular_values(window: &Shown, live: &[usize], range: [f64; 2]) -> Vec<Vec<[f64; 2]>> {
    let chosen = live.iter().step_by(live.len().div_ceil(MOST_CHANNELS));
    let with_gaps = |own: Window| (0..own.len()).any(|at| !own.at(at).is_finite()).then(|| filled(own));
    let whole: Vec<_> = chosen.map(|&place| (window.channels[place], with_gaps(window.channels[place]))).collect();
    let channels: Vec<_> = whole.iter().map(|(own, filled)| filled.as_deref().map_or(*own, Into::into)).collect();
    let (size, samples) = (channels.len(), channels[0].len());
    let segment = 2 * smooth_length((samples / SEGMENTS / 2).max(32));
    let spacing = window.rate / segment as f64;
    let [first, last] = range.map(|hertz| ((hertz / spacing).round() as usize).clamp(1, segment / 2));
    let bins_in_a_band = (last + 1 - first).div_ceil(MOST_FREQUENCIES);
    let bands = (last + 1 - first) / bins_in_a_band;
    let pairs = (0..size).flat_map(|row| (0..=row).map(move |column| [row, column])).collect();
    let bins = first..first + bands * bins_in_a_band;
    let plan = CrossSpectra { channels: size, samples, segment, bins, bins_in_a_band, pairs, imaginary: true };
    let mut thread = Thread::default();
    let (_, sums) = CpuCrossSpectra::new(&plan, Level::new(), &Planners::new()).run(&plan, &channels, &mut thread);

    let pair = |row: usize, column: usize| &sums[(row * (row + 1) / 2 + column) * 2 * bands..][..2 * bands];
    let sizes: Vec<_> = (0..size).map(|at| pair(at, at)[..bands].iter().sum::<f64>().sqrt().max(1e-30)).collect();
    let mut curves = vec![Vec::new(); size.min(SINGULAR_VALUES)];
    for band in 0..bands {
        let entry = |row: usize, column: usize| {
            let sums = pair(row.max(column), row.min(column));
            Complex64::new(sums[band], sums[bands + band]) / (sizes[row] * sizes[column])
        };
        let values = Mat::from_fn(size, size, entry).self_adjoint_eigenvalues(Side::Lower).unwrap_or_default();
        let hertz = spacing * ((first + band * bins_in_a_band) as f64 + (bins_in_a_band - 1) as f64 / 2.0);
        curves.iter_mut().zip(values.iter().rev()).for_each(|(curve, value)| curve.push([hertz, 10.0 * value.log10()]));
    }
    let highest = extent(curves[0].iter().map(|point| point[1]))[1];
    // Single precision holds nothing further down.
    curves.iter_mut().flatten().for_each(|point| point[1] = (point[1] - highest).max(-120.0));
    curves
}
