//! `--filter`, `--resample` and `--detrend` in a sweep. Their gains are checked in tests/python/test_filters.py.

use std::f64::consts::TAU;

use crate::common::command::{Sandbox, csv, normals, ramp, recording};

fn sine(hertz: f64, at: usize) -> f64 {
    (TAU * hertz * at as f64 / 100.0).sin()
}

#[test]
fn keys_are_at_the_new_rate_and_start_sample_still_counts_in_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", recording(1, 0, 100));
    let (summary, table) = sandbox.extract("a.csv --resample 0.4 --window 13 --features min,max");
    assert_eq!([&table["rate"][0], &table["samples"][0]], ["0.4", "13"]);
    assert_eq!(table["start_sample"], ["0", "33", "65"]);
    assert_eq!(table["start_time"][1], "2024-01-01T12:00:32.500");
    assert_eq!((&summary["samples"], &summary["dropped_samples"]), (&100.into(), &2.into()));
    for (found, expected) in table.numbers("min").into_iter().zip([0.0, 32.5, 65.0]) {
        assert!((found - expected).abs() < 1e-3, "{found}");
    }
}

#[test]
fn no_filter_runs_across_a_break() {
    let sandbox = Sandbox::new();
    // A ramp passes a low-pass unchanged, and a high-pass not at all. The step between the two stretches would ring.
    sandbox.write("a.csv", ramp((0..300).chain(5000..5300)));
    let table = sandbox.extract("a.csv --filter :1 --resample 5 --window 10s --features min").1;
    assert_eq!(table["start_sample"], ["0", "100", "200", "300", "400", "500"]);
    for (found, expected) in table.numbers("min").into_iter().zip([0.0, 100.0, 200.0, 5000.0, 5100.0, 5200.0]) {
        assert!((found - expected).abs() < 1e-2, "{found}");
    }
    let table = sandbox.extract("a.csv --filter 1: --window all --features peak_to_peak_distance").1;
    assert!(table.numbers("peak_to_peak_distance").iter().filter(|&&range| range < 1e-2).count() == 2);
}

#[test]
fn flags_are_of_the_recorded_samples_and_the_summary_names_them() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(1));
    let line = |at: usize| {
        let healthy = 5.0 + sine(2.0, at) + 0.01 * noise();
        let faulty = match at / 1000 {
            1 => healthy.min(5.7),
            3 => 5.25,
            _ if at == 5500 || at == 5501 => f64::NAN,
            _ => healthy,
        };
        format!("{},{healthy},{faulty}", at as f64 / 100.0)
    };
    sandbox.write("a.csv", csv("time,pier,deck", 7000, line));
    for (options, constant) in [("--filter 1:5", 0.0), ("--resample 20", 5.25), ("--detrend", 0.0), ("", 5.25)] {
        let (summary, table) = sandbox.extract(&format!("a.csv --window 10s --features max --channels deck {options}"));
        assert_eq!(table["flags"], ["", "clipped", "", "constant", "", "missing", ""], "{options}");
        assert_eq!((table.numbers("max")[3], &*table["missing_samples"][5]), (constant, "2"));
        assert!(table.numbers("max")[5].is_nan() && table.numbers("max")[6] > 0.9);
        assert_eq!(summary["flags"].as_array().unwrap().len(), 3);
    }
    for options in ["--wide", "--set coupling"] {
        let text =
            sandbox.run(&format!("extract a.csv --window 11s --fill-gaps 2 {options} -o out.parquet --overwrite"), 0).0;
        assert!(text.contains("deck: filled in 1 window\n"), "{text}");
        assert!(!text.contains("pier:"), "{text}");
    }
}

