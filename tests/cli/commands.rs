//! The commands other than `extract`, and the docs that repeat what they print.

use std::path::Path;

use serde_json::Value;

use crate::common::command::Sandbox;

#[test]
fn the_demo_finds_the_simulated_frequencies() {
    let sandbox = Sandbox::new();
    let (stdout, stderr) = sandbox.run("demo -o demo", 0);
    assert!(stdout.contains("1,920 rows of 183 features") && stderr.is_empty(), "{stdout}{stderr}");
    assert!(stdout.contains("changed most near sensor acc_5.") && stdout.ends_with("report.html\n"), "{stdout}");
    assert!(sandbox.path("demo/report.html").exists() && sandbox.path("demo/monitoring/report.html").exists());
    let truths: Vec<Value> =
        serde_json::from_slice(&std::fs::read(sandbox.path("demo/recordings/truth.json")).unwrap()).unwrap();
    let table =
        sandbox.extract("demo/recordings --window all --channels acc_1 --band 5:8 --features band_peak_frequency").1;
    assert_eq!(truths.len(), 48);
    let mut bias = 0.0;
    for (source, peak) in table["source"].iter().zip(table.numbers("band_peak_frequency")) {
        let truth = truths.iter().find(|truth| truth["source"] == **source).unwrap();
        let error = peak / truth["frequencies"][1].as_f64().unwrap() - 1.0;
        // The highest bin scatters over the resonance, which 1% damping makes 2% wide.
        assert!(error.abs() < 0.03, "{peak} Hz for {truth}");
        bias += error / 48.0;
    }
    assert!(bias.abs() < 0.003, "{bias}");
    sandbox.refuses("demo -o demo", 1, "--overwrite");
}

#[test]
fn a_simulation_follows_its_seed_in_every_format() {
    let sandbox = Sandbox::new();
    let medians = |options: &str| {
        sandbox.run(
            &format!("simulate -o archive --overwrite --files 2 --states healthy,softened --duration 30s {options}"),
            0,
        );
        let medians = sandbox.extract("archive --rate 100 --window all --features median").1.numbers("median");
        medians.iter().map(|median| format!("{median:.4e}")).collect::<Vec<_>>()
    };
    let expected = medians("--threads 1");
    assert_eq!((expected.len(), &medians("--format csv"), &medians("--format npy")), (16, &expected, &expected));
    assert_ne!(medians("--seed 1"), expected);
    assert_eq!(sandbox.json("simulate -o sized --size 2MB --duration 1min --format npy", 0)["files"], 24);
}

#[test]
fn with_no_gpu_auto_uses_the_cpu_and_gpu_fails() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &crate::common::fixtures::signal("modes"));
    let without_gpu = |arguments: &str| sandbox.command(arguments).env("WGPU_BACKEND", "noop").output().unwrap();
    // This much overlap makes the job big enough to look for one.
    let extract =
        "extract a.npy --rate 100 --window 20000 --hop 1 --features mean --threads 1 -o a.parquet --overwrite";
    let auto = without_gpu(extract);
    assert!(
        auto.status.success() && auto.stderr.is_empty() && String::from_utf8_lossy(&auto.stdout).contains("cpu"),
        "{auto:?}"
    );
    assert_eq!(without_gpu(&format!("{extract} --device gpu")).status.code(), Some(1));
    let devices: Value = serde_json::from_slice(&without_gpu("devices --json").stdout).unwrap();
    assert_eq!((&devices["auto"], devices["adapters"].as_array().unwrap().len()), (&"cpu".into(), 0));
}

#[test]
fn auto_never_takes_a_software_adapter() {
    if crate::common::has_gpu() {
        let devices = Sandbox::new().json("devices", 0);
        let best = &devices["adapters"][0];
        assert_eq!(devices["auto"], if best["kind"] == "software" { "cpu".into() } else { best["name"].clone() });
    }
}

#[test]
fn bench_times_both_devices_and_compares_them() {
    if !crate::common::has_gpu() {
        return;
    }
    let sandbox = Sandbox::new();
    let result = sandbox.json("bench --device gpu --windows 1024 --samples 60k -o bench.parquet", 0);
    assert_eq!(
        (result["measurements"].as_array().unwrap().len(), &result["agreement"][1]["values"]),
        (12, &(58 * 156).into())
    );
    let table = sandbox.table("bench.parquet");
    assert!(
        [
            "memory",
            "files",
            "upload",
            "select",
            "ricker",
            "morlet",
            "segments",
            "magnitudes",
            "knn",
            "knn trials",
            "forest trials"
        ]
        .iter()
        .all(|part| table["part"].contains(&part.to_string()))
    );
    assert!(table.numbers("samples_per_second").iter().all(|&speed| speed > 0.0));
}

/// With `SPANWISE_UPDATE_DOCS` set, this rewrites the tables.
#[test]
fn the_docs_list_the_catalogue() {
    const MARKER: &str = "<!-- From here on, written by the test `the_docs_list_the_catalogue`. -->\n";
    let sandbox = Sandbox::new();
    let [shm, tsfel] =
        ["shm", "tsfel"].map(|set| sandbox.json(&format!("features --set {set}"), 0).as_array().unwrap().clone());
    let mut tables = String::new();
    for (title, own, shared) in
        [("In both sets", &shm, true), ("Only in `shm`", &shm, false), ("Only in `tsfel`", &tsfel, false)]
    {
        tables += &format!("\n### {title}\n\n| Feature | Columns | Shortest window | Meaning |\n|---|--:|--:|---|\n");
        for entry in own.iter().filter(|entry| (shm.contains(entry) && tsfel.contains(entry)) == shared) {
            let (name, meaning) = (entry["name"].as_str().unwrap(), entry["meaning"].as_str().unwrap());
            let (columns, band) =
                (entry["columns"].as_array().unwrap().len(), if entry["uses_band"] == true { " (band)" } else { "" });
            tables += &format!("| `{name}` | {columns} | {}{band} | {meaning} |\n", entry["shortest_window"]);
        }
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/features.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let (prose, written) = page.split_once(MARKER).unwrap();
    if std::env::var_os("SPANWISE_UPDATE_DOCS").is_some() {
        std::fs::write(path, [prose, MARKER, &tables].concat()).unwrap();
    } else {
        assert_eq!(written, tables);
    }
}
