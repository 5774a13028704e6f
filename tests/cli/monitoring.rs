//! `detect`.

use std::f64::consts::TAU;

use crate::common::bridge::Fault;
use crate::common::command::{Sandbox, csv, date, normals};

const BASELINE: usize = 800;
const DAMAGED: usize = 1000;

/// Daily frequencies that follow the season. From row 1000, f2 is lower by less than the season moves it.
fn frequencies(unit_of_f3: f64) -> String {
    let mut noise = normals(4);
    csv("time,temperature,f0,f1,f2,f3", 1200, |row| {
        let warmth = 10.0 * (TAU * row as f64 / 365.0).sin() + noise();
        let mut cell = |channel: usize| {
            let damage = if channel == 2 && row >= DAMAGED { 0.05 } else { 0.0 };
            let value = 2.0 + channel as f64 - 0.01 * warmth + 0.01 * noise() - damage
                + f64::from((row + 9 * channel).is_multiple_of(97));
            if (row + channel).is_multiple_of(11) || row == 900 {
                String::new()
            } else {
                (value * if channel == 3 { unit_of_f3 } else { 1.0 }).to_string()
            }
        };
        format!("{},{warmth},{}", date(row), [0, 1, 2, 3].map(&mut cell).join(","))
    })
}

#[test]
fn damage_under_the_season_raises_one_alarm_that_names_its_channel_in_any_unit() {
    let sandbox = Sandbox::new();
    for (method, unit) in [("conditional", 1.0), ("conditional", 1e6), ("nlrmc", 1.0), ("nlrmc", 1e3)] {
        sandbox.write("t.csv", frequencies(unit));
        let summary = sandbox.json(
            &format!(
                "detect t.csv --baseline {} --method {method} --weather temperature -o out --overwrite",
                date(BASELINE - 1)
            ),
            0,
        );
        let alarm = summary["alarms"].as_array().unwrap().last().unwrap();
        assert!(
            (1000..1015).contains(&alarm["start_row"].as_u64().unwrap())
                && alarm["ongoing"] == true
                && alarm["channels"][0] == "f2",
            "{summary}"
        );
        assert!(summary["alarm_rows"].as_u64().unwrap() <= 202 && summary["monitored_rows"] == 400, "{summary}");
        assert_eq!(summary["notes"].to_string().contains("f3 by 1e-3"), unit == 1e3);
    }
}

#[test]
fn a_change_in_a_column_that_is_mostly_gaps_is_seen_by_a_saved_model() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(4));
    let line = |row: usize| {
        let [a, b, rare] = [0; 3].map(|_| 3.0 * (TAU * row as f64 / 365.0).sin() + 0.2 * noise());
        let rare =
            if row.is_multiple_of(5) { (rare + 4.0 * f64::from(row >= DAMAGED)).to_string() } else { String::new() };
        format!("{},{a},{b},{rare}", date(row))
    };
    let text = csv("time,a,b,rare", 1200, line);
    sandbox.write("all.csv", &text);
    sandbox.write("first.csv", text.lines().take(1 + BASELINE).collect::<Vec<_>>().join("\n"));
    for method in ["conditional", "nlrmc"] {
        let fit = format!("--baseline {BASELINE} --method {method} -o out --overwrite");
        let whole = sandbox.json(&format!("detect all.csv {fit}"), 0);
        sandbox.run(&format!("detect first.csv {fit}"), 0);
        let resumed = sandbox.json("detect all.csv --from out/model -o out --overwrite", 0);
        let first = &resumed["alarms"][0];
        assert!(
            (1000..1050).contains(&first["start_row"].as_u64().unwrap()) && first["channels"][0] == "rare",
            "{resumed}"
        );
        assert_eq!(resumed["alarms"], whole["alarms"]);
    }
}

