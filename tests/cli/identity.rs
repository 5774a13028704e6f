//! A recording is known by what it holds, and its rows go only when others take their place.

use std::fs;

use crate::common::command::{Sandbox, csv, parquet_files, recording};

const SWEEP: &str = "extract a --window 10 --features min --label-from folder -o out";

fn swept(files: &[(&str, String)]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| sandbox.write_text(name, text));
    sandbox.run(SWEEP, 0);
    sandbox
}

#[test]
fn a_logger_with_no_clock_reuses_a_name_a_size_and_a_date() {
    let sandbox = swept(&[("a/REC0.csv", recording(0, 100, 30))]);
    let modified = sandbox.path("a/REC0.csv").metadata().unwrap().modified().unwrap();
    sandbox.write("b/REC0.csv", recording(0, 200, 30));
    fs::File::options().append(true).open(sandbox.path("b/REC0.csv")).unwrap().set_modified(modified).unwrap();
    sandbox.refuses(&SWEEP.replace(" a ", " b "), 0, "both are kept");
    assert_eq!(sandbox.table("out").counts("source"), [("REC0.csv", 3), ("REC0.csv#2", 3)]);
    assert_eq!(sandbox.json(SWEEP, 0)["unchanged_files"], 1);
}

#[test]
fn a_corrected_file_replaces_its_rows_unless_it_lacks_some_of_their_time_or_channels() {
    let first = recording(1, 100, 30);
    let wild_stamp = recording(2, 200, 30).replacen("time,x\n", "time,x\n2000-01-01 00:00:00,0\n", 1);
    for (second, sources) in [
        (recording(1, 200, 30), 1),
        (recording(1, 200, 40), 1),
        (recording(1, 200, 29), 2),
        (recording(1, 200, 30).replace("time,x", "time,y"), 2),
        (wild_stamp, 2),
    ] {
        let sandbox = swept(&[("a/1.csv", first.clone())]);
        sandbox.write("a/1.csv", &second);
        let summary = sandbox.json(SWEEP, 0);
        assert_eq!(sandbox.table("out").counts("source").len(), sources, "{second}");
        assert_eq!(summary["replaced_rows"], if sources == 1 { 3 } else { 0 });
    }
}

#[test]
fn two_loggers_with_one_name_and_one_span_are_both_kept() {
    let sandbox = swept(&[("a/1.csv", recording(1, 100, 30))]);
    sandbox.remove("a/1.csv");
    sandbox.write("b/1.csv", recording(1, 200, 30));
    sandbox.run(&SWEEP.replace(" a ", " b "), 0);
    assert_eq!(sandbox.table("out").counts("label"), [("a", 3), ("b", 3)]);
}

#[test]
fn a_dated_copy_counts_once_and_takes_over_when_its_original_goes() {
    let text = recording(1, 100, 30);
    let sandbox = swept(&[("a/new/1.csv", text.clone()), ("a/old/1.csv.gz", text)]);
    assert_eq!(sandbox.extract("a --window 10 --features min").0["duplicate_files"], 1);
    assert_eq!(sandbox.table("out").counts("label"), [("new", 3)]);
    assert_eq!(sandbox.json(SWEEP, 0)["unchanged_files"], 2);
    sandbox.remove("a/new/1.csv");
    sandbox.run(SWEEP, 0);
    assert_eq!(sandbox.table("out").counts("label"), [("old", 3)]);
}

#[test]
fn copies_in_different_shards_count_once() {
    let sandbox = Sandbox::new();
    (0..12).for_each(|copy| sandbox.write(&format!("a/{copy}.csv"), recording(1, 100, 30)));
    let start = |shard| sandbox.command(&format!("{SWEEP} --shard {shard}/4")).output().unwrap();
    std::thread::scope(|scope| {
        (0..4).for_each(|shard| _ = scope.spawn(move || assert!(start(shard).status.success())))
    });
    assert_eq!(sandbox.table("out")["source"].len(), 3);
}

#[test]
fn undated_twins_are_two_recordings_until_one_name_has_gone() {
    let dead = csv("time,x", 30, |i| format!("{i},0"));
    let sandbox = swept(&[("a/1.csv", dead.clone()), ("a/2.csv", dead)]);
    sandbox.rename("a/1.csv", "a/3.csv");
    sandbox.run(SWEEP, 0);
    assert_eq!(sandbox.table("out").counts("source"), [("2.csv", 3), ("3.csv", 3)]);
}

