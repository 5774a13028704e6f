//! What only a look inside can test: other SIMD levels, shader checks, and a GPU that fails.

use fearless_simd::Level;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::compute::device::Devices;
use crate::compute::gpu::{Faults, Gpu, adapter_or_skip};
use crate::{FeatureSet, Tolerance};

const RATE: f64 = 100.0;

fn signals(windows: usize, samples: usize) -> Array2<f32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
    Array2::from_shape_fn((windows, samples), |(row, i)| {
        let value = (i as f32 * 0.02 / (1 + row % 5) as f32).sin() + 0.3 * (random.random::<f32>() - 0.4);
        if row % 2 == 0 { value } else { (value * 64.0).round() }
    })
}

fn extractor(choice: Device, level: Level, gpu: Option<(Adapter, Gpu)>, features: Selection) -> Extractor {
    let engine = Engine::on(Devices::with(choice, Gpu::open, gpu), level, None).unwrap();
    Extractor { engine, ..Extractor::new(Settings { features, ..Settings::default() }).unwrap() }
}

fn everything() -> Selection {
    Selection::named(FeatureSet::ALL.into_iter().flat_map(FeatureSet::names)).unwrap()
}

/// The best adapter, opened and then changed by `adjust`.
fn gpu(adjust: impl FnOnce(Gpu) -> Gpu) -> Option<(Adapter, Gpu)> {
    let adapter = adapter_or_skip()?;
    let gpu = adjust(Gpu::open(&adapter).unwrap());
    Some((adapter, gpu))
}

fn assert_close(windows: &Array2<f32>, got: &Features, expected: &Features) {
    for ((window, got), expected) in windows.outer_iter().zip(got.values.outer_iter()).zip(expected.values.outer_iter())
    {
        let tolerance = Tolerance::of(&window.iter().map(|&sample| sample.into()).collect::<Vec<_>>(), RATE);
        for ((column, &got), &expected) in everything().columns().iter().zip(got).zip(expected) {
            assert!(tolerance.allows(column, got, expected), "{column}: {got} for {expected}");
        }
    }
}

#[test]
fn tables_lent_by_the_plan_of_another_length_change_nothing() {
    let fresh = || extractor(Device::Cpu, Level::new(), None, everything());
    let mut used = fresh();
    for samples in [700, 300, 2000, 400, 512, 513] {
        let windows = signals(2, samples);
        let [lent, own] = [&mut used, &mut fresh()].map(|extractor| extractor.extract(windows.view(), RATE).unwrap());
        assert_eq!(lent.values.mapv(f64::to_bits), own.values.mapv(f64::to_bits), "{samples}");
    }
}

#[test]
fn narrower_simd_levels_agree_with_the_widest() {
    let levels = [
        Level::baseline(),
        #[cfg(target_arch = "x86_64")]
        Level::new().as_avx2().map_or(Level::baseline(), Level::Avx2),
    ];
    for samples in [120, 1021, 5000] {
        let windows = signals(4, samples);
        let run = |level| extractor(Device::Cpu, level, None, everything()).extract(windows.view(), RATE).unwrap();
        levels.iter().for_each(|&level| assert_close(&windows, &run(level), &run(Level::new())));
    }
}

#[test]
fn checked_shaders_on_the_least_adapter_agree_with_unchecked_ones() {
    let (Some(fast), Some(checked)) = (gpu(|gpu| gpu), gpu(Gpu::with_checks_and_least_limits)) else { return };
    let [mut fast, mut checked] =
        [fast, checked].map(|gpu| extractor(Device::Gpu, Level::new(), Some(gpu), everything()));
    // Each size takes other shaders, or cuts a window into other slices and passes.
    let mut random = Xoshiro256PlusPlus::seed_from_u64(18);
    for samples in [8, 11, 13, 15].map(|power| random.random_range(1 << power..2 << power)) {
        let windows = signals(3, samples);
        assert_close(
            &windows,
            &checked.extract(windows.view(), RATE).unwrap(),
            &fast.extract(windows.view(), RATE).unwrap(),
        );
    }
}

fn faulty(choice: Device, faults: Faults) -> Option<Extractor> {
    let gpu = gpu(|mut gpu| {
        gpu.faults = faults;
        gpu
    })?;
    Some(extractor(choice, Level::new(), Some(gpu), exact_features()))
}

