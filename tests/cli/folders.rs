//! Archives in, folders of parts out: resuming, extending and sharing them.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use crate::common::command::{Sandbox, Table, parquet_files, ramp};
use crate::common::fixtures::signal;

const SWEEP: &str = "extract archive --window 50 --features mean,median";

fn archive(files: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    (0..files).for_each(|file| {
        sandbox.write(&format!("archive/{}/{file}.csv", 2020 + file % 2), ramp(file * 100..file * 100 + 100))
    });
    sandbox
}

/// What one unbroken run gives now.
fn fresh(sandbox: &Sandbox, sweep: &str) -> Table {
    sandbox.extract(sweep.strip_prefix("extract ").unwrap()).1
}

#[test]
fn a_later_run_adds_new_files_and_redoes_changed_ones() {
    let sandbox = archive(6);
    sandbox.run(&format!("{SWEEP} -o out"), 0);
    sandbox.write("archive/2022/new.csv", ramp(0..150));
    sandbox.write("archive/2020/2.csv", ramp(200..500));
    let summary = sandbox.json(&format!("{SWEEP} -o out"), 0);
    assert_eq!([&summary["files"], &summary["unchanged_files"]], [2, 5]);
    assert_eq!(sandbox.table("out").rows(), fresh(&sandbox, SWEEP).rows());

    fs::rename(sandbox.path("archive"), sandbox.path("moved")).unwrap();
    assert_eq!(sandbox.json(&format!("{} -o out", SWEEP.replace("archive", "moved")), 0)["files"], 0);
    assert_eq!(parquet_files(&sandbox.path("out")).len(), 2);
}

#[test]
fn new_labels_redo_only_the_files_that_they_touch() {
    let (sandbox, sweep) = (archive(4), format!("{SWEEP} --labels labels.csv"));
    sandbox.write("labels.csv", "start,end,label\n0,25,sound\n");
    sandbox.run(&format!("{sweep} -o out"), 0);
    sandbox.write("labels.csv", "start,end,label\n0,25,sound\n30,99,cracked\n");
    assert_eq!(sandbox.json(&format!("{sweep} -o out"), 0)["files"], 1);
    assert_eq!(sandbox.table("out").rows(), fresh(&sandbox, &sweep).rows());
}

#[test]
fn another_way_of_naming_the_input_neither_doubles_nor_replaces_rows() {
    let sandbox = archive(4);
    sandbox.write("other/0.csv", ramp(5..200));
    sandbox.run(&format!("{} -o out", SWEEP.replace("archive", "archive/2020")), 0);
    sandbox.run(&format!("{SWEEP} -o out"), 0);
    assert_eq!(sandbox.table("out").rows(), fresh(&sandbox, SWEEP).rows());
    let both = sandbox.extract("archive/2020 other/*.csv --window 100 --features mean").1;
    assert_eq!(both["source"], ["archive/2020/0.csv", "archive/2020/2.csv", "other/0.csv"]);
}

#[test]
fn bad_files_are_listed_and_tried_again_and_strays_are_counted() {
    let sandbox = archive(3);
    sandbox.write("archive/cut.csv", ramp(0..100_000) + "10000.0\n");
    sandbox.write("archive/notes.txt", "Sensor 3 was replaced on 2 May.\nThe cable was loose.\nAsk about the gain.\n");
    sandbox.write("archive/deck.jpg", [0xFF, 0xD8, 0]);
    let sweep = format!("{SWEEP} --memory 34MB -o archive/out");
    for files in [3, 0] {
        let summary = sandbox.json(&sweep, 3);
        assert_eq!([&summary["files"], &summary["stray_files"]], [files, 2]);
        assert!(
            fs::read_to_string(sandbox.path("archive/out.skipped.csv"))
                .unwrap()
                .contains("cut.csv,line 100002: it ends before")
        );
        assert!(!sandbox.table("archive/out")["source"].contains(&"cut.csv".into()));
    }
    sandbox.write("archive/cut.csv", ramp(0..100));
    assert_eq!(sandbox.json(&sweep, 0)["files"], 1);
    assert!(!sandbox.path("archive/out.skipped.csv").exists());
}

