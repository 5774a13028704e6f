//! What accelerometers on the beam record under wind and traffic.

use std::f64::consts::TAU;

use num_complex::Complex64;
use rand::RngExt;
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::beam::{Mode, SPAN_METRES};

pub const DAMPING: f64 = 0.01;
const MODAL_MASS_KG: f64 = 250_000.0;
/// In g per root hertz: the ambient load on each mode, and a good sensor's own noise.
const AMBIENT_DENSITY: f64 = 2e-6;
const NOISE_DENSITY: f64 = 3e-7;
const VEHICLES_PER_SECOND: f64 = 1.0 / 40.0;
/// The share of its weight by which a vehicle's load varies on a rough road, per root hertz.
const ROUGHNESS: f64 = 0.004;

pub struct Response {
    rate: f64,
    oscillators: Vec<Oscillator>,
    /// Each sensor's share of each mode.
    sensors: Vec<Vec<f64>>,
    vehicles: Vec<Vehicle>,
    ambient: f64,
    random: Xoshiro256PlusPlus,
}

/// One mode, stepped exactly for a load that is constant over each sample.
struct Oscillator {
    mode: Mode,
    decay: Complex64,
    gain: Complex64,
    to_acceleration: Complex64,
    state: Complex64,
    acceleration: f64,
}

struct Vehicle {
    /// From 0 to 1, and its change per sample.
    place: f64,
    pace: f64,
    /// In g on the modal mass.
    weight: f64,
}

/// From 0 to 1 along the span. It is off the even places, so that no sensor sits on a node of the low modes.
pub fn sensor_place(sensor: usize, sensors: usize) -> f64 {
    (sensor as f64 + 0.6) / (sensors as f64 + 0.5)
}

impl Response {
    /// Modes above 45% of the rate are left out, as a logger's filter would leave them.
    pub fn new(modes: &[Mode], stiffness: f64, sensors: usize, rate: f64, seed: u64) -> Self {
        let audible = modes.iter().filter(|mode| mode.hertz < 0.45 * rate);
        let oscillator = |mode: &Mode| {
            let mode = mode.stiffened(stiffness);
            let pole = TAU * mode.hertz * Complex64::new(-DAMPING, (1.0 - DAMPING * DAMPING).sqrt());
            let decay = (pole / rate).exp();
            Oscillator {
                mode,
                decay,
                gain: (decay - 1.0) / pole,
                to_acceleration: pole * pole / pole.im,
                state: Complex64::ZERO,
                acceleration: 0.0,
            }
        };
        let oscillators: Vec<_> = audible.map(oscillator).collect();
        let shares = |sensor| oscillators.iter().map(|o| o.mode.at(sensor_place(sensor, sensors))).collect();
        let mut random = crate::compute::stats::random(seed);
        let ambient = AMBIENT_DENSITY * (0.4 * random.sample::<f64, _>(StandardNormal)).exp();
        let mut response = Self {
            rate,
            sensors: (0..sensors).map(shares).collect(),
            oscillators,
            vehicles: Vec::new(),
            ambient,
            random,
        };
        // The first mode takes about this long to build up.
        (0..(20.0 * rate) as usize).for_each(|_| response.step());
        response
    }

    pub fn frequencies(&self) -> Vec<f64> {
        self.oscillators.iter().map(|oscillator| oscillator.mode.hertz).collect()
    }

    /// For each mode, its deflection at each sensor.
    pub fn shapes(&self) -> Vec<Vec<f64>> {
        (0..self.oscillators.len()).map(|mode| self.sensors.iter().map(|shares| shares[mode]).collect()).collect()
    }

    /// White noise of unit density.
    fn noise(random: &mut Xoshiro256PlusPlus, rate: f64) -> f64 {
        random.sample::<f64, _>(StandardNormal) * (rate / 2.0).sqrt()
    }

    fn step(&mut self) {
        if self.random.random::<f64>() < VEHICLES_PER_SECOND / self.rate {
            let kilograms = if self.random.random_bool(0.15) {
                self.random.random_range(8e3..40e3)
            } else {
                self.random.random_range(1e3..2.5e3)
            };
            let pace = self.random.random_range(14.0..28.0) / SPAN_METRES / self.rate;
            let (place, pace) = if self.random.random() { (0.0, pace) } else { (1.0, -pace) };
            self.vehicles.push(Vehicle { place, pace, weight: kilograms / MODAL_MASS_KG });
        }
        for oscillator in &mut self.oscillators {
            oscillator.acceleration = self.ambient * Self::noise(&mut self.random, self.rate);
        }
        for vehicle in &mut self.vehicles {
            let load = vehicle.weight * (1.0 + ROUGHNESS * Self::noise(&mut self.random, self.rate));
            self.oscillators
                .iter_mut()
                .for_each(|oscillator| oscillator.acceleration += load * oscillator.mode.at(vehicle.place));
            vehicle.place += vehicle.pace;
        }
        self.vehicles.retain(|vehicle| (0.0..=1.0).contains(&vehicle.place));
        for oscillator in &mut self.oscillators {
            let load = oscillator.acceleration;
            oscillator.state = oscillator.decay * oscillator.state + oscillator.gain * load;
            oscillator.acceleration += (oscillator.to_acceleration * oscillator.state).im;
        }
    }

    /// The next `rows` samples of each sensor, in g.
    pub fn record(&mut self, rows: usize) -> Vec<Vec<f32>> {
        let mut columns: Vec<_> = self.sensors.iter().map(|_| Vec::with_capacity(rows)).collect();
        for _ in 0..rows {
            self.step();
            for (column, shares) in columns.iter_mut().zip(&self.sensors) {
                let motion: f64 =
                    shares.iter().zip(&self.oscillators).map(|(share, mode)| share * mode.acceleration).sum();
                column.push((motion + NOISE_DENSITY * Self::noise(&mut self.random, self.rate)) as f32);
            }
        }
        columns
    }
}