#[test]
fn an_undated_file_goes_on_from_a_last_number_that_was_half_written() {
    let text = csv("x", 40, |i| format!("{}", (i as f64).sqrt()));
    let sandbox = Sandbox::new();
    for (end, rows) in [(text.find("5.38516").unwrap() + 4, 3), (text.len(), 4)] {
        sandbox.write("a/1.csv", &text[..end]);
        sandbox.run(&format!("{SWEEP} --rate 1"), 0);
        assert_eq!(sandbox.table("out").counts("source"), [("1.csv", rows)]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn links_count_once_pipes_are_strays_and_odd_names_stay_apart() {
    use std::os::unix::ffi::OsStrExt;
    let sandbox = Sandbox::new();
    sandbox.write("a/real/1.csv", recording(0, 100, 30));
    sandbox.write("a/real/2.csv", recording(0, 200, 30));
    std::os::unix::fs::symlink("real", sandbox.path("a/latest")).unwrap();
    fs::hard_link(sandbox.path("a/real/2.csv"), sandbox.path("a/real/3.csv")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(sandbox.path("a/live.csv")).status().unwrap().success());
    for byte in [0xF6, 0xFC] {
        fs::write(
            sandbox.path("a").join(std::ffi::OsStr::from_bytes(&[byte, b'.', b'c', b's', b'v'])),
            recording(0, 0, 30),
        )
        .unwrap();
    }
    for files in [4, 0] {
        let summary = sandbox.json(SWEEP, 0);
        assert_eq!([&summary["files"], &summary["stray_files"]], [files, 1]);
        assert_eq!(
            sandbox.table("out").counts("source"),
            [("%F6.csv", 3), ("%FC.csv", 3), ("real/1.csv", 3), ("real/2.csv", 3)]
        );
    }
}

#[test]
fn rows_stay_when_their_file_or_their_labels_can_no_longer_be_read() {
    let (sandbox, sweep) = (Sandbox::new(), "extract a --window 10 --features min --labels labels.csv -o out");
    sandbox.write("a/1.csv", recording(1, 100, 30));
    sandbox.write("labels.csv", "source,label\n*,sound\n");
    sandbox.run(sweep, 0);
    let before = sandbox.table("out");
    for (name, text) in [("labels.csv", "source,label\n*,sound\n*.csv,cracked\n"), ("a/1.csv", "")] {
        sandbox.write(name, text);
        let (summary, errors) = sandbox.run(sweep, 3);
        assert!(
            summary.contains("3 earlier rows") && errors.contains("3 rows from an earlier run kept"),
            "{summary}{errors}"
        );
        assert_eq!(sandbox.table("out"), before);
    }
}

#[test]
fn an_analysis_sees_no_double_after_a_kill_between_writing_and_removing() {
    let sandbox = swept(&[("a/1.csv", recording(1, 100, 300))]);
    let old = parquet_files(&sandbox.path("out")).remove(0);
    let content = fs::read(&old).unwrap();
    sandbox.write("a/1.csv", recording(1, 100, 400));
    sandbox.run(SWEEP, 0);
    fs::write(old, content).unwrap();
    assert_eq!(sandbox.json("detect out --baseline 25 -o watch", 0)["monitored_rows"], 15);
}

#[test]
fn overwriting_refuses_to_lose_a_file_that_is_still_there_and_counts_those_that_are_not() {
    for output in ["out", "out.parquet", "out.csv"] {
        let (sandbox, sweep) = (Sandbox::new(), format!("extract a --window 10 --features min -o {output}"));
        (1..4).for_each(|day| sandbox.write(&format!("a/{day}.txt"), recording(day, 100, 30)));
        sandbox.run(&sweep, 0);
        for damaged in [recording(2, 100, 30) + "oops,1\n", "Not recorded, the cable was cut.\n".into()] {
            sandbox.write("a/2.txt", damaged);
            let errors = sandbox.run(&format!("{sweep} --overwrite"), 1).1;
            assert!(
                errors.contains("2.txt (") && errors.contains("Move such files away, or choose another output"),
                "{errors}"
            );
        }
        sandbox.remove("a/2.txt");
        sandbox.refuses(&format!("{sweep} --overwrite"), 0, "dropped 3 rows of 1 recording");
    }
}

#[test]
fn the_draft_of_an_interrupted_overwrite_is_taken_up_only_by_the_same_files() {
    for (input, unchanged) in [("a", 0), ("b", 1)] {
        let sandbox = swept(&[("a/1.csv", recording(1, 100, 30))]);
        sandbox.write("b/2.csv", recording(2, 200, 40));
        sandbox.run(&SWEEP.replace(" a ", " b ").replace("out", ".out.new"), 0);
        let summary = sandbox.json(&(SWEEP.replace(" a ", &format!(" {input} ")) + " --overwrite"), 0);
        assert_eq!(summary["unchanged_files"], unchanged);
        assert_eq!(sandbox.table("out").counts("label"), [(input, 3 + unchanged)]);
    }
}

#[test]
fn every_answer_to_an_ambiguity_is_stored_and_compared() {
    let sandbox = swept(&[("a/1.csv", recording(1, 100, 30))]);
    for flag in ["--decimal comma", "--date-order dmy", "--time-zone Europe/Berlin", "--time-column time"] {
        sandbox.refuses(&format!("{SWEEP} {flag}"), 1, &flag.replace(' ', " was not set and is now "));
    }
    assert_eq!(sandbox.json(&format!("{SWEEP} --time-zone UTC --memory 50MB"), 0)["unchanged_files"], 1);
}
