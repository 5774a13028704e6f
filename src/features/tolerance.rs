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
        // Near ties that f32 settles the other way grow in number with the window.
        let ties = (n / 30_000.0).max(1.0);
        let (size, merged) = (expected.abs(), if rounding > 0.0 { ties } else { 0.0 });
        let scales = ErrorScales { size, sigma, n, bin: rate / n, bins: n / 2.0 + 1.0, ties, merged, rounding };
        let limit = super::catalogue::find(column).map_or(0.0, |(feature, _)| (feature.tolerance)(scales));
        // Even an exact result went through a few operations in f64.
        limit + 1e-13 * size
    }
}

/// What a feature's tolerance is made of.
#[derive(Clone, Copy)]
pub struct ErrorScales {
    /// The magnitude of the expected value.
    pub size: f64,
    /// The window's standard deviation, and its length.
    pub sigma: f64,
    pub n: f64,
    /// The width of a bin in Hz, and the number of bins.
    pub bin: f64,
    pub bins: f64,
    /// Near ties that f32 may settle the other way, and those of them that come from rounding the samples.
    pub ties: f64,
    pub merged: f64,
    pub rounding: f64,
}
