//! What `detect` says of a structure: its status, its sensors, and what has changed.

use serde_json::Value;

use crate::common::bridge::{BASELINE, Day, Fault, each, healthy, scale};
use crate::common::command::{Sandbox, csv, date};

#[test]
fn a_faulty_sensor_is_named_and_the_others_go_on() {
    let faults: [(Fault, _); 4] =
        [(|_| f64::NAN, "missing"), (|last| last, "stuck"), (|_| 0.0, "stuck"), (|_| -999.0, "stuck")];
    let others = [(faults[0], "pca"), (faults[1], "mahalanobis"), (faults[0], "nlrmc")];
    for ((fault, name), method) in faults.map(|fault| (fault, "conditional")).into_iter().chain(others) {
        let (sandbox, mut days) = (Sandbox::new(), healthy(800, 1));
        let value = fault(days[500].hertz[2]);
        days[500..].iter_mut().for_each(|day| day.hertz[2] = value);
        let summary = sandbox.detect(&days[..700], &format!("{BASELINE} --method {method}"));
        assert!(summary["status"] == "ok" && summary["alarm_rows"] == 0, "{summary}");
        assert_eq!(
            [each(&summary["sensor_faults"], "channel"), each(&summary["sensor_faults"], "fault")],
            [["f2"], [name]]
        );
        scale(&mut days[700..], 4, 0.98);
        assert_eq!(sandbox.detect(&days[700..], "--from w")["alarms"][0]["channels"], serde_json::json!(["f4"]));
    }
}

#[test]
fn a_coarse_column_is_not_stuck_and_a_vanished_one_is_missing() {
    let (sandbox, mut days) = (Sandbox::new(), healthy(900, 2));
    days.iter_mut().for_each(|day| day.hertz[0] = (100.0 * day.hertz[0]).round() / 100.0);
    let summary = sandbox.detect(&days, BASELINE);
    assert!(summary["status"] == "ok" && each(&summary["sensor_faults"], "channel").is_empty(), "{summary}");
    sandbox.write("t.csv", format!("time,f1,f2,f3,f4\n{},3,4,5,6", date(900)));
    assert_eq!(each(&sandbox.json("detect t.csv --from w -o v", 0)["sensor_faults"], "channel"), ["f0"]);
    sandbox.write("t.csv", format!("time,a\n{},3", date(900)));
    sandbox.refuses("detect t.csv --from w -o u", 1, "it has no column `f0`");
}

#[test]
fn missing_data_is_never_good_news() {
    let (sandbox, mut days) = (Sandbox::new(), healthy(700, 3));
    assert_eq!(sandbox.detect(&days[..400], BASELINE)["status"], "no_data");
    assert_eq!(sandbox.detect(&days[..500], "--from w")["status"], "ok");
    sandbox.run("detect t.csv --baseline 400 --fail-on-alarm -o v", 0);
    assert_eq!(sandbox.json("detect t.csv --from w --fail-on-alarm -o u", 4)["status"], "no_data");

    days[500..520].iter_mut().for_each(|day| day.hertz = [f64::NAN; 5]);
    let summary = sandbox.detect(&days[..520], "--from w");
    let start = format!("No data after {}", date(499));
    assert!(summary["status"] == "no_data" && summary["finding"].as_str().unwrap().starts_with(&start), "{summary}");

    // The sensor that shows the damage dies, and then all do.
    scale(&mut days[520..], 1, 0.98);
    days[550..].iter_mut().for_each(|day| day.hertz[1] = f64::NAN);
    days[690..].iter_mut().for_each(|day| day.hertz = [f64::NAN; 5]);
    for end in [550, 690, 700, 700] {
        let summary = sandbox.detect(&days[..end], "--from w");
        assert!(summary["status"] == "alarm" && summary["alarms"][0]["channels"][0] == "f1", "{summary}");
    }
}

fn changes(summary: &Value) -> Vec<(String, f64)> {
    let changes = summary["alarms"].as_array().unwrap().last().unwrap()["changes"].as_array().unwrap();
    changes
        .iter()
        .map(|own| (own["column"].as_str().unwrap().into(), own["relative_change"].as_f64().unwrap()))
        .collect()
}

