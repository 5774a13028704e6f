//! Delimited text as users really save it.

use std::io::Write;

use crate::common::command::{Sandbox, Table};

const ROWS: usize = 200;

/// `row` gets the seconds within the minute and the two values, all with a decimal point.
fn text(header: &str, row: impl Fn(&str, &str, &str) -> String) -> String {
    let line = |i: usize| {
        row(
            &format!("{:05.2}", i as f64 / 20.0),
            &format!("{:.2}", (i * i % 37) as f64 / 4.0 - 3.0),
            &format!("{}.5", 1000 + i % 7),
        )
    };
    std::iter::once(header.to_owned()).chain((0..ROWS).map(|i| line(i) + "\n")).collect()
}

fn clean() -> String {
    text("time,a,b\n", |s, a, b| format!("2024-03-25 14:30:{s},{a},{b}"))
}

fn read(name: &str, content: impl AsRef<[u8]>, options: &str) -> Table {
    let sandbox = Sandbox::new();
    sandbox.write(name, content);
    sandbox.extract(&format!("{name} --window 50 --features mean,median,slope {options}")).1.without(&["source"])
}

#[test]
fn every_way_of_saving_gives_the_clean_files_table() {
    let expected = read("a.csv", clean(), "");
    assert_eq!((&expected["start_time"][2][..], &expected["rate"][0][..]), ("2024-03-25T14:30:02.500", "20.0"));
    let comma = |number: &str| number.replace('.', ",");
    let variants = [
        clean().replace(',', ";"),
        text("time,a,remark,b\n", |s, a, b| format!("2024-03-25 14:30:{s},{a},\"lorry,\r\nthen \"\"rain\"\"\",{b}")),
        clean().replace(',', "\t"),
        clean().replace(',', "   "),
        clean().replace(',', ", "),
        clean().replace('\n', "\r\n"),
        clean().replace('\n', "\r"),
        clean().replace('\n', ",\n"),
        clean().replace(".5\n", ".5\n\n,,\n"),
        clean().trim_end().into(),
        format!("\u{feff}Bridge 7, north span\nRecorded,2024\n\n{}", clean()),
        format!("2024,,\nLoad test,,\n{}", clean()),
        format!("# logger 12\n# gain 2.5\n{}# end\n", clean()),
        text("TIME,a,b\n,g,kN\n", |s, a, b| format!("2024-03-25T14:30:{s}Z,{a},{b}")),
        text("Zeit;a;b\n", |s, a, b| {
            format!("25.03.2024 14:30:{};{};{}", comma(s), comma(a), comma(b).replacen('1', "1.", 1))
        }),
        clean().replacen('\n', "\n,-,-\n", 1),
        text("time;a;b\n", |s, a, b| format!("2024-03-25 14:30:{s};{a}e0;{}", comma(b))),
        text("Date,Time,a,b\n", |s, a, b| format!("3/25/2024,2:30:{s} PM,{a},{b}")),
        text("\"time\",\"a\",\"b\"\n", |s, a, b| {
            format!("\"2024-03-25T15:30:{s}+01:00\",\"{}\",\"{}\"", comma(a), comma(b))
        }),
        text("timestamp,a,b,status\n", |s, a, b| format!("17113770{s},{a},{b},ok")),
        text(
            "\"TOA5\",\"x\",\"CR1000\",\"1\",\"v\",\"p\",\"2\",\"t\"\n\"TIMESTAMP\",\"RECORD\",\"a\",\"b\"\n\"TS\",\"RN\",\"g\",\"\"\n\"\",\"\",\"Smp\",\"Smp\"\n",
            |s, a, b| format!("\"2024-03-25 14:30:{s}\",7,{a},{b}"),
        ),
    ];
    for variant in variants {
        assert_eq!(read("a.csv", &variant, ""), expected, "{}", &variant[..200]);
    }
    let utf16: Vec<_> = format!("\u{feff}{}", clean()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read("a.txt", utf16, ""), expected);
    assert_eq!(read("a.csv", [b"Temperatur \xb0C\n", clean().as_bytes()].concat(), ""), expected);
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(clean().as_bytes()).unwrap();
    assert_eq!(read("a.CSV.gz", packed.finish().unwrap(), ""), expected);
}

