//! Spectra as an analysis of the sweep: a list of float32 for each window and channel.

use std::sync::Arc;

use super::options::{Method, SpectraOptions};
use super::scalogram::{self, Scalogram};
use super::segments::{self, Reduction, Segments};
use crate::compute::backend::KernelCache;
use crate::compute::kernel::Kernel;
use crate::io::rows::{ListColumn, Rows, ValueColumns};
use crate::io::table::{Axis, TableSettings};
use crate::prose::count;
use crate::sweep::Analysis;
use crate::{Band, Error, Result};

/// Of one row, and of the mel spectra behind it.
const MOST_VALUES: usize = 1 << 27;
/// A band may pass half the rate by this share, as when a logger's clock runs slow.
const CLOCK_ERROR: f64 = 0.0025;

pub struct SpectraAnalysis {
    method: Method,
    band: Option<Band>,
    segments: KernelCache<(usize, f64), Segments>,
    scalograms: KernelCache<(usize, f64), Scalogram>,
}

impl SpectraAnalysis {
    pub fn new(options: &SpectraOptions) -> Result<Self> {
        let (method, band) = (options.method()?, options.band);
        if matches!(method, Method::Cwt { .. }) && band.is_some_and(|band| band.low == 0.0) {
            return Err(Error::Settings("‹kind› cwt needs a ‹band› that starts above 0 Hz".into()));
        }
        Ok(Self { method, band, segments: KernelCache::default(), scalograms: KernelCache::default() })
    }

    fn band(&self, rate: f64) -> Band {
        let usual = if matches!(self.method, Method::Cwt { .. }) { scalogram::usual_band } else { Band::whole };
        let Band { low, high } = self.band.unwrap_or(usual(rate));
        Band { low, high: high.min(rate / 2.0) }
    }

    /// The lengths of a row's axes.
    pub fn shape(&self, samples: usize, rate: f64) -> Vec<usize> {
        let bins = |segment| segments::bins(segment, rate, self.band(rate)).len();
        match self.method {
            Method::Psd { segment } => vec![bins(segment)],
            Method::Stft { segment } => vec![segments::count(samples, segment), bins(segment)],
            Method::Cwt { scales, frames } => vec![frames, scales],
            Method::Mfcc { segment, coefficients, .. } => vec![segments::count(samples, segment), coefficients],
        }
    }

    fn check_band(&self, samples: usize, rate: f64) -> Result<(), String> {
        let band = self.band(rate);
        match self.method {
            _ if !(rate.is_finite() && rate > 0.0) => Err(format!("‹rate› must be positive, not {rate}")),
            _ if band.low >= band.high || self.band.is_some_and(|own| own.high > rate / 2.0 * (1.0 + CLOCK_ERROR)) => {
                Err(format!("‹band› reaches past half the rate, {} Hz", rate / 2.0))
            }
            Method::Cwt { .. } => {
                let longest = samples.min(scalogram::LONGEST_PERIOD);
                if (rate / band.low).round() <= longest as f64 {
                    return Ok(());
                }
                Err(format!(
                    "a period at {} Hz is longer than {}; give a ‹band› that starts at {} Hz or above",
                    band.low as f32,
                    if longest == samples { "the window".into() } else { count(longest, "sample") },
                    (rate / longest as f64) as f32
                ))
            }
            Method::Psd { segment } | Method::Stft { segment } | Method::Mfcc { segment, .. } => {
                if !segments::bins(segment, rate, band).is_empty() {
                    return Ok(());
                }
                let step = (rate / segment as f64) as f32;
                Err(format!("‹band› lies between two frequencies, which are {step} Hz apart; give a longer ‹segment›"))
            }
        }
    }

    /// The option that a window can be no shorter than, and its value.
    fn least_samples(&self) -> (&'static str, usize) {
        match self.method {
            Method::Cwt { frames, .. } => ("‹frames›", frames),
            Method::Psd { segment } | Method::Stft { segment } | Method::Mfcc { segment, .. } => ("‹segment›", segment),
        }
    }

    fn check_size(&self, samples: usize) -> Result<()> {
        match self.method {
            Method::Mfcc { segment, mels, .. } if segments::count(samples, segment) > MOST_VALUES / mels => {
                Err(Error::Settings(format!(
                    "the mel spectra of one window are over the limit of {}; give a shorter ‹window› or a longer ‹segment›",
                    count(MOST_VALUES, "value")
                )))
            }
            _ => Ok(()),
        }
    }
}

