//! Identification as an analysis of the sweep: its kernel, and the columns of its table.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, BooleanArray};
use arrow_schema::Field;
use fearless_simd::Level;

use super::identify::{Identifier, Scratch};
use super::mode::Mode;
use crate::compute::backend::KernelCache;
use crate::compute::fft::Planners;
use crate::compute::kernel::{CpuKernel, Kernel, RowSize, Thread};
use crate::compute::{Quality, Window};
use crate::io::rows::{Rows, ValueColumns};
use crate::io::table::TableSettings;
use crate::io::table::columns::{floats, lists};
use crate::sweep::Analysis;
use crate::{Band, Result};

/// The columns of numbers, in the order of [`numbers`]. A row's values go on with `harmonic`, and then the shape.
pub const NUMBERS: [&str; 6] = ["frequency", "frequency_error", "damping", "damping_error", "strength", "collinearity"];
const HARMONIC: usize = NUMBERS.len();
const OTHERS: [&str; 4] = ["harmonic", "channels", "shape_real", "shape_imaginary"];
/// A window with more keeps the strongest.
const MOST_MODES: usize = 100;

fn numbers(mode: &Mode) -> [f64; NUMBERS.len()] {
    [mode.frequency, mode.frequency_error, mode.damping, mode.damping_error, mode.strength, mode.collinearity]
}

pub struct ModalAnalysis {
    band: Option<Band>,
    takes_short_stretches: bool,
    kernels: KernelCache<(usize, f64, usize), ModalKernel>,
}

impl ModalAnalysis {
    pub fn new(band: Option<Band>, takes_short_stretches: bool) -> Self {
        Self { band, takes_short_stretches, kernels: KernelCache::default() }
    }
}

impl Analysis for ModalAnalysis {
    fn settings(&self) -> TableSettings {
        let others = serde_json::Map::from_iter([("band".into(), self.band.map(|band| band.to_string()).into())]);
        TableSettings { features: NUMBERS.map(Into::into).into(), wide: None, others }
    }

    fn rows(&self) -> Rows {
        Rows::OfStations
    }

    fn check(&self, samples: usize, rate: Option<f64>) -> Result<()> {
        Identifier::check(samples, rate, self.band)
    }

    fn shortest_window(&self, rate: f64) -> usize {
        Identifier::shortest_window(rate, self.band)
    }

    fn takes_short_stretches(&self) -> bool {
        self.takes_short_stretches
    }

    fn kernel(&self, samples: usize, rate: f64, channels: &[String]) -> Result<Arc<dyn Kernel>> {
        let channels = channels.len();
        let size = RowSize { channels, samples, values: MOST_MODES * (HARMONIC + 1 + 2 * channels) };
        Ok(self.kernels.get((samples, rate, channels), |_| Ok(ModalKernel { size, rate, band: self.band }))?)
    }

    fn split(&self, values: &[f64], _: usize, row: &mut dyn FnMut(usize, &[f64])) {
        // A window with no mode keeps its first row, which is all null.
        let modes = values.chunks_exact(values.len() / MOST_MODES).enumerate();
        modes.take_while(|(place, mode)| *place == 0 || !mode[0].is_nan()).for_each(|(_, mode)| row(0, mode));
    }

    fn columns(&self) -> Box<dyn ValueColumns> {
        Box::new(Columns::default())
    }
}

struct ModalKernel {
    size: RowSize,
    rate: f64,
    band: Option<Band>,
}

impl Kernel for ModalKernel {
    fn size(&self) -> RowSize {
        self.size
    }

    fn on_cpu(self: Arc<Self>, _: Level, _: &Arc<Planners>) -> Box<dyn CpuKernel> {
        Box::new(Identifier::new(self.size.samples, self.rate, self.band))
    }
}

impl CpuKernel for Identifier {
    fn run(&self, channels: &[Window], values: &mut [f64], quality: &mut [Quality], thread: &mut Thread) {
        let scratch: &mut Scratch = thread.scratch.get();
        let mut modes = self.modes(channels, scratch, None);
        quality.copy_from_slice(scratch.quality());
        if modes.len() > MOST_MODES {
            modes.sort_by(|a, b| b.strength.total_cmp(&a.strength));
            modes.truncate(MOST_MODES);
            modes.sort_by(|a, b| a.frequency.total_cmp(&b.frequency));
        }
        values.fill(f64::NAN);
        for (row, mode) in values.chunks_exact_mut(values.len() / MOST_MODES).zip(modes) {
            row[..HARMONIC].copy_from_slice(&numbers(&mode));
            row[HARMONIC] = mode.harmonic.into();
            row[HARMONIC + 1..].copy_from_slice(bytemuck::cast_slice(&mode.shape));
        }
    }
}

#[derive(Default)]
struct Columns {
    numbers: [Vec<f64>; NUMBERS.len()],
    harmonic: Vec<Option<bool>>,
    /// The channels of each row, and their names and entries one row after another.
    widths: Vec<usize>,
    channels: StringBuilder,
    entries: Vec<[f64; 2]>,
}

impl ValueColumns for Columns {
    fn fields(&self) -> Vec<Field> {
        let field = |(name, column): (&str, ArrayRef)| Field::new(name, column.data_type().clone(), true);
        NUMBERS.into_iter().chain(OTHERS).zip(Self::default().take()).map(field).collect()
    }

    fn push(&mut self, values: &[f64], channels: &[String]) {
        self.numbers.iter_mut().zip(values).for_each(|(column, &value)| column.push(value));
        let is_mode = !values[0].is_nan();
        self.harmonic.push(is_mode.then_some(values[HARMONIC] != 0.0));
        self.widths.push(if is_mode { channels.len() } else { 0 });
        if is_mode {
            self.channels.extend(channels.iter().map(Some));
            self.entries.extend(values[HARMONIC + 1..].as_chunks().0);
        }
    }

    fn take(&mut self) -> Vec<ArrayRef> {
        let Self { numbers, harmonic, widths, mut channels, entries } = std::mem::take(self);
        let part = |part: usize| floats(entries.iter().map(|entry| entry[part]));
        let lists = [Arc::new(channels.finish()), part(0), part(1)].map(|items| lists(widths.iter().copied(), items));
        let harmonic: ArrayRef = Arc::new(BooleanArray::from(harmonic));
        numbers.into_iter().map(floats).chain([harmonic]).chain(lists).collect()
    }
}
