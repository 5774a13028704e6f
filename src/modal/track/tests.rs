//! Tracking on made-up tables, in which each mode's damping is its fingerprint.

use std::f64::consts::{PI, TAU};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, TimestampMicrosecondArray};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;

use super::*;
use crate::compute::stats::random;
use crate::io::table::columns::{floats, integers, lists, table, texts, truths};

const CHANNELS: usize = 5;
const FREQUENCIES: [f64; 5] = [3.9, 5.0, 9.8, 10.3, 12.7];

#[derive(Clone)]
struct Made {
    /// Which true mode it is.
    number: usize,
    frequency: f64,
    shape: Vec<f64>,
    harmonic: bool,
}

fn sine(number: usize) -> Vec<f64> {
    (1..=CHANNELS).map(|at| (PI * ((number + 1) * at) as f64 / (CHANNELS + 1) as f64).sin()).collect()
}

/// The sine of one mode, turned by an angle towards that of another.
fn turned(from: usize, towards: usize, degrees: f64) -> Vec<f64> {
    let (sin, cos) = degrees.to_radians().sin_cos();
    sine(from).iter().zip(sine(towards)).map(|(a, b)| cos * a + sin * b).collect()
}

/// Five modes through a temperature swing, with noise. Each is missing from a twentieth of the windows.
fn windows(count: usize, seed: u64, change: impl Fn(usize, &mut Vec<Made>)) -> Vec<(usize, Made)> {
    let mut random = random(seed);
    let mut rows = Vec::new();
    for window in 0..count {
        let season = 1.0 + 0.04 * (TAU * window as f64 / 300.0).sin() + 0.005 * (TAU * window as f64 / 24.0).sin();
        let made = |number: usize| Made {
            number,
            frequency: FREQUENCIES[number] * season,
            shape: sine(number),
            harmonic: false,
        };
        let mut modes: Vec<_> = (0..FREQUENCIES.len()).map(made).collect();
        change(window, &mut modes);
        modes.retain(|_| random.random_bool(0.95));
        for mut mode in modes {
            let sign = if random.random() { 1.0 } else { -1.0 };
            let mut noise = |size: f64| size * random.sample::<f64, _>(StandardNormal);
            mode.frequency *= 1.0 + noise(0.002);
            mode.shape.iter_mut().for_each(|entry| *entry = sign * *entry + noise(0.05));
            rows.push((window, mode));
        }
    }
    rows
}

fn fingerprint(number: usize) -> f64 {
    (number + 1) as f64 / 1000.0
}

fn data(rows: &[(usize, Made)]) -> Data {
    let list = |items| lists(rows.iter().map(|_| CHANNELS), items);
    let entries = || rows.iter().flat_map(|row| &row.1.shape);
    let times = TimestampMicrosecondArray::from_iter_values(rows.iter().map(|row| 600_000_000 * row.0 as i64));
    Data::arrow(table([
        ("source", texts(rows.iter().map(|row| format!("{}.csv", row.0 / 6)))),
        ("start_sample", integers(rows.iter().map(|row| row.0 % 6 * 60_000))),
        ("start_time", Arc::new(times) as ArrayRef),
        ("frequency", floats(rows.iter().map(|row| row.1.frequency))),
        ("frequency_error", floats(rows.iter().map(|row| 0.002 * row.1.frequency))),
        ("damping", floats(rows.iter().map(|row| fingerprint(row.1.number)))),
        ("harmonic", truths(rows.iter().map(|row| row.1.harmonic))),
        ("channels", list(texts(rows.iter().flat_map(|_| ["a", "b", "c", "d", "e"])))),
        ("shape_real", list(floats(entries().copied()))),
        ("shape_imaginary", list(floats(entries().map(|entry| 0.0 * entry)))),
    ]))
}

fn tracked(rows: &[(usize, Made)], from: Option<Model>) -> Outcome<Tracking> {
    track(&data(rows), &TrackOptions { from, ..TrackOptions::default() }, &Run::default()).unwrap()
}

