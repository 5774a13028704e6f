//! Local time. Berlin's clocks went back from 03:00 to 02:00 at 01:00 UTC on 27 October 2024.

use crate::common::command::{Sandbox, csv, normals};

const EXTRACT: &str = "extract a --window 10min --features mean";
const BERLIN: &str = "--time-zone Europe/Berlin";

/// Two channels with a row a minute, over these minutes after midnight UTC. With `offsets`, each stamp states its own.
fn autumn(minutes: std::ops::Range<usize>, offsets: bool) -> String {
    let mut normal = normals(minutes.start as u64);
    csv("time,x,y", minutes.len(), |row| {
        let (minute, ahead) = (minutes.start + row, if minutes.start + row < 60 { 2 } else { 1 });
        let offset = if offsets { format!("+0{ahead}:00") } else { String::new() };
        format!("2024-10-27 {:02}:{:02}:00{offset},{},{}", minute / 60 + ahead, minute % 60, normal(), normal())
    })
}

#[test]
fn a_zone_gives_the_same_table_as_offsets_wherever_the_files_are_split() {
    for splits in [&[0, 300][..], &[0, 70, 300], &[20, 130, 300]] {
        let tables = [(true, ""), (false, BERLIN)].map(|(offsets, flag)| {
            let sandbox = Sandbox::new();
            splits
                .windows(2)
                .for_each(|ends| sandbox.write(&format!("a/{}.csv", ends[0]), autumn(ends[0]..ends[1], offsets)));
            sandbox.extract(&format!("a --window 10min --features mean {flag}")).1
        });
        assert_eq!(tables[0], tables[1], "{splits:?}");
    }
}

#[test]
fn a_file_within_the_repeated_hour_gets_a_note_and_a_time_that_never_was_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("a/1.csv", autumn(10..50, false));
    sandbox.refuses(&format!("{EXTRACT} {BERLIN} -o f"), 0, "repeats in autumn");
    sandbox.write("a/1.csv", autumn(10..50, false).replace("10-27", "03-31"));
    sandbox.refuses(&format!("{EXTRACT} {BERLIN} -o g"), 1, "give --time-zone +01:00");
    assert_eq!(
        sandbox.extract("a --window 10min --features mean --time-zone -05:00").1["start_time"][0],
        "2024-03-31T07:10:00"
    );
    sandbox.refuses(&format!("{EXTRACT} --time-zone Berlin -o g"), 2, "is not a time zone");
}

#[test]
fn a_table_is_usable_with_the_repeated_hour_and_is_converted_only_once() {
    let sandbox = Sandbox::new();
    sandbox.write("a/1.csv", autumn(0..600, false));
    for (flag, output) in [("", "local"), (BERLIN, "utc"), (BERLIN, "utc.csv")] {
        sandbox.run(&format!("{EXTRACT} {flag} -o {output}"), 0);
    }
    // 07:55 in Berlin is 415 minutes after midnight UTC.
    for (table, flag) in [("local", ""), ("local", BERLIN), ("utc", ""), ("utc", BERLIN), ("utc.csv", BERLIN)] {
        let summary = sandbox.json(&format!("detect {table} {flag} --baseline 2024-10-27T07:55 -o w --overwrite"), 0);
        assert_eq!([&summary["baseline_rows"], &summary["monitored_rows"]], [42, 18], "{table} {flag}");
        let first = if (table, flag) == ("local", "") { "2024-10-27T08:00:00" } else { "2024-10-27T07:00:00" };
        assert_eq!(sandbox.table("w/novelty.parquet")["time"][0], first, "{table} {flag}");
    }
    sandbox.run("detect local --baseline 30 -o w --overwrite", 0);
    sandbox.refuses("detect utc --from w -o v", 1, "--time-zone was not set");
}

#[test]
fn labels_and_recordings_need_a_zone_unless_both_or_neither_have_offsets() {
    for (offsets, start) in [(true, "2024-10-27 04:00"), (false, "2024-10-27 03:00Z")] {
        let sandbox = Sandbox::new();
        sandbox.write("a/1.csv", autumn(120..240, offsets));
        sandbox.write("labels.csv", format!("start,end,label\n{start},,cracked\n"));
        sandbox.refuses(&format!("{EXTRACT} --labels labels.csv -o f"), 1, "ambiguous: give --time-zone");
        sandbox.run(&format!("{EXTRACT} --labels labels.csv {BERLIN} -o f"), 0);
        assert_eq!(sandbox.table("f").counts("label"), [("", 12), ("cracked", 12)]);
        sandbox.write("labels.csv", "start,end,label\n2024-10-27 02:30,,cracked\n");
        sandbox.refuses(
            &format!("{EXTRACT} --labels labels.csv {BERLIN} -o f"),
            1,
            "line 2: the time 2024-10-27T02:30:00 occurs twice",
        );
    }
}
