//! Whole spectra, spectrograms and scalograms; and cross-spectra, with what is read from them.

pub mod analysis;
pub mod coupling;
pub mod cross;
mod cross_cpu;
mod cross_gpu;
pub mod mel;
mod options;
mod scalogram;
mod scalogram_cpu;
mod scalogram_gpu;
mod segments;
mod segments_cpu;
mod segments_gpu;
mod sweep;

use std::f64::consts::TAU;

pub use options::{SpectraKind, SpectraOptions};
pub use sweep::{Spectra, spectra, spectra_of_windows, spectra_to_memory};

/// The periodic Hann taper, as SciPy's spectra have it.
fn hann(length: usize) -> Vec<f32> {
    (0..length).map(|i| (0.5 - 0.5 * (TAU * i as f64 / length as f64).cos()) as f32).collect()
}