fn table_of<'a>(outcome: &'a Outcome<Tracking>, name: &str) -> &'a RecordBatch {
    &outcome.tables.iter().find(|table| table.0 == name).unwrap().1
}

/// The values that stand in their own mode's column, and those that stand in another's.
fn placed_and_swapped(outcome: &Outcome<Tracking>, numbers: &[usize]) -> [usize; 2] {
    let damping = table_of(outcome, "damping");
    assert_eq!(damping.num_columns(), 4 + numbers.len(), "{:?}", outcome.summary);
    let mut counts = [0, 0];
    for (column, &number) in damping.columns()[4..].iter().zip(numbers) {
        for value in column.as_primitive::<Float64Type>().iter().flatten() {
            counts[usize::from(value != fingerprint(number))] += 1;
        }
    }
    counts
}

#[track_caller]
fn check_in_place(what: &str, change: impl Fn(usize, &mut Vec<Made>)) {
    for seed in 0..8 {
        let rows = windows(300, seed, &change);
        let [placed, swapped] = placed_and_swapped(&tracked(&rows, None), &[0, 1, 2, 3, 4]);
        let all = rows.iter().filter(|row| row.1.number < FREQUENCIES.len()).count();
        assert!(placed * 100 >= all * 99 && swapped <= 2, "{what}, seed {seed}: {placed} of {all}, {swapped} swapped");
    }
}

#[test]
fn names_last_through_weather_crossings_outages_and_dead_sensors() {
    check_in_place("a frost step", |window, modes| {
        modes.iter_mut().filter(|_| (100..130).contains(&window)).for_each(|mode| mode.frequency *= 1.1);
    });
    check_in_place("a crossing", |window, modes| modes[2].frequency *= 1.0 + 0.07 * (window as f64 / 300.0).powi(2));
    check_in_place("an outage", |window, modes| modes.retain(|_| !(80..220).contains(&window)));
    check_in_place("a mode that is away for a season", |window, modes| {
        modes.retain(|mode| mode.number != 3 || !(80..220).contains(&window));
    });
    check_in_place("dead sensors", |window, modes| {
        modes.iter_mut().for_each(|mode| mode.shape[window / 60] = f64::NAN);
    });
}

#[test]
fn names_last_through_damage() {
    let damaged = |window: usize| (100..200).contains(&window);
    check_in_place("a new shape", |window, modes| {
        if damaged(window) {
            (modes[1].shape, modes[1].frequency) = (turned(1, 4, 55.0), 0.97 * modes[1].frequency);
        }
    });
    check_in_place("a large fall", |window, modes| modes[0].frequency *= if damaged(window) { 0.88 } else { 1.0 });
    check_in_place("two close modes that mix and fall", |window, modes| {
        if damaged(window) {
            (modes[2].shape, modes[3].shape) = (turned(2, 3, 42.0), turned(3, 2, -42.0));
            modes.iter_mut().zip([0.95, 0.985, 0.94, 0.94, 0.95]).for_each(|(mode, fall)| mode.frequency *= fall);
        }
    });
    check_in_place("an estimate that is often mixed", |window, modes| {
        if window % 5 < 2 {
            modes[3].shape = turned(3, 2, 52.0);
        }
    });
    check_in_place("a sensor that is turned round", |window, modes| {
        modes.iter_mut().filter(|_| window > 150).for_each(|mode| mode.shape[0] *= -1.0);
    });
}

#[test]
fn close_modes_of_like_shape_stay_apart() {
    check_in_place("a MAC of 0.6", |_, modes| {
        (modes[3].shape, modes[3].frequency) = (turned(2, 3, 39.0), 1.015 * modes[2].frequency);
    });
}

