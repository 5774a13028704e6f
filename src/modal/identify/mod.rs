//! Finds the modes of one window: stochastic subspace identification, an octave at a time.

mod octave;
mod peak;
mod refine;
mod signal;
mod subspace;
#[cfg(test)]
mod tests;
mod transform;

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use faer::MatRef;
use ndarray::ArrayView2;

use super::mode::{DEAD, Mode, mac, normalise};
use crate::compute::{Quality, Window};
use crate::prose::rounded;
use crate::{Band, Error, Result};
use octave::{LEAST_TOP, MARGINS, Octave, octaves};
use signal::Signal;
use subspace::{LEAST_STRENGTH, StateSpace};
pub use transform::filled;
use transform::{Spectrum, Transform};

/// As shares of the sampling rate: the top of the highest octave, and the highest frequency that is reported.
const TOP: f64 = 0.4;
const HIGHEST: f64 = 0.45;
/// Each octave also reports poles this far outside itself, so that no mode falls between two.
const OVERLAP: f64 = 0.04;
/// A tone's damping is zero, give or take its error.
const DAMPING: std::ops::Range<f64> = -0.002..0.1;
/// A pole is a tone if it has less damping than this, or up to twice this and no more than its error explains.
const TONE_DAMPING: f64 = 0.0005;
/// The share by which a machine's speed may vary within a window.
const TONE_WANDER: f64 = 0.005;
/// A pole is dropped if its standard error is over this share of its frequency, or over what a steady load would give,
/// times this and its strength. It then rests on one or two events.
const MOST_ERROR: f64 = 0.03;
const MOST_EXCESS_ERROR: f64 = 4.0;
/// Two poles of one peak are one mode if their shapes are this alike.
const DUPLICATE_MAC: f64 = 0.8;
/// A faint, broad pole under a mode stands for the way that mode changes with its amplitude, and is less like it.
const FAINT_DUPLICATE_MAC: f64 = 0.25;

/// The plan for windows of one length and rate.
pub struct Identifier {
    transform: Transform,
    octaves: Vec<Octave>,
    /// The time that the transform spans, and so the bins in 1 Hz.
    seconds: f64,
    /// In Hz.
    sought: RangeInclusive<f64>,
}

/// The memory that one thread uses again for each window.
#[derive(Default)]
pub struct Scratch {
    spectrum: Spectrum,
    signal: signal::Scratch,
}

/// A point of the stabilisation diagram.
pub struct DiagramPole {
    pub frequency: f64,
    pub order: usize,
    /// Its damping is plausible, and it stands out from noise.
    pub strong: bool,
}

/// A mode before duplicates are removed. Each entry of its shape is over its channel's size.
struct Candidate {
    mode: Mode,
    /// Where its peak stands, in Hz.
    peak: RangeInclusive<f64>,
}

/// The modes of one window, by rising frequency. `samples` has a column for each channel, of `f32` or `f64`, with NaN
/// for what is missing. The default `band` is everything up to 45% of the `rate`.
///
/// ```
/// use rand::{RngExt, SeedableRng};
///
/// // Ten minutes at 50 Hz of an oscillator of 4 Hz and 2% damping, as two sensors see it.
/// let pole = (std::f64::consts::TAU * 4.0 / 50.0 * spanwise::Complex64::new(-0.02, 0.9998)).exp();
/// let (mut state, mut random) = (spanwise::Complex64::ZERO, rand_xoshiro::SplitMix64::seed_from_u64(0));
/// let mut samples = ndarray::Array2::zeros((30_000, 2));
/// for mut row in samples.rows_mut() {
///     state = state * pole + random.random_range(-1.0..1.0);
///     row.assign(&ndarray::arr1(&[0.6, 0.8].map(|entry| entry * state.re + random.random_range(-0.2..0.2))));
/// }
/// let modes = spanwise::identify_modes::<f64>(samples.view(), 50.0, None)?;
/// assert_eq!(modes.len(), 1);
/// assert!((modes[0].frequency - 4.0).abs() < 0.02 && (modes[0].damping - 0.02).abs() < 0.004);
/// assert!((modes[0].shape[1].re - 0.8).abs() < 0.01);
/// # Ok::<(), spanwise::Error>(())
/// ```
pub fn identify_modes<T: Clone>(samples: ArrayView2<T>, rate: f64, band: Option<Band>) -> Result<Vec<Mode>>
where
    for<'a> &'a [T]: Into<Window<'a>>,
{
    Identifier::check(samples.nrows(), Some(rate), band)?;
    let identifier = Identifier::new(samples.nrows(), rate, band);
    let by_channel = samples.t();
    let by_channel = by_channel.as_standard_layout();
    let channels: Vec<_> = by_channel.outer_iter().filter_map(|row| row.to_slice().map(Into::into)).collect();
    Ok(identifier.modes(&channels, &mut Scratch::default(), None))
}

