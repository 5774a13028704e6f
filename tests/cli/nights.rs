//! `detect --from`, night after night: tables that grow or slide, rows that come late, and clocks that jump.

use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::common::bridge::{BASELINE, Day, each, healthy, scale};
use crate::common::command::{Sandbox, csv, date, normals};

const WEATHER: &str = "--weather temperature";

fn outcome(summary: &Value) -> Value {
    let alarms = ["start", "end", "rows", "peak", "changes", "ongoing"].map(|field| each(&summary["alarms"], field));
    serde_json::json!([summary["status"], summary["finding"], alarms])
}

/// An event, a sensor that sticks for a while, a gap in the weather, and then lasting damage.
fn eventful(seed: u64) -> Vec<Day> {
    let mut days = healthy(560, seed);
    scale(&mut days[420..435], 2, 0.98);
    days[470..490].iter_mut().for_each(|day| day.hertz[0] = 2.0);
    days[500..510].iter_mut().for_each(|day| day.temperature = f64::NAN);
    scale(&mut days[520..], 3, 0.99);
    days
}

#[test]
fn nights_equal_one_long_run_however_the_rows_are_handed_over() {
    for seed in 0..6 {
        let (sandbox, days, mut random) =
            (Sandbox::new(), eventful(seed), rand_xoshiro::SplitMix64::seed_from_u64(seed));
        let whole = sandbox.detect(&days, &format!("{BASELINE} {WEATHER}"));
        let report = sandbox.read("w/report.html");
        assert_eq!(each(&whole["alarms"], "ongoing"), [false, true], "{whole}");
        let (mut end, mut last) = (400, sandbox.detect(&days[..400], &format!("{BASELINE} {WEATHER}")));
        while end < days.len() {
            let (before, mut night) = (end, days.clone());
            end = days.len().min(end + random.random_range(1..16));
            let first = [before, before - 30, 0][seed as usize % 3];
            // With whole tables, a row or one of its values may come a night late.
            if first == 0 && end < days.len() {
                night[end - 1].hertz[1] = f64::NAN;
                night.remove(end - 2);
            }
            last = sandbox.detect(&night[first..end + night.len() - days.len()], &format!("--from w {WEATHER}"));
        }
        assert_eq!(outcome(&last), outcome(&whole), "seed {seed}");
        let chart = |report: Vec<u8>| {
            String::from_utf8(report)
                .unwrap()
                .split("<h2>Control chart")
                .nth(1)
                .unwrap()
                .split("</section>")
                .next()
                .unwrap()
                .to_owned()
        };
        assert_eq!(chart(sandbox.read("w/report.html")), chart(report));
    }
}

#[test]
fn late_rows_alone_are_scored_apart_and_only_once() {
    let (sandbox, mut days) = (Sandbox::new(), healthy(600, 1));
    scale(&mut days[500..540], 2, 0.98);
    assert_eq!(sandbox.detect(days[..500].iter().chain(&days[540..]), BASELINE)["alarm_rows"], 0);
    for late_rows in [40, 0] {
        let summary = sandbox.detect(&days[500..540], "--from w");
        assert!(summary["status"] == "no_data" && summary["late_rows"] == late_rows, "{summary}");
        assert_eq!([each(&summary["alarms"], "late"), each(&summary["alarms"], "ongoing")], [[true], [false]]);
    }
}

#[test]
fn a_wrong_date_silences_nothing() {
    for (wrong, set_aside) in [("2038-01-19", 1), ("1970-01-01", 1), ("2021-11-30", 0)] {
        let (sandbox, mut days) = (Sandbox::new(), healthy(540, 2));
        scale(&mut days[510..], 2, 0.98);
        days[480].time = wrong.into();
        assert_eq!(sandbox.detect(&days[..500], BASELINE)["set_aside_rows"], set_aside);
        let statuses =
            Vec::from_iter(days[500..].chunks(2).map(|night| sandbox.detect(night, "--from w")["status"].clone()));
        assert!(statuses[..5] == ["ok"; 5] && statuses[10..] == ["alarm"; 10], "{wrong}: {statuses:?}");
    }
}

#[test]
fn a_row_after_a_long_outage_waits_for_the_next() {
    let (sandbox, days) = (Sandbox::new(), healthy(1000, 3));
    sandbox.detect(&days[..450], BASELINE);
    let summary = sandbox.detect(&days[900..901], "--from w");
    assert!(summary["status"] == "no_data" && summary["notes"].to_string().contains("Set aside"), "{summary}");
    let summary = sandbox.detect(&days[901..902], "--from w");
    assert!(summary["status"] == "ok" && summary["set_aside_rows"] == 0, "{summary}");
    assert_eq!(sandbox.table("w/novelty.parquet")["time"], [900, 901].map(|day| date(day) + "T00:00:00"));
}

#[test]
fn a_table_without_dates_is_known_by_its_start() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(4));
    let rows = Vec::from_iter((0..300).map(|_| format!("{},{}", noise(), noise())));
    let run = |range: std::ops::Range<usize>, flags: &str| {
        sandbox.write("t.csv", csv("a,b", range.len(), |at| rows[range.start + at].clone()));
        sandbox.json(&format!("detect t.csv {flags} -o w --overwrite"), 0)["monitored_rows"].clone()
    };
    assert_eq!(run(0..120, "--baseline 100"), 20);
    assert_eq!([0..150, 0..150, 150..200, 150..220, 0..300].map(|rows| run(rows, "--from w")), [30, 0, 50, 20, 80]);
}

#[test]
fn a_model_stops_growing() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(5));
    let sizes = [20_000, 160_000].map(|rows| {
        let line = |row: usize| format!("{},{:.4},{:.4}", 1_600_000_000 + 600 * row + row * row % 7, noise(), noise());
        sandbox.write("t.csv", csv("time,a,b", rows, line));
        sandbox.run("detect t.csv --baseline 1000 -o w --overwrite", 0);
        sandbox.read("w/model").len()
    });
    assert!(sizes[1] < sizes[0] + sizes[0] / 20 && sizes[1] < 300_000, "{sizes:?}");
}