#[test]
fn rows_in_pieces_or_out_of_order_score_as_one_run() {
    let (sandbox, text) = (Sandbox::new(), frequencies(1.0));
    let lines: Vec<_> = text.lines().collect();
    let write = |rows: &mut dyn Iterator<Item = usize>| {
        sandbox.write(
            "t.csv",
            lines[..1].iter().copied().chain(rows.map(|row| lines[row + 1])).collect::<Vec<_>>().join("\n"),
        )
    };
    for method in ["conditional", "nlrmc --window 500", "pca", "mahalanobis"] {
        let fit =
            format!("detect t.csv --baseline {BASELINE} --weather temperature --method {method} -o out --overwrite");
        write(&mut (0..1200).rev());
        let whole =
            (sandbox.json(&format!("{fit} --threads 1"), 0), sandbox.table("out/novelty.parquet").without(&["row"]));
        write(&mut (0..BASELINE));
        assert_eq!(sandbox.json(&fit, 0)["monitored_rows"], 0);
        let (mut joined, mut last) = (crate::common::command::Table::default(), serde_json::Value::Null);
        // The third piece repeats what came before.
        for mut rows in [BASELINE..801, 801..1050, 0..1100, 1100..1200] {
            write(&mut rows);
            last = sandbox.json("detect t.csv --from out/model -o out --overwrite", 0);
            sandbox
                .table("out/novelty.parquet")
                .without(&["row"])
                .0
                .into_iter()
                .for_each(|(name, cells)| joined.0.entry(name).or_default().extend(cells));
        }
        assert_eq!(joined, whole.1, "{method}");
        let latest = |summary: &serde_json::Value| {
            summary["alarms"]
                .as_array()
                .unwrap()
                .last()
                .filter(|alarm| alarm["ongoing"] == true)
                .map(|alarm| ["start", "rows", "channels"].map(|key| alarm[key].clone()))
        };
        assert_eq!(latest(&last), latest(&whole.0));
    }
}

#[test]
fn awkward_baselines_give_a_result_or_a_message() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(5));
    sandbox.write(
        "t.csv",
        csv("time,a,b,flat,empty,air", 200, |row| format!("{},{},{},1,,{row}", date(row - row % 2), noise(), noise())),
    );
    let summary = sandbox.json("detect t.csv --baseline 100 --weather air -o out", 0);
    for note in [
        "constant, or mostly so, in the baseline: flat",
        "shorter than a year",
        "repeat the time of another: 100",
        "air from 0 to 99.0) in 100",
    ] {
        assert!(summary["notes"].to_string().contains(note), "{summary}");
    }
    assert_eq!((&summary["columns"], &summary["alarm_rows"]), (&serde_json::json!(["a", "b"]), &0.into()));
    sandbox.refuses("detect t.csv --baseline 8 -o a", 1, "the baseline has 8 rows");
    sandbox.refuses("detect t.csv --baseline 900 -o a", 1, "only 200 rows");
    sandbox.refuses("detect t.csv --baseline 2019-01-01 -o a", 1, "is later than 2019-01-01");
    sandbox.refuses("detect t.csv --baseline 100 --columns flat -o a", 1, "no column is left");
    sandbox.refuses("detect t.csv -o a", 2, "either --baseline or --from");
    sandbox.refuses("detect t.csv --baseline 100 --beta 0.1 -o a", 2, "need --method");
    sandbox.refuses("predict out t.csv -o p.csv", 1, "`detect --from` applies");
}

#[test]
fn dates_that_were_saved_as_numbers_are_dates() {
    let sandbox = Sandbox::new();
    let spellings: [fn(usize) -> String; 4] =
        [date, |day| (43_831 + day).to_string(), |day| (737_791 + day).to_string(), |day| date(day).replace('-', "")];
    let [first, others @ ..] = spellings.map(|spell| {
        let mut noise = normals(7);
        sandbox.write("t.csv", csv("Date,a", 60, |day| format!("{},{}", spell(day), noise())));
        sandbox.run("detect t.csv --baseline 2020-02-15 -o out --overwrite", 0);
        sandbox.table("out/novelty.parquet")
    });
    assert!(first["time"][0] == "2020-02-16T00:00:00" && others.iter().all(|other| *other == first));
    sandbox.write("labels.csv", "start,end,label\n43831,43860.5,healthy\n");
    sandbox.refuses("extract t.csv --labels labels.csv -o f.csv", 1, "a spreadsheet's number for a date");
}

