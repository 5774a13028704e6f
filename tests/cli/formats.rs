//! Binary formats, whole and damaged. `tests/python` compares them with their usual readers.

use std::fs;
use std::path::{Path, PathBuf};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use spanwise::{Conventions, describe};

use crate::common::command::{Sandbox, csv, recording};

/// The formats that spanwise parses itself, which must never panic. A library's panic is caught.
const OWN_PARSERS: [&str; 14] =
    ["npy", "npz", "wav", "mat", "tdms", "mseed", "mseed2", "mseed3", "csv", "lvm", "uff", "sac", "AT2", "zip"];

fn files_in(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).into_iter().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

#[test]
fn every_format_gives_the_same_recording() {
    let (sandbox, files) = (Sandbox::new(), files_in("tests/fixtures/formats"));
    let energy = |channel: i64, window: i64| {
        (100 * window..100 * window + 100).map(|i| (i * i % 251 - 100 * channel).pow(2)).sum::<i64>() as f64
    };
    assert_eq!(files.len(), 17);
    for path in files {
        sandbox.write(name(&path), fs::read(&path).unwrap());
        let rate = if name(&path).ends_with("npy") { "--rate 50" } else { "" };
        let table = sandbox.extract(&format!("{} --window 2s --features absolute_energy {rate}", name(&path))).1;
        let channels = if name(&path).starts_with("single") { 1 } else { 2 };
        assert_eq!(table["rate"], vec!["50.0"; 3 * channels as usize], "{path:?}");
        for (row, got) in (0..).zip(table.numbers("absolute_energy")) {
            assert!((got / energy(row % channels, row / channels) - 1.0).abs() < 1e-6, "row {row} of {path:?}");
        }
        let dated = ["tdms", "mseed", "parquet", "xlsx", "zip", "nc", "uff", "sac"]
            .iter()
            .any(|format| name(&path).contains(format));
        assert_eq!(table["start_time"].last().unwrap(), if dated { "2024-03-01T12:00:04" } else { "" }, "{path:?}");
    }
}

fn samples(sandbox: &Sandbox, name: &str) -> (u64, usize) {
    let file = &sandbox.json(&format!("info {name}"), 0)["files"][0];
    let of =
        |one: &serde_json::Value| one["samples"].as_u64().unwrap() * one["channels"].as_array().unwrap().len() as u64;
    (file["recordings"].as_array().unwrap().iter().map(of).sum(), file["notes"].as_array().unwrap().len())
}

#[test]
fn a_loggers_file_that_is_cut_short_loses_only_its_end_and_any_other_is_refused() {
    let sandbox = Sandbox::new();
    for path in files_in("tests/fixtures/formats") {
        let (bytes, name) = (fs::read(&path).unwrap(), name(&path));
        sandbox.write(name, &bytes[..(bytes.len() * 7 / 8) | 1]);
        if ["tdms", "mseed", "wav", "uff", "sac", "AT2"].iter().any(|format| name.contains(format)) {
            let ((read, notes), all) = (samples(&sandbox, name), if name.starts_with("single") { 300 } else { 600 });
            assert!((all / 2..all).contains(&read) && notes == 1, "{name}: {read} samples, {notes} notes");
        } else {
            sandbox.refuses(&format!("info {name}"), 1, name);
        }
    }
}

#[test]
fn blank_blocks_after_the_samples_change_nothing() {
    let sandbox = Sandbox::new();
    for name in ["ramp.tdms", "ramp.mseed", "ramp.mseed3", "ramp.wav"] {
        let bytes =
            fs::read(files_in("tests/fixtures/formats").iter().find(|path| path.ends_with(name)).unwrap()).unwrap();
        sandbox.write(name, [&bytes[..], &[0; 4099]].concat());
        assert_eq!(samples(&sandbox, name).0, 600, "{name}");
    }
}

