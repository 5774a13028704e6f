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
    let (anew, whole) = (sandbox.table("p.parquet").numbers("predicted"), table.numbers("predicted"));
    assert!(anew.len() == 10 && anew.iter().zip(&whole[3640..]).all(|(anew, whole)| (anew - whole).abs() < 1e-9));
    sandbox.refuses("regress t.csv --target shift --inputs level,shift -o a", 1, "has another role");
    sandbox.refuses(
        "regress t.csv --target shift --inputs level --train-until 2020-02-01 -o a",
        1,
        "has 5 values in the training period",
    );
}

/// Eight years of days. The crest has the effects 6 h, 2 sin and 0.1 a year; the foot follows the level alone, and
/// slips by 2 in the last ten weeks; `new` is installed after training.
fn dam() -> String {
    let mut noise = normals(7);
    csv("Date,level,air,crest [mm],foot [mm],new", 2922, |day| {
        let (level, season) = ((day as f64 / 37.0).sin(), (TAU * day as f64 / 365.25).sin());
        let crest = 6.0 * level + 2.0 * season + 0.1 * day as f64 / 365.25 + 0.1 * noise();
        let foot = level + 0.05 * noise() + if day >= 2852 { 2.0 } else { 0.0 };
        let measured =
            |value: f64, from: usize| if day % 7 == 0 && day >= from { value.to_string() } else { String::new() };
        let responses = [measured(crest, 0), measured(foot, 0), measured(level, 2500)].join(",");
        format!("{},{},{},{responses}", date(day), 200.0 + 10.0 * level, 8.0 * season + 3.0 * noise())
    })
}

#[test]
fn several_targets_are_modelled_as_each_is_alone_and_predict_tells_their_warnings() {
    const LOADS: &str = "--inputs level,air --train-until 2025 --param trees=300";
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", dam());
    let all = sandbox.json(&format!("regress t.csv --target crest,f* --target new {LOADS} -o all"), 0);
    let finding = all["finding"].as_str().unwrap();
    assert!(
        finding.contains("Still outside it: foot [mm] (since 2027-10-2") && finding.ends_with("period: new."),
        "{finding}"
    );
    let alone = sandbox.json(&format!("regress t.csv --target foot {LOADS} -o alone"), 0);
    assert_eq!(all["targets"][1], alone["targets"][0]);
    let table = sandbox.table("all/predictions.parquet");
    assert_eq!(table.counts("target"), [("crest [mm]", 2922), ("foot [mm]", 2922)]);
    assert_eq!(table["predicted"][2922..], sandbox.table("alone/predictions.parquet")["predicted"]);
    // The variances are 6²/2, 2²/2 and 0.6²/12.
    for (part, variance) in [("level", 18.0), ("season", 2.0), ("time", 0.03)] {
        let share = all["shares"][part].as_f64().unwrap();
        assert!((share / (variance / 20.03) - 1.0).abs() < 0.15, "{part}: {share}");
    }

    let applied = sandbox.json("predict all t.csv -o p.parquet", 0);
    assert_eq!(sandbox.table("p.parquet"), table);
    assert_eq!(applied["targets"]["foot [mm]"], alone["test"]);
    assert!(
        applied["warnings"].as_u64().unwrap() >= 10 && applied["finding"].as_str().unwrap().contains("Still outside")
    );
    sandbox.write("loads.csv", "Date,level,air\n2028-01-01,200,0\n2028-01-02,201,1\n");
    let unchecked = sandbox.run("predict all loads.csv -o q.csv", 0).0;
    assert!(
        unchecked.contains("Not checked, for having no measurements after training: crest [mm], foot [mm]."),
        "{unchecked}"
    );
}

#[test]
fn the_ridge_model_follows_a_level_beyond_training_and_the_trees_alone_do_not() {
    let sandbox = Sandbox::new();
    let level = |row: usize| if row < 300 { (row as f64 / 5.0).sin() } else { 2.0 };
    sandbox.write("t.csv", csv("level,\"shift, mm\"", 301, |row| format!("{},{}", level(row), 3.0 * level(row))));
    for (param, expected) in [("ridge=0", 3.0), ("elapsed=0", 4.5), ("ridge=1", 6.0)] {
        let arguments = format!("regress t.csv --inputs level --train-until 300 --param {param} -o out --overwrite");
        assert!(sandbox.command(&arguments).args(["--target", "shift, mm"]).output().unwrap().status.success());
        let predicted = sandbox.table("out/predictions.parquet").numbers("predicted")[300];
        assert!((predicted - expected).abs() < 0.15, "{param}: {predicted}");
    }
}
