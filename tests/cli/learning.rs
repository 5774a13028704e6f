//! `classify`, `select` and `predict`. Their agreement with scikit-learn is checked in `tests/python`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::json;

use crate::common::command::{Sandbox, csv, date, normals};

const QUICK: &str = "--param trees=20";

fn names(count: usize) -> String {
    (0..count).map(|column| format!("x{column}")).collect::<Vec<_>>().join(",")
}

fn cells(values: impl Iterator<Item = f64>) -> String {
    values.map(|value| format!("{value:.4}")).collect::<Vec<_>>().join(",")
}

/// Three classes, which x0 and x1 tell apart together.
fn planted(rows: usize, columns: usize) -> String {
    let mut noise = normals(1);
    csv(&format!("label,{}", names(columns)), rows, |row| {
        let values = (0..columns).map(|column| noise() + if column + 1 == row % 3 { 8.0 } else { 0.0 });
        format!("{},{}", ["none", "crack", "scour"][row % 3], cells(values))
    })
}

#[test]
fn pure_noise_is_reported_as_chance() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(2));
    sandbox.write(
        "t.csv",
        csv(&format!("label,{}", names(500)), 120, |row| format!("{},{}", row % 2, cells((0..500).map(|_| noise())))),
    );
    for command in ["classify", "select --model knn,svm,forest --method anova,rfe"] {
        let summary = sandbox.json(&format!("{command} t.csv {QUICK} -o out --overwrite"), 0);
        assert!(summary["finding"].as_str().unwrap().contains("not told apart"), "{summary}");
        assert!(summary["f1"].as_f64().is_none_or(|f1| f1 < 0.6) && summary["chance"]["f1"] == 0.5, "{summary}");
    }
}

#[test]
fn labels_that_differ_only_by_recording_are_chance_unless_recordings_are_split() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(3));
    let fingerprints: Vec<_> = (0..24 * 20).map(|_| 3.0 * noise()).collect();
    sandbox.write(
        "t.csv",
        csv(&format!("source,label,{}", names(20)), 480, |row| {
            format!(
                "r{},{},{}",
                row % 24,
                row % 2,
                cells(fingerprints[row % 24 * 20..][..20].iter().map(|own| own + noise()))
            )
        }),
    );
    let honest = sandbox.json(&format!("classify t.csv {QUICK} -o out"), 0);
    assert!(honest["finding"].as_str().unwrap().contains("not told apart") && honest["groups"] == "source", "{honest}");
    let table = sandbox.table("out/predictions.parquet");
    let sides: BTreeSet<_> = table.numbers("row").iter().map(|&row| row as usize % 24).zip(&table["fold"]).collect();
    assert_eq!(sides.len(), 24);
    for flattering in ["--protocol paper", "--groups none"] {
        assert_eq!(
            sandbox.json(&format!("classify t.csv --model knn {flattering} -o out --overwrite"), 0)["models"][0]["f1"],
            1.0
        );
    }
}

#[test]
fn selection_finds_the_planted_features_and_sets_idle_columns_aside() {
    let sandbox = Sandbox::new();
    let text = planted(150, 30);
    let mut lines = text.lines();
    let header = format!("{},flat,again,empty,remark", lines.next().unwrap());
    sandbox.write(
        "t.csv",
        csv(&header, 150, |_| {
            lines.next().map(|line| format!("{line},1,{},,fine", line.split(',').nth(1).unwrap())).unwrap()
        }),
    );
    let summary = sandbox.json(&format!("select t.csv --label label {QUICK} -o out"), 0);
    assert_eq!(fs::read_to_string(sandbox.path("out/features.txt")).unwrap(), "x0\nx1\n");
    assert_eq!(
        (&summary["constant_columns"][0], &summary["duplicate_columns"]["again"], &summary["stability"]),
        (&"flat".into(), &"x0".into(), &1.0.into())
    );
    assert!(
        summary["notes"][0].as_str().unwrap().contains("empty")
            && summary["notes"][1].as_str().unwrap().contains("remark")
    );
    assert_eq!(sandbox.table("out/curves.parquet")["method"].iter().collect::<BTreeSet<_>>().len(), 5);

    sandbox.write("new.csv", "x1,x0\n0,8\n8,0\n0,0\n,\n0,8\n");
    sandbox.run("predict out/model new.csv -o p.parquet", 0);
    let predictions = sandbox.table("p.parquet");
    assert_eq!(predictions["predicted"], ["crack", "scour", "none", "", "crack"]);
    assert!(predictions.numbers("probability_crack")[0] > 0.8);
}