#[test]
fn a_format_is_known_gzipped_in_an_archive_and_under_another_extension() {
    let sandbox = Sandbox::new();
    for path in files_in("tests/fixtures/formats").iter().filter(|path| !name(path).ends_with("zip")) {
        let (bytes, extension) = (fs::read(path).unwrap(), path.extension().unwrap().to_str().unwrap());
        let read = |input: &str| {
            sandbox.extract(&format!("{input} --rate 50 --window 2s --features mean")).1.without(&["source"])
        };
        sandbox.write(name(path), &bytes);
        sandbox.write_text(&format!("{}.gz", name(path)), &bytes);
        sandbox.write("odd/a.001", &bytes);
        sandbox.write("odd/deck.jpg", [0xFF, 0xD8, 0, 0]);
        sandbox.write_zip("a.zip", &[(name(path), &bytes)]);
        for input in [&format!("{}.gz", name(path)), "a.zip", &format!("odd --format {extension}")] {
            assert_eq!(read(input), read(name(path)), "{input} of {path:?}");
        }
    }
}

#[test]
fn each_member_of_an_archive_is_a_recording_that_a_folder_knows_again() {
    let (sandbox, sweep) = (Sandbox::new(), "extract a --window 10 --features min --label-from folder -o out");
    let [first, second] = [1, 2].map(|day| recording(day, 100, 30));
    let mut members = vec![
        ("Raw Data.csv", first.as_bytes()),
        ("meta/device.csv", b"property,value\nmodel,x\n"),
        ("notes.txt", b"Windy."),
    ];
    sandbox.write_zip("a/sound/1.zip", &members);
    sandbox.run(sweep, 0);
    members.extend([("later/2.csv", second.as_bytes()), ("bad.csv", b"time,x\n0,1\n1,2\n2,oops\n")]);
    sandbox.write_zip("a/sound/1.zip", &members);
    for _ in 0..2 {
        sandbox.refuses(sweep, 3, "1.zip/bad.csv: line 4");
        assert_eq!(
            sandbox.table("out").counts("source"),
            [("sound/1.zip/Raw Data.csv", 3), ("sound/1.zip/later/2.csv", 3)]
        );
    }
    sandbox.remove("a/sound/1.zip");
    sandbox.write("a/cracked/1.csv", first);
    sandbox.run(sweep, 0);
    assert_eq!(sandbox.table("out").counts("label"), [("cracked", 3), ("sound", 3)]);
}

#[test]
fn an_archive_that_claims_to_expand_without_bound_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write_zip("a.zip", &[("a.csv", recording(1, 100, 30).as_bytes())]);
    let mut bytes = sandbox.read("a.zip");
    let entry = bytes.windows(4).rposition(|tag| tag == b"PK\x01\x02").unwrap();
    bytes[entry + 24..entry + 28].copy_from_slice(&4_000_000_000_u32.to_le_bytes());
    sandbox.write("a.zip", bytes);
    sandbox.refuses("info a.zip", 1, "200 times its size, which is the limit");
}

#[test]
fn a_loggers_own_binary_is_named_with_the_export_that_works() {
    let sandbox = Sandbox::new();
    sandbox.write("a/1.csv", recording(1, 100, 30));
    sandbox.write("a/deck.jpg", "");
    for (file, maker) in
        [("a/2.dxd", "Dewesoft"), ("a/3.IDE", "enDAQ"), ("a/4.evt", "Kinemetrics"), ("a/5.bin", "catman")]
    {
        sandbox.write(file, [0x94, 0x13, 0, 0, 0, 0]);
        sandbox.refuses(&format!("extract {file} -o one.parquet"), 1, maker);
        sandbox.refuses("extract a --window 10 --features min -o out", 0, maker);
        let listed = sandbox.run("info a", 3).0;
        assert!(listed.contains(maker) && listed.contains("export it") && listed.contains("deck.jpg"), "{listed}");
    }
}

#[test]
fn a_header_that_claims_too_much_is_refused_at_once() {
    let sandbox = Sandbox::new();
    let header = format!("{:<117}\n", "{'descr': '<f8', 'fortran_order': False, 'shape': (900000000000000, 4), }");
    sandbox.write("a.npy", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &[0; 64]].concat());
    sandbox.refuses("info a.npy", 1, "promises 900000000000000 by 4 numbers, but only 64 bytes follow");
}

