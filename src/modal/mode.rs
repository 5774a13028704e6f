//! A mode of vibration, and how alike two shapes are.

use num_complex::Complex64;

/// A shape's entry for a channel that was not live.
pub const DEAD: Complex64 = Complex64::new(f64::NAN, f64::NAN);

/// One mode, as found in one window.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Mode {
    /// The undamped natural frequency, in Hz.
    pub frequency: f64,
    /// Its standard error, in Hz.
    pub frequency_error: f64,
    /// The damping ratio: 0.01 is 1%.
    pub damping: f64,
    /// Its standard error.
    pub damping_error: f64,
    /// How well the mode's past predicts its future, where 1 is what noise alone reaches.
    pub strength: f64,
    /// The modal phase collinearity (MPC), which is 1 for a real shape.
    pub collinearity: f64,
    /// It is a machine's tone, and not a mode of the structure.
    pub harmonic: bool,
    /// An entry for each channel, NaN for a dead one. It has unit length, and is turned to be most nearly real.
    #[serde(skip)]
    pub shape: Vec<Complex64>,
}

/// The modal assurance criterion: 1 for shapes that differ only in scale, 0 for orthogonal ones.
/// It uses the channels that are live in both.
pub fn mac(a: &[Complex64], b: &[Complex64]) -> f64 {
    let (product, [of_a, of_b]) = products(a, b);
    if of_a * of_b > 0.0 { product.norm_sqr() / (of_a * of_b) } else { 0.0 }
}

/// The inner product of two shapes and their squared lengths, over the channels that are live in both.
pub fn products(a: &[Complex64], b: &[Complex64]) -> (Complex64, [f64; 2]) {
    let live = a.iter().zip(b).filter(|(a, b)| !a.re.is_nan() && !b.re.is_nan());
    live.fold((Complex64::ZERO, [0.0; 2]), |(product, [of_a, of_b]), (a, b)| {
        (product + a.conj() * b, [of_a + a.norm_sqr(), of_b + b.norm_sqr()])
    })
}

/// Scales a shape to unit length and turns it to be most nearly real, with its largest entry positive.
/// Returns its collinearity.
pub fn normalise(shape: &mut [Complex64]) -> f64 {
    let live = || shape.iter().filter(|entry| !entry.re.is_nan());
    let largest = live().fold(Complex64::ZERO, |most, &entry| if entry.norm() > most.norm() { entry } else { most });
    // Dividing by the largest first keeps the squares in range, whatever the unit.
    let relative = || live().map(|entry| entry.unscale(largest.norm()));
    let length = relative().map(|entry| entry.norm_sqr()).sum::<f64>();
    let square = relative().map(|entry| entry * entry).sum::<Complex64>() / length;
    let turn = Complex64::cis(-square.arg() / 2.0);
    let factor = turn * (largest * turn).re.signum() / length.sqrt();
    shape.iter_mut().for_each(|entry| *entry = entry.unscale(largest.norm()) * factor);
    square.norm_sqr().min(1.0)
}
