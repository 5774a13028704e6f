//! Cross-spectra, and what is read from them.

pub mod coupling;
pub mod cross;
mod cross_cpu;
mod cross_gpu;