#[test]
fn results_do_not_depend_on_the_threads_or_the_device() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", planted(90, 12).replace("crack", "none"));
    let files = |options: &str| {
        sandbox.run(&format!("select t.csv {QUICK} --folds 3 {options} -o out --overwrite"), 0);
        ["curves.parquet", "importance.parquet", "model", "report.html"]
            .map(|name| fs::read(sandbox.path("out").join(name)).unwrap())
    };
    let expected = files("--threads 1");
    assert!(files("--threads 5") == expected && files("--seed 1") != expected);
    if crate::common::has_gpu() {
        assert!(files("--device gpu") == expected);
    }
}

#[test]
fn the_chain_runs_from_recordings_to_predictions_and_refuses_other_settings() {
    let sandbox = Sandbox::new();
    sandbox.run("simulate -o archive --states healthy,softened --loss 0.3 --files 1 --sensors 2 --duration 20min", 0);
    let extract =
        |options: &str| sandbox.run(&format!("extract archive --label-from folder {options} -o f --overwrite"), 0);
    extract("--window 30s --hop 10s --band 1:30");
    let summary = sandbox.json("select f --model knn --method anova -o out", 0);
    assert!(
        summary["f1"].as_f64().unwrap() > 0.95 && summary["notes"][0].as_str().unwrap().contains("consecutive blocks"),
        "{summary}"
    );

    for layout in ["", "--wide"] {
        extract(&format!("--window 3000 --band 1:30 --features @out/features.txt {layout}"));
        sandbox.run("predict out f -o p.parquet --overwrite", 0);
        let predictions = sandbox.table("p.parquet");
        assert!(
            predictions["source"]
                .iter()
                .zip(&predictions["predicted"])
                .filter(|(source, class)| source.starts_with(*class))
                .count()
                >= 78
        );
    }
    extract("--window 60s --band 1:30");
    sandbox.refuses("predict out f -o q.parquet", 1, "--window was 3000 samples and is now 6000");
    extract("--window 30s --band 1:20");
    sandbox.refuses("predict out f -o q.parquet", 1, "--band was 1:30 and is now 1:20");

    sandbox.run("simulate -o archive/more --states healthy --files 1 --sensors 2 --rate 50", 0);
    extract("--window 30s");
    sandbox.refuses("classify f -o mixed", 1, "it mixes rates");
}

#[test]
fn a_table_of_windows_reads_the_same_in_every_form() {
    let sandbox = Sandbox::new();
    sandbox.run("simulate -o archive --states healthy,softened --files 3 --sensors 2 --duration 1min", 0);
    let predictions = |(name, options): (&str, &str)| {
        sandbox.run(
            &format!("extract archive --label-from folder --window 10s --features mel_cepstrum {options} -o {name}"),
            0,
        );
        assert_eq!(
            sandbox.json(&format!("classify {name} --model knn -o out --overwrite"), 0)["columns"]
                .as_array()
                .unwrap()
                .len(),
            24
        );
        sandbox.table("out/predictions.parquet")
    };
    let [first, rest @ ..] =
        [("f.parquet", ""), ("f.csv", ""), ("folder", ""), ("wide.csv", "--wide")].map(predictions);
    assert!(rest.iter().all(|other| *other == first));
    let mut per_fold = BTreeMap::new();
    first["fold"].iter().for_each(|fold| *per_fold.entry(fold).or_insert(0) += 1);
    assert_eq!(Vec::from_iter(per_fold.into_values()), [12; 3]);
}

