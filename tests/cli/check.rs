//! `check`, and `info` on folders.

use std::collections::BTreeSet;

use crate::common::command::{Sandbox, csv, date, normals};

/// A resonance at a tenth of the rate, which three sensors see with noise of their own.
fn vibration(samples: usize, seed: u64) -> [Vec<f64>; 3] {
    let (mut noise, mut state) = (normals(seed), [0.0; 2]);
    let motion = Vec::from_iter((0..samples).map(|_| {
        state = [1.6 * state[0] - 0.98 * state[1] + noise(), state[0]];
        state[0]
    }));
    [1.0, -0.7, 0.4].map(|share| motion.iter().map(|motion| share * motion + 0.05 * noise()).collect())
}

fn cell(value: f64) -> String {
    if value.is_nan() { String::new() } else { format!("{value:.6}") }
}

/// Each as `channel start_sample seconds fault`.
fn faults(sandbox: &Sandbox, channels: &[Vec<f64>; 3]) -> Vec<String> {
    sandbox
        .write("a.csv", csv("a,b,c", channels[0].len(), |row| channels.each_ref().map(|own| cell(own[row])).join(",")));
    sandbox.run("check a.csv --rate 100 --window 20s -o out --overwrite", 0);
    let table = sandbox.table("out/faults.parquet");
    let line = |row: usize| ["channel", "start_sample", "seconds", "fault"].map(|name| &*table[name][row]).join(" ");
    (0..table.0.get("fault").map_or(0, Vec::len)).map(line).collect()
}

#[test]
fn each_fault_is_named_with_its_sensor_and_its_time() {
    let (sandbox, mut noise, mut channels) = (Sandbox::new(), normals(2), vibration(40_000, 1));
    assert_eq!(faults(&sandbox, &channels), [""; 0]);
    let [a, b, c] = &mut channels;
    a[2500] = f64::NAN;
    b[4000..8000].iter_mut().for_each(|value| *value = 0.001 * noise().round());
    let held = c[10_500];
    c[10_500..10_600].fill(held);
    a[12_000..14_000].iter_mut().for_each(|value| *value = value.clamp(-8.0, 8.0));
    b[16_000..22_000].iter_mut().for_each(|value| *value += 20.0 * noise());
    c[24_000..28_000].iter_mut().zip(0..).for_each(|(value, at)| *value += 10.0 + f64::from(at) / 100.0);
    a[31_000] += 150.0;
    let expected = [
        "a 2000 20.0 missing",
        "b 4000 40.0 dead",
        "c 10000 20.0 stuck",
        "a 12000 20.0 clipped",
        "b 16000 60.0 noisy",
        "c 24000 40.0 drift",
        "a 30000 20.0 spikes",
    ];
    assert_eq!(faults(&sandbox, &channels), expected);
}

#[test]
fn what_all_sensors_share_is_no_fault_unless_they_all_die() {
    let (sandbox, mut noise, mut channels) = (Sandbox::new(), normals(3), vibration(24_000, 4));
    for own in &mut channels {
        own[4000..8000].iter_mut().for_each(|value| *value = 30.0 * *value + 100.0 * noise());
        own[12_000..14_000].iter_mut().for_each(|value| *value /= 15.0);
        own[22_000..].iter_mut().for_each(|value| *value = 1e-3 * noise());
    }
    assert_eq!(faults(&sandbox, &channels), ["a 22000 20.0 dead", "b 22000 20.0 dead", "c 22000 20.0 dead"]);
}

#[test]
fn a_sensor_that_never_worked_is_held_to_its_peers_and_a_thermometer_is_not_dead() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(5));
    let [a, b, _] = vibration(12_000, 6);
    let line = |row: usize| format!("{},{},{},{},{}", a[row], b[row], 1e-4 * noise(), 200.0 * noise(), 10 + row / 2500);
    sandbox.write("a.csv", csv("a [g],b [g],c [g],d [g],air [°C]", 12_000, line));
    let summary = sandbox.json("check a.csv --rate 100 --window 10s -o out", 0);
    let latest = Vec::from_iter(summary["sensors"].as_array().unwrap().iter().map(|own| own["latest_fault"].as_str()));
    assert_eq!(latest, [None, None, Some("dead"), Some("noisy"), None]);
    assert_eq!(summary["faulty_windows"], 24);
}

