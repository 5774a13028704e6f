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
        let (bits, root) = (n.ilog2().div_ceil(2), |power: usize| Complex64::cis(-TAU * power as f64 / n as f64));
        Self { fine: (0..1 << bits).map(root).collect(), coarse: (0..n).step_by(1 << bits).map(root).collect(), bits }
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