#[test]
fn changes_are_named_and_sized() {
    let cases: [&[(usize, f64)]; 7] = [
        &[(0, -0.3)],
        &[(3, -0.004)],
        &[(2, 0.02)],
        &[(4, -0.05), (1, -0.02)],
        // As a crack at midspan does. That the other two have risen is the same evidence.
        &[(4, -0.01), (2, -0.01), (0, -0.01)],
        &[(4, -0.5), (3, -0.5), (2, -0.5), (1, -0.5), (0, -0.5)],
        &[(1, -0.03)],
    ];
    for (case, seed) in cases.into_iter().zip(10..) {
        let (sandbox, mut days) = (Sandbox::new(), healthy(730, seed));
        // The last is a short event.
        let rows = if seed == 16 { 600..616 } else { 400..730 };
        case.iter().for_each(|&(mode, share)| scale(&mut days[rows.clone()], mode, 1.0 + share));
        let summary = sandbox.detect(&days, BASELINE);
        let found = changes(&summary);
        assert_eq!(found.len(), case.len(), "{summary}");
        for ((column, found), (mode, share)) in found.into_iter().zip(case) {
            assert!(column == format!("f{mode}") && (found / share - 1.0).abs() < 0.15, "{summary}");
        }
    }
}

/// The station logs in UTC every six hours, and the structure takes a day to follow it.
#[test]
fn measured_weather_shows_an_even_loss_and_its_gaps_end_no_alarm() {
    let (sandbox, mut days) = (Sandbox::new(), healthy(800, 4));
    let air = Vec::from_iter(days.iter().map(|day| day.temperature));
    let station = |gap: std::ops::Range<usize>| {
        csv("Time,air,wind", 4 * 799, |at| {
            let air = if gap.contains(&(at / 4)) { String::new() } else { air[at / 4 + 1].to_string() };
            format!("{} {:02}:30:00Z,{air},{}", date(at / 4), 6 * (at % 4), at * at % 17)
        })
    };
    (0..5).for_each(|mode| scale(&mut days[600..], mode, 0.995));
    assert_eq!(sandbox.detect(&days, BASELINE)["alarm_rows"], 0);
    for gap in [450..550, 700..800] {
        sandbox.write("station.csv", station(gap));
        let summary = sandbox.detect(&days, &format!("{BASELINE} --weather-table station.csv --time-zone UTC"));
        let alarm = &summary["alarms"][0];
        assert!((600..615).contains(&alarm["start_row"].as_u64().unwrap()) && alarm["ongoing"] == true, "{summary}");
        assert!(
            changes(&summary).len() == 5 && changes(&summary).iter().all(|own| (own.1 + 0.005).abs() < 0.0005),
            "{summary}"
        );
        assert!(summary["finding"].as_str().unwrap().contains("lower than the weather explains"), "{summary}");
    }
    sandbox.refuses("detect t.csv --baseline 400 --weather-table station.csv -o v", 1, "give the --time-zone");
    sandbox.refuses(
        "detect t.csv --baseline 400 --weather-table station.csv --time-zone UTC --weather rain -o v",
        1,
        "it has air, wind",
    );
}

/// Hourly day numbers could be seconds at 24 Hz. 43831 is 1 January 2020.
#[test]
fn what_a_table_of_weather_is_refused_for_can_be_answered() {
    let (sandbox, mut days) = (Sandbox::new(), healthy(600, 4));
    (0..5).for_each(|mode| scale(&mut days[500..], mode, 0.99));
    let line = |hour: usize| {
        format!("{},{}", 43831.0 + hour as f64 / 24.0, days[hour / 24].temperature + 1e-3 * (hour % 24) as f64)
    };
    sandbox.write("station.csv", csv("time,air", 24 * 600, line));
    let summary = sandbox.detect(&days, &format!("{BASELINE} --weather-table station.csv --time-unit excel"));
    assert!(summary["finding"].as_str().unwrap().contains("lower than the weather explains"), "{summary}");
    let command = "detect t.csv --baseline 400 --weather-table station.csv -o v";
    sandbox.refuses(command, 1, "--time-unit excel");
    sandbox.write("station.csv", csv("time", 600, date));
    sandbox.refuses(command, 1, "no column of numbers beside the time in `time`");
}

#[test]
fn a_thermometer_that_fails_is_no_alarm() {
    let faults: [fn(&Day) -> f64; 3] = [|_| 4.0, |_| -9999.0, |_| f64::NAN];
    for fault in faults {
        let (sandbox, mut days) = (Sandbox::new(), healthy(800, 5));
        days[500..].iter_mut().for_each(|day| day.temperature = fault(day));
        scale(&mut days[750..], 0, 0.99);
        let summary = sandbox.detect(&days, &format!("{BASELINE} --weather temperature"));
        assert!((750..765).contains(&summary["alarms"][0]["start_row"].as_u64().unwrap()), "{summary}");
        assert!(summary["notes"].to_string().contains("the weather is missing, stuck"), "{summary}");
    }
}

#[test]
fn an_alarm_that_a_coarse_thermometer_raised_ends_once_that_is_found_stuck() {
    let (sandbox, mut days) = (Sandbox::new(), healthy(620, 5));
    days.iter_mut().for_each(|day| day.temperature = day.temperature.round());
    days[540..].iter_mut().for_each(|day| day.temperature = 0.0);
    let summary = sandbox.detect(&days, &format!("{BASELINE} --weather temperature"));
    assert_eq!(summary["status"], "ok", "{summary}");
}

