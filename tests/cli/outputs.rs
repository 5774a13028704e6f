//! An output harms no input and no file of another program, and two results never mix.

use crate::common::command::{Sandbox, csv, normals, recording};

const EXTRACT: &str = "extract a --window 10 --features min,max";
const CLASSIFY: &str = "t.csv --model knn --param k=3,weights=uniform";

fn with_inputs() -> Sandbox {
    let (sandbox, mut normal) = (Sandbox::new(), normals(1));
    sandbox.write("a/1.csv", recording(1, 100, 400));
    sandbox.write(
        "t.csv",
        csv("p,q,label", 60, |row| format!("{},{},{}", normal() + (row % 2 * 9) as f64, normal(), row % 2)),
    );
    sandbox
}

fn everything(sandbox: &Sandbox) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let entries = walkdir::WalkDir::new(sandbox.path("")).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.map(|entry| (entry.path().to_owned(), std::fs::read(entry.path()).unwrap_or_default())).collect()
}

#[test]
fn a_refused_output_leaves_every_file_as_it_was() {
    let sandbox = with_inputs();
    sandbox.run(&format!("{EXTRACT} -o f"), 0);
    sandbox.run(&format!("{EXTRACT} -o f.parquet"), 0);
    sandbox.run(&format!("select {CLASSIFY} --method anova -o m"), 0);
    sandbox.run("complete t.csv --columns p,q -o c", 0);
    sandbox.run("simulate -o s --files 1 --states healthy --duration 5s", 0);
    let simulated = walkdir::WalkDir::new(sandbox.path("s/healthy")).into_iter().last().unwrap().unwrap();
    sandbox.write("raw/part-0.parquet", std::fs::read(simulated.path()).unwrap());
    for name in ["mine.csv", "mine.parquet", "site/report.html", "cad/model", "notes/truth.json"] {
        sandbox.write(name, r#"[{"source": "truth.json"}]"#);
    }
    sandbox.write("labels.csv", "source,label\n*,sound\n");
    let before = everything(&sandbox);
    for (command, status, message) in [
        ("extract raw -o raw/../raw".into(), 2, "is an input"),
        ("extract raw/part-0.parquet -o raw".into(), 2, "cannot lie within the output"),
        ("extract raw/*.parquet -o raw".into(), 2, "cannot lie within the output"),
        (format!("{EXTRACT} -o raw"), 1, "spanwise did not write it"),
        (format!("{EXTRACT} -o a/1.csv"), 1, "not a table of features"),
        (format!("{EXTRACT} -o raw/part-0.parquet"), 1, "not a table of features"),
        (format!("{EXTRACT} -o mine.csv"), 1, "not a table of features"),
        (format!("{EXTRACT} --labels labels.csv -o ./labels.csv"), 2, "is an input"),
        (format!("{EXTRACT} -o m"), 1, "results of an analysis"),
        (format!("{EXTRACT} -o f/more.parquet"), 1, "a folder of features"),
        (format!("{EXTRACT} -o f/more"), 1, "a folder of features"),
        ("predict m t.csv -o t.csv".into(), 2, "is an input"),
        ("predict m/model t.csv -o m/model".into(), 2, "is an input"),
        ("predict m t.csv -o f.parquet".into(), 1, "not a table of predictions"),
        ("bench --only features -o mine.parquet".into(), 1, "not a table of timings"),
        (format!("classify {CLASSIFY} -o f"), 1, "a folder of features"),
        (format!("classify {CLASSIFY} -o f/states"), 1, "a folder of features"),
        (format!("classify {CLASSIFY} -o site"), 1, "not a report that spanwise wrote"),
        (format!("classify {CLASSIFY} -o cad"), 1, "not a model that spanwise wrote"),
        (format!("classify {CLASSIFY} --columns @m/features.txt -o m"), 2, "is an input"),
        ("detect c/low_rank.parquet --baseline 30 -o c".into(), 2, "is an input"),
        ("detect c --baseline 30 -o new".into(), 1, "results of an analysis"),
        ("complete raw -o raw".into(), 2, "is an input"),
        ("simulate -o notes".into(), 1, "it holds other files"),
    ] {
        sandbox.refuses(&(command.clone() + " --overwrite"), status, message);
        assert!(everything(&sandbox) == before, "{command}");
    }
}

#[cfg(unix)]
#[test]
fn a_link_does_not_hide_that_an_output_is_an_input() {
    let sandbox = with_inputs();
    sandbox.run(&format!("classify {CLASSIFY} -o m"), 0);
    std::os::unix::fs::symlink("a", sandbox.path("b")).unwrap();
    std::fs::hard_link(sandbox.path("t.csv"), sandbox.path("u.csv")).unwrap();
    sandbox.refuses(&format!("{EXTRACT} -o b --overwrite"), 2, "is an input");
    sandbox.refuses("predict m t.csv -o u.csv --overwrite", 2, "is an input");
}

#[test]
fn overwriting_removes_all_of_an_earlier_result_and_nothing_else() {
    let sandbox = with_inputs();
    sandbox.run(&format!("select {CLASSIFY} --method anova -o m"), 0);
    sandbox.write("m/scores.parquet", "of another program");
    sandbox.write("m/.spanwise-killed/.lock", "");
    sandbox.run("complete t.csv --columns p,q -o m --overwrite", 0);
    let mut names: Vec<_> = sandbox.path("m").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["extrapolated.parquet", "low_rank.parquet", "report.html", "scores.parquet", "sparse.parquet"]);
}

