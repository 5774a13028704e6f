//! Columns as a reader of a report would call them.

use super::ColumnInfo;
use super::column::{OF_PAIRS, feature_called};
use crate::io::read::name_and_unit;
use crate::prose::rounded;

/// The features whose names are no plain words.
const WORDS: [(&str, &str); 14] = [
    ("min", "smallest sample"),
    ("max", "largest sample"),
    ("stft_level", "spectral level"),
    ("stft_power", "power in the band"),
    ("stft_variation", "variation of the spectrum over time"),
    ("subband_frequency", "mean frequency of the band"),
    ("mel_cepstrum", "spectral shape coefficient (mel cepstrum)"),
    ("mfcc", "spectral shape coefficient (mel cepstrum)"),
    ("lpc_cepstrum", "spectral shape coefficient (linear prediction)"),
    ("lpcc", "spectral shape coefficient (linear prediction)"),
    ("morlet_mean", "mean amplitude"),
    ("morlet_std", "spread of the amplitude"),
    ("morlet_energy", "energy"),
    ("spectrogram_mean_coefficient", "power density"),
];
/// Single words of other names.
const SPELLED_OUT: [(&str, &str); 4] =
    [("band", "spectral"), ("diff", "step"), ("ecdf", "distribution"), ("morlet", "wavelet")];
/// Names that, with or without a number, stand for a natural frequency.
const OF_FREQUENCIES: [&str; 7] = ["f", "fn", "freq", "frequency", "frequencies", "mode", "modes.f"];

impl ColumnInfo {
    /// Whether it is a natural frequency, by its unit or its name.
    pub(crate) fn is_frequency(&self) -> bool {
        let name = name_and_unit(&self.name).0.trim_end_matches(|letter: char| !letter.is_alphabetic());
        let is_named_so = || OF_FREQUENCIES.iter().any(|own| own.eq_ignore_ascii_case(name));
        self.channel.is_none() && self.unit.as_ref().map_or_else(is_named_so, |unit| unit.eq_ignore_ascii_case("Hz"))
    }

    /// `mode 2`, `the spectral level at 4.69 Hz of deck`, or else its name.
    pub(crate) fn in_words(&self) -> String {
        if let Some(number) = self.name.strip_prefix("mode_").filter(|number| number.parse::<u32>().is_ok()) {
            return format!("mode {number}");
        }
        let Some((feature, place)) = self.channel.as_ref().and_then(|_| feature_called(&self.quantity)) else {
            return self.name.clone();
        };
        let spelled_out = |word| SPELLED_OUT.iter().find(|own| own.0 == word).map_or(word, |own| own.1);
        let quantity = match WORDS.iter().find(|own| own.0 == feature.name()) {
            Some(own) => own.1.into(),
            None if feature.name() == OF_PAIRS && self.sensors.len() > 1 => "correlation".into(),
            None if feature.name() == OF_PAIRS => "relative level".into(),
            None => Vec::from_iter(feature.name().split('_').map(spelled_out)).join(" "),
        };
        let which = match self.frequency {
            Some(hertz) => format!(" at {} Hz", rounded(hertz)),
            None if feature.columns().nth(1).is_some() => format!(" no. {place}"),
            None => String::new(),
        };
        format!(
            "the {quantity}{which}{}{}",
            if self.sensors.is_empty() { "" } else { " of " },
            self.sensors.join(" and ")
        )
    }
}
