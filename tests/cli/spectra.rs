//! `spectra` as a sweep. Its values are checked against SciPy, PyWavelets and librosa in tests/python/test_spectra.py.

use std::f64::consts::TAU;

use ndarray::Array2;
use proptest::prelude::*;
use spanwise::{Device, Run, SpectraKind, SpectraOptions, spectra_of_windows};

use crate::common::command::{Sandbox, normals, recording};
use crate::common::{devices, seeded_cases};

fn noise(seed: u64, samples: usize) -> Vec<f64> {
    std::iter::repeat_with(normals(seed)).take(samples).collect()
}

fn items(cell: &str) -> Vec<f64> {
    serde_json::from_str(cell).unwrap()
}

#[test]
fn a_sine_shows_at_its_frequency_and_with_its_size() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &Vec::from_iter((0..6000).map(|i| 9.81 + 2e-5 * (TAU * 0.125 * f64::from(i)).sin())));
    for device in devices() {
        let run = |options: &str| {
            let arguments = format!("spectra a.npy --rate 100 {options} --device {device} -o s.parquet --overwrite");
            (sandbox.json(&arguments, 0)["shapes"][0]["axes"].clone(), items(&sandbox.table("s.parquet")["values"][0]))
        };
        // Hann's taper spreads the variance over one and a half bins.
        let (axes, psd) = run("--kind psd --segment 200 --band 10:20");
        assert_eq!((&axes[0]["values"][5], psd.len()), (&12.5.into(), 21));
        assert!((psd[5] / (2e-10 / 0.75) - 1.0).abs() < 1e-5, "{device}");

        let (axes, cwt) = run("--kind cwt --band 3.125:12.5 --scales 3 --frames 5");
        assert_eq!(axes[1]["values"], serde_json::json!([3.125, 6.25, 12.5]));
        assert!((cwt[2 * 3 + 2] / 2e-5 - 1.0).abs() < 1e-5 && cwt[2 * 3] < 1e-10, "{device}");
    }
}

#[test]
fn shards_and_later_runs_fill_a_folder_as_one_run_does() {
    let sandbox = Sandbox::new();
    let sweep = |more: &str| sandbox.json(&format!("spectra in --kind stft --segment 8 --window 20 {more}"), 0);
    (1..5).for_each(|day| sandbox.write(&format!("in/{day}.csv"), recording(day, 0, 50)));
    (0..2).for_each(|shard| _ = sweep(&format!("--shard {shard}/2 -o out")));
    sandbox.write("in/2.csv", recording(2, 0, 90));
    let summary = sweep("-o out");
    assert_eq!([&summary["files"], &summary["replaced_rows"], &summary["rows"]], [1, 2, 4]);
    sweep("-o whole.parquet");
    assert_eq!(sandbox.table("out").rows(), sandbox.table("whole.parquet").rows());

    // A file that was cut short is known by its rows.
    sandbox.write("in/2.csv", recording(2, 0, 70));
    assert_eq!(sweep("-o out")["duplicate_files"], 1);
    sandbox.refuses("spectra in --segment 8 --window 20 -o out", 1, "--kind was stft and is now psd");
    sandbox.refuses("extract in --window 20 --features max -o out", 1, "other settings");
}

#[test]
fn a_window_with_a_missing_sample_has_no_spectrum() {
    let (sandbox, mut samples) = (Sandbox::new(), noise(1, 1800));
    samples[700] = f64::NAN;
    samples[1200..].fill(3.0);
    sandbox.write_npy("a.npy", &samples);
    for (device, kind) in devices().into_iter().flat_map(|device| ["stft", "cwt", "mfcc"].map(|kind| (device, kind))) {
        let scales = if kind == "cwt" { "--band 20:30" } else { "" };
        let options = format!("--rate 100 --window 600 --kind {kind} {scales} --device {device}");
        sandbox.run(&format!("spectra a.npy {options} -o s.parquet --overwrite"), 0);
        let table = sandbox.table("s.parquet");
        assert_eq!(table["flags"], ["", "missing", "constant"]);
        assert!(items(&table["values"][0]).iter().all(|&value| value != 0.0) && table["values"][1].is_empty());
        match kind {
            "mfcc" => assert_eq!(table["values"][2], ""),
            _ => assert!(items(&table["values"][2]).iter().all(|&value| value == 0.0)),
        }
    }
}