#[test]
fn awkward_tables_give_a_result_or_a_message() {
    let sandbox = Sandbox::new();
    let table = planted(30, 3);
    sandbox.write("t.csv", format!("{table},1,2,3\nnone,,,\nCrack.,1,2,3\nrare,1,2,3\nsmall,9,9,\nsmall,9,9,inf\n"));
    let notes = sandbox.json(&format!("classify t.csv --label LABEL {QUICK} -o out"), 0)["notes"].to_string();
    assert!(
        notes.contains("no label or no values: 2 rows") && notes.contains("each of the 5 folds: rare, small"),
        "{notes}"
    );
    assert!(notes.contains("`Crack.` as `crack`"), "{notes}");
    sandbox.write("bad.csv", "source,label,a,b\nr,x,about 3,1\nr,x,2,1\ns,y,2,1\ns,y,2,1\n");
    sandbox.refuses("classify bad.csv -o a", 1, "line 2: `about 3` in the column `a`");
    sandbox.run(&format!("select t.csv {QUICK} --protocol paper -o chosen"), 0);
    sandbox.refuses("classify t.csv -o out", 1, "--overwrite");
    sandbox.refuses("classify t.csv --label state -o a", 1, "no column `state`; it has label, x0");
    sandbox.refuses("classify t.csv --label x0 -o a", 1, "too many for classes");
    sandbox.refuses("classify t.csv --columns label -o a", 1, "holds no numbers");
    sandbox.refuses("classify t.csv --param k=0 -o a", 2, "a number from 1 to 1000");
    sandbox.refuses("classify t.csv --param neighbours=3 -o a", 2, "with a name of k, weights");
    sandbox.refuses("predict t.csv t.csv -o p.csv", 1, "not a spanwise model");
    sandbox.write("one.csv", table.replace("crack", "none").replace("scour", "none"));
    sandbox.refuses("classify one.csv -o a", 1, "only one class");
    sandbox.write("two.csv", "label,x\na,1\nb,2\n");
    sandbox.refuses("classify two.csv -o a", 1, "too few rows");
    assert!(!sandbox.path("a").exists());
}

#[test]
fn a_saved_index_is_no_feature() {
    let sandbox = Sandbox::new();
    for header in [",label,x", "Unnamed: 0,label,x"] {
        sandbox.write("t.csv", csv(header, 40, |row| format!("{},{},{}", row * 7, row / 20, row % 3)));
        assert_eq!(sandbox.json("classify t.csv --model bayes -o out --overwrite", 0)["columns"], json!(["x"]));
    }
}

#[test]
fn accents_and_remarks_over_several_lines_change_no_result() {
    let (sandbox, clean) = (Sandbox::new(), planted(3000, 3).replace("scour", "\u{e9}rosion"));
    let saved = clean.replacen('\u{e9}', "e\u{301}", 9).replace('\n', ",\"seen on\nMonday\"\n");
    let scores = [clean, saved].map(|text| {
        sandbox.write("t.csv", text);
        let summary = sandbox.json("classify t.csv --model bayes -o out --overwrite", 0);
        assert_eq!(summary["classes"]["\u{e9}rosion"], 1000);
        sandbox.table("out/scores.parquet")
    });
    assert_eq!(scores[0], scores[1]);
}

#[test]
fn of_thousands_of_columns_the_likeliest_are_clustered() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(9));
    sandbox.write(
        "t.csv",
        csv(&format!("label,{}", names(2200)), 40, |row| {
            let values = (0..2200).map(|column| noise() + if column == 2199 { 50.0 * (row % 2) as f64 } else { 0.0 });
            format!("{},{}", row % 2, cells(values))
        }),
    );
    let summary = sandbox.json("select t.csv --model bayes --method cluster --folds 2 -o out", 0);
    assert_eq!(summary["features"], json!(["x2199"]));
    assert!(summary["notes"].to_string().contains("Only the 2,048 columns"), "{summary}");
}

