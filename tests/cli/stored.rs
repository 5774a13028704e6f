//! What earlier releases stored must open. `scripts/make_stored_fixtures.sh` wrote these files, which never change.

use std::fs;
use std::path::Path;

use crate::common::command::Sandbox;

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
fn a_damaged_or_newer_model_is_refused() {
    let sandbox = stored("version1");
    let model = fs::read(sandbox.path("models/forest")).unwrap();
    sandbox.write("cut", &model[..model.len() - 1]);
    sandbox.refuses("predict cut table.parquet -o p.csv", 1, "cut short or damaged");
    sandbox.write("newer", [b"spanwise model 3", &model[16..]].concat());
    sandbox.refuses("predict newer table.parquet -o p.csv", 1, "version 3, needs a newer spanwise");
}
