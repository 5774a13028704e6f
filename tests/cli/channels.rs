//! No channel vanishes in silence, and each keeps its name and its unit.

use crate::common::command::{Sandbox, csv, normals};

const READ: &str = "a.csv --rate 1 --window 10 --features mean";

#[test]
fn a_loggers_word_for_a_failed_sample_is_a_missing_sample_wherever_it_stands() {
    let sandbox = Sandbox::new();
    for (word, failed) in [("OVER", 0..20_000), ("ERR", 15_000..15_010), ("+OVER", 0..30_000), ("*****", 0..10)] {
        for timed in [true, false] {
            let time = |text: String| if timed { text + "," } else { String::new() };
            let cell = |i| if failed.contains(&i) { word } else { "1.5" };
            sandbox.write(
                "a.csv",
                csv(&(time("time".into()) + "x,y"), 30_000, |i| format!("{}{},2.5", time(i.to_string()), cell(i))),
            );
            let (summary, table) = sandbox.extract(READ);
            assert_eq!(table.counts("channel"), [("x", 3000), ("y", 3000)], "{word}");
            assert_eq!(table.numbers("missing_samples").iter().sum::<f64>(), failed.len() as f64, "{word}");
            assert!(
                summary["notices"][0].as_str().unwrap().contains(&format!("`x`, text such as `{word}`")),
                "{summary}"
            );
        }
    }
}

#[test]
fn a_dead_sensor_keeps_its_rows_and_a_column_of_text_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", csv("time,error,dead,gate,comment", 20, |i| format!("{i},0.5,,shut,")));
    let (summary, table) = sandbox.extract(READ);
    assert_eq!(
        (table.counts("channel"), table.counts("flags")),
        (vec![("dead", 2), ("error", 2)], vec![("constant", 2), ("missing", 2)])
    );
    assert_eq!(
        summary["notices"],
        serde_json::json!(["a.csv: `gate` is not read as a channel, because it holds text such as `shut`"])
    );
    sandbox.refuses(&format!("extract {READ} --channels gate -o f"), 1, "because it holds text");
    assert!(sandbox.run("info a.csv", 0).0.contains("`gate` is not read"));
}

#[test]
fn a_file_that_is_being_written_gives_its_whole_lines_wherever_it_is_cut() {
    let (sandbox, mut normal) = (Sandbox::new(), normals(3));
    let text = csv("time,x,y", 20, |i| format!("2024-01-01 00:00:{i:02},{:.4},{:.6}e-05", normal(), normal()));
    let last = text.trim_end().rfind('\n').unwrap() + 1;
    for end in last..=text.len() {
        sandbox.write("a.csv", &text[..end]);
        let summary = sandbox.json("info a.csv", 0);
        assert_eq!(
            summary["files"][0]["recordings"][0]["samples"],
            if end + 1 < text.len() { 19 } else { 20 },
            "{}",
            &text[last..end]
        );
    }
}

#[test]
fn a_csv_of_features_is_read_back_as_its_parquet_is() {
    let (sandbox, mut normal) = (Sandbox::new(), normals(4));
    for (file, label) in ["#1", "-2 mm", "NA", "'=x"].into_iter().cycle().take(12).enumerate() {
        let header = "+X,-X,NA,'+Y,@z,%";
        sandbox.write(
            &format!("a/{label}/{file}.csv"),
            csv(&format!("t,{header}"), 20, |i| format!("{i},{}", [0; 6].map(|_| normal().to_string()).join(","))),
        );
    }
    for wide in ["", "--wide"] {
        let [from_csv, from_parquet] = ["f.csv", "f.parquet"].map(|table| {
            sandbox.run(
                &format!("extract a --window 10 --features mean --label-from folder {wide} -o {table} --overwrite"),
                0,
            );
            let summary = sandbox.json(&format!("classify {table} --model bayes -o m --overwrite"), 0);
            sandbox.run(&format!("predict m {table} -o p.parquet --overwrite"), 0);
            (summary["columns"].clone(), sandbox.table("p.parquet"))
        });
        assert_eq!(from_csv, from_parquet);
        assert_eq!((&from_csv.0[0], from_csv.1["source"].len()), (&"+X__mean".into(), 24));
    }
}

fn with_unit(header: &str, seed: u64) -> String {
    let mut normal = normals(seed);
    csv(header, 400, |i| format!("{i},{}", normal()))
}

#[test]
fn a_channel_in_two_units_is_refused_with_both_named() {
    for [first, alike, other] in [
        ["time,acc\ns,m/s2", "time,acc\ns,m/s²", "time,acc\ns,g"],
        ["time,acc [m/s2]", "time,acc [m/s^2]", "time,acc [g]"],
    ] {
        let (sandbox, sweep) = (Sandbox::new(), "extract a --window 10 --features mean -o f");
        sandbox.write("a/1.csv", with_unit(first, 1));
        sandbox.run(sweep, 0);
        sandbox.write("a/2.csv", with_unit(alike, 2));
        sandbox.write("a/3.csv", with_unit(other, 3));
        sandbox.refuses(sweep, 3, "3.csv: its channel `acc` is in g, but the table has it in m/s");
        assert_eq!(sandbox.table("f").counts("source"), [("1.csv", 40), ("2.csv", 40)]);
    }
}

#[test]
fn a_model_refuses_another_unit_in_features_and_in_plain_tables() {
    let sandbox = Sandbox::new();
    for (name, unit) in [("g", "g"), ("si", "m/s2")] {
        sandbox.write(&format!("{name}.csv"), with_unit(&format!("time,acc\ns,{unit}"), 1));
        sandbox.run(&format!("extract {name}.csv --window 10 --features mean,max -o {name}.parquet"), 0);
    }
    for kind in ["csv", "parquet"] {
        sandbox.run(&format!("detect g.{kind} --baseline 30 -o w --overwrite"), 0);
        sandbox.run(&format!("detect g.{kind} --from w -o w --overwrite"), 0);
        sandbox.refuses(
            &format!("detect si.{kind} --from w -o v"),
            1,
            "`acc` is in m/s2, but the model learned it in g",
        );
    }
}

#[test]
fn sensors_whose_files_start_apart_are_never_pooled() {
    for (starts, hop) in [([0, 2, 1], ""), ([0, 3, 7], ""), ([5, 0, 9], ""), ([0, 3, 7], "--hop 2s")] {
        let (sandbox, mut normal) = (Sandbox::new(), normals(3));
        for (name, start, scale) in [("a", starts[0], 1.0), ("b", starts[1], 3.0), ("c", starts[2], 9.0)] {
            // The quietest sensor becomes as loud as another one always is.
            let line = |i: usize| {
                let gain = if name == "a" && i >= 16_000 { 3.0 } else { scale };
                format!("{:.1},{}", 1.7e9 + f64::from(start) + i as f64 / 10.0, gain * normal())
            };
            sandbox.write(&format!("in/{name}.csv"), csv(&format!("time,{name}"), 20_000, line));
        }
        let extracted = sandbox.extract(&format!("in --window 10s {hop} --features min,max")).1["channel"].len();
        sandbox.run(&format!("extract in --window 10s {hop} --features min,max -o f"), 0);
        sandbox.run(&format!("detect f --baseline {}rows -o w", extracted / 5), 0);
        let alarms = &sandbox.table("w/novelty.parquet")["alarm"];
        let watched = extracted / 3 - extracted / 5;
        assert!((watched..watched + 6).contains(&alarms.len()), "{starts:?}: {}", alarms.len());
        assert_eq!([&alarms[alarms.len() / 4], &alarms[alarms.len() * 9 / 10]], ["false", "true"]);
    }
}