/// A minute at 10 Hz of `deck`, which vibrates by `gain`, and of `pier`. `fault` changes a sample of a channel.
fn bridge(seed: u64, gain: f64, fault: impl Fn(usize, usize, f64) -> f64) -> String {
    let mut noise = normals(seed);
    csv("time,deck,pier\ns,g,g", 600, |i| {
        format!("{:.1},{},{}", i as f64 / 10.0, fault(i, 0, gain * noise()), fault(i, 1, noise()))
    })
}

fn two_states(sandbox: &Sandbox, folder: &str, files: u64, fault: impl Fn(u64, usize, usize, f64) -> f64) {
    for file in 0..2 * files {
        let (state, gain) = if file < files { ("healthy", 1.0) } else { ("loose", 3.0) };
        let text = bridge(file + 100 * files, gain, |i, channel, value| fault(file, i, channel, value));
        sandbox.write(&format!("{folder}/{state}/{file}.csv"), text);
    }
}

#[test]
fn recordings_are_extracted_as_the_models_table_was_and_get_a_verdict_and_a_score() {
    let sandbox = Sandbox::new();
    two_states(&sandbox, "old", 5, |_, _, _, value| value);
    two_states(&sandbox, "new", 2, |_, i, _, value| if i == 70 { f64::NAN } else { value });
    sandbox.rename("new/loose/3.csv", "new/healthy/3.csv");
    for layout in ["", "--wide"] {
        let flags =
            format!("--window 30s --hop 10s --band 0.5:4.5 --fill-gaps 2 --label-from folder --overwrite {layout}");
        sandbox.run(&format!("extract old {flags} -o f.parquet"), 0);
        sandbox.run(&format!("extract new {flags} -o g.parquet"), 0);
        sandbox.run("classify f.parquet --model lda -o m --overwrite", 0);
        let of_table = sandbox.json("predict m g.parquet -o t.parquet --overwrite", 0);
        let direct = sandbox.json("predict m new --label-from folder -o p.parquet --verdicts v.parquet --overwrite", 0);
        assert_eq!((sandbox.table("p.parquet"), &direct["scores"]), (sandbox.table("t.parquet"), &of_table["scores"]));
        assert_eq!(sandbox.table("v.parquet")["verdict"], ["healthy", "healthy", "loose", "loose"]);
        assert_eq!([&direct["scores"]["accuracy"], &direct["verdict_accuracy"], &direct["rows"]], [0.75, 0.75, 16.0]);
    }
    let several = sandbox.json("predict m new/healthy/[01].csv new/loose -o q.csv", 0);
    assert_eq!((&several["scores"], &several["verdicts"][2]["verdict"]), (&json!(null), &json!("loose")));
    assert!(
        sandbox.run("predict m new/loose/2.csv -o one.csv", 0).0.starts_with("The verdict on 1 recording: 1 loose.")
    );
    let alone = sandbox.json("predict m new/loose --channels deck -o alone.csv", 0);
    assert_eq!([&alone["verdicts"][0]["verdict"], &alone["verdicts"][0]["flags"]], ["loose", "missing"]);
    sandbox.write("new/bad.npy", "no array");
    sandbox.refuses("predict m new -o q.csv --overwrite", 3, "bad.npy");
    sandbox.refuses("predict m new g.parquet -o r.csv", 1, "give one table, or only recordings");
    sandbox.refuses("predict m g.parquet --label-from folder -o r.csv", 2, "is read as a table");
    sandbox.refuses("predict m new -o new/loose/2.csv --overwrite", 1, "not a table of predictions");
    sandbox.refuses("predict m new -o r.csv --verdicts r.csv", 2, "another file");
    sandbox.write("si.csv", bridge(1, 1.0, |_, _, value| value).replace("s,g,g", "s,m/s2,m/s2"));
    sandbox.refuses("predict m si.csv -o r.csv", 1, "the model learned it in g");

    sandbox.run("extract old --window 30s --label-from folder -o f.csv", 0);
    sandbox.run("classify f.csv --model lda -o m --overwrite", 0);
    sandbox.refuses("predict m new -o r.csv", 1, "does not record its --band");
}

