//! `regress`.

use std::f64::consts::TAU;

use crate::common::command::{Sandbox, csv, date, normals};

/// The response follows the level at once and the air with a delay, and is measured weekly. In the last year it drifts.
#[test]
fn a_regression_follows_a_delayed_response_and_warns_of_a_drift() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(6));
    let air: Vec<_> = (0..3650).map(|day| 8.0 * (TAU * day as f64 / 365.0).sin() + 3.0 * noise()).collect();
    let text = csv("Date,level,air,idle,shift", 3650, |day| {
        let (level, warmth) = (
            if day == 3000 { 150.0 } else { 100.0 + 10.0 * (day as f64 / 37.0).sin() },
            air[day.saturating_sub(29)..=day].iter().sum::<f64>() / 30.0,
        );
        let shift = 0.02 * (level - 90.0).powi(2) - 0.3 * warmth + 0.1 * noise() + if day > 3285 { 3.0 } else { 0.0 };
        format!(
            "{},{level},{},{},{}",
            date(day),
            air[day],
            noise(),
            if day % 7 == 0 { shift.to_string() } else { String::new() }
        )
    });
    sandbox.write("t.csv", &text);
    let summary = sandbox.json("regress t.csv --target shift --inputs level,air,idle --train-until 2026 -o out", 0);
    let influence = |input: &str| summary["influence"][input].as_f64().unwrap();
    assert!(influence("level") > 0.6 && influence("air") > 0.15 && influence("idle") < 0.01, "{summary}");
    let table = sandbox.table("out/predictions.parquet");
    let count =
        |column: &str, rows: std::ops::Range<usize>| table[column][rows].iter().filter(|cell| *cell == "true").count();
    assert_eq!(
        (count("training", 0..3650), count("warning", 3286..3650), count("outside_training_range", 3000..3001)),
        (2557, 52, 1)
    );
    assert!(count("warning", 2557..3286) <= 10);

    let lines: Vec<_> = text.lines().collect();
    sandbox.write("new.csv", [&lines[..1], &lines[3641..]].concat().join("\n"));
    sandbox.run("predict out/model new.csv -o p.parquet", 0);
    assert_eq!(sandbox.table("p.parquet")["predicted"], table["predicted"][3640..]);
    sandbox.refuses("regress t.csv --target shift --inputs level,shift -o a", 1, "has another role");
    sandbox.refuses(
        "regress t.csv --target shift --inputs level --train-until 2020-02-01 -o a",
        1,
        "has 5 values in the training period",
    );
}