#[test]
fn a_crack_is_found_in_the_features_of_simulated_recordings() {
    let sandbox = Sandbox::new();
    sandbox.run("simulate -o archive --states healthy,midspan_crack --loss 0.02 --files 1000 --interval 13h --duration 2min --sensors 2 --seed 77", 0);
    sandbox.run("extract archive --window all -o f.parquet", 0);
    sandbox.run("detect f.parquet --baseline 700 -o out", 0);
    let alarms = &sandbox.table("out/novelty.parquet")["alarm"];
    let raised = |rows: &[String]| rows.iter().filter(|alarm| *alarm == "true").count();
    assert!(
        raised(&alarms[..300]) <= 3 && raised(&alarms[300..]) >= 950,
        "{} and {}",
        raised(&alarms[..300]),
        raised(&alarms[300..])
    );
}

/// 100 s at 10 Hz from `late` seconds into a `day`, with a channel for each of the `names`.
fn logged(day: usize, late: f64, names: &str, mut sample: impl FnMut(usize) -> f64) -> String {
    let start = 1.7e9 + 86_400.0 * day as f64 + late;
    csv(&format!("time,{names}"), 1000, |i| {
        let samples = Vec::from_iter((0..names.split(',').count()).map(|channel| sample(channel).to_string()));
        format!("{:.1},{}", start + i as f64 / 10.0, samples.join(","))
    })
}

#[test]
fn sensors_with_a_file_each_stand_side_by_side_however_they_are_named() {
    let layouts = [
        (["deck/#.csv", "pier/#.csv"], ["acc", "acc"], "deck__variance"),
        (["#_deck.csv", "#_pier.csv"], ["acc", "acc"], "deck__variance"),
        (["a/#.csv", "b/#.csv"], ["deck", "pier"], "deck__variance"),
        (["deck/#.csv", "pier/#.csv"], ["x,y", "x,y"], "deck.x__variance"),
        (["a/#.csv", "b/#.csv"], ["x,y", "u,v"], "x__variance"),
    ];
    for ((paths, names, blamed), late) in layouts.into_iter().zip([2.0, 5.0, 7.0, 0.0, 23.0]) {
        let (sandbox, mut noise) = (Sandbox::new(), normals(5));
        for day in 0..16 {
            // The deck becomes as loud as the pier always is. Each is missing for a while.
            let gain = |channel| if day >= 13 && channel == 0 { 3.0 } else { 1.0 };
            let files =
                [logged(day, 0.0, names[0], |at| gain(at) * noise()), logged(day, late, names[1], |_| 3.0 * noise())];
            for (sensor, text) in files.into_iter().enumerate().filter(|&(sensor, _)| day != 3 + 2 * sensor) {
                sandbox.write(&format!("in/{}", paths[sensor].replace('#', &day.to_string())), text);
            }
        }
        for layout in ["", "--wide"] {
            sandbox.run(&format!("extract in --window 10s --features variance {layout} -o f --overwrite"), 0);
            let summary = sandbox.json("detect f --baseline 2023-11-25 -o w --overwrite", 0);
            assert_eq!(summary["columns"].as_array().unwrap().len(), 2 * names[0].split(',').count(), "{summary}");
            // A wide table has its windows on one grid already.
            let paired = summary["monitored_rows"] == 4 * (10 + (late / 10.0 + 0.49) as usize);
            assert!(paired || layout == "--wide", "{summary}");
            let alarm = &summary["alarms"][0];
            assert!(
                alarm["ongoing"] == true && alarm["channels"].as_array().unwrap().contains(&blamed.into()),
                "{summary}"
            );
        }
    }
}

