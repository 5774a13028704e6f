//! Runs the real binary in a fresh folder, and reads what it writes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use arrow_cast::display::array_value_to_string;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

pub struct Sandbox(tempfile::TempDir);

/// A table's cells as text, by column. Null is empty.
#[derive(Debug, Default, PartialEq)]
pub struct Table(pub BTreeMap<String, Vec<String>>);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::create_dir_all(self.path(to).parent().unwrap()).unwrap();
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// Compresses the content if the name ends in `.gz`.
    pub fn write_text(&self, name: &str, content: impl AsRef<[u8]>) {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut packed, content.as_ref()).unwrap();
        self.write(name, if name.ends_with(".gz") { packed.finish().unwrap() } else { content.as_ref().into() });
    }

    pub fn write_zip(&self, name: &str, members: &[(&str, &[u8])]) {
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for (member, content) in members {
            archive.start_file(*member, zip::write::SimpleFileOptions::default()).unwrap();
            std::io::Write::write_all(&mut archive, content).unwrap();
        }
        self.write(name, archive.finish().unwrap().into_inner());
    }

    pub fn write_npy(&self, name: &str, samples: &[f64]) {
        self.write(name, "");
        ndarray_npy::write_npy(self.path(name), &ndarray::ArrayView1::from(samples)).unwrap();
    }

    /// Arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spanwise"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env_remove("RUST_BACKTRACE");
        command
    }

    /// Standard output and standard error.
    #[track_caller]
    pub fn run(&self, arguments: &str, status: i32) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "spanwise {arguments}\n{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    pub fn json(&self, arguments: &str, status: i32) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"), status).0).unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, status: i32, message: &str) {
        let stderr = self.run(arguments, status).1;
        assert!(stderr.contains(message), "spanwise {arguments}\n{stderr}");
    }

    /// The summary and the table of `extract`.
    #[track_caller]
    pub fn extract(&self, arguments: &str) -> (Value, Table) {
        (self.json(&format!("extract {arguments} -o out.parquet --overwrite"), 0), self.table("out.parquet"))
    }

    /// Of a file, or of a folder's parts.
    pub fn table(&self, name: &str) -> Table {
        let mut table = Table::default();
        for path in parquet_files(&self.path(name)) {
            for batch in ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap().build().unwrap() {
                let batch = batch.unwrap();
                for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
                    let cells = (0..column.len()).map(|row| array_value_to_string(column, row).unwrap());
                    table.0.entry(field.name().clone()).or_default().extend(cells);
                }
            }
        }
        table
    }
}

pub fn parquet_files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return Vec::from_iter(path.exists().then(|| path.to_owned())) };
    let mut files: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|e| e == "parquet"))
        .collect();
    files.sort();
    files
}

impl std::ops::Index<&str> for Table {
    type Output = Vec<String>;

    fn index(&self, column: &str) -> &Vec<String> {
        &self.0[column]
    }
}

impl Table {
    pub fn numbers(&self, column: &str) -> Vec<f64> {
        self[column].iter().map(|cell| cell.parse().unwrap_or(f64::NAN)).collect()
    }

    /// How many rows each value of a column has.
    pub fn counts(&self, column: &str) -> Vec<(&str, usize)> {
        let mut counts = BTreeMap::new();
        self[column].iter().for_each(|cell| *counts.entry(cell.as_str()).or_default() += 1);
        counts.into_iter().collect()
    }

    /// In no order.
    pub fn rows(&self) -> Vec<Vec<&String>> {
        let mut rows: Vec<Vec<_>> =
            (0..self["source"].len()).map(|row| self.0.values().map(|column| &column[row]).collect()).collect();
        rows.sort();
        rows
    }

    pub fn without(mut self, columns: &[&str]) -> Self {
        self.0.retain(|name, _| !columns.contains(&name.as_str()));
        self
    }
}

/// A CSV with the elapsed `time` at 10 Hz and the channel `a`, whose value is its sample's number.
pub fn ramp(samples: impl IntoIterator<Item = usize>) -> String {
    std::iter::once("time,a\n".into())
        .chain(samples.into_iter().map(|i| format!("{:.1},{i}\n", i as f64 / 10.0)))
        .collect()
}

/// A CSV at 1 Hz from noon of a `day` in January 2024, or with no dates for day 0. Its channel `x` counts up from `first`.
pub fn recording(day: usize, first: usize, samples: usize) -> String {
    let time = |i: usize| match day {
        0 => i.to_string(),
        _ => format!("2024-01-{day:02} {}:{:02}:{:02}", 12 + i / 3600, i / 60 % 60, i % 60),
    };
    csv("time,x", samples, |i| format!("{},{:.2}", time(i), (first + i) as f64))
}

/// Seeded draws from the standard normal distribution.
pub fn normals(seed: u64) -> impl FnMut() -> f64 {
    let mut random = <rand_xoshiro::Xoshiro256PlusPlus as rand::SeedableRng>::seed_from_u64(seed);
    move || rand::RngExt::sample(&mut random, rand_distr::StandardNormal)
}

/// The header, and then a line for each of `rows`.
pub fn csv(header: &str, rows: usize, line: impl FnMut(usize) -> String) -> String {
    std::iter::once(header.to_owned()).chain((0..rows).map(line)).map(|line| line + "\n").collect()
}

/// The date so many days into 2020.
pub fn date(day: usize) -> String {
    (chrono::NaiveDate::from_ymd_opt(2020, 1, 1).unwrap() + chrono::Days::new(day as u64)).to_string()
}