impl Scratch {
    /// Of each channel of the latest window.
    pub fn quality(&self) -> &[Quality] {
        &self.spectrum.quality
    }

    /// Likewise.
    pub fn live_channels(&self) -> Vec<usize> {
        self.spectrum.live.iter().map(|channel| channel.0).collect()
    }
}

impl Identifier {
    /// In samples. It is the least with which a model can be fitted, and far less than a good estimate needs.
    pub fn shortest_window(rate: f64, band: Option<Band>) -> usize {
        (LEAST_TOP * rate / top(rate, band) - 1e-6).ceil() as usize
    }

    /// With no rate, it fails only if no rate would do.
    pub fn check(samples: usize, rate: Option<f64>, band: Option<Band>) -> Result<()> {
        let needed = rate.map_or(Self::shortest_window(1.0, None), |rate| Self::shortest_window(rate, band));
        let problem = match (rate, band) {
            (Some(rate), _) if !(rate > 0.0 && rate.is_finite()) => format!("‹rate› must be above 0 Hz, not {rate}"),
            (Some(rate), Some(band)) if band.low() >= HIGHEST * rate => format!(
                "‹band› starts at {} Hz, but at a rate of {rate} Hz modes are found only up to {} Hz",
                band.low(),
                rounded(HIGHEST * rate)
            ),
            _ if samples >= needed => return Ok(()),
            _ => format!(
                "a ‹window› of {samples} samples is too short for modes: it needs at least {needed} samples{}, and \
                 should span 1,000 cycles of the lowest mode",
                rate.map_or(String::new(), |rate| format!(", which is {} s", rounded(needed as f64 / rate)))
            ),
        };
        Err(Error::Settings(problem))
    }

    /// For a window that has passed the check.
    pub fn new(samples: usize, rate: f64, band: Option<Band>) -> Self {
        let (top, band) = (top(rate, band), band.unwrap_or(Band::whole(rate)));
        let bins = ((top * samples as f64 / rate * MARGINS[1]) as usize + 1).min(samples / 2 + 1);
        let transform = Transform::new(samples, bins);
        let seconds = transform.samples_used() as f64 / rate;
        let octaves = octaves((band.low() * seconds).min(0.99 * top * seconds), top * seconds);
        Self { transform, octaves, seconds, sought: band.low()..=band.high().min(HIGHEST * rate) }
    }

    /// The frequencies that can be found, in Hz.
    pub fn range(&self) -> [f64; 2] {
        [self.sought.start().max(octave::FEWEST_CYCLES / self.seconds), *self.sought.end()]
    }

    /// By rising frequency. `diagram` gets the poles of every order, which takes several times as long.
    pub fn modes(
        &self,
        channels: &[Window],
        scratch: &mut Scratch,
        mut diagram: Option<&mut Vec<DiagramPole>>,
    ) -> Vec<Mode> {
        self.transform.run(channels, &mut scratch.spectrum);
        let Spectrum { bins, live, present, .. } = &scratch.spectrum;
        if live.is_empty() {
            return Vec::new();
        }
        let spectrum = MatRef::from_column_major_slice(bins, self.transform.bins(), live.len());
        let lowest = self.octaves.last().map_or(0, |octave| octave.first);
        let sizes = channel_sizes(spectrum.get(lowest.., ..));
        let mut candidates = Vec::new();
        for (number, octave) in self.octaves.iter().enumerate() {
            let Some(signal) = Signal::new(octave, spectrum, &mut scratch.signal) else { continue };
            let Some(model) = StateSpace::fit(&signal, *present) else { continue };
            let high = if number == 0 { f64::INFINITY } else { octave.high };
            let range = |overlap: f64| {
                let (start, end) = (self.sought.start() * self.seconds, self.sought.end() * self.seconds);
                (octave.low * (1.0 - overlap)).max(start)..=(high * (1.0 + overlap)).min(end)
            };
            candidates.extend(self.candidates(&signal, &model, range(OVERLAP), &sizes));
            if let Some(diagram) = &mut diagram {
                for pole in (1..=model.top_order()).flat_map(|order| model.poles(order)) {
                    let (frequency, damping) = octave.frequency_and_damping(pole.value);
                    let strong = pole.strength > LEAST_STRENGTH && DAMPING.contains(&damping);
                    if range(0.0).contains(&frequency) {
                        diagram.push(DiagramPole { frequency: frequency / self.seconds, order: pole.order, strong });
                    }
                }
            }
        }
        let in_units = |mut mode: Mode| {
            let mut shape = vec![DEAD; channels.len()];
            for ((&(place, unit), size), entry) in live.iter().zip(&sizes).zip(&mode.shape) {
                shape[place] = entry * (size * unit);
            }
            (mode.collinearity, mode.shape) = (normalise(&mut shape), shape);
            mode
        };
        let mut modes: Vec<_> = distinct(candidates).into_iter().map(in_units).collect();
        modes.sort_by(|a, b| a.frequency.total_cmp(&b.frequency));
        modes
    }