#[test]
fn faulty_windows_are_not_learned_from_and_get_no_verdict() {
    let sandbox = Sandbox::new();
    // The pier's sensor is dead throughout, and the deck's clips in one healthy window.
    two_states(&sandbox, "a", 5, |file, i, channel, value| match channel {
        1 => 0.0,
        _ if file == 0 && i < 100 => (40.0 * value).clamp(-20.0, 20.0),
        _ => value,
    });
    for layout in ["", "--wide"] {
        sandbox.run(
            &format!("extract a --window 10s --features variance,max --label-from folder {layout} -o f --overwrite"),
            0,
        );
        let summary = sandbox.json("classify f --model lda -o m --overwrite", 0);
        let expected =
            json!({ "windows": 60, "missing": 0, "constant": 60, "clipped": 1, "channels": { "deck": 1, "pier": 60 } });
        assert_eq!(summary["flagged_windows"], expected, "{layout}");
        assert_eq!((&summary["rows"], &summary["columns"]), (&json!(59), &json!(["deck__variance", "deck__max"])));
    }
    let chosen = sandbox.json("select f --columns max --model lda -o chosen", 0);
    assert_eq!([&chosen["descriptions"][0]["quantity"], &chosen["descriptions"][0]["unit"]], ["max", "g"]);
    assert_eq!(sandbox.json("classify f --model lda --keep-flagged -o kept", 0)["rows"], 60);

    sandbox.write("new/clipped.csv", bridge(1, 9.0, |_, _, value| value.clamp(-1.0, 1.0)));
    sandbox.write("new/dead.csv", bridge(2, 0.0, |_, _, value| value));
    sandbox.write("new/dying.csv", bridge(3, 3.0, |i, _, value| if i < 100 { value } else { 0.0 }));
    let summary = sandbox.json("predict m new -o p.parquet", 0);
    let verdicts = Vec::from_iter(summary["verdicts"].as_array().unwrap().iter().map(|own| own["verdict"].as_str()));
    assert_eq!(verdicts, [None, None, Some("loose")], "{summary}");
    assert_eq!(sandbox.table("p.parquet").counts("flags"), [("", 1), ("clipped", 6), ("constant", 11)]);
}

#[test]
fn a_sensor_that_is_dead_in_one_state_does_not_give_that_state_away() {
    let sandbox = Sandbox::new();
    for file in 0..12 {
        let text = bridge(file, 1.0, |_, channel, value| if channel == 1 && file % 2 == 1 { 0.0 } else { value });
        sandbox.write(&format!("a/{}/{file}.csv", file % 2), text);
    }
    sandbox.run("extract a --window 10s --features variance,max --label-from folder -o f", 0);
    let summary = sandbox.json(&format!("classify f {QUICK} -o m"), 0);
    assert!(summary["finding"].as_str().unwrap().contains("not told apart"), "{summary}");
    assert_eq!(summary["columns"], json!(["deck__variance", "deck__max"]));
}

#[test]
fn selection_ranks_the_sensors_and_names_frequencies() {
    let sandbox = Sandbox::new();
    // Only the pier tells the states apart, by a tone of 2.5 Hz.
    for file in 0..10 {
        let tone = |i: usize, channel| if channel == 1 && file < 5 { [0.0, 2.0, 0.0, -2.0][i % 4] } else { 0.0 };
        sandbox.write(
            &format!("a/{}/{file}.csv", file / 5),
            bridge(file, 1.0, |i, channel, value| value + tone(i, channel)),
        );
    }
    sandbox.run("extract a --window 20s --features spectrogram_mean_coefficient --label-from folder -o f", 0);
    let summary = sandbox.json("select f --model lda -o out", 0);
    let (sensors, chosen) = (sandbox.table("out/sensors.parquet"), &summary["descriptions"][0]);
    assert_eq!((&sensors["sensor"], &summary["sensors"][0]["f1"]), (&vec!["pier".into(), "deck".into()], &json!(1.0)));
    assert!(sensors.numbers("f1")[1] < 0.8 && sensors.numbers("importance")[0] > 0.7, "{summary}");
    assert!(chosen["channel"] == "pier" && (chosen["frequency"].as_f64().unwrap() - 2.5).abs() < 0.2, "{chosen}");
}