#[test]
fn files_with_no_dates_give_the_same_values() {
    let expected = read("a.csv", clean(), "").without(&["start_time", "channel"]);
    for (variant, options) in [
        (text("t [s],a,b\n", |s, a, b| format!("{s},{a},{b}")), ""),
        (text("", |s, a, b| format!("{s} {a} {b}")), ""),
        (text("", |_, a, b| format!("{a};{b}").replace('.', ",")), "--rate 20"),
        (text("0,1\n", |_, a, b| format!("{a},{b}")), "--rate 20"),
        (text("time,a,b\n", |s, a, b| format!("23:59:{s},{a},{b}")), ""),
    ] {
        assert_eq!(
            read("a.dat", &variant, options).without(&["start_time", "channel"]),
            expected,
            "{}",
            &variant[..80]
        );
    }
}

#[test]
fn names_that_look_like_units_are_names() {
    let content = text("Load test,,\ntime,Dev0/Ai0,Dev0/Ai1\n", |s, a, b| format!("{s},{a},{b}"));
    assert_eq!(read("a.csv", content, "")["channel"][..2], ["Dev0/Ai0", "Dev0/Ai1"]);
}

#[test]
fn names_with_spaces_are_not_split_between_columns() {
    let content = text("Time   Acc X   Acc Y\n", |s, a, b| format!("{s} {a} {b}"));
    assert_eq!(read("a.txt", content, "")["channel"][..2], ["Acc X", "Acc Y"]);
}

#[test]
fn a_row_number_is_no_signal() {
    for header in ["", "index", "Sample", "#"] {
        let rows: String = (0..50).map(|i| format!("{i},{}.5\n", i % 3)).collect();
        assert_eq!(read("a.csv", format!("{header},a\n{rows}"), "--rate 1")["channel"], ["a"], "{header}");
    }
}

#[test]
fn the_usual_spellings_of_a_missing_value_are_missing() {
    for spelling in ["", "NaN", "NAN", "\"NAN\"", "NA", "N/A", "null", "#N/A", "-", "inf"] {
        let table = read("a.csv", clean().replacen(",-3.00,", &format!(",{spelling},"), 1), "");
        assert_eq!(table["missing_samples"][..2], ["1", "0"], "{spelling}");
    }
}

#[test]
fn what_is_ambiguous_or_wrong_is_named() {
    let sandbox = Sandbox::new();
    let ambiguous_dates = text("time,a\n", |s, a, _| format!("03/04/2024 14:30:{s},{a}"));
    for (content, message) in [
        (ambiguous_dates.clone(), "`03/04/2024 14:30:00.00` can be read in more than one way: give --date-order"),
        (text("time\ta\n", |s, _, _| format!("14:30:{s}\t9,812")), "give --decimal"),
        (clean().replace("14:30:04.00", "later"), "line 82: `2024-03-25 later` in the column `time` is not a time"),
        (clean().replacen(",-3.00,", ",high,", 1), "line 2: `high` in the column `a` is not a number"),
        (clean().replacen("2024-03-25 14:30:00.00", "soon", 1), "line 2: `soon`"),
        (clean() + "2024-03-25 14:30:10.00,1\n", "line 202: it ends before the column `b`"),
        (clean() + "2024-03-25 14:30:10.00,1,2,3\n", "line 202: it has more than the 3 cells"),
        (
            text("time,a,b\n", |s, a, b| format!("{s},{a},({b})")),
            "line 2: `(1000.5)` in the column `b` is not a number",
        ),
        (clean() + "time,b,a\n", "line 202: `time` in the column `time`"),
        ("1,2016/08/23\nX_Value,a\n".into(), "gives no rate"),
        ("Dear colleague,\nthe sensors are fine.\n".into(), "no table of numbers"),
        (String::new(), "the file is empty"),
    ] {
        sandbox.write("a.csv", content);
        sandbox.refuses("extract a.csv --window 50 --features mean -o a.parquet", 1, message);
    }
    assert_eq!(read("a.csv", &ambiguous_dates, "--date-order mdy")["start_time"][0], "2024-03-04T14:30:00");
}
