//! `modes` and `track` on the simulated bridge, whose truth comes from the beam's own equations.

use serde_json::Value;

use crate::common::command::{Sandbox, csv, normals};

fn truths(sandbox: &Sandbox, archive: &str) -> Vec<Value> {
    serde_json::from_slice(&sandbox.read(&format!("{archive}/truth.json"))).unwrap()
}

fn floats(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|value| value.as_f64().unwrap_or(f64::NAN)).collect()
}

fn text(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8(sandbox.read(name)).unwrap()
}

#[test]
fn the_chain_finds_the_simulated_modes_and_then_a_crack() {
    let sandbox = Sandbox::new();
    sandbox.run("simulate -o archive --states healthy,healthy,midspan_crack --files 25 --loss 0.02 --duration 5min", 0);
    for shard in ["2/3", "0/3", "1/3"] {
        sandbox.run(&format!("modes archive --label-from folder --shard {shard} -o modes"), 0);
    }
    assert_eq!(sandbox.json("modes archive --label-from folder -o modes", 0)["unchanged_files"], 75);
    let summary = sandbox.json("track modes --sensors archive/sensors.csv -o tracks", 0);
    assert_eq!(summary["modes"].as_array().unwrap().len(), 5, "{summary}");
    assert!(text(&sandbox, "tracks/report.html").contains("x (m)"));

    let (truths, table) = (truths(&sandbox, "archive"), sandbox.table("tracks/frequencies.parquet"));
    assert!(truths.iter().map(|truth| truth["source"].as_str().unwrap()).eq(&table["source"]));
    assert_eq!(table.counts("label"), [("healthy", 50), ("midspan_crack", 25)]);
    let shapes = sandbox.table("tracks/tracks.parquet");
    for mode in 0..5 {
        let found = table.numbers(&format!("mode_{}", mode + 1));
        let is_right =
            |(found, truth): &(&f64, &Value)| (*found / floats(&truth["frequencies"])[mode] - 1.0).abs() < 0.005;
        assert!(found.iter().zip(&truths).filter(is_right).count() >= 72, "{found:?}");
        let damping = summary["modes"][mode]["damping"].as_f64().unwrap();
        assert!((damping / floats(&truths[0]["damping"])[mode] - 1.0).abs() < 0.05, "{summary}");
        let (shape, exact) =
            (floats(&serde_json::from_str(&shapes["shape_real"][mode]).unwrap()), floats(&truths[0]["shapes"][mode]));
        let product: f64 = shape.iter().zip(&exact).map(|(a, b)| a * b).sum();
        assert!(product.powi(2) > 0.999 * exact.iter().map(|entry| entry * entry).sum::<f64>());
    }

    let (stdout, _) = sandbox.run("detect tracks --baseline 45 -o watch", 0);
    assert!(stdout.contains("Alarm, as of 2024-04-04"), "{stdout}");
    sandbox.refuses("detect modes --baseline 45 -o other", 1, "run `track` on it");
    sandbox.refuses("detect tracks --baseline 45 -o tracks --overwrite", 2, "is an input");
    sandbox.refuses("track tracks -o other", 1, "takes what `modes` wrote");
    sandbox.refuses("track modes --from watch/model -o other", 1, "it is a detector");
}

#[test]
fn nights_of_a_growing_archive_keep_their_names() {
    let sandbox = Sandbox::new();
    sandbox.run("simulate -o all --states healthy --files 12 --duration 3min --interval 1d", 0);
    let sources: Vec<_> =
        truths(&sandbox, "all").iter().map(|truth| truth["source"].as_str().unwrap().to_owned()).collect();
    // The eighth file comes last.
    for (night, files) in [&[0, 1, 2, 3, 4][..], &[5, 6], &[8, 9, 10], &[11, 7]].into_iter().enumerate() {
        files.iter().for_each(|&file| {
            sandbox.write(&format!("archive/{}", sources[file]), sandbox.read(&format!("all/{}", sources[file])))
        });
        assert_eq!(sandbox.json("modes archive -o modes", 0)["files"], files.len());
        sandbox.run(
            if night == 0 { "track modes -o tracks" } else { "track modes --from tracks -o tracks --overwrite" },
            0,
        );
    }
    sandbox.run("modes all -o all.csv", 0);
    sandbox.run("track all.csv -o at_once", 0);
    assert_eq!(sandbox.table("tracks/frequencies.parquet").rows(), sandbox.table("at_once/frequencies.parquet").rows());
    sandbox.run("modes all -o all.csv --overwrite --band 1:20", 0);
    sandbox.refuses("modes archive --band 1:20 -o modes", 1, "--band was not set");
    sandbox.refuses("detect all.csv --baseline 5 -o other", 1, "run `track` on it");
}

