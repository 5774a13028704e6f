//! The right line is the header, and one series over several columns is never read as channels.

use crate::common::command::{Sandbox, Table, csv, normals};

fn read(content: &str, flags: &str) -> Table {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", content);
    sandbox.extract(&format!("a.txt --window all --features mean {flags}")).1
}

fn rows(header: &str) -> String {
    csv(header, 100, |i| format!("{:.2},{}.5,{}.25", i as f64 / 20.0, i * i % 7, i % 5))
}

#[test]
fn names_are_found_past_comments_rules_and_settings() {
    for header in [
        ";Title, a logger\n;Rate, 20,Hz\n;Headers, time,a,b",
        "// a logger\n// time,a,b",
        "time,a,b\n------,------,------",
        "Bridge 7\n=========\ntime,a,b\n=========",
        "time,a,b\ns,g,g\ngain = 1,gain = 2,gain = 5\noff,off,off",
    ] {
        let table = read(&(rows(header) + "; stopped by hand\n"), "");
        assert_eq!(
            (&table["channel"][..], &table["rate"][0][..]),
            (&["a".to_owned(), "b".into()][..], "20.0"),
            "{header}"
        );
    }
    assert_eq!(read(&rows("time,a"), "")["channel"], ["a", "2"]);
    assert_eq!(read(&rows("Serial 12,,\nBattery 4 V,,\n----------,,"), "")["channel"], ["1", "2"]);
    assert_eq!(read(&csv("motion\n100 0.01", 100, |i| format!("{}.5", i % 7)), "--rate 100")["channel"], ["0"]);
}

#[test]
fn catmans_channels_keep_their_own_steps() {
    let head = "HBM_CATMAN_DATAFILE_40\n\n15.03.2024\n12:05\nCHANNELS: 4\nSEPARATOR: 9\nMAXLINES: 100\n\n\
        Time 1\tdeck\tTime 2\tair\ns\tg\ts\tdegC\n\t\t\t\n";
    let settings = ["T0 =15.03.24 12:00:00"; 4].join("\t")
        + "\ndt =0.8333 ms\tdt =0.8333 ms\tdt =20 ms\tdt =20 ms\n0 Zero\t0 Zero\t0 Zero\t0 Zero\n";
    let slow = |i: usize| if i < 40 { format!("{:.2}\t12.5", i as f64 / 50.0) } else { "\t".into() };
    let table = read(
        &csv(&format!("{head}{settings}"), 100, |i| format!("{:.4}\t{}.5\t{}", i as f64 / 1200.0, i % 7, slow(i))),
        "",
    );
    assert_eq!(
        [&table["channel"], &table["rate"], &table["samples"]],
        [&["deck", "air"], &["1200.0", "50.0"], &["100", "40"]]
    );
    assert_eq!(table["start_time"], ["2024-03-15T12:00:00"; 2]);
}

#[test]
fn a_wrapped_series_is_refused_and_channels_that_move_together_are_not() {
    let (sandbox, mut normal) = (Sandbox::new(), normals(5));
    let noise: Vec<_> = (0..600).map(|_| normal()).collect();
    let wave: Vec<_> = (0..600).map(|i| (f64::from(i) / 9.0).sin() + 0.01 * normal()).collect();
    let wrapped = |title: &str, values: &[f64], gap: &str| {
        csv(title, 100, |row| {
            Vec::from_iter(values[6 * row..][..6].iter().map(|value| format!("{value:9.6}"))).join(gap)
        })
    };
    for content in [
        wrapped("Station 4", &wave, " "),
        wrapped("Points: 600", &noise, " "),
        wrapped("600 points of acceleration, equally spaced at .02 s", &noise, " "),
        wrapped("Station 4", &noise, ""),
    ] {
        sandbox.write("a.txt", &content);
        sandbox.refuses(
            "extract a.txt --rate 100 --window all --features mean -o f",
            1,
            "one series at several values to a line",
        );
    }
    let together: Vec<_> = (0..600).map(|i| wave[i / 6] * (1.0 + 0.01 * (i % 6) as f64)).collect();
    for (values, flag) in [(&together, ""), (&noise, ""), (&wave, "--format text")] {
        assert_eq!(read(&wrapped("Station 4", values, " "), &format!("--rate 100 {flag}"))["channel"].len(), 6);
    }
}
