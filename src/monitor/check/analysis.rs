//! The measuring as an analysis of the sweep, and how its table is read back.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Field};
use bytemuck::Pod;
use fearless_simd::Level;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::measures::{Measured, Meter};
use super::spectrum::Welch;
use crate::compute::backend::KernelCache;
use crate::compute::fft::Planners;
use crate::compute::kernel::{CpuKernel, Kernel, RowSize};
use crate::io::read::units::Units;
use crate::io::rows::{Rows, ValueColumns};
use crate::io::table::{Metadata, TableSettings};
use crate::signal::duration;
use crate::sweep::Analysis;
use crate::{Band, Cause, Error, LONGEST_WINDOW, Result, Watch};

const SHORTEST_WINDOW: usize = 32;
/// A recording that is shorter than the window is taken whole from this length.
const SHORTEST_STRETCH: usize = 128;
pub const MEASURES: &str = "measures";
pub const PICTURE: &str = "picture";

pub struct Measuring {
    band: Option<Band>,
    kernels: KernelCache<(usize, f64), MeterPlan>,
}

impl Measuring {
    pub fn new(band: Option<Band>) -> Self {
        Self { band, kernels: KernelCache::default() }
    }
}

impl Analysis for Measuring {
    fn settings(&self) -> TableSettings {
        TableSettings { features: vec!["mean".into()], ..TableSettings::default() }
    }

    /// Putting a station on one grid would smooth away the spikes and the stuck samples.
    fn rows(&self) -> Rows {
        Rows::OfChannels
    }

    fn check(&self, samples: usize, rate: Option<f64>) -> Result<()> {
        if (SHORTEST_WINDOW..=LONGEST_WINDOW).contains(&samples)
            && rate.is_none_or(|rate| rate > 0.0 && rate.is_finite())
        {
            return Ok(());
        }
        Err(Error::Settings(format!(
            "‹window› has {samples} samples, and a check takes from {SHORTEST_WINDOW} to {LONGEST_WINDOW}"
        )))
    }

    fn shortest_window(&self, _: f64) -> usize {
        SHORTEST_STRETCH
    }

    fn takes_short_stretches(&self) -> bool {
        true
    }

    fn kernel(&self, samples: usize, rate: f64, _: &[String]) -> Result<Arc<dyn Kernel>> {
        Ok(self.kernels.get((samples, rate), |_| Ok(MeterPlan { samples, rate, band: self.band }))?)
    }

    fn columns(&self) -> Box<dyn ValueColumns> {
        Box::new(Columns::default())
    }
}

struct MeterPlan {
    samples: usize,
    rate: f64,
    band: Option<Band>,
}

impl Kernel for MeterPlan {
    fn size(&self) -> RowSize {
        RowSize { channels: 1, samples: self.samples, values: size_of::<Measured>() / size_of::<f64>() }
    }

    fn on_cpu(self: Arc<Self>, level: Level, planners: &Arc<Planners>) -> Box<dyn CpuKernel> {
        Box::new(Meter { level, welch: Welch::new(self.samples, self.rate, self.band, planners) })
    }
}

/// The table lives only as long as the run, so it holds the structs as they are in memory.
#[derive(Default)]
struct Columns([BinaryBuilder; 2]);

impl ValueColumns for Columns {
    fn fields(&self) -> Vec<Field> {
        [MEASURES, PICTURE].map(|name| Field::new(name, DataType::Binary, false)).into()
    }

    fn push(&mut self, values: &[f64], _: &[String]) {
        let Measured { measures, picture } = &bytemuck::cast_slice(values)[0];
        self.0[0].append_value(bytemuck::bytes_of(measures));
        self.0[1].append_value(bytemuck::bytes_of(picture));
    }

    fn take(&mut self) -> Vec<ArrayRef> {
        self.0.iter_mut().map(|column| Arc::new(column.finish()) as ArrayRef).collect()
    }
}

/// The files that the sweep has written.
pub struct WindowTable {
    pub parts: Vec<PathBuf>,
    pub watch: Watch,
}

pub struct StoredWindow<'a> {
    pub source: &'a str,
    pub channel: &'a str,
    pub start_sample: i64,
    /// In nanoseconds, as the `length` is.
    pub time: Option<i64>,
    pub length: i64,
    pub rate: f64,
    pub flags: &'a str,
    pub missing_samples: i64,
    bytes: &'a [u8],
}

impl StoredWindow<'_> {
    /// That of the column that was asked for.
    pub fn value<T: Pod>(&self) -> T {
        bytemuck::pod_read_unaligned(self.bytes)
    }
}

impl WindowTable {
    /// Shows each row to `see`, with its keys and perhaps one `column` more. Returns the channels' units.
    pub fn read(&self, column: Option<&str>, mut see: impl FnMut(StoredWindow) -> Result<()>) -> Result<Units> {
        let mut units = Units::new();
        for path in &self.parts {
            let file = File::open(path).map_err(|cause| Error::output(path, cause))?;
            let builder = ParquetRecordBatchReaderBuilder::try_new(file)
                .map_err(|cause| Error::output(path, Cause::of(cause)))?;
            units.extend(Metadata::of(builder.metadata()).ok().flatten().unwrap_or_default().units);
            let keys =
                ["source", "channel", "start_sample", "start_time", "samples", "rate", "flags", "missing_samples"];
            let wanted = ProjectionMask::columns(builder.parquet_schema(), keys.into_iter().chain(column));
            for batch in
                builder.with_projection(wanted).build().map_err(|cause| Error::output(path, Cause::of(cause)))?
            {
                let batch = batch.map_err(|cause| Error::output(path, Cause::of(cause)))?;
                self.watch.check()?;
                let [sources, channels, flags] =
                    ["source", "channel", "flags"].map(|name| batch[name].as_string::<i32>());
                let [starts, samples, missing] =
                    ["start_sample", "samples", "missing_samples"].map(|name| batch[name].as_primitive::<Int64Type>());
                let times = batch["start_time"].as_primitive::<TimestampMicrosecondType>();
                let rates = batch["rate"].as_primitive::<Float64Type>();
                let values = column.map(|name| batch[name].as_binary::<i32>());
                for row in 0..batch.num_rows() {
                    see(StoredWindow {
                        source: sources.value(row),
                        channel: channels.value(row),
                        start_sample: starts.value(row),
                        time: times.is_valid(row).then(|| times.value(row).saturating_mul(1000)),
                        length: duration(samples.value(row) as f64, rates.value(row)),
                        rate: rates.value(row),
                        flags: flags.value(row),
                        missing_samples: missing.value(row),
                        bytes: values.map_or(&[], |values| values.value(row)),
                    })?;
                }
            }
        }
        Ok(units)
    }
}