#[test]
fn rare_and_unsteady_tracks_and_tones_are_listed() {
    let rows = windows(400, 1, |window, modes| {
        let other = |number, frequency, harmonic| Made { number, frequency, shape: sine(number % 5), harmonic };
        modes.extend(window.is_multiple_of(10).then(|| other(5, 7.0, false)));
        modes.push(other(6, 20.0 * (1.0 + random(window as u64).random_range(-0.04..0.04)), false));
        // In a third of the windows, it passes for a mode.
        modes.push(other(7, 30.0, !window.is_multiple_of(3)));
    });
    let outcome = tracked(&rows, None);
    assert_eq!(placed_and_swapped(&outcome, &[0, 1, 2, 3, 4])[1], 0);
    let mut left_out: Vec<_> =
        outcome.summary.left_out.iter().map(|track| (track.frequency.round(), track.reason)).collect();
    left_out.dedup();
    assert_eq!(left_out, [(7.0, Reason::Rare), (20.0, Reason::Unsteady), (30.0, Reason::Tone)]);
}

#[test]
fn the_order_of_the_rows_does_not_matter() {
    let mut rows = windows(60, 2, |_, _| {});
    let sorted = tracked(&rows, None);
    rows.extend_from_within(..20);
    rows.shuffle(&mut random(0));
    assert_eq!(sorted.tables, tracked(&rows, None).tables);
}

#[test]
fn nightly_runs_keep_the_names() {
    // A crack changes one mode, another vanishes, and a new one appears below them all.
    let rows = windows(600, 3, |window, modes| {
        if window >= 250 {
            (modes[1].shape, modes[1].frequency) = (turned(1, 4, 55.0), 0.96 * modes[1].frequency);
            modes[4] = Made { number: 5, frequency: 2.0, shape: sine(2), harmonic: false };
        }
    });
    let within = |windows: Range<usize>| Vec::from_iter(rows.iter().filter(|row| windows.contains(&row.0)).cloned());
    for is_growing in [false, true] {
        let mut outcome = tracked(&within(0..20), None);
        for night in 1..30 {
            let rows = within(if is_growing { 0 } else { 20 * night }..20 * (night + 1));
            outcome = tracked(&rows, Some(Model::from_bytes(&outcome.model.unwrap().to_bytes()).unwrap()));
            let numbers = Vec::from_iter(0..outcome.summary.modes.len());
            let [placed, swapped] = placed_and_swapped(&outcome, &numbers);
            let named = rows.iter().filter(|row| row.1.number < numbers.len()).count();
            assert!(swapped == 0 && placed + 2 >= named, "night {night}: {placed} of {named}, {swapped} swapped");
        }
        assert_eq!(outcome.summary.modes.len(), 6);
        assert!(outcome.summary.notes.iter().any(|note| note.starts_with("mode_5 has not been seen in the last")));
    }
}

#[test]
fn shapes_are_kept_by_window_with_their_dead_channels() {
    let rows = windows(30, 4, |window, modes| {
        modes.iter_mut().filter(|_| window >= 20).for_each(|mode| mode.shape[1] = f64::NAN)
    });
    let outcome = tracked(&rows, None);
    let shapes = table_of(&outcome, "shapes");
    assert_eq!(shapes.num_rows(), rows.len());
    for ((window, made), shape) in rows.iter().zip(shapes["shape_real"].as_list::<i32>().iter().flatten()) {
        assert_eq!(shape.is_null(1), *window >= 20);
        assert_eq!(shape.as_primitive::<Float32Type>().value(0).abs(), made.shape[0].abs() as f32);
    }
    for (number, mean) in table_of(&outcome, "tracks")["shape_real"].as_list::<i32>().iter().flatten().enumerate() {
        // The sines have a squared length of 3.
        let product: f64 =
            mean.as_primitive::<Float64Type>().values().iter().zip(sine(number)).map(|(a, b)| a * b).sum();
        assert!(product.powi(2) / 3.0 > 0.995, "mode {number}");
    }
}