/// Both devices give these bit for bit.
fn exact_features() -> Selection {
    Selection::named(["median", "positive_turning_points"]).unwrap()
}

fn on_cpu(windows: &Array2<f32>) -> Array2<f64> {
    extractor(Device::Cpu, Level::new(), None, exact_features()).extract(windows.view(), RATE).unwrap().values
}

#[test]
fn a_gpu_short_of_memory_takes_smaller_chunks() {
    let Some(mut extractor) = faulty(Device::Gpu, Faults { memory_for_windows: Some(5), ..Faults::default() }) else {
        return;
    };
    let windows = signals(50, 256);
    assert_eq!(extractor.extract(windows.view(), RATE).unwrap().values, on_cpu(&windows));
    assert!(extractor.adapter().is_some() && extractor.take_notices().is_empty());
}

#[test]
fn auto_finishes_on_the_cpu_when_the_gpu_is_lost_and_says_so() {
    let faults = Faults { memory_for_windows: Some(4), lost_after_chunks: Some(5) };
    let (Some(mut auto), Some(mut insistent)) = (faulty(Device::Auto, faults), faulty(Device::Gpu, faults)) else {
        return;
    };
    let windows = signals(50, 256);
    assert_eq!(auto.extract(windows.view(), RATE).unwrap().values, on_cpu(&windows));
    assert!(auto.adapter().is_none());
    assert!(auto.take_notices()[0].contains("the CPU took over"));
    assert!(matches!(insistent.extract(windows.view(), RATE), Err(Error::Gpu(_))));
}

#[test]
fn a_gpu_with_no_memory_at_all_is_an_error_or_a_move_to_the_cpu() {
    let faults = Faults { memory_for_windows: Some(0), ..Faults::default() };
    let (Some(mut auto), Some(mut insistent)) = (faulty(Device::Auto, faults), faulty(Device::Gpu, faults)) else {
        return;
    };
    let windows = signals(3, 256);
    assert_eq!(auto.extract(windows.view(), RATE).unwrap().values, on_cpu(&windows));
    assert!(insistent.extract(windows.view(), RATE).unwrap_err().to_string().contains("not enough memory"));
}

#[test]
fn auto_leaves_a_gpu_that_does_little_but_compile() {
    let Some(mut auto) = faulty(Device::Auto, Faults::default()) else { return };
    for samples in 100..112 {
        let windows = signals(2, samples);
        assert_eq!(auto.extract(windows.view(), RATE).unwrap().values, on_cpu(&windows));
    }
    assert!(auto.take_notices()[0].contains("too many different lengths"));
}

#[test]
fn a_job_that_moves_to_the_gpu_has_each_row_once_and_all_from_that_device() {
    let folder = tempfile::tempdir().unwrap();
    let archive = folder.path().join("archive");
    let simulation = crate::Simulation { files: 3, sensors: 1, seconds: 2000.0, ..Default::default() };
    simulation.write(&archive, false, None, || {}).unwrap();
    for name in ["parts", "one.parquet"] {
        let Some(gpu) = gpu(|gpu| gpu) else { return };
        let mut auto = Extractor::new(Settings { features: exact_features(), ..Settings::default() }).unwrap();
        auto.engine.winner = Some((0.5, gpu));
        // So little memory makes several batches.
        let job = crate::Job::new([&archive], crate::Length::Samples(1000), folder.path().join(name));
        let job = crate::Job { memory: 34_000_000, ..job };
        let report = crate::sweep(&mut auto, &job, |_| {}).unwrap();
        assert_eq!((report.files, report.unchanged_files, report.rows, &*report.device), (12, 0, 2400, "gpu"));
        let parts =
            if job.output.is_dir() { crate::io::table::part_paths(&job.output).unwrap() } else { vec![job.output] };
        let mut rows = 0;
        for part in parts {
            let footer = parquet::file::metadata::ParquetMetaDataReader::new()
                .parse_and_finish(&std::fs::File::open(part).unwrap())
                .unwrap();
            assert!(format!("{:?}", footer.file_metadata().key_value_metadata()).contains(r#"\"device\":\"gpu\""#));
            rows += footer.file_metadata().num_rows();
        }
        assert_eq!(rows, 2400);
    }
}
