//! What holds for any windows, on both devices.

mod common;

use std::collections::HashMap;

use common::fixtures::signal;
use common::{both_sets, devices, extractor};
use ndarray::{Array2, s};
use proptest::prelude::*;
use spanwise::{Device, Extractor, FeatureSet, Selection, Settings, Tolerance, Window};

const RATE: f64 = 100.0;
const SAMPLES: usize = 1024;

fn windows(name: &str, count: usize) -> Array2<f64> {
    Array2::from_shape_vec((count, SAMPLES), signal(name)[..count * SAMPLES].to_vec()).unwrap()
}

fn bits(values: impl IntoIterator<Item = f64>) -> Vec<u64> {
    values.into_iter().map(f64::to_bits).collect()
}

fn named_row(extractor: &mut Extractor, window: &[f64]) -> HashMap<String, f64> {
    let values = extractor.extract_windows(&[window.into()], RATE).unwrap().values;
    extractor.columns().iter().cloned().zip(values).collect()
}

#[test]
fn a_row_depends_only_on_its_window() {
    let windows =
        ndarray::concatenate![ndarray::Axis(0), windows("modes", 9), windows("steps", 9), windows("drift", 9)];
    for device in devices() {
        let mut many_threads = Extractor::new(Settings {
            features: both_sets(),
            device,
            threads: Some(3),
            band: None,
            ..Settings::default()
        })
        .unwrap();
        let together = many_threads.extract(windows.view(), RATE).unwrap().values;
        let mut one_thread = Extractor::new(Settings { threads: Some(1), ..many_threads.settings().clone() }).unwrap();
        let backwards = one_thread.extract(windows.slice(s![..;-2, ..]), RATE).unwrap().values;
        assert_eq!(bits(backwards), bits(together.slice(s![..;-2, ..]).iter().copied()), "{device}");
        let single = one_thread.extract(windows.mapv(|sample| sample as f32).view(), RATE).unwrap().values;
        assert_eq!(bits(single), bits(together), "f32 and f64 copies of the same values, on the {device}");
    }
}

#[test]
fn a_column_does_not_depend_on_the_others() {
    let windows = windows("modes", 2);
    for device in devices() {
        let mut all = extractor(both_sets(), device);
        let expected = all.extract(windows.view(), RATE).unwrap().values;
        // On a GPU each has shaders to compile, so only one is tried for each way of leaving stages out.
        let few = [
            "median_absolute_deviation",
            "median_diff",
            "sum_absolute_diff",
            "neighbourhood_peaks",
            "mfcc_3",
            "mean",
            "subband_frequency",
        ];
        let names: Vec<_> = if device == Device::Cpu {
            FeatureSet::ALL.into_iter().flat_map(FeatureSet::names).collect()
        } else {
            few.into()
        };
        for name in names {
            let mut alone = extractor(Selection::named([name]).unwrap(), device);
            let got = alone.extract(windows.view(), RATE).unwrap().values;
            let tolerance = Tolerance::of(windows.row(1).as_slice().unwrap(), RATE);
            for (column, &got) in alone.columns().iter().zip(got.row(1)) {
                let index = all.columns().iter().position(|other| other == column).unwrap();
                assert!(tolerance.allows(column, got, expected[(1, index)]), "{column} on the {device}");
            }
        }
    }
}

#[test]
fn missing_samples_void_their_own_row_alone() {
    let clean = windows("modes", 5);
    let mut holed = clean.clone();
    (holed[(1, 0)], holed[(1, 700)], holed[(2, 1023)], holed[(3, 5)]) = (f64::NAN, f64::INFINITY, f64::NAN, -f64::MAX);
    for device in devices() {
        let mut extractor = extractor(both_sets(), device);
        let (expected, got) =
            (extractor.extract(clean.view(), RATE).unwrap(), extractor.extract(holed.view(), RATE).unwrap());
        assert_eq!(got.quality.iter().map(|quality| quality.missing_samples).collect::<Vec<_>>(), [0, 2, 1, 1, 0]);
        assert!(got.values.slice(s![1..4, ..]).iter().all(|value| value.is_nan()));
        assert_eq!(got.values.slice(s![..;4, ..]), expected.values.slice(s![..;4, ..]));
    }
}

#[test]
fn a_stuck_sensor_has_the_documented_values() {
    let n = SAMPLES as f64;
    for (device, level) in devices().into_iter().flat_map(|device| [(device, 9.81), (device, 0.0), (device, -3e-20)]) {
        let mut extractor = extractor(both_sets(), device);
        assert!(extractor.extract_windows(&[Window::F64(&[level; SAMPLES])], RATE).unwrap().quality[0].constant);
        let row = named_row(&mut extractor, &[level; SAMPLES]);
        let zero = "variance entropy slope median_diff zero_crossing_rate mean_crossings spectral_centroid spectral_kurtosis
            spectral_entropy spectral_roll_off fundamental_frequency max_power_spectrum power_bandwidth spectrogram_mean_coefficient_0";
        let expected = zero.split_whitespace().map(|name| (name, 0.0)).chain([
            ("median", level),
            ("decile_8", level),
            ("absolute_energy", n * level * level),
            ("autocorrelation", 1.0),
            ("signal_distance", n - 1.0),
            ("spectral_variation", 1.0),
            ("spectral_distance", -level.abs() * n * (n / 2.0 + 1.0) / 2.0),
        ]);
        for (name, value) in expected {
            assert!(
                (row[name] - value).abs() <= 1e-12 * value.abs(),
                "{name} of {level} on the {device}: {}",
                row[name]
            );
        }
        assert_eq!((0..10).map(|bin| row[&format!("histogram_{bin}")]).sum::<f64>(), 1.0);
        let null = ["skewness", "kurtosis", "ecdf_slope", "band_", "stft_", "subband_", "mel_", "lpc_", "morlet_"];
        for (name, value) in &row {
            assert_eq!(
                value.is_nan(),
                null.iter().any(|start| name.starts_with(start)),
                "{name} of {level} on the {device}"
            );
        }
    }
}

