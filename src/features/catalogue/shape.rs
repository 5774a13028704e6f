//! Formulas that the whole spectrum and the band share.

use crate::features::measured::ratio_or_zero;
use crate::features::summary::Shape;

/// Amplitudes read as a distribution over bin numbers. With no amplitude at all, everything is zero.
pub struct Distribution {
    bins: f64,
    total: f64,
    pub centroid: f64,
    /// The second to fourth central moments.
    central: [f64; 3],
}

impl Distribution {
    /// `lead` is amplitude at bin 0 that `shape` leaves out.
    pub fn new(shape: &Shape, bins: usize, lead: f64) -> Self {
        let bins = bins as f64;
        let total = shape.sum + lead;
        let [m1, m2, m3, m4] = std::array::from_fn(|p| shape.moments[p] * bins.powi(p as i32 + 1));
        let centroid = ratio_or_zero(shape.sum * shape.centre + m1, total);
        let (m0, s) = (shape.sum, shape.centre - centroid);
        let central = [
            m2 + s * (2.0 * m1 + s * m0) + lead * centroid.powi(2),
            m3 + s * (3.0 * m2 + s * (3.0 * m1 + s * m0)) - lead * centroid.powi(3),
            m4 + s * (4.0 * m3 + s * (6.0 * m2 + s * (4.0 * m1 + s * m0))) + lead * centroid.powi(4),
        ];
        Self { bins, total, centroid, central: central.map(|moment| ratio_or_zero(moment, total)) }
    }

    pub fn spread(&self) -> f64 {
        self.central[0].max(0.0).sqrt()
    }

    pub fn skewness(&self) -> f64 {
        ratio_or_zero(self.central[1], self.spread().powi(3))
    }

    pub fn kurtosis(&self) -> f64 {
        ratio_or_zero(self.central[2], self.spread().powi(4))
    }

    /// The least-squares slope of each bin's share, per bin.
    pub fn slope(&self) -> f64 {
        let squares = self.bins * (self.bins * self.bins - 1.0) / 12.0;
        if self.total == 0.0 { 0.0 } else { (self.centroid - (self.bins - 1.0) / 2.0) / squares }
    }

    /// Σ a[i] (i - bins / 2)
    pub fn distance(&self) -> f64 {
        self.total * (self.centroid - self.bins / 2.0)
    }
}

/// Σ (a[i] - first) / i, from i = 1
pub fn decrease(shape: &Shape, bins: usize, first: f64) -> f64 {
    shape.harmonic - first * harmonic_number(bins - 1)
}

/// The entropy of the power, as a share of the most that `bins` bins allow.
pub fn relative_entropy(shape: &Shape, bins: usize) -> f64 {
    (0.0 - shape.information) / (bins as f64).log2()
}

fn harmonic_number(n: usize) -> f64 {
    if n < 32 {
        return (1..=n).map(|i| 1.0 / i as f64).sum();
    }
    let n = n as f64;
    n.ln() + std::f64::consts::EULER_GAMMA + 1.0 / (2.0 * n) - 1.0 / (12.0 * n * n) + 1.0 / (120.0 * n.powi(4))
}
