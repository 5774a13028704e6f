//! The modes of a simply supported beam whose stiffness varies along it, by Rayleigh and Ritz.

use std::f64::consts::PI;

use faer::{Mat, Side};

use super::State;

pub const SPAN_METRES: f64 = 50.0;
/// Of the healthy beam at the reference temperature.
const FIRST_HERTZ: f64 = 1.6;
/// Half sines that a mode shape is made of.
const TERMS: usize = 24;
const SECTIONS: usize = 200;
/// A crack softens this share of the span.
const CRACK_WIDTH: f64 = 0.1;

#[derive(Clone, Debug)]
pub struct Mode {
    pub hertz: f64,
    /// At evenly spaced points, both supports included.
    shape: Vec<f64>,
}

impl Mode {
    pub fn stiffened(&self, factor: f64) -> Self {
        Self { hertz: self.hertz * factor.sqrt(), shape: self.shape.clone() }
    }

    /// `place` runs from 0 to 1.
    pub fn at(&self, place: f64) -> f64 {
        let position = place * SECTIONS as f64;
        let below = (position as usize).min(SECTIONS - 1);
        self.shape[below] + (self.shape[below + 1] - self.shape[below]) * (position - below as f64)
    }
}

/// Rising. The damage takes about `loss` of the stiffness of the mode that bends most where it is.
pub fn modes(state: State, loss: f64) -> Vec<Mode> {
    // Flexibilities add, and such a mode has twice its mean strain energy at the crack.
    let cracked = 1.0 / (1.0 + loss / (1.0 - loss) / (2.0 * CRACK_WIDTH));
    let stiffness = |place: f64| match state {
        State::Softened => 1.0 - loss,
        State::MidspanCrack if (place - 0.5).abs() < CRACK_WIDTH / 2.0 => cracked,
        State::QuarterCrack if (place - 0.25).abs() < CRACK_WIDTH / 2.0 => cracked,
        _ => 1.0,
    };
    let sine = |term: usize, place: f64| (PI * (term + 1) as f64 * place).sin();
    let curvature = |term: usize, place: f64| ((term + 1) as f64).powi(2) * sine(term, place);
    let middles = || (0..SECTIONS).map(|section| (section as f64 + 0.5) / SECTIONS as f64);
    let matrix = Mat::from_fn(TERMS, TERMS, |i, j| {
        middles().map(|place| stiffness(place) * curvature(i, place) * curvature(j, place)).sum::<f64>() * 2.0
            / SECTIONS as f64
    });
    let eigen = matrix.self_adjoint_eigen(Side::Lower).expect("a small positive definite matrix converges");
    let mode = |index: usize| {
        let deflection =
            |point| (0..TERMS).map(|term| eigen.U()[(term, index)] * sine(term, point as f64 / SECTIONS as f64)).sum();
        Mode { hertz: FIRST_HERTZ * eigen.S()[index].sqrt(), shape: (0..=SECTIONS).map(deflection).collect() }
    };
    (0..TERMS / 3).map(mode).collect()
}

/// Against that at 10 °C. Concrete softens with warmth, and frozen asphalt adds to the deck.
pub fn stiffness_at(celsius: f64) -> f64 {
    1.0 - 0.002 * (celsius - 10.0) + 0.008 * (-celsius).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_healthy_beam_has_the_textbook_modes() {
        for (mode, order) in modes(State::Healthy, 0.04).iter().zip(1..) {
            assert!((mode.hertz / (FIRST_HERTZ * f64::from(order * order)) - 1.0).abs() < 1e-9);
            assert!((mode.at(0.3).abs() - (0.3 * PI * f64::from(order)).sin().abs()).abs() < 1e-9);
        }
    }

    #[test]
    fn a_crack_softens_the_modes_that_bend_there() {
        let healthy = modes(State::Healthy, 0.04);
        let lost = |state, mode: usize| 1.0 - (modes(state, 0.04)[mode].hertz / healthy[mode].hertz).powi(2);
        assert!((lost(State::Softened, 3) - 0.04).abs() < 1e-9);
        assert!((lost(State::MidspanCrack, 0) - 0.04).abs() < 0.004 && lost(State::MidspanCrack, 1) < 0.004);
        assert!((lost(State::QuarterCrack, 1) - 0.04).abs() < 0.004);
    }
}