/// Modes as `modes` writes them, of a beam of 40 m with two lines of unevenly spaced sensors.
struct Beam(Sandbox);

impl Beam {
    const METRES: [f64; 8] = [3.0, 7.0, 13.0, 17.0, 22.0, 25.0, 31.0, 37.0];

    /// `change` takes the day, the mode, and its frequency and shape. A frequency of NaN leaves the mode out.
    fn detect(change: impl Fn(usize, usize, &mut f64, &mut [f64])) -> (Self, Value) {
        let (sandbox, mut noise) = (Sandbox::new(), crate::common::command::normals(6));
        let names = Vec::from_iter(["A", "B"].iter().flat_map(|line| (0..8).map(move |at| format!("{line}{at}"))));
        let sensors = csv("channel,x,y", 16, |at| format!("{},{},{}", names[at], Self::METRES[at % 8], 9 * (at / 8)));
        sandbox.write("sensors.csv", sensors);
        let mut text =
            "source,start_sample,start_time,frequency,damping,channels,shape_real,shape_imaginary\n".to_owned();
        let quoted = |list: Value| format!("\"{}\"", list.to_string().replace('"', "\"\""));
        for (at, day) in healthy(500, 7).into_iter().enumerate() {
            for mode in 0..4 {
                let sine = |metres: f64| (std::f64::consts::PI * (mode + 1) as f64 * metres / 40.0).sin();
                let mut shape = Vec::from_iter((0..16).map(|at| sine(Self::METRES[at % 8]) + 0.01 * noise()));
                let mut hertz = day.hertz[mode];
                change(at, mode, &mut hertz, &mut shape);
                let lists = [names.clone().into(), shape.into(), vec![0.0; 16].into()].map(quoted).join(",");
                text += &if hertz.is_nan() {
                    String::new()
                } else {
                    format!("{at},0,{}T00:00:00,{hertz},0.01,{lists}\n", day.time)
                };
            }
        }
        sandbox.write("modes.csv", text);
        sandbox.run("track modes.csv -o tracks", 0);
        let summary = sandbox.json("detect tracks --baseline 400 --sensors sensors.csv --title <Deck> -o w", 0);
        (Self(sandbox), summary)
    }
}

#[test]
fn a_kink_in_the_shapes_is_placed_and_an_even_change_is_not() {
    for kink in [0.0, 0.002] {
        let (Beam(sandbox), summary) = Beam::detect(|day, mode, hertz, shape| {
            *hertz *= if day >= 430 && mode == 1 { 0.99 } else { 1.0 };
            // A hinge at B2 turns in proportion to the bending there.
            let turn = kink * f64::from(day >= 430) * shape[10] * ((mode + 1) * (mode + 1)) as f64;
            for (entry, metres) in shape[8..].iter_mut().zip(Beam::METRES) {
                *entry += turn * (metres * 27.0).min((40.0 - metres) * 13.0) / 40.0;
            }
        });
        let finding = summary["finding"].as_str().unwrap();
        assert!(finding.contains("Mode 2 (") && (changes(&summary)[0].1 + 0.01).abs() < 0.001, "{finding}");
        assert_eq!(finding.ends_with("the shapes changed most near sensor B2."), kink > 0.0, "{finding}");
        let locations = sandbox.table("w/locations.parquet");
        assert_eq!(locations.counts("located").len(), if kink > 0.0 { 2 } else { 1 });
        assert!(
            locations["channel"].len() == 16
                && String::from_utf8(sandbox.read("w/report.html")).unwrap().contains("<h1>&lt;Deck&gt;")
        );
    }
}

#[test]
fn a_mode_that_stays_away_is_an_alarm_only_while_its_sensors_work() {
    let (_, summary) =
        Beam::detect(|day, mode, hertz, _| *hertz = if day >= 450 && mode == 2 { f64::NAN } else { *hertz });
    assert!(
        summary["status"] == "alarm" && summary["alarms"][0]["channels"] == serde_json::json!(["mode_3"]),
        "{summary}"
    );
    assert!(each(&summary["sensor_faults"], "channel").is_empty(), "{summary}");

    let (_, summary) = Beam::detect(|day, mode, hertz, shape| {
        if day >= 450 {
            *hertz = if mode == 2 { f64::NAN } else { *hertz };
            shape[8..].fill(f64::NAN);
            shape[1] *= 0.01;
        }
    });
    assert!(summary["status"] == "ok" && summary["sensor_faults"][0]["channel"] == "A1", "{summary}");
    assert_eq!(each(&summary["sensor_faults"], "fault"), [&["dead"][..], &["missing"; 8]].concat());
}