#[test]
fn a_fault_is_named_by_its_sensor_where_each_has_its_own_files() {
    let sandbox = Sandbox::new();
    sandbox.write("in/north/1.csv", recording(1, 0, 40));
    sandbox.write("in/south/1.csv", recording(1, 100, 40).replace("107.00", ""));
    let flags = &sandbox.extract("in --window 20 --features max").0["flags"];
    assert_eq!((&flags[0]["flag"], &flags[0]["first_source"]), (&"missing".into(), &"south/1.csv".into()));
    assert!(flags[0]["channel"].as_str().unwrap().contains("south"), "{flags}");
}

#[test]
fn memory_threads_and_shards_change_no_bit() {
    let sandbox = Sandbox::new();
    for file in 0..3 {
        let mut samples = Vec::from_iter(std::iter::repeat_with(normals(file)).take(400_000));
        samples[70_000..70_400].fill(f64::NAN);
        samples[90_000] = f64::NAN;
        sandbox.write_npy(&format!("in/{file}.npy"), &samples);
    }
    let options =
        "in --rate 100 --filter 0.2:9 --resample 32 --detrend --fill-gaps 3 --hop 45s --features min,variance";
    let whole = sandbox.extract(&format!("{options} --threads 1")).1;
    for shard in 0..2 {
        sandbox.run(&format!("extract {options} --memory 34MB --threads 3 --shard {shard}/2 -o parts"), 0);
    }
    assert_eq!(sandbox.table("parts").rows(), whole.rows());
    assert_eq!(whole.counts("flags"), [("", 255), ("filled", 6), ("missing", 3)]);
}

#[test]
fn folders_and_models_keep_to_their_filters() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(2));
    // Only the filter lets the states be told apart.
    for (state, file) in [1.0, 2.0].into_iter().flat_map(|state| (0..5).map(move |file| (state, file))) {
        let hum = 50.0 + 20.0 * noise();
        let samples = Vec::from_iter((0..4000).map(|at| state * sine(3.0, at) + hum * sine(40.0, at) + 0.1 * noise()));
        sandbox.write_npy(&format!("in/{state}/{file}.npy"), &samples);
    }
    let extract = "extract in --rate 100 --window 10s --label-from folder --features variance";
    sandbox.run(&format!("{extract} --filter :8 --resample 50 --detrend -o filtered"), 0);
    sandbox.refuses(&format!("{extract} --filter :9 --resample 50 -o filtered"), 1, "--filter was :8 and is now :9");
    sandbox.refuses(
        &format!("{extract} --filter :8 --resample 50 -o filtered"),
        1,
        "--detrend was set and is now not set",
    );

    sandbox.run("classify filtered --model bayes --folds 2 -o states", 0);
    sandbox.run("predict states in --label-from folder -o predicted.parquet", 0);
    let table = sandbox.table("predicted.parquet");
    assert_eq!((&table["predicted"], table["label"].len()), (&table["label"], 40));
    sandbox.run(&format!("{extract} --resample 50 --detrend -o plain.parquet"), 0);
    sandbox.refuses("predict states plain.parquet -o other.parquet", 1, "--filter was :8 and is now not set");
}

#[test]
fn what_cannot_be_filtered_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", ramp(0..100));
    for (options, status, message) in [
        ("--filter 1:5", 1, "cut-off of 5 Hz is not below half the rate, 5 Hz"),
        ("--filter 6: --rate 10", 2, "cut-off of 6 Hz"),
        ("--filter :3 --resample 5", 2, "not below half the rate, 2.5 Hz"),
        ("--resample 10.5", 1, "above the rate of 10 Hz"),
        ("--resample -1", 2, "must be positive"),
        ("--resample nan", 2, "must be positive"),
        ("--resample 0.00001", 1, "at most 100000"),
        ("--filter 1e-30:1", 1, "to settle"),
        ("--filter 1:1.0000001", 1, "to settle"),
        ("--filter 3:2", 2, "needs 0 <= LOW < HIGH"),
        ("--filter :", 2, "needs a cut-off"),
        ("--filter 3", 2, "is not a filter"),
    ] {
        sandbox.refuses(&format!("extract a.csv --window 20 --features max {options} -o out.parquet"), status, message);
    }
}
