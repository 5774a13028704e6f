//! `complete`.

use crate::common::command::{Sandbox, csv, date, normals};

/// The optimum is that of the convex solver Clarabel.
#[test]
fn completion_reaches_the_optimum() {
    let sandbox = Sandbox::new();
    let value = |i: usize, j: usize| {
        i as f64 * (j as f64).sin()
            + 0.1 * ((i * j) as f64).cos()
            + if (i + 3 * j).is_multiple_of(17) { 5.0 } else { 0.0 }
    };
    let cell = |i: usize, j: usize| if (2 * i + j).is_multiple_of(7) { String::new() } else { value(i, j).to_string() };
    sandbox.write("t.csv", csv("c1,c2,c3,c4", 30, |row| [1, 2, 3, 4].map(|i| cell(i, row + 1)).join(",")));
    let summary = sandbox.json("complete t.csv --no-centre -o out", 0);
    assert!(
        (summary["objective"].as_f64().unwrap() - 32.869_354).abs() < 1e-6 && summary["converged"] == true,
        "{summary}"
    );
    let (low_rank, sparse) = (sandbox.table("out/low_rank.parquet"), sandbox.table("out/sparse.parquet"));
    for (i, j) in (1..=4).flat_map(|i| (1..=30).map(move |j| (i, j))) {
        let [low, odd] = [&low_rank, &sparse].map(|table| table.numbers(&format!("c{i}"))[j - 1]);
        assert!(if cell(i, j).is_empty() {
            low.is_finite() && odd == 0.0
        } else {
            (low + odd - value(i, j)).abs() < 1e-12
        });
    }
}

#[test]
fn a_column_that_is_mostly_gaps_keeps_its_measurements() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(4));
    let weekly = |day: usize| (day as f64 / 58.0).sin();
    let line = |day: usize| {
        let cell = if day.is_multiple_of(7) { weekly(day).to_string() } else { String::new() };
        format!("{},{},{cell}", weekly(day) + 0.3 * noise(), noise())
    };
    sandbox.write("t.csv", csv("level,wind,shift", 1400, line));
    let summary = sandbox.json("complete t.csv -o out", 0);
    assert!(summary["notes"][0].as_str().unwrap().ends_with("better: shift."), "{summary}");
    let kept = sandbox.table("out/low_rank.parquet").numbers("shift");
    assert!((0..1400).step_by(7).all(|day| (kept[day] - weekly(day)).abs() < 0.05));
}

/// With a fixed step, this takes over a thousand.
#[test]
fn a_table_with_little_noise_is_completed_in_few_iterations() {
    let (sandbox, mut noise) = (Sandbox::new(), normals(5));
    let line = |row: usize| {
        let (season, cell) = (noise(), |column: usize| (row * 7 + column * 3) % 41);
        let cells = (0..12).map(|column| match cell(column) {
            0..8 => String::new(),
            turn => {
                (season * (1.0 + column as f64 / 12.0) + 0.003 * noise() + 20.0 * f64::from(turn == 20)).to_string()
            }
        });
        cells.collect::<Vec<_>>().join(",")
    };
    sandbox.write("t.csv", csv("a,b,c,d,e,f,g,h,i,j,k,l", 600, line));
    let summary = sandbox.json("complete t.csv -o out", 0);
    assert!(summary["converged"] == true && summary["iterations"].as_u64().unwrap() < 300, "{summary}");
}

/// Twenty columns take the general products, and a huge offset that is not centred takes the SVD.
#[test]
fn a_low_rank_table_is_recovered_from_gaps_and_outliers() {
    let sandbox = Sandbox::new();
    let truth =
        |row: usize, column: usize, offset: f64| offset + (row as f64 / 9.0).sin() * (1.0 + column as f64 / 20.0);
    for (offset, options) in [(5.0, ""), (1e7, "--no-centre")] {
        let cell = |row: usize, column: usize| match (row * 7 + column * 3) % 41 {
            0 => String::new(),
            turn => (truth(row, column, offset) + if turn == 20 { 30.0 } else { 0.0 }).to_string(),
        };
        let line = |cell: &dyn Fn(usize) -> String| (0..20).map(cell).collect::<Vec<_>>().join(",");
        sandbox
            .write("t.csv", csv(&line(&|column| format!("c{column}")), 400, |row| line(&|column| cell(row, column))));
        sandbox.run(&format!("complete t.csv --lambda 0.06 {options} -o out --overwrite"), 0);
        let found = sandbox.table("out/low_rank.parquet");
        for column in 0..20 {
            let errors = found
                .numbers(&format!("c{column}"))
                .into_iter()
                .enumerate()
                .map(|(row, value)| (value - truth(row, column, offset)).abs());
            assert!(errors.fold(0.0, f64::max) < 1e-3, "{offset} in c{column}");
        }
    }
}

/// The rows are given latest first, so the marks must follow the time and not the file.
#[test]
fn values_before_the_first_measurement_and_after_the_last_are_marked() {
    let sandbox = Sandbox::new();
    let line = |row: usize| {
        let (day, wave) = (99 - row, |day: usize| (day as f64 / 9.0).sin());
        let late = if (30..90).contains(&day) && day != 50 { wave(day).to_string() } else { String::new() };
        format!("{},{},{},{late}", date(day), wave(day), 2.0 * wave(day))
    };
    sandbox.write("t.csv", csv("Date,a,b,late", 100, line));
    let summary = sandbox.json("complete t.csv -o out", 0);
    assert!(summary["filled"] == 41 && summary["extrapolated"] == 40, "{summary}");
    assert!(summary["notes"].to_string().contains("late (2020-01-31 to 2020-03-30)"), "{summary}");
    let marks = sandbox.table("out/extrapolated.parquet");
    assert_eq!(marks["late"], Vec::from_iter((0..100).map(|row| (!(10..70).contains(&row)).to_string())));
    assert_eq!(marks.counts("a"), [("false", 100)]);
}
