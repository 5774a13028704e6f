//! What the test programs share. Each uses only some of it.
#![allow(dead_code)]

pub mod bridge;
pub mod command;
pub mod fixtures;

use std::io::Write;
use std::sync::LazyLock;

use spanwise::{Device, Extractor, FeatureSet, Selection, Settings};

/// Says that a test is skipped, past the harness's capture. In CI that is a failure.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "a test may not be skipped in CI: {reason}");
    _ = writeln!(std::io::stderr(), "SKIPPED {}: {reason}", std::thread::current().name().unwrap_or("a test"));
}

pub fn has_gpu() -> bool {
    static ANY: LazyLock<bool> = LazyLock::new(|| !spanwise::adapters().is_empty());
    if !*ANY {
        skip("there is no GPU adapter, not even a software one");
    }
    *ANY
}

/// The CPU, and the GPU if there is one.
pub fn devices() -> Vec<Device> {
    if has_gpu() { vec![Device::Cpu, Device::Gpu] } else { vec![Device::Cpu] }
}

pub fn both_sets() -> Selection {
    Selection::named(FeatureSet::ALL.into_iter().flat_map(FeatureSet::names)).unwrap()
}

pub fn extractor(features: Selection, device: Device) -> Extractor {
    Extractor::new(Settings { features, device, ..Settings::default() }).unwrap()
}

/// Property tests draw the same cases on every run.
pub fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
