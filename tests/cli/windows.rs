//! How recordings are cut, and what goes wrong in them.

use crate::common::command::{Sandbox, ramp};
use crate::common::fixtures::signal;

fn with_ramp(samples: impl IntoIterator<Item = usize>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", ramp(samples));
    sandbox
}

#[test]
fn only_full_windows_are_cut_and_the_rest_is_counted() {
    let (summary, table) = with_ramp(0..635).extract("a.csv --window 120 --hop 60 --features min,max");
    assert_eq!(table.numbers("min"), (0..9).map(|i| f64::from(60 * i)).collect::<Vec<_>>());
    assert_eq!((table.numbers("start_sample"), table.numbers("max")[8]), (table.numbers("min"), 599.0));
    assert_eq!([&summary["windows"], &summary["dropped_samples"]], [9, 35]);
}

#[test]
fn a_length_in_seconds_is_rounded_printed_and_stored() {
    let sandbox = with_ramp(0..100);
    assert!(
        sandbox
            .run("extract a.csv --window 2.56s --hop 1.04s --features mean -o a.parquet", 0)
            .0
            .contains("26 samples every 10")
    );
    assert_eq!(sandbox.table("a.parquet")["samples"], ["26"; 8]);
}

#[test]
fn no_window_spans_a_gap_a_repeat_or_a_step_back() {
    let sandbox = with_ramp((0..45).chain(50..95).chain(94..140).chain(120..165));
    let (summary, table) = sandbox.extract("a.csv --window 20 --features min,max");
    assert_eq!(table.numbers("min"), [0, 20, 50, 70, 94, 114, 120, 140].map(f64::from));
    assert_eq!(table.numbers("start_sample"), [0, 20, 45, 65, 90, 110, 136, 156].map(f64::from));
    assert_eq!([&summary["breaks"], &summary["dropped_samples"]], [3, 21]);
    assert_eq!(sandbox.extract("a.csv --window all --features min").1["samples"], ["45", "45", "46", "45"]);
}

#[test]
fn short_gaps_and_holes_can_be_filled_and_are_flagged() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", ramp((0..18).chain(22..70).chain(80..120)).replace(",50\n", ",NaN\n"));
    let (summary, table) = sandbox.extract("a.csv --window 20 --fill-gaps 0.5s --features mean");
    assert_eq!(table.numbers("mean"), [9.5, 29.5, 49.5, 89.5, 109.5]);
    assert_eq!(table["flags"], ["filled", "filled", "filled", "", ""]);
    assert_eq!(table["missing_samples"], ["2", "2", "1", "0", "0"]);
    assert_eq!(table["start_sample"], ["0", "18", "36", "66", "86"]);
    assert_eq!(summary["breaks"], 1);
}

#[test]
fn bad_windows_are_flagged_and_the_run_goes_on() {
    let (sandbox, mut samples) = (Sandbox::new(), signal("modes")[..4096].to_vec());
    samples[5] = f64::NAN;
    samples[1024..2048].fill(9.81);
    samples[2048..3072].iter_mut().for_each(|sample| *sample = sample.clamp(-1.0, 1.0));
    sandbox.write_npy("a.npy", &samples);
    for device in crate::common::devices() {
        let (summary, table) = sandbox.extract(&format!("a.npy --rate 100 --window 1024 --device {device}"));
        assert_eq!(table["flags"], ["missing", "constant", "clipped", ""]);
        assert_eq!(
            (&table["missing_samples"][0], &table["median"][..2]),
            (&"1".into(), &["".into(), "9.81".into()][..])
        );
        assert_eq!((&summary["flagged_windows"], &summary["device"]), (&3.into(), &device.to_string().into()));
    }
}

#[test]
fn impossible_settings_are_refused_before_any_file_is_read() {
    let sandbox = Sandbox::new();
    for (options, message) in [
        ("--window 8 --set tsfel", "spectrogram_mean_coefficient needs 62"),
        ("--window 1s --rate 100", "band_centroid needs 120"),
        ("--rate 100 --band 0:60", "above 50 Hz"),
        ("--rate -1", "positive number"),
        ("--window 60x", "is not a length"),
        ("--window all --hop 5", "--hop"),
        ("--features mean,kurtosys", "did you mean `kurtosis`"),
        ("--set tsfel --band 0:5", "no effect"),
        ("--threads 0", "--threads"),
        ("--shard 0/2", "needs a folder"),
    ] {
        sandbox.refuses(&format!("extract absent.csv -o a.parquet {options}"), 2, message);
    }
}

