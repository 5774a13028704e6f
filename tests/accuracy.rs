//! Every column of both sets against TSFEL and the `shm` definition, on both devices.

mod common;

use common::fixtures::{self, Case};
use spanwise::{Band, Device, Extractor, Settings, Tolerance, Window};

/// With next to no noise floor, the predictor's matrix is too ill-conditioned for sums taken in f32.
const CLEAN_LPCC: f64 = 0.05;

fn check(device: Device, wanted: impl Fn(&Case) -> bool) {
    let mut failures = Vec::new();
    let mut cases = fixtures::cases();
    cases.retain(|(case, _)| wanted(case));
    assert!(!cases.is_empty());
    for alike in cases.chunk_by(|a, b| a.0.band == b.0.band) {
        let band = alike[0].0.band.map(|(low, high)| Band::new(low, high).unwrap());
        let mut extractor = Extractor::new(Settings {
            features: common::both_sets(),
            band,
            device,
            threads: None,
            ..Settings::default()
        })
        .unwrap();
        for (case, expected) in alike {
            let double = case.window();
            let single: Vec<_> = double.iter().map(|&x| x as f32).collect();
            let window = if case.single { Window::F32(&single) } else { Window::F64(&double) };
            let features = extractor.extract_windows(&[window], case.rate).unwrap();
            let tolerance = Tolerance::of(&double, case.rate);
            assert_eq!(expected.len(), extractor.columns().len());
            for (column, &got) in extractor.columns().iter().zip(&features.values) {
                let want = expected[column];
                let excused = ["clean", "drift"].contains(&case.signal.as_str())
                    && column.starts_with("lpcc")
                    && (got - want).abs() <= CLEAN_LPCC;
                if !(tolerance.allows(column, got, want) || excused) {
                    let excess = (got - want).abs() / tolerance.limit(column, want);
                    failures.push(format!("{column}: {got:e} for {want:e}, {excess:.1} times the limit, in {case:?}"));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{} values differ:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn the_cpu_matches_the_references() {
    check(Device::Cpu, |_| true);
}

#[test]
fn the_gpu_matches_the_references() {
    if common::has_gpu() {
        check(Device::Gpu, |case| case.samples <= 30_000);
    }
}

#[test]
fn the_gpu_matches_the_references_on_long_windows() {
    if common::has_gpu() {
        check(Device::Gpu, |case| case.samples > 30_000);
    }
}
