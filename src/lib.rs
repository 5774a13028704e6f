#![allow(dead_code)]
mod backend;
mod cpu;
mod engine;
mod error;
mod features;
mod gpu;
mod simd;

pub use backend::StageTime;
pub use engine::{Device, Extractor, Features, Settings};
pub use error::{Error, Result};
pub use features::{Band, Feature, FeatureSet, LONGEST_WINDOW, Quality, Selection, Tolerance, Window};
pub use gpu::{Adapter, AdapterKind, adapters};

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
