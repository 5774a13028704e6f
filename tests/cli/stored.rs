//! What earlier releases stored must open. `scripts/make_stored_fixtures.sh` wrote these files, which never change.

use std::fs;
use std::path::Path;

use crate::common::command::{Sandbox, recording};

fn stored(version: &str) -> Sandbox {
    let (sandbox, folder) =
        (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(version));
    for entry in
        walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file())
    {
        sandbox.write(entry.path().strip_prefix(&folder).unwrap().to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    sandbox
}

#[track_caller]
fn assert_close(sandbox: &Sandbox, name: &str, column: &str) {
    let [now, then] =
        ["now.parquet", &format!("expected/{name}.parquet")].map(|file| sandbox.table(file).numbers(column));
    assert!(
        !then.is_empty()
            && now.len() == then.len()
            && now.iter().zip(&then).all(|(now, then)| (now - then).abs() < 1e-6),
        "{name}"
    );
}

#[test]
fn classifiers_predict_a_table_and_a_folder_as_they_did() {
    let sandbox = stored("version1");
    for (model, table) in ["knn", "svm", "forest", "bagging", "bayes"]
        .into_iter()
        .flat_map(|model| [(model, "table.parquet"), (model, "folder")])
    {
        sandbox.run(&format!("predict models/{model} {table} -o now.parquet --overwrite"), 0);
        assert_close(&sandbox, model, "probability_healthy");
    }
}

#[test]
fn a_regression_and_the_detectors_go_on_as_they_did() {
    let sandbox = stored("version1");
    sandbox.run("predict models/regression table.parquet -o now.parquet", 0);
    assert_close(&sandbox, "regression", "upper");
    for method in ["conditional", "nlrmc", "pca", "mahalanobis"] {
        sandbox.run(&format!("detect table.parquet --from models/{method} -o out --overwrite"), 0);
        fs::copy(sandbox.path("out/novelty.parquet"), sandbox.path("now.parquet")).unwrap();
        assert_close(&sandbox, method, "indicator");
    }
}

#[test]
fn a_detector_with_a_price_for_each_column_goes_on_as_it_did() {
    let sandbox = stored("version2");
    sandbox.run("detect gappy.csv --from models/gappy -o out", 0);
    fs::copy(sandbox.path("out/novelty.parquet"), sandbox.path("now.parquet")).unwrap();
    assert_close(&sandbox, "gappy", "indicator");
}

#[test]
fn a_tracker_and_a_detector_with_weather_and_shapes_go_on_as_they_did() {
    let sandbox = stored("version3");
    sandbox.run("track modes.parquet --from models/tracker -o tracks", 0);
    sandbox.run("detect tracks --from models/located --weather-table weather.csv -o out", 0);
    for (table, name, column) in [("novelty", "located", "indicator"), ("locations", "locations", "score")] {
        fs::copy(sandbox.path(&format!("out/{table}.parquet")), sandbox.path("now.parquet")).unwrap();
        assert_close(&sandbox, name, column);
    }
}

#[test]
fn a_regression_with_a_ridge_model_predicts_as_it_did() {
    let sandbox = stored("version3");
    sandbox.run("predict models/regression table.parquet -o now.parquet", 0);
    assert_close(&sandbox, "regression", "upper");
}

#[test]
fn a_folder_is_extended() {
    let sandbox = stored("version1");
    sandbox.run("simulate -o later --states quarter_crack --files 1 --sensors 1 --duration 20s", 0);
    sandbox.run(
        "extract later --window 10s --features root_mean_square,kurtosis,band_centroid --label-from folder -o folder",
        0,
    );
    assert_eq!(sandbox.table("folder")["source"].len(), 62);
}

#[test]
fn the_recordings_of_a_stored_folder_are_known_when_they_grow_move_or_give_up_their_names() {
    const SWEEP: &str = "extract archive --window 10 --features min,max -o folder";
    for version in ["archive1", "archive2"] {
        let sandbox = stored(version);
        let before = sandbox.table("folder");
        sandbox.write("archive/grows.csv", recording(1, 100, 50));
        sandbox.write("archive/undated.csv", recording(0, 200, 40));
        sandbox.write_text("archive/2024/moves.csv.gz", recording(3, 300, 30));
        sandbox.write("archive/ring.csv", recording(9, 900, 30));
        sandbox.write("archive/cut.csv", recording(5, 500, 20));
        sandbox.write("archive/stays.csv", recording(6, 600, 30));
        assert_eq!(before["source"].len(), 18);
        sandbox.run(SWEEP, 0);
        let expected = [
            ("2024/moves.csv.gz", 3),
            ("cut.csv", 3),
            ("grows.csv", 5),
            ("ring.csv", 3),
            ("ring.csv#2", 3),
            ("stays.csv", 3),
            ("undated.csv", 4),
        ];
        assert_eq!(sandbox.table("folder").counts("source"), expected, "{version}");
        assert_eq!(sandbox.json(SWEEP, 0)["unchanged_files"], 6);
        assert_eq!(sandbox.json(&format!("{SWEEP} --overwrite"), 0)["dropped_rows"], 3);
    }
}

#[test]
fn what_a_release_wrote_is_known_as_its_own() {
    let sandbox = stored("version1");
    sandbox.write("a.csv", recording(1, 0, 30));
    sandbox.run("predict models/knn table.parquet -o expected/knn.parquet --overwrite", 0);
    assert_eq!(
        sandbox.json("extract a.csv --window 10 --features min -o table.parquet --overwrite", 0)["dropped_rows"],
        60
    );
}

#[test]
fn a_damaged_or_newer_model_is_refused() {
    let sandbox = stored("version1");
    let model = fs::read(sandbox.path("models/forest")).unwrap();
    sandbox.write("cut", &model[..model.len() - 1]);
    sandbox.refuses("predict cut table.parquet -o p.csv", 1, "cut short or damaged");
    sandbox.write("newer", [b"spanwise model 4", &model[16..]].concat());
    sandbox.refuses("predict newer table.parquet -o p.csv", 1, "version 4, needs a newer spanwise");
}

#[test]
fn an_old_classifier_takes_recordings() {
    let sandbox = stored("version1");
    sandbox.run("simulate -o new --states healthy --files 1 --sensors 1 --duration 40s", 0);
    sandbox.run("extract new --window 10s --features root_mean_square,kurtosis,band_centroid -o f.parquet", 0);
    let [of_table, direct] = ["f.parquet", "new"].map(|input| {
        sandbox.run(&format!("predict models/svm {input} -o p.parquet --overwrite"), 0);
        sandbox.table("p.parquet")
    });
    assert!(of_table == direct && direct["predicted"].len() == 4);
}
