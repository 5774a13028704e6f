//! Identification of oscillators whose poles are known in closed form.

use std::f64::consts::{PI, TAU};

use ndarray::{Array2, Axis, s};
use num_complex::Complex64;
use proptest::prelude::*;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::compute::stats::random;
use crate::{Band, Mode, identify_modes, mac};

const RATE: f64 = 100.0;
/// Frequency and damping. The second and third are close, and the fourth lies where two octaves meet.
const POLES: [(f64, f64); 5] = [(1.7, 0.01), (6.0, 0.012), (6.15, 0.015), (10.0, 0.008), (27.0, 0.03)];

fn shape(number: usize, channels: usize) -> Vec<Complex64> {
    (0..channels)
        .map(|at| (PI * (number + 1) as f64 * (at as f64 + 0.7) / (channels as f64 + 0.6)).sin().into())
        .collect()
}

/// Oscillators of unit variance under white noise, with a tenth as much sensor noise.
fn record(poles: &[(f64, f64)], [samples, channels]: [usize; 2], rate: f64, seed: u64) -> Array2<f64> {
    let mut random = random(seed);
    let mut normal = || random.sample::<f64, _>(StandardNormal);
    let mut record = Array2::from_shape_simple_fn((samples, channels), || 0.1 * normal());
    for (number, &(hertz, damping)) in poles.iter().enumerate() {
        let pole = (Complex64::new(-damping, (1.0 - damping * damping).sqrt()) * TAU * hertz / rate).exp();
        let (mut state, force) = (Complex64::new(normal(), normal()), (2.0 * (1.0 - pole.norm_sqr())).sqrt());
        let shape = shape(number, channels);
        for mut row in record.rows_mut() {
            state = state * pole + force * normal();
            row.iter_mut().zip(&shape).for_each(|(sample, entry)| *sample += entry.re * state.re);
        }
    }
    record
}

fn usual(seed: u64) -> Array2<f64> {
    record(&POLES, [60_000, 6], RATE, seed)
}

fn found(record: &Array2<f64>) -> Vec<Mode> {
    identify_modes(record.view(), RATE, None).unwrap()
}

#[track_caller]
fn check(modes: &[Mode], poles: &[(f64, f64)]) {
    assert_eq!(modes.len(), poles.len(), "{modes:?}");
    for (number, (mode, &(hertz, damping))) in modes.iter().zip(poles).enumerate() {
        assert!((mode.frequency / hertz - 1.0).abs() < 0.006, "{mode:?}");
        assert!((mode.damping / damping - 1.0).abs() < 0.5 && !mode.harmonic, "{mode:?}");
        assert!(mac(&mode.shape, &shape(number, mode.shape.len())) > 0.95 && mode.collinearity > 0.9, "{mode:?}");
    }
}

#[test]
fn the_standard_errors_are_as_large_as_the_errors() {
    let mut scores = Vec::new();
    for seed in 0..30 {
        let modes = found(&usual(seed));
        check(&modes, &POLES);
        for (mode, (hertz, damping)) in modes.iter().zip(POLES) {
            scores.extend([
                (mode.frequency - hertz) / mode.frequency_error,
                (mode.damping - damping) / mode.damping_error,
            ]);
        }
    }
    let within = scores.iter().filter(|score| score.abs() < 2.0).count() as f64 / scores.len() as f64;
    assert!((0.9..0.985).contains(&within), "{within}");
}

#[test]
fn noise_of_any_colour_has_no_modes() {
    for seed in 0..12 {
        let mut noise = record(&[], [[3000, 60_000][seed % 2], [1, 3, 20][seed % 3]], RATE, seed as u64);
        assert_eq!(found(&noise), []);
        noise.accumulate_axis_inplace(Axis(0), |before, sample| *sample += 0.98 * before);
        assert_eq!(found(&noise), []);
    }
    assert_eq!(found(&Array2::zeros((1000, 2))), []);
    assert_eq!(found(&Array2::from_elem((1000, 2), f64::NAN)), []);
}

#[test]
fn one_channel_or_two_hundred_will_do() {
    let apart = [POLES[0], POLES[3]];
    check(&found(&record(&apart, [60_000, 1], RATE, 1)), &apart);
    check(&found(&record(&POLES, [30_000, 200], RATE, 1)), &POLES);
}

