use std::f64::consts::TAU;

use num_complex::{Complex32, Complex64};

/// The powers of exp(-2πi / n). Each is a product from two short tables, which is ten times quicker than its sine.
pub struct Roots {
    fine: Vec<Complex64>,
    coarse: Vec<Complex64>,
    bits: u32,
}

impl Roots {
    pub fn new(n: usize) -> Self {
        let bits = n.ilog2().div_ceil(2);
        // Some thousand products in f64 lose far less than f32 can show.
        let powers = |step: usize, count| {
            let root = Complex64::cis(-TAU * step as f64 / n as f64);
            std::iter::successors(Some(Complex64::ONE), |power| Some(power * root)).take(count).collect()
        };
        Self { fine: powers(1, 1 << bits), coarse: powers(1 << bits, n.div_ceil(1 << bits)), bits }
    }

    /// `power` is below n.
    #[inline]
    pub fn get(&self, power: usize) -> Complex32 {
        rounded(self.coarse[power >> self.bits] * self.fine[power & (self.fine.len() - 1)])
    }
}

pub fn rounded(point: Complex64) -> Complex32 {
    Complex32::new(point.re as f32, point.im as f32)
}