#[test]
fn a_small_run_prints_its_modes_and_draws_them() {
    let sandbox = Sandbox::new();
    sandbox.run("simulate -o archive --states healthy --files 1 --duration 4min --format csv", 0);
    let truth = &truths(&sandbox, "archive")[0];
    let whole = text(&sandbox, &format!("archive/{}", truth["source"].as_str().unwrap()));
    // One sensor is dead, and the logger has dropped some rows.
    let kept = whole.lines().skip(1).enumerate().filter(|(row, _)| !(9000..9030).contains(row));
    let lines: String = kept.map(|(_, line)| format!("{line},0\n")).collect();
    sandbox.write("deck.csv", format!("time,a,\"b, <i>\",c,d,dead\n{lines}"));

    let (stdout, _) = sandbox.run("modes deck.csv --report deck.html -o deck_modes.csv", 0);
    assert!(stdout.starts_with("deck.csv, from sample 0\n") && stdout.matches('±').count() == 10, "{stdout}");
    let page = text(&sandbox, "deck.html");
    for part in
        ["Found 5 modes", "Singular values", "Stabilisation diagram", "MAC matrix", "b, &lt;i&gt;", "missing: dead."]
    {
        assert!(page.contains(part), "{part}");
    }
    assert!(!page.contains("<i>") && !page.contains("NaN"));
    assert_eq!(sandbox.json("track deck_modes.csv -o tracks", 0)["channels"][1], "b, <i>");

    let summary = sandbox.json("modes deck.csv -o deck.parquet", 0);
    let table = sandbox.table("deck.parquet");
    assert_eq!((table.counts("flags"), table.counts("samples")), (vec![("constant,filled", 5)], vec![("24000", 5)]));
    for (place, exact) in floats(&truth["frequencies"]).into_iter().enumerate() {
        assert!((summary["modes"][0]["modes"][place]["frequency"].as_f64().unwrap() / exact - 1.0).abs() < 0.005);
    }

    sandbox.write("mine.html", "my own page");
    sandbox.write("elsewhere.csv", "channel;x\npier;1,5\n");
    for (options, status, message) in [
        ("--window 1s", 1, "at least 250 samples, which is 2.50 s"),
        ("--window 100", 2, "at least 250 samples"),
        ("--window 10min", 1, "no window fits"),
        ("--band 0:0.25", 1, "needs at least 40000 samples"),
        ("--report deck.html", 1, "--overwrite"),
        ("--report mine.html --overwrite", 1, "not a report that spanwise wrote"),
        ("--report new/page.html", 1, "must lie outside"),
        ("--sensors elsewhere.csv", 2, "--report"),
        ("--sensors elsewhere.csv --report other.html", 1, "lists none of the channels"),
    ] {
        sandbox.refuses(&format!("modes deck.csv {options} -o new"), status, message);
    }
}

#[test]
fn sensors_with_a_file_each_are_one_station() {
    let sandbox = Sandbox::new();
    sandbox.run("simulate -o archive --states healthy --files 3 --duration 3min --sensors 3 --format csv", 0);
    for (hour, truth) in truths(&sandbox, "archive").iter().enumerate() {
        let whole = text(&sandbox, &format!("archive/{}", truth["source"].as_str().unwrap()));
        // The third sensor has no file in the second hour.
        for sensor in (1..=3).filter(|&sensor| (hour, sensor) != (1, 3)) {
            let cells = whole.lines().map(|line| Vec::from_iter(line.split(',')));
            let lines: String = cells.map(|cells| format!("{},{}\n", cells[0], cells[sensor])).collect();
            sandbox.write(&format!("station/{sensor}_{hour}.csv"), lines);
        }
    }
    sandbox.run("modes station --band 1:10 --report station.html -o modes", 0);
    assert!(text(&sandbox, "station.html").contains("acc_3"));
    sandbox.run("track modes -o tracks", 0);
    let shapes = sandbox.table("tracks/shapes.parquet");
    assert_eq!(shapes.numbers("row"), [0.0, 0.0, 1.0, 1.0, 2.0, 2.0]);
    let is_dead = shapes["shape_real"].iter().map(|shape| shape.ends_with(", ]"));
    assert_eq!(Vec::from_iter(is_dead), [false, false, true, true, false, false]);
}

#[test]
fn a_window_with_no_mode_has_one_row() {
    let (sandbox, mut normal) = (Sandbox::new(), normals(1));
    sandbox.write("noise.csv", csv("a,b", 12_000, |_| format!("{},{}", normal(), normal())));
    sandbox.run("modes noise.csv --rate 100 --window 1min --report noise.html -o modes.parquet", 0);
    let table = sandbox.table("modes.parquet");
    assert_eq!((table.numbers("start_sample"), table.counts("frequency")), (vec![0.0, 6000.0], vec![("", 2)]));
    assert!(text(&sandbox, "noise.html").contains("No mode stands out"));
    let summary = sandbox.json("track modes.parquet -o tracks", 0);
    assert_eq!(
        (&summary["empty_windows"], &summary["finding"]),
        (&2.into(), &"No mode was seen regularly in 2 windows.".into())
    );
    sandbox.refuses("track noise.csv -o other", 1, "noise.csv");
}

#[test]
fn the_tables_of_a_simulation_are_no_recordings() {
    let sandbox = Sandbox::new();
    let simulate = "simulate -o archive --states healthy --files 2 --duration 10s --sensors 2 --overwrite";
    sandbox.run(simulate, 0);
    sandbox.run(simulate, 0);
    assert_eq!(
        text(&sandbox, "archive/sensors.csv"),
        "channel,x,y,z,direction\nacc_1,12.0000,0,0,z\nacc_2,32.0000,0,0,z\n"
    );
    let temperature = truths(&sandbox, "archive")[1]["temperature"].as_f64().unwrap();
    assert!(text(&sandbox, "archive/weather.csv").ends_with(&format!("\n2024-04-01T01:00:00,{temperature:.4}\n")));
    let summary = sandbox.extract("archive --window all --features mean").0;
    assert_eq!((&summary["files"], &summary["stray_files"]), (&2.into(), &3.into()));

    sandbox.write("archive/weather.csv", "time,wind\n");
    sandbox.refuses(simulate, 1, "not a part of the earlier simulation");
}