impl Analysis for SpectraAnalysis {
    fn settings(&self) -> TableSettings {
        let mut others: serde_json::Map<_, _> =
            serde_json::from_value(serde_json::json!(self.method)).expect("a method is a map");
        others.insert("band".into(), self.band.map(|band| band.to_string()).into());
        TableSettings { features: Vec::new(), wide: None, others }
    }

    fn rows(&self) -> Rows {
        Rows::OfChannels
    }

    fn check(&self, samples: usize, rate: Option<f64>) -> Result<()> {
        let (option, least) = self.least_samples();
        if samples < least {
            let window = count(samples, "sample");
            return Err(Error::Settings(format!("{option} is {least}, and ‹window› has only {window}")));
        }
        if samples > crate::LONGEST_WINDOW {
            return Err(Error::Settings(format!("‹window› is over the limit of {} samples", crate::LONGEST_WINDOW)));
        }
        // The longest window stands for whole recordings, which are checked when their length is known.
        self.check_size(if samples == crate::LONGEST_WINDOW { least } else { samples })?;
        rate.map_or(Ok(()), |rate| self.check_band(samples, rate).map_err(Error::Settings))
    }

    fn shortest_window(&self, rate: f64) -> usize {
        let period = matches!(self.method, Method::Cwt { .. }).then(|| (rate / self.band(rate).low).round() as usize);
        self.least_samples().1.max(period.unwrap_or(0))
    }

    fn kernel(&self, samples: usize, rate: f64, _: &[String]) -> Result<Arc<dyn Kernel>> {
        self.check_size(samples)?;
        let (key, band) = ((samples, rate), self.band(rate));
        let (segment, reduction) = match self.method {
            Method::Cwt { scales, frames } => {
                let cycles = || Vec::from_iter(scalogram::frequencies(band, scales).map(|hertz| hertz / rate));
                return Ok(self.scalograms.get(key, |_| Ok(Scalogram::new(samples, &cycles(), frames)))?);
            }
            Method::Psd { segment } => (segment, Reduction::Mean),
            Method::Stft { segment } => (segment, Reduction::None),
            Method::Mfcc { segment, mels, coefficients } => (segment, Reduction::Cepstrum { mels, coefficients }),
        };
        Ok(self.segments.get(key, |_| Ok(Segments::new(samples, segment, rate, band, reduction)))?)
    }

    fn columns(&self) -> Box<dyn ValueColumns> {
        Box::new(ListColumn::default())
    }

    fn axes(&self, samples: Option<usize>, rate: f64) -> Vec<Axis> {
        let frequency = |segment: usize| {
            let (bins, step) = (segments::bins(segment, rate, self.band(rate)), rate / segment as f64);
            Axis::even("frequency", "Hz", Some(bins.len()), Some([bins.start as f64 * step, step]))
        };
        let time = |segment: usize| {
            let spacing = [segment as f64 / 2.0 / rate, segments::hop(segment) as f64 / rate];
            Axis::even("time", "s", samples.map(|samples| segments::count(samples, segment)), Some(spacing))
        };
        match self.method {
            Method::Psd { segment } => vec![frequency(segment)],
            Method::Stft { segment } => vec![time(segment), frequency(segment)],
            Method::Cwt { scales, frames } => {
                let step = samples.map(|samples| samples as f64 / frames as f64 / rate);
                vec![
                    Axis::even("time", "s", Some(frames), step.map(|step| [(step - 1.0 / rate) / 2.0, step])),
                    Axis::listed("frequency", "Hz", scalogram::frequencies(self.band(rate), scales).collect()),
                ]
            }
            Method::Mfcc { segment, coefficients, .. } => {
                vec![time(segment), Axis::even("coefficient", "", Some(coefficients), Some([0.0, 1.0]))]
            }
        }
    }

    fn has_large_rows(&self) -> bool {
        true
    }

    fn row_bytes(&self, samples: usize, rate: f64) -> u64 {
        (size_of::<f32>() * self.shape(samples, rate).into_iter().product::<usize>()) as u64
    }
}