#[test]
fn a_strangers_file_is_not_taken_for_the_list_of_skipped_files() {
    let sandbox = with_inputs();
    sandbox.write("f.skipped.csv", "mine");
    sandbox.run(&format!("{EXTRACT} -o f"), 0);
    sandbox.write("a/2.csv", "");
    sandbox.run(&format!("{EXTRACT} -o f"), 3);
    assert_eq!(sandbox.read("f.skipped.csv"), b"mine");
}

#[test]
fn results_that_lie_in_an_archive_are_no_recordings() {
    let sandbox = with_inputs();
    sandbox.run(&format!("{EXTRACT} -o a/features.csv"), 0);
    sandbox.run("detect a/features.csv --baseline 30 -o a/watch", 0);
    assert_eq!(sandbox.json(&format!("{EXTRACT} -o f"), 0)["files"], 1);
}

#[test]
fn what_could_mean_two_things_is_refused() {
    let (sandbox, mut normal) = (with_inputs(), normals(2));
    for length in ["--window 1M", "--hop 2.5M", "--window 1MS"] {
        sandbox.refuses(&format!("extract a {length} -o f"), 2, "could be a duration or millions of samples");
    }
    sandbox.write(
        "long.csv",
        csv("time,p,q", 2100, |row| format!("{},{},{}", 1_600_000_000 + 43_200 * row, normal(), normal())),
    );
    sandbox.refuses("detect long.csv --baseline 2021 -o w", 2, "write 2021-12-31 or 2021rows");
    for (baseline, rows) in [("2021rows", 2021), ("2000", 2000)] {
        assert_eq!(
            sandbox.json(&format!("detect long.csv --baseline {baseline} -o w --overwrite"), 0)["baseline_rows"],
            rows
        );
    }
}

#[test]
fn a_wide_table_beyond_its_memory_is_refused() {
    let sandbox = Sandbox::new();
    let row = |value: &dyn Fn(usize) -> String| Vec::from_iter((0..18).map(value)).join(",");
    sandbox.write(
        "a.csv",
        csv(&row(&|column| format!("c{column}")), 2000, |i| row(&|column| (i * i % (97 + column)).to_string())),
    );
    let wide = "extract a.csv --rate 100 --window 1000 --wide -o f.parquet";
    sandbox.refuses(&format!("{wide} --hop 1 --memory 34MB"), 1, "too long for one Parquet file");
    sandbox.write(
        "a.csv",
        csv(&format!("{},more", row(&|column| format!("c{column}"))), 1000, |_| row(&|_| "1".into()) + ",1"),
    );
    sandbox.refuses(&format!("{wide} --memory 34MB"), 1, "the limit is 3,400 columns");
    sandbox.run(wide, 0);
}
