//! Binary formats, whole and damaged. `tests/python` compares them with their usual readers.

use std::fs;
use std::path::{Path, PathBuf};

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use spanwise::{Conventions, describe};

use crate::common::command::Sandbox;

/// The formats that spanwise parses itself, which must never panic. A library's panic is caught.
const OWN_PARSERS: [&str; 9] = ["npy", "wav", "mat", "tdms", "mseed", "mseed2", "mseed3", "csv", "lvm"];

fn files_in(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).into_iter().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

#[test]
fn every_format_gives_the_same_recording() {
    let (sandbox, files) = (Sandbox::new(), files_in("tests/fixtures/formats"));
    let energy = |channel: i64, window: i64| {
        (100 * window..100 * window + 100).map(|i| (i * i % 251 - 100 * channel).pow(2)).sum::<i64>() as f64
    };
    assert_eq!(files.len(), 10);
    for path in files {
        sandbox.write(name(&path), fs::read(&path).unwrap());
        let rate = if name(&path).ends_with("npy") { "--rate 50" } else { "" };
        let table = sandbox.extract(&format!("{} --window 2s --features absolute_energy {rate}", name(&path))).1;
        assert_eq!(table["rate"], ["50.0"; 6], "{path:?}");
        for (row, got) in (0..).zip(table.numbers("absolute_energy")) {
            assert!((got / energy(row % 2, row / 2) - 1.0).abs() < 1e-6, "row {row} of {path:?}");
        }
        let dated = ["tdms", "mseed", "parquet", "xlsx"].iter().any(|format| name(&path).contains(format));
        assert_eq!(table["start_time"][5], if dated { "2024-03-01T12:00:04" } else { "" }, "{path:?}");
    }
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let sandbox = Sandbox::new();
    for path in files_in("tests/fixtures/formats") {
        let bytes = fs::read(&path).unwrap();
        sandbox.write(name(&path), &bytes[..(bytes.len() * 7 / 8) | 1]);
        sandbox.refuses(&format!("info {}", name(&path)), 1, name(&path));
    }
}

#[test]
fn a_header_that_claims_too_much_is_refused_at_once() {
    let sandbox = Sandbox::new();
    let header = format!("{:<117}\n", "{'descr': '<f8', 'fortran_order': False, 'shape': (900000000000000, 4), }");
    sandbox.write("a.npy", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &[0; 64]].concat());
    sandbox.refuses("info a.npy", 1, "promises 900000000000000 by 4 numbers, but only 64 bytes follow");
}

/// The variable `SPANWISE_FUZZ_CASES` sets the mutations of each file, for a longer hunt.
fn fuzz(seeds: Vec<PathBuf>, usual_cases: usize) {
    let cases = std::env::var("SPANWISE_FUZZ_CASES").map_or(usual_cases, |cases| cases.parse().unwrap());
    let (sandbox, mut random) = (Sandbox::new(), Xoshiro256PlusPlus::seed_from_u64(0));
    for seed in seeds {
        let (original, path) = (fs::read(&seed).unwrap(), sandbox.path(name(&seed)));
        let own =
            OWN_PARSERS.contains(&seed.extension().unwrap().to_str().unwrap()) && !original.starts_with(b"MATLAB 7.3");
        for case in 0..if own { cases } else { cases / 8 } {
            let mut bytes = original.clone();
            for _ in 0..random.random_range(1..4) {
                // Headers come first, and their fields break at the extremes.
                let at = (random.random::<f64>().powi(3) * bytes.len() as f64) as usize;
                let end = bytes.len().min(at + [1, 1, 2, 4, 8][random.random_range(0..5)]);
                let value = [0, 1, 0x7F, 0x80, 0xFF, random.random(), bytes[at] ^ 1 << random.random_range(0..8)];
                bytes[at..end].fill(value[random.random_range(0..value.len())]);
            }
            bytes.truncate(if random.random_bool(0.1) { random.random_range(0..bytes.len()) } else { bytes.len() });
            fs::write(&path, bytes).unwrap();
            let inventory = describe(std::slice::from_ref(&path), &Conventions::default(), Some(1)).unwrap();
            assert_eq!(inventory.files.len() + inventory.skipped.len(), 1);
            let panic = inventory.skipped.iter().find(|file| file.cause.contains("its decoder does not expect"));
            assert!(!own || panic.is_none(), "case {case}: {panic:?}");
        }
    }
}

#[test]
fn damaged_files_are_read_or_refused() {
    fuzz(files_in("tests/fixtures/formats"), 800);
}

#[test]
fn damaged_real_files_are_read_or_refused() {
    let mut seeds = files_in("../shared/data/formats");
    seeds.retain(|path| path.metadata().unwrap().len() < 60_000);
    if seeds.is_empty() { crate::common::skip("../shared/data is not there") } else { fuzz(seeds, 200) }
}
