//! The one feature of two channels.

use super::{Feature, Formula, Stages, feature};
use crate::spectra::coupling::{BANDS, frequencies};

pub const FEATURES: &[Feature] = &[feature(
    "coupling",
    "In 64 bands: the Fisher transform of a pair's correlation, or a channel's level in dB relative to the others",
    Formula::OfPairs(BANDS),
)
.needs(Stages::CROSS_SPECTRA)
.along(frequencies)
// The transform stretches a correlation's error by up to 5,000 times.
.within(|e| 2e-4 + 1e-6 * e.size.min(5.0).cosh().powi(2))];