#[test]
fn recordings_with_the_extensions_of_notes_are_read() {
    let sandbox = Sandbox::new();
    sandbox.write("archive/long.dat", ramp(0..20_000));
    sandbox.write(
        "archive/short.txt",
        format!("Logger 7 on the north pier, after the storm\n{}", ramp(0..4).replace(',', "\t")),
    );
    sandbox.write("archive/remarks.asc", ramp(0..20).replace('\n', ",everything is in order\n"));
    sandbox.write(
        "archive/notes.txt",
        "2024-05-02 sensor 3 replaced by the contractor\nCable was loose\nAsk about gain\n",
    );
    let summary = sandbox.extract("archive --window 4 --features mean").0;
    assert_eq!([&summary["files"], &summary["stray_files"]], [3, 1]);
}

#[test]
fn a_long_file_that_fails_at_its_end_leaves_no_rows_among_the_others() {
    let sandbox = archive(2);
    sandbox.write("archive/2020/long.csv", ramp(0..100_000));
    sandbox.write("archive/2020/longer.csv", ramp(0..150_000) + "oops,1\n");
    for (output, wide) in [("out", ""), ("out.parquet", ""), ("wide", "--wide")] {
        let summary = sandbox.json(&format!("{SWEEP} --hop 1 --memory 34MB {wide} -o {output}"), 3);
        let starts = sandbox.table(output).numbers("start_sample");
        assert_eq!(starts, (0..51).chain(0..99_951).chain(0..51).map(f64::from).collect::<Vec<_>>());
        assert_eq!(summary["rows"], starts.len());
    }
}

#[test]
fn other_settings_are_refused_by_name_or_replace_the_folder() {
    let sandbox = archive(2);
    sandbox.run(&format!("{SWEEP} -o out"), 0);
    sandbox.write("out/notes.txt", "mine");
    let other = SWEEP.replace("50", "25");
    sandbox.refuses(&format!("{other} -o out"), 1, "--window was 50 and is now 25");
    sandbox.refuses(&format!("{other} --rate 99 -o out --overwrite"), 1, "--rate 99 differs");
    assert_eq!(sandbox.table("out"), fresh(&sandbox, SWEEP));
    sandbox.run(&format!("{other} -o out --overwrite"), 0);
    assert_eq!(sandbox.table("out"), fresh(&sandbox, &other));
    assert!(sandbox.path("out/notes.txt").exists() && !sandbox.path(".out.new").exists());
    sandbox.refuses(&format!("{SWEEP} -o archive/2020"), 1, "it holds other files");
}

#[test]
fn shards_fill_one_folder_together() {
    let sandbox = archive(30);
    let spawn = |shard| sandbox.command(&format!("{SWEEP} --quiet --shard {shard}/3 -o out")).spawn().unwrap();
    for mut shard in [0, 1, 2].map(spawn) {
        assert!(shard.wait().unwrap().success());
    }
    assert_eq!(parquet_files(&sandbox.path("out")).len(), 3);
    assert_eq!(sandbox.table("out").rows(), fresh(&sandbox, SWEEP).rows());
    assert_eq!(sandbox.json(&format!("{SWEEP} -o out"), 0)["unchanged_files"], 30);
}

#[test]
fn a_wide_table_has_the_channels_of_every_file() {
    let sandbox = Sandbox::new();
    sandbox.write("archive/1.csv", "a,b\n1,2\n3,4\n");
    sandbox.write("archive/2.csv", "c,a\n5,6\n7,8\n");
    let sweep = "extract archive --rate 1 --window 2 --features max --wide -o out";
    sandbox.run(sweep, 0);
    let table = sandbox.table("out");
    assert_eq!([&table["a__max"], &table["b__max"], &table["c__max"]], [&["3.0", "8.0"], &["4.0", ""], &["", "7.0"]]);
    sandbox.write("archive/3.csv", "d\n1\n2\n");
    sandbox.refuses(sweep, 3, "no columns for its channel `d`");
}

