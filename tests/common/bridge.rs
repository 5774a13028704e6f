//! A table of daily natural frequencies for `detect`, which a test can damage.

use std::f64::consts::TAU;

use serde_json::Value;

use super::command::{Sandbox, date, normals};

pub const BASELINE: &str = "--baseline 400";

/// What a faulty sensor makes of a value.
pub type Fault = fn(f64) -> f64;

#[derive(Clone)]
pub struct Day {
    pub time: String,
    pub temperature: f64,
    /// About 2, 3, 4, 5 and 6 Hz. They fall by 0.1% for each degree, and have 0.1% of noise.
    pub hertz: [f64; 5],
}

pub fn healthy(days: usize, seed: u64) -> Vec<Day> {
    let mut noise = normals(seed);
    let day = |day: usize| {
        let temperature = 10.0 - 10.0 * (TAU * day as f64 / 365.0).cos() + 2.0 * noise();
        let hertz = [2.0, 3.0, 4.0, 5.0, 6.0].map(|hertz| hertz * (1.0 - 0.001 * (temperature - 10.0 - noise())));
        Day { time: date(day), temperature, hertz }
    };
    (0..days).map(day).collect()
}

pub fn scale(days: &mut [Day], mode: usize, factor: f64) {
    days.iter_mut().for_each(|day| day.hertz[mode] *= factor);
}

impl Sandbox {
    /// Writes the days as `t.csv`, with `f0` to `f4` and, if the `flags` ask for it, `temperature`. The results go to `w`.
    #[track_caller]
    pub fn detect<'a>(&self, days: impl IntoIterator<Item = &'a Day>, flags: &str) -> Value {
        let columns = if flags.contains("--weather temperature") { 7 } else { 6 };
        let line = |day: &Day| {
            let numbers = day.hertz.iter().chain([&day.temperature]).map(f64::to_string);
            Vec::from_iter([day.time.clone()].into_iter().chain(numbers))[..columns].join(",") + "\n"
        };
        let header = ["time", "f0", "f1", "f2", "f3", "f4", "temperature"][..columns].join(",") + "\n";
        self.write("t.csv", header + &String::from_iter(days.into_iter().map(line)));
        self.json(&format!("detect t.csv {flags} -o w --overwrite"), 0)
    }
}

/// One field of each item of a list.
pub fn each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
