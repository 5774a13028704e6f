//! Labels from tables and from paths.

use crate::common::command::{Sandbox, ramp};

const OPTIONS: &str = "--window 10s --features mean";

fn archive() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["archive/sound/run_10.csv", "archive/sound/run_2.csv", "archive/cracked/day1/run_7.csv"] {
        sandbox.write(name, ramp(0..100));
    }
    sandbox
}

#[test]
fn paths_give_labels() {
    let sandbox = archive();
    let table = |from: &str| sandbox.extract(&format!("archive {OPTIONS} --label-from {from}")).1;
    assert_eq!(table("folder")["source"], ["cracked/day1/run_7.csv", "sound/run_2.csv", "sound/run_10.csv"]);
    assert_eq!(table("folder")["label"], ["cracked", "sound", "sound"]);
    assert_eq!(table("file")["label"], ["run_7", "run_2", "run_10"]);
    assert_eq!(table(r"sound/run_(\d+)")["label"], ["", "2", "10"]);
}

#[test]
fn a_table_gives_labels_by_source() {
    let sandbox = archive();
    sandbox.write("archive/labels.csv", "States of the frame\n\nSource;Label\ncracked/*;bad\nrun_2;good\n");
    assert_eq!(
        sandbox.extract(&format!("archive {OPTIONS} --labels archive/labels.csv")).1["label"],
        ["bad", "good", ""]
    );
}

#[test]
fn a_window_in_which_the_label_changes_has_none() {
    let sandbox = Sandbox::new();
    let rows: String = (0..60).map(|i| format!("2024-03-25 14:30:{i:02},{i}\n")).collect();
    sandbox.write("a.csv", format!("time,a\n{rows}"));
    sandbox.write("dates.csv", "start,end,label\n25.03.2024 14:30,25.03.2024 14:30:20,A\n25.03.2024 14:30:20,25.03.2024 14:30:35,B\n25.03.2024 14:30:35,25.03.2024 14:30:50,A\n");
    sandbox.write("seconds.csv", "start,end,label\n0,10,A\n10,20,A\n20,35,B\n35,50,A\n");
    for labels in ["dates.csv", "seconds.csv"] {
        let table = sandbox.extract(&format!("a.csv {OPTIONS} --labels {labels}")).1;
        assert_eq!(table["label"], ["A", "A", "B", "", "A", ""]);
        assert_eq!(table["flags"], ["", "", "", "mixed_label", "", ""]);
    }
}

#[test]
fn labels_that_cannot_be_right_are_refused() {
    let sandbox = archive();
    for (labels, message) in [
        ("start,end,label\n0,10,A\n5,20,B\n", "labels.csv: the labels `A` and `B` overlap"),
        ("start,end,label\n10,0,A\n", "line 2: the interval does not end after it starts"),
        ("start,end,label\n0,noon,A\n", "line 2: `noon` is neither"),
        ("start,end,label\n", "it has no row with a label"),
        ("start,end,label\n0,1,\"A\n1,2,B\n", "line 2 opens a quote"),
        ("start,end,state\n0,1,A\n", "no header with a column `label`"),
        ("start,end,label\n2024-01-01,2024-02-01,A\n", "given by date, but it has no dates"),
    ] {
        sandbox.write("labels.csv", labels);
        sandbox.refuses(&format!("extract archive {OPTIONS} --labels labels.csv -o a.parquet"), 1, message);
    }
}

#[test]
fn a_source_is_found_however_its_accents_are_encoded() {
    let sandbox = Sandbox::new();
    sandbox.write("Bru\u{308}cke.csv", ramp(0..50));
    sandbox.write("labels.csv", "source,label\nBr\u{fc}cke,sound\n");
    let table = sandbox.extract("Bru\u{308}cke.csv --window 50 --features mean --labels labels.csv").1;
    assert_eq!(table["label"], ["sound"]);
}
