//! The mean of shapes whose scale and phase are arbitrary, and whose channels come and go.

use num_complex::Complex64;
use serde::{Deserialize, Serialize};

use crate::modal::mode::{DEAD, products};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MeanShape {
    /// Real and imaginary parts.
    entries: Vec<[f64; 2]>,
    count: u64,
}

impl MeanShape {
    pub fn of(shape: &[Complex64]) -> Self {
        Self { entries: bytemuck::cast_slice(shape).into(), count: 1 }
    }

    pub fn entries(&self) -> &[Complex64] {
        bytemuck::cast_slice(&self.entries)
    }

    /// The new shape gets at least `least_weight`, so that the mean can follow a slow change.
    pub fn add(&mut self, shape: &[Complex64], least_weight: f64) {
        if self.count == 0 {
            *self = Self::of(shape);
            return;
        }
        let (product, [of_new, of_mean]) = products(shape, self.entries());
        if product.norm_sqr() <= 0.0 {
            return;
        }
        self.count += 1;
        let weight = (self.count as f64).recip().max(least_weight);
        let alignment = product * (of_mean / of_new / product.norm_sqr()).sqrt();
        self.entries.resize(shape.len().max(self.entries.len()), [DEAD.re, DEAD.im]);
        let entries: &mut [Complex64] = bytemuck::cast_slice_mut(&mut self.entries);
        for (mean, new) in entries.iter_mut().zip(shape).filter(|(_, new)| !new.re.is_nan()) {
            let new = new * alignment;
            *mean = if mean.re.is_nan() { new } else { *mean + (new - *mean) * weight };
        }
        // A mean of scattered shapes is shorter than they are, and would shrink to nothing over the years.
        let scale = products(entries, entries).1[0].sqrt().recip();
        entries.iter_mut().for_each(|entry| *entry *= scale);
    }
}
