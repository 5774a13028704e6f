//! How far a column may lie from its float64 definition, and so from another device's result.

/// The sizes that a window's errors are measured against.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    samples: f64,
    rate: f64,
    deviation: f64,
    /// The most that rounding to f32 moves a sample; zero if they all are f32s.
    rounding: f64,
}

impl Tolerance {
    /// For one window, taken at `rate` Hz, whose noise floor is at least a thousandth of its signal.
    pub fn of(window: &[f64], rate: f64) -> Self {
        let samples = window.len() as f64;
        let mean = window.iter().sum::<f64>() / samples;
        let deviation = (window.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / samples).sqrt();
        let furthest = window.iter().fold(0.0, |most: f64, x| most.max((x - mean).abs()));
        let exact = window.iter().all(|&x| f64::from(x as f32) == x);
        Self { samples, rate, deviation, rounding: if exact { 0.0 } else { 2.0 * f64::from(f32::EPSILON) * furthest } }
    }

    /// Whether `got` is close enough to `expected`. Undefined matches only undefined.
    pub fn allows(&self, column: &str, got: f64, expected: f64) -> bool {
        (got.is_nan() && expected.is_nan()) || (got - expected).abs() <= self.limit(column, expected)
    }

    /// The largest difference allowed in `column` around the value `expected`.
    pub fn limit(&self, column: &str, expected: f64) -> f64 {
        let Self { samples: n, rate, deviation: sigma, rounding } = *self;
        let (size, bin, bins) = (expected.abs(), rate / n, n / 2.0 + 1.0);
        // Near ties that f32 settles the other way grow in number with the window.
        let ties = (n / 30_000.0).max(1.0);
        let merged = if rounding > 0.0 { ties } else { 0.0 };
        let feature = column.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('_');
        let limit = match feature {
            "min"
            | "max"
            | "peak_to_peak_distance"
            | "ecdf"
            | "ecdf_percentile_count"
            | "histogram"
            | "histogram_mode" => 0.0,
            "zero_crossing_rate" | "fundamental_frequency" | "band_fundamental_frequency" | "band_peak_frequency" => {
                0.0
            }
            "positive_turning_points" | "negative_turning_points" | "neighbourhood_peaks" | "mean_crossings" => {
                2.0 * merged
            }
            "median" | "decile" | "ecdf_percentile" => 1e-6 * size.min(sigma) + rounding,
            "interquartile_range" | "median_absolute_deviation" | "median_diff" | "median_absolute_diff" => {
                1e-6 * size + rounding
            }
            "ecdf_slope" => size * (1e-6 + 4.0 * size * rounding),
            "mean" => 1e-6 * sigma,
            "slope" | "mean_diff" => 1e-6 * sigma / n,
            "skewness" | "kurtosis" => 2e-5 * size.max(1.0),
            "signal_distance" => 1e-7 * size,
            "entropy" => 5e-6 + 2e-5 * merged,
            "autocorrelation" => 1.0,
            "spectral_centroid" | "spectral_spread" | "human_range_energy" | "band_centroid" | "band_spread" => {
                5e-5 * size
            }
            "spectral_skewness" | "spectral_kurtosis" | "band_skewness" | "band_kurtosis" => 5e-5 * size.max(1.0),
            // These pass through zero for a flat spectrum, where a fiftieth of their usual size takes over.
            "spectral_slope" | "band_slope" => 5e-5 * size.max(0.12 / (bins * bins * bin)),
            "spectral_distance" => 5e-5 * size.max(0.006 * sigma * n * bins.powf(1.5)),
            "band_distance" => 5e-5 * size.max(0.006 * sigma * bins.powf(1.5)),
            "spectral_decrease" | "band_decrease" => 2e-4 * size.max(0.1 / bins),
            "spectral_variation" | "spectrogram_mean_coefficient" => 2e-4 * size,
            "spectral_roll_on" | "spectral_roll_off" | "median_frequency" | "maximum_frequency" => ties * bin,
            "band_roll_on" | "band_roll_off" | "band_median_frequency" | "band_maximum_frequency" => ties * bin,
            "power_bandwidth" | "band_power_bandwidth" => 2.0 * ties * bin,
            "spectral_positive_turning_points" | "band_turning_points" => 3.0 * ties,
            "spectral_entropy" => 1e-5 + 1.1 / (bins * bins.ln()),
            "band_entropy" | "morlet_entropy" | "stft_variation" => 1e-5,
            "subband_frequency" => 1e-5 * size,
            "stft_level" | "lpcc" => 1e-3,
            "mfcc" => 2e-3,
            "mel_cepstrum" => 2e-4,
            "lpc_cepstrum" => 2e-3,
            "wavelet_absolute_mean" => 1e-6 * size,
            "wavelet_energy" | "wavelet_standard_deviation" | "wavelet_variance" | "wavelet_entropy" => 1e-5 * size,
            "max_power_spectrum" | "band_peak_power" | "stft_power" => 1e-5 * size,
            "morlet_mean" | "morlet_std" | "morlet_energy" => 2e-5 * size,
            _ => 5e-6 * size,
        };
        // Even an exact result went through a few operations in f64.
        limit + 1e-13 * size
    }
}