/// Long enough for a part to be closed midway.
fn slow_archive() -> (Sandbox, &'static str) {
    let (sandbox, samples) = (Sandbox::new(), signal("modes"));
    (0..100).for_each(|file| sandbox.write_npy(&format!("archive/{file}.npy"), &samples[file..file + 24_000]));
    (
        sandbox,
        "extract archive --rate 100 --window 16000 --hop 50 --features entropy,wavelet_entropy --threads 1 --device cpu --quiet",
    )
}

#[test]
fn a_killed_run_resumes_and_a_second_one_is_kept_out_meanwhile() {
    let (sandbox, sweep) = slow_archive();
    let mut run = sandbox.command(&format!("{sweep} -o out")).stderr(Stdio::null()).spawn().unwrap();
    while parquet_files(&sandbox.path("out")).is_empty() {
        assert!(run.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(5));
    }
    let rivals = ["", "--shard 0/2"].map(|shard| sandbox.command(&format!("{sweep} {shard} -o out")).output().unwrap());
    let was_running = run.try_wait().unwrap().is_none();
    run.kill().and_then(|()| run.wait()).unwrap();
    assert!(!was_running || rivals.iter().all(|rival| String::from_utf8_lossy(&rival.stderr).contains("another run")));

    assert_ne!(sandbox.json(&format!("{sweep} -o out"), 0)["unchanged_files"], 0);
    assert_eq!(sandbox.table("out"), fresh(&sandbox, &sweep.replace("--threads 1", "")));
}

#[cfg(unix)]
#[test]
fn a_run_that_cannot_write_says_so_and_loses_nothing() {
    let sandbox = archive(2);
    sandbox.run(&format!("{SWEEP} -o out"), 0);
    let before = sandbox.table("out");
    sandbox.write("archive/long.csv", ramp(0..200_000));
    // A limit on the size of files fails writes as a full disk does.
    let limited = format!("trap '' XFSZ; ulimit -f 20; exec '{}' {SWEEP} -o out", env!("CARGO_BIN_EXE_spanwise"));
    let output =
        std::process::Command::new("sh").args(["-c", &limited]).current_dir(sandbox.path("")).output().unwrap();
    assert!(
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("cannot write"),
        "{output:?}"
    );
    assert_eq!(sandbox.table("out"), before);
    sandbox.run(&format!("{SWEEP} -o out"), 0);
    assert_eq!(sandbox.table("out"), fresh(&sandbox, SWEEP));
}

#[test]
fn a_run_that_was_killed_while_it_replaced_the_folder_is_finished_by_the_next() {
    let (sandbox, sweep) = (archive(2), SWEEP.replace("50", "20"));
    sandbox.run(&format!("{SWEEP} -o .out.old"), 0);
    sandbox.run(&format!("{sweep} -o .out.new"), 0);
    sandbox.write(".out.old/notes.txt", "mine");
    assert_eq!(sandbox.json(&format!("{sweep} -o out"), 0)["unchanged_files"], 2);
    assert_eq!(sandbox.table("out").rows(), fresh(&sandbox, &sweep).rows());
    assert_eq!(fs::read_to_string(sandbox.path("out/notes.txt")).unwrap(), "mine");
    assert!(!sandbox.path(".out.old").exists() && !sandbox.path(".out.new").exists());
}

#[test]
fn files_of_many_lengths_give_together_what_each_gives_alone() {
    let (sandbox, samples) = (Sandbox::new(), signal("modes"));
    let lengths = [1009, 2018, 1024, 1009, 20_011, 300, 1009];
    lengths
        .iter()
        .zip(0..)
        .for_each(|(&length, file)| sandbox.write_npy(&format!("all/{file}.npy"), &samples[file..][..length]));
    let together = sandbox.extract("all --rate 100 --window all --threads 3").1;
    for (file, _) in lengths.iter().enumerate() {
        let alone = sandbox.extract(&format!("all/{file}.npy --rate 100 --window all --threads 1")).1;
        alone.0.iter().for_each(|(column, cells)| assert_eq!(cells[0], together[column][file], "{column} of {file}"));
    }
    for device in crate::common::devices() {
        let medians = sandbox.extract(&format!("all --rate 100 --window all --features median --device {device}")).1;
        assert_eq!(medians["median"], together["median"], "{device}");
    }
}