#[test]
fn the_rate_is_never_assumed_and_must_agree_with_the_file() {
    let sandbox = with_ramp(0..300);
    sandbox.write_npy("b.npy", &signal("modes"));
    sandbox.write("c.csv", "date,a\n2024-01-01,1\n2024-01-02,5\n2024-01-04,2\n2024-01-07,7\n2024-01-08,3\n");
    sandbox.refuses("extract b.npy --window 200 -o out.parquet", 1, "b.npy: it gives no rate");
    sandbox.refuses(
        "extract a.csv --window 200 --rate 10.2 -o out.parquet",
        1,
        "--rate 10.2 differs from its own 10 Hz",
    );
    sandbox.refuses("extract c.csv --window 2 --features mean -o out.parquet", 1, "the sampling is uneven");
    sandbox.refuses("extract a.csv --window 60s -o out.parquet", 1, "the longest unbroken stretch has 300 samples");
    assert!(!sandbox.path("out.parquet").exists());
    assert_eq!(sandbox.extract("a.csv --window 200 --rate 10.05").1["rate"], ["10.05"]);
}

#[test]
fn the_columns_are_the_same_at_any_rate_and_length() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &signal("modes"));
    let header = |options: &str| {
        sandbox.run(&format!("extract a.npy --set tsfel {options} -o a.csv --overwrite"), 0);
        std::fs::read_to_string(sandbox.path("a.csv")).unwrap().lines().next().unwrap().to_owned()
    };
    assert_eq!(header("--rate 1 --window 62"), header("--rate 512 --window 8000"));
}

#[test]
fn channels_and_features_can_be_chosen() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "acc x [g],acc y [g],strain\n1,2,3\n3,6,9\n");
    sandbox.write("features.txt", "\u{feff}# kept\r\nmax\r\n\r\nMean\r\n");
    let table = sandbox.extract("a.csv --rate 1 --window all --channels acc* --features @features.txt").1;
    assert_eq!((&table["channel"][1], table.numbers("mean"), table.0.len()), (&"acc y [g]".into(), vec![2.0, 4.0], 11));
    let wide = sandbox.extract("a.csv --rate 1 --window all --features max --wide").1;
    assert_eq!((wide.numbers("strain__max"), wide.0.contains_key("channel")), (vec![9.0], false));
    sandbox.refuses(
        "extract a.csv --rate 1 --channels acc_z -o b.parquet --window all",
        1,
        "no channel `acc_z`; it has acc x [g]",
    );
}

#[test]
fn the_table_does_not_depend_on_memory_or_threads() {
    let (sandbox, signal) = (Sandbox::new(), signal("modes"));
    let sample = |i: usize| if i % 5003 < 3 { f64::NAN } else { signal[i % 29_989] };
    let rows = (0..400_000)
        .filter(|i| i % 70_001 > 1 && i % 111_111 > 40)
        .map(|i| format!("{},{:.3},{:.3}\n", 5 * i, sample(i), sample(i + 9)));
    sandbox.write("a.csv", std::iter::once("time_ms,a,b\n".into()).chain(rows).collect::<String>());
    let run = |options| {
        sandbox.extract(&format!("a.csv --window 999 --hop 25 --fill-gaps 3 --features median,slope {options}")).1
    };
    assert_eq!(run("--memory 34MB --threads 3"), run("--threads 1"));
}

#[test]
fn a_result_is_replaced_only_on_request_and_only_by_a_whole_one() {
    let sandbox = with_ramp(0..300);
    sandbox.write("bad.csv", ramp(0..300) + "30.0,oops\n");
    sandbox.run("extract a.csv --window 300 -o out.parquet", 0);
    let earlier = std::fs::read(sandbox.path("out.parquet")).unwrap();
    sandbox.refuses("extract a.csv --window 200 -o out.parquet", 1, "--overwrite");
    sandbox.refuses(
        "extract bad.csv --window 200 -o out.parquet --overwrite",
        1,
        "bad.csv: line 302: `oops` in the column `a`",
    );
    sandbox.refuses("extract a.csv --window 200 -o a.csv --overwrite", 2, "is an input");
    assert_eq!(std::fs::read(sandbox.path("out.parquet")).unwrap(), earlier);
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 3);
}

#[test]
fn text_stays_text_in_csv() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "=1+1,\"@a,b\"\n1,-2\n3,-6\n");
    sandbox.run("extract a.csv --rate 1 --window all --features mean -o out.csv", 0);
    let written = std::fs::read_to_string(sandbox.path("out.csv")).unwrap();
    assert!(written.ends_with("a.csv,'=1+1,0,,2,1.0,,,0,2.0\na.csv,\"'@a,b\",0,,2,1.0,,,0,-4.0\n"), "{written}");
}
