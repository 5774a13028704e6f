//! What all analyses compute with: the choice of device, the two back ends, FFTs, vectors and matrices.

pub mod backend;
mod choosing;
mod clipping;
pub mod condition;
mod cpu;
pub mod device;
pub mod engine;
pub mod fft;
pub mod gpu;
pub mod kernel;
pub mod matrix;
mod run;
pub mod simd;
pub mod stats;
pub mod stream;
pub mod transpose;
mod window;

use rayon::ThreadPool;

use crate::{Error, Result};
pub use run::Run;
pub use window::{Quality, Window};

/// The most samples that one window may hold.
pub const LONGEST_WINDOW: usize = 1 << 26;
/// Far above any machine's cores.
const MOST_THREADS: usize = 4096;

pub fn thread_pool(threads: Option<usize>) -> Result<ThreadPool> {
    if threads.is_some_and(|threads| !(1..=MOST_THREADS).contains(&threads)) {
        return Err(Error::Settings(format!("‹threads› must be from 1 to {MOST_THREADS}")));
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build();
    pool.map_err(|cause| Error::Failed(format!("cannot start the threads: {cause}")))
}
