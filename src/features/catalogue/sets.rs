use std::str::FromStr;

use crate::options::{Words, words};
use crate::{Error, Result};

/// A ready-made list of features. A name means the same in every set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FeatureSet {
    /// 183 columns made for structures: they follow the modes rather than the loading.
    #[default]
    Shm,
    /// The 156 default columns of TSFEL 0.2.0.
    Tsfel,
    /// 64 columns for each pair of channels, which follow the mode shapes.
    Coupling,
}

const SHARED: &str = "min max mean median variance standard_deviation root_mean_square skewness kurtosis
    mean_absolute_deviation median_absolute_deviation interquartile_range peak_to_peak_distance
    histogram_mode entropy absolute_energy average_power area_under_the_curve autocorrelation centroid
    mean_diff median_diff mean_absolute_diff median_absolute_diff sum_absolute_diff signal_distance
    positive_turning_points negative_turning_points neighbourhood_peaks slope zero_crossing_rate";

const SHM: &str = "decile ecdf_slope histogram mean_crossings band_centroid band_spread band_skewness
    band_kurtosis band_slope band_decrease band_distance band_entropy band_turning_points band_roll_on
    band_roll_off band_power_bandwidth band_median_frequency band_maximum_frequency
    band_fundamental_frequency band_peak_frequency band_peak_power stft_power stft_level stft_variation
    subband_frequency mel_cepstrum lpc_cepstrum morlet_mean morlet_std morlet_energy morlet_entropy";

const TSFEL: &str = "ecdf ecdf_percentile ecdf_percentile_count spectral_centroid spectral_spread
    spectral_skewness spectral_kurtosis spectral_slope spectral_decrease spectral_distance
    spectral_variation spectral_entropy spectral_positive_turning_points spectral_roll_on
    spectral_roll_off median_frequency maximum_frequency fundamental_frequency human_range_energy
    max_power_spectrum power_bandwidth spectrogram_mean_coefficient mfcc lpcc wavelet_absolute_mean
    wavelet_energy wavelet_standard_deviation wavelet_variance wavelet_entropy";

impl FeatureSet {
    /// The sets that describe one channel at a time.
    pub const ALL: [Self; 2] = [Self::Shm, Self::Tsfel];

    /// The names of its features, in column order.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let lists = match self {
            Self::Shm => [SHARED, SHM],
            Self::Tsfel => [SHARED, TSFEL],
            Self::Coupling => ["", "coupling"],
        };
        lists.into_iter().flat_map(str::split_whitespace)
    }
}

words!(FeatureSet { Shm: "shm", Tsfel: "tsfel", Coupling: "coupling" });

impl FromStr for FeatureSet {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::of_word(text)
            .ok_or_else(|| Error::Settings(format!("`{text}` is not a feature set: choose shm, tsfel or coupling")))
    }
}
