use std::str::FromStr;

use serde::Deserialize;

use crate::options::Words;
use crate::{Band, Error, Result};

/// What [`spectra`](fn@crate::spectra) computes from each window of each channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpectraKind {
    /// The power spectral density by Welch's method, by frequency.
    #[default]
    Psd,
    /// The spectrogram: the power spectral density of each segment, by time and frequency.
    Stft,
    /// The scalogram: the magnitude of the Morlet wavelet transform, by time and frequency.
    Cwt,
    /// The mel-frequency cepstral coefficients of each segment, by time and coefficient.
    Mfcc,
}

crate::options::words!(SpectraKind { Psd: "psd", Stft: "stft", Cwt: "cwt", Mfcc: "mfcc" });
crate::options::serde_as_text!(SpectraKind);

impl FromStr for SpectraKind {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        Self::of_word(word).ok_or_else(|| Error::Settings(format!("‹kind› is psd, stft, cwt or mfcc, not `{word}`")))
    }
}

/// Which spectra to compute. An option that the kind does not use is an error.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SpectraOptions {
    /// The default is `psd`.
    pub kind: SpectraKind,
    /// The samples in a segment; segments overlap by half. The default is 1,024 for `psd`, and otherwise 256.
    pub segment: Option<usize>,
    /// The frequencies in Hz, with both edges. The default is all; for `cwt`, from 0.004 to 0.4 of the rate.
    pub band: Option<Band>,
    /// For `cwt`: the number of frequencies, spaced logarithmically. The default is 64.
    pub scales: Option<usize>,
    /// For `cwt`: the number of time steps in each window; the magnitudes are averaged within each step. The default is
    /// 128.
    pub frames: Option<usize>,
    /// For `mfcc`: the number of mel filters. The default is 40.
    pub mels: Option<usize>,
    /// For `mfcc`: the number of coefficients. The default is 13, or `mels` if that is fewer.
    pub coefficients: Option<usize>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

/// Of scales and of mel filters.
const MOST_BANDS: usize = 1024;

/// The options of one kind, with their defaults filled in.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Method {
    Psd { segment: usize },
    Stft { segment: usize },
    Cwt { scales: usize, frames: usize },
    Mfcc { segment: usize, mels: usize, coefficients: usize },
}

impl SpectraOptions {
    pub(super) fn method(&self) -> Result<Method> {
        let (kind, longest) = (self.kind, crate::LONGEST_WINDOW);
        let (is_cwt, is_mfcc) = (kind == SpectraKind::Cwt, kind == SpectraKind::Mfcc);
        let count =
            |name: &str, given: Option<usize>, is_used: bool, default: usize, [least, most]: [usize; 2]| match given {
                Some(_) if !is_used => Err(Error::Settings(format!("{name} has no meaning with ‹kind› {kind}"))),
                Some(given) if !(least..=most).contains(&given) => {
                    Err(Error::Settings(format!("{name} must be from {least} to {most}")))
                }
                _ => Ok(given.unwrap_or(default.min(most))),
            };
        let usual = if kind == SpectraKind::Psd { 1024 } else { 256 };
        let segment = count("‹segment›", self.segment, !is_cwt, usual, [2, longest])?;
        let scales = count("‹scales›", self.scales, is_cwt, 64, [1, MOST_BANDS])?;
        let frames = count("‹frames›", self.frames, is_cwt, 128, [1, longest / scales])?;
        let mels = count("‹mels›", self.mels, is_mfcc, 40, [1, MOST_BANDS])?;
        let coefficients = count("‹coefficients›", self.coefficients, is_mfcc, 13, [1, mels])?;
        Ok(match kind {
            SpectraKind::Psd => Method::Psd { segment },
            SpectraKind::Stft => Method::Stft { segment },
            SpectraKind::Cwt => Method::Cwt { scales, frames },
            SpectraKind::Mfcc => Method::Mfcc { segment, mels, coefficients },
        })
    }
}