    /// `range` is in bins.
    fn candidates(
        &self,
        signal: &Signal,
        model: &StateSpace,
        range: RangeInclusive<f64>,
        sizes: &[f64],
    ) -> Vec<Candidate> {
        let octave = signal.octave;
        let is_sought = |pole| {
            let (frequency, damping) = octave.frequency_and_damping(pole);
            range.contains(&frequency) && DAMPING.contains(&damping)
        };
        let poles = model.stable_poles(is_sought);
        if poles.is_empty() {
            return Vec::new();
        }
        let candidate = |(refined, pole): (refine::Refined, &subspace::Pole)| {
            if !(is_sought(refined.pole) && refined.error.is_finite()) {
                return None;
            }
            let (frequency, damping) = octave.frequency_and_damping(refined.pole);
            let peak = peak::extent(signal, &refined.shape, frequency, damping)?;
            // The pole's error is as large in its decay as in its frequency.
            let error = refined.error * octave.bins() as f64 / TAU;
            let of_steady_load = ((damping * frequency).max(1.0) / TAU).sqrt();
            if error > (MOST_ERROR * frequency).min(MOST_EXCESS_ERROR * pole.strength * of_steady_load) {
                return None;
            }
            let mode = Mode {
                frequency: frequency / self.seconds,
                frequency_error: error / self.seconds,
                damping,
                damping_error: error / frequency,
                strength: pole.strength,
                collinearity: f64::NAN,
                harmonic: refined.steady || damping - (2.0 * error / frequency).min(TONE_DAMPING) < TONE_DAMPING,
                shape: refined.shape_at_channels(signal, sizes).iter().copied().collect(),
            };
            Some(Candidate { mode, peak: peak.start() / self.seconds..=peak.end() / self.seconds })
        };
        refine::refine(signal, model, &poles).into_iter().zip(&poles).filter_map(candidate).collect()
    }
}

/// Of the highest octave, in Hz.
fn top(rate: f64, band: Option<Band>) -> f64 {
    band.map_or(f64::INFINITY, Band::high).min(TOP * rate)
}

/// The root mean square of each channel. Shapes are compared in these units, so that no kind of sensor outweighs another.
fn channel_sizes(spectrum: MatRef<num_complex::Complex32>) -> Vec<f64> {
    spectrum.col_iter().map(|bins| f64::from(bins.squared_norm_l2()).sqrt().max(1e-30)).collect()
}

/// The strongest of each group of estimates of one mode, as when it lies where two octaves meet.
fn distinct(mut candidates: Vec<Candidate>) -> Vec<Mode> {
    candidates.sort_by(|a, b| b.mode.strength.total_cmp(&a.mode.strength));
    let mut kept: Vec<Mode> = Vec::new();
    for Candidate { mode, peak } in candidates {
        let is_same = |other: &Mode| {
            let width =
                (3.0 * mode.damping_error.hypot(other.damping_error)).max(mode.damping + other.damping).max(0.002);
            let is_faint = mode.strength < other.strength / 2.0 && mode.damping > other.damping;
            let least_mac = if is_faint { FAINT_DUPLICATE_MAC } else { DUPLICATE_MAC };
            let is_near = (mode.frequency / other.frequency).ln().abs() < width || peak.contains(&other.frequency);
            // A tone may stand on a mode's peak, and then has its shape.
            is_near && mode.harmonic == other.harmonic && mac(&mode.shape, &other.shape) > least_mac
        };
        if !kept.iter().any(is_same) {
            kept.push(mode);
        }
    }
    // A machine whose speed wanders leaves several poles around its tone, none of which clearly decays.
    let tones: Vec<_> = kept.iter().filter(|mode| mode.harmonic).map(|tone| tone.frequency).collect();
    let is_beside_a_tone = |mode: &Mode| tones.iter().any(|tone| (mode.frequency / tone - 1.0).abs() < TONE_WANDER);
    kept.retain(|mode| {
        mode.harmonic || !is_beside_a_tone(mode) || mode.damping > (3.0 * mode.damping_error).min(TONE_WANDER)
    });
    kept
}