/// Each sensor has a folder, with a minute at 10 Hz from noon of each day.
#[test]
fn a_pause_of_the_schedule_is_no_fault_but_a_lost_file_and_a_silent_sensor_are() {
    let sandbox = Sandbox::new();
    for day in 0..8 {
        for (sensor, values) in ["deck", "mast", "pier"].iter().zip(vibration(600, day as u64)) {
            let line = |row: usize| format!("{} 12:00:{:04.1},{}", date(day), row as f64 / 10.0, values[row]);
            if !matches!((*sensor, day), ("mast", 2) | ("pier", 6..)) {
                sandbox.write(&format!("archive/{sensor}/{}.csv", date(day)), csv("time,acc", 600, line));
            }
        }
    }
    sandbox.write("archive/deck/broken.npy", "not an array");
    let summary = sandbox.json("check archive -o out", 3);
    let finding = summary["finding"].as_str().unwrap();
    assert!(finding.ends_with("Still faulty at the end: pier. 1 file could not be checked."), "{finding}");
    let table = sandbox.table("out/faults.parquet");
    assert_eq!(
        (&table["channel"], table.counts("fault")),
        (&vec!["mast".to_owned(), "pier".into()], vec![("missing", 2)])
    );
    assert_eq!(table["start_time"], ["2020-01-03T12:00:00", "2020-01-07T12:00:00"]);
    assert_eq!(summary["sensors"][0]["availability"], 1.0);
    assert!((summary["sensors"][1]["availability"].as_f64().unwrap() - 7.0 / 8.0).abs() < 0.01, "{summary}");

    sandbox.refuses("check archive -o out", 1, "give --overwrite");
    let page = sandbox.read("out/report.html");
    sandbox.run("check archive -o out --overwrite --threads 1 --memory 34MB", 3);
    assert!(sandbox.read("out/report.html") == page);
    let names =
        BTreeSet::from_iter(std::fs::read_dir(sandbox.path("out")).unwrap().map(|entry| entry.unwrap().file_name()));
    assert_eq!(names, ["faults.parquet", "report.html"].map(Into::into).into());
    sandbox.refuses("check archive --window 10 -o short", 2, "a check takes from 32");
}

#[test]
fn traffic_is_no_fault() {
    let sandbox = Sandbox::new();
    sandbox.run("simulate -o archive --files 4 --seed 11", 0);
    let summary = sandbox.json("check archive -o out", 0);
    assert!(summary["windows"] == 640 && summary["faulty_windows"].as_u64().unwrap() < 6, "{summary}");
}

#[test]
fn info_groups_like_files_and_speaks_of_rows_in_a_slow_table() {
    let sandbox = Sandbox::new();
    for file in 0..30 {
        let line =
            |row: usize| format!("{} 00:00:{row:02},1,{}", date(file), if file == 4 && row < 3 { "" } else { "2" });
        sandbox.write(&format!("archive/{file}.csv"), csv("time,a,b", 20, line));
    }
    sandbox
        .write("archive/dam.csv", csv("Date,level,shift", 70, |day| format!("{},5,{}", date(day), ["1", ""][day % 2])));
    let text = sandbox.run("info archive", 0).0;
    assert!(text.lines().count() < 20 && text.starts_with("30 files"), "{text}");
    for expected in ["3 cells: 3 in b (0.5%)", "one row a day", "35 cells: 35 in shift (50.0%)", "31 files in 2 groups"]
    {
        assert!(text.contains(expected), "{text}");
    }
    assert_eq!(sandbox.run("info archive --files", 0).0.matches("1 Hz").count(), 30);
    let summary = sandbox.json("info archive", 0);
    assert!(summary["totals"]["samples"] == 1340 && summary["groups"][0]["seconds"] == 600.0, "{summary}");
}