#[test]
fn the_size_is_told_first_and_what_cannot_fit_is_refused() {
    let sandbox = Sandbox::new();
    (0..20).for_each(|file| sandbox.write_npy(&format!("in/{file}.npy"), &noise(file, 12_000)));
    let told = sandbox.run("spectra in --rate 100 --kind stft -o s.parquet", 0).1;
    assert_eq!(told, "The output will take about 929.76 kB.\n");
    assert!((sandbox.read("s.parquet").len() as f64 / 929_760.0 - 1.0).abs() < 0.02);

    if cfg!(target_os = "linux") {
        sandbox.write_npy("long.npy", &vec![0.0; 1 << 21]);
        let huge = "--rate 100 --kind cwt --window 60000 --hop 1 --scales 1024 --frames 60000";
        sandbox.refuses(&format!("spectra long.npy {huge} -o huge.parquet"), 1, "would take about 500.65 TB");
        assert!(!sandbox.path("huge.parquet").exists());
    }
}

#[test]
fn options_that_cannot_work_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &noise(1, 600));
    for (options, message) in [
        ("--window 600", "--segment is 1024, and --window has only 600 samples"),
        ("--segment 1", "--segment must be from 2"),
        ("--scales 8", "--scales has no meaning with --kind psd"),
        ("--kind cwt --segment 64", "--segment has no meaning with --kind cwt"),
        ("--kind cwt --band 0:10", "starts above 0 Hz"),
        ("--kind cwt --band 0.01:10", "longer than the window"),
        ("--kind cwt --frames 0", "--frames must be from 1"),
        ("--kind mfcc --mels 8 --coefficients 9", "--coefficients must be from 1 to 8"),
        ("--band 1:60", "past half the rate"),
        ("--segment 10 --band 1:2", "between two frequencies"),
    ] {
        sandbox.refuses(&format!("spectra a.npy --rate 100 {options} -o s.parquet"), 2, message);
    }
    sandbox.refuses("spectra a.npy --rate 100 --window all -o s.parquet", 1, "needs at least 1024 samples");
}

proptest! {
    #![proptest_config(seeded_cases(40))]

    #[test]
    fn each_segment_keeps_its_energy_and_welch_is_their_mean(segment in 2..300usize, more in 0..3000usize, seed in 0..99u64) {
        let windows = Array2::from_shape_vec((1, segment + more), noise(seed, segment + more))?;
        let [psd, stft] = [SpectraKind::Psd, SpectraKind::Stft].map(|kind| {
            let options = SpectraOptions { kind, segment: Some(segment), ..Default::default() };
            spectra_of_windows(windows.view(), 50.0, &options, &Run { device: Device::Cpu, ..Run::default() }).unwrap().values
        });
        let (psd, stft) = (psd.index_axis_move(ndarray::Axis(0), 0), stft.index_axis_move(ndarray::Axis(0), 0));
        let taper = ndarray::Array1::from_shape_fn(segment, |i| 1.0 - (TAU * i as f64 / segment as f64).cos());
        prop_assert_eq!(stft.shape()[0], more / segment.div_ceil(2) + 1);
        for (densities, samples) in stft.outer_iter().zip(windows.row(0).windows(segment).into_iter().step_by(segment.div_ceil(2))) {
            let energy = ((&samples - samples.mean().unwrap()) * &taper).pow2().sum() / taper.pow2().sum();
            prop_assert!((f64::from(densities.sum()) * 50.0 / segment as f64 - energy).abs() < 1e-5 * energy.max(1.0));
        }
        prop_assert!((stft.mean_axis(ndarray::Axis(0)).unwrap() - psd).iter().all(|error| error.abs() < 1e-6));
    }
}