#[test]
fn saturation_is_flagged_and_quantisation_is_not() {
    let mut extractor = extractor(Selection::named(["mean"]).unwrap(), Device::Cpu);
    let mut clipped = |windows: Array2<f64>| {
        extractor.extract(windows.view(), RATE).unwrap().quality.iter().filter(|q| q.clipped).count()
    };
    assert_eq!(clipped(windows("modes", 29).mapv(|sample| sample.min(1.5))), 29);
    assert_eq!(clipped(windows("modes", 29).mapv(|sample| (200.0 * sample).round().max(-300.0))), 29);
    for name in ["modes", "steps", "impulses", "drift"] {
        assert_eq!(clipped(windows(name, 29)), 0, "{name}");
    }
}

#[test]
fn many_chunks_give_what_one_does() {
    let (signal, features) = (signal("modes"), Selection::named(["median", "zero_crossing_rate"]).unwrap());
    let windows: Vec<Window> = (0..70_000).map(|start| signal[start % 29_000..][..64].into()).collect();
    let rows = devices()
        .into_iter()
        .map(|device| extractor(features.clone(), device).extract_windows(&windows, RATE).unwrap().values);
    for values in rows {
        for (start, row) in values.outer_iter().enumerate().step_by(97) {
            let mut sorted = signal[start % 29_000..][..64].to_vec();
            let crossings = sorted.windows(2).filter(|pair| pair[0] * pair[1] < 0.0).count();
            sorted.sort_by(f64::total_cmp);
            assert_eq!(row.to_vec(), [sorted[31].midpoint(sorted[32]), crossings as f64]);
        }
    }
}

#[test]
fn ragged_windows_and_bad_rates_are_refused() {
    let mut extractor = extractor(Selection::default(), Device::Cpu);
    let (long, short) = (&[0.0_f32; 300][..], &[0.0_f32; 200][..]);
    assert!(
        extractor
            .extract_windows(&[long.into(), short.into()], RATE)
            .unwrap_err()
            .to_string()
            .contains("window 1 has 200")
    );
    assert!(extractor.extract_windows(&[long.into()], f64::NAN).unwrap_err().to_string().contains("positive number"));
    assert_eq!(extractor.extract_windows(&[], RATE).unwrap().values.dim(), (0, 183));
}

/// Few levels, many levels, and the extremes of f64.
fn any_window(samples: impl Into<prop::collection::SizeRange>) -> impl Strategy<Value = Vec<f64>> {
    let steps = prop::collection::vec(-100_000..100_000, samples);
    (steps, prop::sample::select(vec![2, 7, 300, 200_000]), -40..40).prop_map(|(steps, levels, exponent)| {
        steps.into_iter().map(|step| f64::from(step % levels) * 2f64.powi(exponent)).collect()
    })
}

proptest! {
    #![proptest_config(common::seeded_cases(64))]

    #[test]
    fn order_statistics_and_entropy_match_a_sort(window in any_window(10..3000)) {
        let features = Selection::named(["median", "median_absolute_deviation", "decile", "entropy"]).unwrap();
        let row = named_row(&mut extractor(features, Device::Cpu), &window);
        let median = |mut values: Vec<f64>| {
            values.sort_by(f64::total_cmp);
            (values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]), values)
        };
        let ((middle, sorted), n) = (median(window.clone()), window.len());
        prop_assert_eq!(row["median"], middle);
        prop_assert_eq!(row["decile_2"], sorted[3 * n / 10 - 1]);
        prop_assert_eq!(row["median_absolute_deviation"], median(window.iter().map(|x| (x - middle).abs()).collect()).0);
        let shares = sorted.chunk_by(|a, b| a == b).map(|run| run.len() as f64 / n as f64);
        prop_assert!((row["entropy"] + shares.map(|p| p * p.log2()).sum::<f64>() / (n as f64).log2()).abs() < 1e-9);
    }

    #[test]
    fn a_power_of_two_changes_only_the_units(window in any_window(120..700), exponent in -300..300) {
        let (mut extractor, factor) = (extractor(both_sets(), Device::Cpu), 2f64.powi(exponent));
        let before = named_row(&mut extractor, &window);
        let after = named_row(&mut extractor, &window.iter().map(|sample| sample * factor).collect::<Vec<_>>());
        for (name, power) in [("kurtosis", 0), ("band_centroid", 0), ("lpcc_3", 0), ("stft_level_7", 0), ("median", 1), ("wavelet_energy_4", 1), ("morlet_energy_0", 2)] {
            prop_assert_eq!(after[name].to_bits(), (before[name] * factor.powi(power)).to_bits(), "{}", name);
        }
    }
}

#[test]
fn the_devices_agree_on_random_windows() {
    if !common::has_gpu() {
        return;
    }
    let extractors = std::cell::RefCell::new([Device::Cpu, Device::Gpu].map(|device| extractor(both_sets(), device)));
    proptest!(common::seeded_cases(48), |(window in any_window(SAMPLES))| {
        let [cpu, gpu] = extractors.borrow_mut().each_mut().map(|extractor| named_row(extractor, &window));
        let tolerance = Tolerance::of(&window, RATE);
        for (name, &value) in &cpu {
            prop_assert!(tolerance.allows(name, value, value.midpoint(gpu[name])), "{}: {} and {}", name, value, gpu[name]);
        }
    });
}