/// The variable `SPANWISE_FUZZ_CASES` sets the mutations of each file, for a longer hunt.
fn fuzz(seeds: Vec<PathBuf>, usual_cases: usize) {
    let cases = std::env::var("SPANWISE_FUZZ_CASES").map_or(usual_cases, |cases| cases.parse().unwrap());
    let (sandbox, mut random) = (Sandbox::new(), Xoshiro256PlusPlus::seed_from_u64(0));
    for seed in seeds {
        let (original, path) = (fs::read(&seed).unwrap(), sandbox.path(name(&seed)));
        let own =
            OWN_PARSERS.contains(&seed.extension().unwrap().to_str().unwrap()) && !original.starts_with(b"MATLAB 7.3");
        for case in 0..if own { cases } else { cases / 8 } {
            let mut bytes = original.clone();
            for _ in 0..random.random_range(1..4) {
                // Headers come first, and their fields break at the extremes.
                let at = (random.random::<f64>().powi(3) * bytes.len() as f64) as usize;
                let end = bytes.len().min(at + [1, 1, 2, 4, 8][random.random_range(0..5)]);
                let value = [0, 1, 0x7F, 0x80, 0xFF, random.random(), bytes[at] ^ 1 << random.random_range(0..8)];
                bytes[at..end].fill(value[random.random_range(0..value.len())]);
            }
            bytes.truncate(if random.random_bool(0.1) { random.random_range(0..bytes.len()) } else { bytes.len() });
            fs::write(&path, bytes).unwrap();
            // An archive whose only member has lost its name holds no recording.
            let Ok(inventory) = describe(std::slice::from_ref(&path), &Conventions::default(), Some(1)) else {
                assert!(name(&seed).ends_with("zip"));
                continue;
            };
            assert_eq!(inventory.files.len() + inventory.skipped.len(), 1);
            let panic = inventory.skipped.iter().find(|file| file.cause.contains("its decoder does not expect"));
            assert!(!own || panic.is_none(), "case {case}: {panic:?}");
        }
    }
}

#[test]
fn damaged_files_are_read_or_refused() {
    fuzz(files_in("tests/fixtures/formats"), 800);
}

#[test]
fn damaged_real_files_are_read_or_refused() {
    let mut seeds = files_in("../shared/data/formats");
    seeds.retain(|path| path.metadata().unwrap().len() < 60_000);
    if seeds.is_empty() { crate::common::skip("../shared/data is not there") } else { fuzz(seeds, 200) }
}

#[test]
fn damaged_knet_catman_and_full_seed_files_are_read_or_refused() {
    let knet = "Origin Time       2024/03/15 20:59:00\nRecord Time       2024/03/15 21:00:15\nSampling Freq(Hz) 100Hz\n\
        Duration Time(s)  3\nDir.              U-D\nScale Factor      3920(gal)/6182761\nMemo.";
    let catman = "HBM_CATMAN_DATAFILE_40\n\nCHANNELS: 2\nSEPARATOR: 9\nMAXLINES: 300\n\nTime\tdeck\ns\tg\n\
        T0 =15.03.24 12:00:00\tT0 =15.03.24 12:00:00\ndt =20 ms\tdt =20 ms\n";
    let volume = format!("{:512}", "000001V 0100018 2.409");
    let records = fs::read("tests/fixtures/formats/ramp.mseed").unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("knet.csv", csv(knet, 100, |i| format!("{i:8}{:8}{:8}", i % 7, i % 11)));
    sandbox.write("catman.csv", csv(catman, 300, |i| format!("{:.2}\t{}.5", i as f64 / 50.0, i % 7)));
    sandbox.write("volume.mseed", [volume.as_bytes(), &records].concat());
    let names = ["knet.csv", "catman.csv", "volume.mseed"];
    for (name, rate) in names.into_iter().zip([100.0, 50.0, 50.0]) {
        let whole = &sandbox.json(&format!("info {name}"), 0)["files"][0]["recordings"][0];
        assert_eq!((whole["rate"].as_f64(), whole["samples"].as_u64()), (Some(rate), Some(300)), "{name}");
    }
    fuzz(names.map(|name| sandbox.path(name)).into(), 800);
}
