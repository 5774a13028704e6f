//! The Python bindings: arguments in, a library call, Arrow out. Options and summaries cross as JSON.

mod analysis;
mod calls;
mod check;
mod extraction;
mod modal;
mod reading;
mod spectra;

use pyo3::prelude::*;

/// It reuses freed blocks of samples, where the system's allocator hands them back and faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command line, whose first item is the program's name, and returns the exit status.
#[pyfunction]
fn command(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| spanwise::cli::run(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::analysis::{Model, analyse, predict, save};
    #[pymodule_export]
    use super::check::check;
    #[pymodule_export]
    use super::command;
    #[pymodule_export]
    use super::extraction::{Extractor, shard_sizes};
    #[pymodule_export]
    use super::modal::{modes, sweep_modes};
    #[pymodule_export]
    use super::reading::{info, read};
    #[pymodule_export]
    use super::spectra::{spectra, sweep_spectra};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
