//! Which column is the clock, what its numbers count, and the rate that follows.

use crate::common::command::{Sandbox, Table, csv};

const NOON: &str = "2024-03-15T12:00:00";

fn read(content: &str, flags: &str) -> Table {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", content);
    sandbox.extract(&format!("a.csv --window all --features mean {flags}")).1
}

/// 300 rows at 100 Hz, with the given cells before the sensor `x`.
fn table(header: &str, cells: impl Fn(usize) -> String) -> String {
    csv(&format!("{header},x"), 300, |i| format!("{},{}", cells(i), (i as f64).sin()))
}

fn stamp(i: usize) -> String {
    format!("12:00:{:05.2}", i as f64 / 100.0)
}

#[test]
fn every_spelling_of_one_clock_gives_one_start_and_rate() {
    let seconds = |i: usize| i as f64 / 100.0;
    for (content, flags) in [
        (table("date,timestamp", |i| format!("2024-03-15,2024-03-15 {}", stamp(i))), ""),
        (table("clock,day", |i| format!("{},15.03.2024", stamp(i))), "--time-column clock"),
        (table("time", |i| format!("2024-03-15 {}+00:00 [Europe/London]", stamp(i))), ""),
        (
            table("t_boot,t_unix,Linenumber", |i| {
                format!("{},{},{i}", 578e12 + 1e7 * i as f64, 1_710_504_000_000 + 10 * i)
            }),
            "",
        ),
        (table("timeStampMs", |i| (1_710_504_000_000 + 10 * i).to_string()), ""),
        (table("micros", |i| (1_710_504_000_000_000 + 10_000 * i).to_string()), ""),
        (table("time", |i| (45_366.5 + seconds(i) / 86_400.0).to_string()), ""),
        (table("time", |i| (3_793_348_800.0 + seconds(i)).to_string()), "--time-unit labview"),
        (table("time", |i| (10 * i).to_string()).replacen('\n', "\nms since 2024-03-15 12:00,g\n", 1), ""),
    ] {
        let table = read(&content, flags);
        assert_eq!(
            [&table["channel"], &table["start_time"], &table["rate"]],
            [&["x"], &[NOON], &["100.0"]],
            "{}",
            &content[..120]
        );
    }
}

#[test]
fn sensors_with_a_times_name_are_sensors() {
    let content = table("T_min,time,Ts,T-T-S", |i| format!("{},{},{},{}", i / 100, i as f64 / 100.0, i * i % 7, i % 3));
    assert_eq!(read(&content, "")["channel"], ["T_min", "Ts", "T-T-S", "x"]);
}

#[test]
fn minutes_and_seconds_run_on_through_the_hour() {
    let table = read(
        &table("time", |i| format!("{:02}:{:02}.{}", (3590 + i / 10) / 60 % 60, (3590 + i / 10) % 60, i % 10)),
        "",
    );
    assert_eq!([&table["rate"], &table["samples"]], [&["10.0"], &["300"]]);
}

#[test]
fn a_time_that_is_ambiguous_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    let uptime = table("timestamp", |i| (328e12 + 1e7 * i as f64).to_string());
    for (content, message) in [
        (uptime.clone(), "--time-unit ns"),
        (table("time", |i| (3_793_348_800 + i).to_string()), "LabVIEW's epoch of 1904"),
        (table("time", |i| format!("2024-03-15 {} CET", stamp(i))), "a zone's name"),
        (table("time", |i| format!("{i}.5m")), "an SI prefix"),
    ] {
        sandbox.write("a.csv", content);
        sandbox.refuses("extract a.csv --window all --features mean -o f", 1, message);
    }
    assert_eq!(read(&uptime, "--time-unit ns")["rate"], ["100.0"]);
}

#[test]
fn files_whose_clocks_differ_slightly_keep_their_rates_and_are_analysed_together() {
    let sandbox = Sandbox::new();
    for rate in [99.95, 100.0, 100.01, 100.06] {
        sandbox.write(
            &format!("a/{rate}.csv"),
            csv("time,x", 20_000, |i| format!("{:.6},{}", i as f64 / rate, (i as f64 * rate).sin())),
        );
    }
    sandbox.run("extract a --window 10s --features mean,max -o f", 0);
    let table = sandbox.table("f");
    assert_eq!(Vec::from_iter(table.counts("rate").into_iter().map(|rate| rate.0)), ["100.0", "100.06", "99.95"]);
    sandbox.run("detect f --baseline 40 -o w", 0);
}

/// Each segment has its clock time, its step and its X values.
fn lvm(has_x: bool, segments: &[(&str, &str, std::ops::Range<usize>)]) -> String {
    let segment = |(time, step, rows): &(&str, &str, std::ops::Range<usize>)| {
        let x =
            |i: usize| if has_x { format!("{:.6}", i as f64 * step.parse::<f64>().unwrap()) } else { String::new() };
        let head = format!(
            "Channels\t1\t\nSamples\t{}\t\nDate\t2024/03/15\t\nTime\t{time}\t\nX0\t0\t\nDelta_X\t{step}\t\n",
            rows.len()
        );
        head + "***End_of_Header***\t\t\n"
            + &csv("X_Value\ta\tComment", rows.len(), |i| format!("{}\t{}.5", x(rows.start + i), i % 7))
    };
    let columns = if has_x { "One" } else { "No" };
    format!(
        "LabVIEW Measurement\t\nX_Columns\t{columns}\n***End_of_Header***\t\n\n{}",
        segments.iter().map(segment).collect::<String>()
    )
}

#[test]
fn each_segment_of_an_lvm_file_has_its_own_header() {
    let restarted = read(&lvm(true, &[("12:00:00", "0.010000", 0..200), ("13:00:00", "0.010000", 0..200)]), "");
    assert_eq!(restarted["start_time"], [NOON, "2024-03-15T13:00:00"]);
    let continued = read(&lvm(true, &[("12:00:00", "0.010000", 0..200), ("12:00:02", "0.010000", 200..400)]), "");
    assert_eq!(continued["samples"], ["400"]);
    let rounded = read(&lvm(false, &[("12:00:00", "0.000020", 0..25_600), ("12:00:00.5", "0.000020", 0..25_600)]), "");
    assert_eq!([&rounded["rate"], &rounded["samples"]], [&["51200.0"], &["51200"]]);

    let sandbox = Sandbox::new();
    sandbox.write("a.lvm", lvm(false, &[("12:00:00", "0.010000", 0..200), ("13:00:00", "0.001000", 0..200)]));
    sandbox.refuses("info a.lvm", 1, "the rate changes from 100 to 1000 Hz");
}