#[test]
fn a_band_keeps_the_modes_inside_it_at_any_rate() {
    let within = |low, high| Some(Band::new(low, high).unwrap());
    let some = identify_modes(usual(2).view(), RATE, within(5.0, 12.0)).unwrap();
    assert_eq!(Vec::from_iter(some.iter().map(|mode| mode.frequency.round())), [6.0, 6.0, 10.0]);

    // Decimation must not fold the loud tone into the band.
    let (poles, rate) = ([(6.0, 0.012), (14.0, 0.01)], 10_000.0);
    let mut fast = record(&poles, [2_000_000, 2], rate, 2);
    let alias = |row: usize| 3.0 * (TAU * (rate / 24.0 + 9.0) * row as f64 / rate).sin();
    fast.indexed_iter_mut().for_each(|((row, _), sample)| *sample += alias(row));
    check(&identify_modes(fast.view(), rate, within(0.0, 20.0)).unwrap(), &poles);

    let slow = [(0.11, 0.01), (0.3, 0.01)];
    check(&identify_modes(record(&slow, [14_400, 3], 1.0, 2).view(), 1.0, None).unwrap(), &slow);
}

#[test]
fn a_machine_is_flagged() {
    let mut record = usual(3);
    record
        .indexed_iter_mut()
        .for_each(|((row, at), sample)| *sample += 0.1 * at as f64 * (TAU * 16.43 * row as f64 / RATE).sin());
    let (tones, modes): (Vec<_>, Vec<_>) = found(&record).into_iter().partition(|mode| mode.harmonic);
    check(&modes, &POLES);
    assert!(tones.len() == 1 && (tones[0].frequency - 16.43).abs() < 0.005, "{tones:?}");
}

#[test]
fn faults_of_sensors_do_not_cost_the_window() {
    let mut record = usual(4);
    record.column_mut(0).fill(2.5);
    record.slice_mut(s![20_000.., 1]).fill(0.0);
    record.slice_mut(s![..;997, 2]).fill(f64::NAN);
    record.slice_mut(s![5000..5300, 3]).fill(f64::INFINITY);
    record.slice_mut(s![30_000..36_000, ..]).fill(f64::NAN);
    record[(777, 4)] = 300.0;
    let modes = found(&record);
    check(&modes, &POLES);
    assert!(
        modes.iter().all(|mode| mode
            .shape
            .iter()
            .map(|entry| entry.is_nan())
            .eq([true, true, false, false, false, false]))
    );
}

#[test]
fn a_short_window_is_refused_with_the_length_that_is_needed() {
    let refusal = |samples, band| {
        identify_modes(usual(5).slice(s![..samples, ..]), RATE, band).err().map(|error| error.to_string())
    };
    assert!(refusal(249, None).unwrap().contains("at least 250 samples, which is 2.50 s"));
    assert_eq!(refusal(250, None), None);
    assert!(refusal(3000, Band::new(0.0, 2.0).ok()).unwrap().contains("at least 5000 samples"));
    assert!(refusal(3000, Band::new(46.0, 60.0).ok()).unwrap().contains("only up to 45.0 Hz"));
}

proptest! {
    #![proptest_config(crate::seeded_cases(24))]

    #[test]
    fn units_offsets_and_drift_change_nothing(powers in proptest::array::uniform6(-30..30), drift in -20.0..20.0) {
        let (plain, units) = (usual(6), powers.map(|power| 10_f64.powi(power)));
        let changed = Array2::from_shape_fn(plain.dim(), |(row, at)| units[at] * (plain[(row, at)] + 1e4 + drift * row as f64 / 6e4));
        let (before, after) = (found(&plain), found(&changed));
        prop_assert_eq!(before.len(), after.len());
        for (before, after) in before.iter().zip(after) {
            prop_assert!((before.frequency - after.frequency).abs() < 0.05 * before.frequency_error);
            let shape: Vec<_> = after.shape.iter().zip(units).map(|(entry, unit)| entry / unit).collect();
            prop_assert!(mac(&before.shape, &shape) > 0.9999);
        }
    }

    #[test]
    fn any_length_and_band_gives_modes_inside_the_band(samples in 250..5000_usize, channels in 1..20_usize, high in 2.0..70.0, share in 0.0..0.99) {
        let band = Band::new(share * high, high).unwrap();
        let modes = identify_modes(record(&POLES, [samples, channels], RATE, 7).view(), RATE, Some(band));
        for mode in modes.unwrap_or_default() {
            prop_assert!((band.low()..=high).contains(&mode.frequency) && mode.frequency_error > 0.0);
            prop_assert!((mode.shape.iter().map(|entry| entry.norm_sqr()).sum::<f64>() - 1.0).abs() < 1e-9);
        }
    }
}