#[test]
fn a_model_of_coupling_keeps_its_references_and_ranks_both_sensors_of_a_pair() {
    let sandbox = Sandbox::new();
    // In one state `b` moves with `a`. The other two never do.
    let recording = |file: u64, header: &str| {
        let mut noise = normals(file);
        csv(&format!("time,{header}"), 4096, |i| {
            let [a, own, c, d, e] = [0; 5].map(|_| noise());
            let b = if file % 2 == 1 { 0.6 * a + 0.8 * own } else { own };
            let samples = header.split(',').map(|name| [a, b, c, d, e][usize::from(name.as_bytes()[0] - b'a')]);
            format!("{i},{}", cells(samples))
        })
    };
    (0..10).for_each(|file| sandbox.write(&format!("old/{}/{file}.csv", file % 2), recording(file, "a,b,c,d")));
    sandbox.run("extract old --set coupling --reference a,c --window 1024 --label-from folder -o f", 0);
    let summary = sandbox.json("select f --model lda --method anova -o chosen", 0);
    let best = BTreeSet::from_iter(sandbox.table("chosen/sensors.parquet")["sensor"][..2].to_vec());
    assert_eq!(
        (best, &summary["descriptions"][0]["sensors"]),
        (["a", "b"].map(String::from).into(), &json!(["a", "b"]))
    );

    sandbox.run("classify f --model lda -o m", 0);
    sandbox.write("new/0/same.csv", recording(20, "a,b,c,d"));
    sandbox.write("new/1/turned.csv", recording(21, "d,c,b,a"));
    for input in ["new", "new/1"] {
        let found = sandbox.json(&format!("predict m {input} --label-from folder -o p.csv --overwrite"), 0);
        assert_eq!([&found["scores"]["f1"], &found["flagged_windows"]["windows"]], [1.0, 0.0], "{found}");
    }
    sandbox.write("more.csv", recording(22, "a,b,c,d,e"));
    sandbox.refuses("predict m more.csv -o q.csv", 1, "--channels were a, b, c, d and are now a, b, c, d, e");
    sandbox.run("predict m more.csv --channels [a-d] -o q.csv", 0);
}

/// Two states of twelve daily recordings each. `x0` drifts by `slope` a day, and `x1` steps with the state.
fn consecutive_states(slope: f64, step: f64, state_of_day: fn(usize) -> usize) -> String {
    let mut noise = normals(8);
    csv("time,source,label,x0,x1", 240, |row| {
        let (day, state) = (row / 10, state_of_day(row / 10));
        let values = cells([slope * day as f64 + noise(), step * state as f64 + noise()].into_iter());
        format!("{} 0{}:00,r{day},{},{values}", date(day), row % 10, ["before", "after"][state])
    })
}

#[test]
fn a_drift_is_not_taken_for_damage_and_damage_not_for_a_drift() {
    let sandbox = Sandbox::new();
    for command in ["classify --model lda", "select --model lda --method anova"] {
        let study = |text: String| {
            sandbox.write("t.csv", text);
            let summary = sandbox.json(&format!("{command} t.csv -o out --overwrite"), 0);
            (summary["drift_f1"].as_f64(), summary["finding"].as_str().unwrap().to_owned())
        };
        let (drift, finding) = study(consecutive_states(0.6, 0.0, |day| day / 12));
        assert!(drift.unwrap() > 0.8 && finding.starts_with("The score may come from the weather"), "{finding}");
        let (drift, finding) = study(consecutive_states(0.0, 5.0, |day| day / 12));
        assert!(drift.unwrap() < 0.65 && finding.contains("tells the 2 states apart"), "{finding}");
        let (drift, finding) = study(consecutive_states(0.6, 5.0, |day| day % 2));
        assert!(drift.is_none() && !finding.contains("weather"), "{finding}");
    }
}