#[test]
fn sensors_that_take_turns_are_not_pooled_and_channels_named_after_their_files_are() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(6));
    for day in 0..30 {
        let (name, gain) = [("deck", if day < 24 { 1.0 } else { 3.0 }), ("pier", 3.0)][day % 2];
        sandbox.write(&format!("turns/{day}.csv"), logged(day, 0.0, name, |_| gain * noise()));
        sandbox.write(&format!("named/{day}.csv"), logged(day, 0.0, &format!("run{day}"), |_| noise()));
    }
    let [turns, named] = ["turns", "named"].map(|folder| {
        sandbox.run(&format!("extract {folder} --window 10s --features variance -o f.parquet --overwrite"), 0);
        sandbox.json("detect f.parquet --baseline 200 -o w --overwrite", 0)
    });
    assert!(turns["alarms"][0]["ongoing"] == true && turns["alarms"][0]["channels"][0] == "deck__variance", "{turns}");
    assert_eq!(named["columns"], serde_json::json!(["variance"]));
}

#[test]
fn faults_stay_out_of_the_baseline_and_are_never_good_news_after_it() {
    let run = |later: Fault, features: &str| {
        let (sandbox, mut noise) = (Sandbox::new(), normals(7));
        for day in 0..14 {
            let sample = |channel| match (day, channel, noise()) {
                (2..=4, 0, value) => (9.0 * value).clamp(-6.0, 6.0),
                (6, 1, _) => 0.0,
                (12.., 0, value) => later(value),
                (.., value) => value,
            };
            sandbox.write(&format!("in/{day}.csv"), logged(day, 0.0, "deck,pier", sample));
        }
        sandbox.run(&format!("extract in --window 20s --features {features} -o f"), 0);
        sandbox.json("detect f --baseline 55 -o w", 0)
    };
    let sound = run(|value| value, "variance");
    let expected = serde_json::json!({ "windows": 20, "missing": 0, "constant": 5, "clipped": 15, "channels": { "deck": 15, "pier": 5 } });
    assert!(
        sound["flagged_windows"] == expected && sound["finding"].as_str().unwrap().starts_with("OK, as of 2023-11-27"),
        "{sound}"
    );
    // This is as the clipped windows of the baseline were.
    let clipped = run(|value| (9.0 * value).clamp(-6.0, 6.0), "variance");
    assert!(
        clipped["alarms"][0]["ongoing"] == true && clipped["flagged_monitored_windows"]["clipped"] == 10,
        "{clipped}"
    );
    let faults: [(Fault, _); 3] = [(|_| 0.0, "stuck"), (|_| f64::NAN, "missing"), (|value| value / 300.0, "dead")];
    for (later, fault) in faults {
        let summary = run(later, "variance,band_centroid");
        let finding = summary["finding"].to_string();
        assert!(summary["status"] == "ok" && summary["alarm_rows"] == 0, "{summary}");
        assert!(
            finding.contains(&format!("deck is {fault} since 2023-11-26")) && !finding.contains("behaves as"),
            "{finding}"
        );
    }
}

#[test]
fn a_slow_channel_is_not_taken_for_a_dead_one() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(8));
    for day in 0..40 {
        let sample = |channel| if channel == 0 { noise() } else { (day % 7) as f64 };
        sandbox.write(&format!("in/{day}.csv"), logged(day, 0.0, "deck,temperature", sample));
    }
    sandbox.run("extract in --window all --features mean -o f", 0);
    let summary = sandbox.json("detect f --baseline 30 -o w", 0);
    assert!(
        summary["columns"][1] == "temperature__mean" && summary["flagged_monitored_windows"]["windows"] == 0,
        "{summary}"
    );
}
