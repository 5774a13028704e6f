//! Gathers what the page draws of a sensor: its trace, and its spectra over time.

use super::analysis::{PICTURE, WindowTable};
use super::archive::{Archive, Layout};
use super::measures::{Picture, TRACE_POINTS};
use super::spectrum::Spectrum;
use crate::Result;
use crate::compute::stats::median;

/// About one for each pixel.
pub const TRACE_COLUMNS: usize = 760;

const TYPICAL_COLUMNS: usize = 64;

pub struct Pictures {
    pub sensor: usize,
    /// The start of the window to show on its own, and that window with its length once it is found.
    pub wanted: Option<i64>,
    pub window: Option<(Picture, i64)>,
    /// The least and the greatest sample in each column.
    pub trace: Vec<[f64; 2]>,
    /// The frequencies are those of its finest spectrum: the first, the step, and their number.
    pub grid: (f64, f64, usize),
    /// For each column, the sum of its windows' densities in dB and their number.
    columns: Vec<(Vec<f32>, f32)>,
}

impl Pictures {
    pub fn new(sensor: usize, wanted: Option<i64>, columns: usize) -> Self {
        let trace = vec![[f64::INFINITY, f64::NEG_INFINITY]; TRACE_COLUMNS];
        Self { sensor, wanted, window: None, trace, grid: (0.0, 0.0, 0), columns: vec![(Vec::new(), 0.0); columns] }
    }

    /// Fills those of some sensors from the table.
    pub fn gather(all: &mut [Self], table: &WindowTable, layout: &Layout) -> Result<()> {
        let (mut placer, mut places) = (layout.placer(), vec![None; layout.archive.sensors.len()]);
        all.iter().enumerate().for_each(|(at, own)| places[own.sensor] = Some(at));
        let read = table.read(Some(PICTURE), |window| {
            let place = placer.place(&window);
            if let Some(at) = places[place.sensor].filter(|_| !window.flags.contains("missing")) {
                all[at].add(&window.value(), [place.time, window.length], &layout.archive);
            }
            Ok(())
        });
        read.map(drop)
    }

    fn add(&mut self, picture: &Picture, [time, length]: [i64; 2], archive: &Archive) {
        if self.wanted == Some(time) {
            self.window = Some((*picture, length));
        }
        let column = |point: usize| {
            archive.column(time.saturating_add(length / TRACE_POINTS as i64 * point as i64), TRACE_COLUMNS)
        };
        let mut widen = |column: usize, [low, high]: [f64; 2]| {
            self.trace[column] = [self.trace[column][0].min(low), self.trace[column][1].max(high)];
        };
        if column(0) == column(TRACE_POINTS - 1) {
            widen(column(0), picture.range);
        } else {
            for point in 0..TRACE_POINTS {
                (column(point)..column(point + 1).max(column(point) + 1))
                    .for_each(|at| widen(at, picture.extremes(point)));
            }
        }
        if picture.spectrum.bins > 0 {
            self.add_spectrum(&picture.spectrum, archive.column(time.saturating_add(length / 2), self.columns.len()));
        }
    }

    fn add_spectrum(&mut self, spectrum: &Spectrum, column: usize) {
        let own = (spectrum.first, spectrum.step, spectrum.bins as usize);
        if own.2 > self.grid.2 {
            for (sums, _) in self.columns.iter_mut().filter(|column| column.1 > 0.0) {
                *sums = nearest_bins(own, self.grid).map(|bin| sums[bin]).collect();
            }
            self.grid = own;
        }
        let (sums, count) = &mut self.columns[column];
        sums.resize(self.grid.2, 0.0);
        *count += 1.0;
        if own == self.grid {
            sums.iter_mut().zip(spectrum.densities()).for_each(|(sum, density)| *sum += density);
        } else {
            sums.iter_mut().zip(nearest_bins(self.grid, own)).for_each(|(sum, bin)| *sum += spectrum.decibels(bin));
        }
    }

    pub fn frequency(&self, bin: usize) -> f64 {
        self.grid.0 + bin as f64 * self.grid.1
    }

    /// The mean density in dB of each column. Empty where it has no window.
    pub fn spectra(&self) -> Vec<Vec<f64>> {
        self.columns.iter().map(|(sums, count)| sums.iter().map(|sum| f64::from(sum / count)).collect()).collect()
    }

    /// The median of those, or of an even sample of them.
    pub fn typical_spectrum(&self) -> Vec<f64> {
        let filled = Vec::from_iter(self.columns.iter().filter(|column| column.1 > 0.0));
        let sample = || filled.iter().step_by(filled.len().div_ceil(TYPICAL_COLUMNS));
        let of_bin =
            |bin: usize| median(&mut Vec::from_iter(sample().map(|(sums, count)| f64::from(sums[bin] / count))));
        (0..self.grid.2).map(of_bin).collect()
    }
}

/// For each frequency of one grid, the nearest bin of another.
fn nearest_bins(wanted: (f64, f64, usize), given: (f64, f64, usize)) -> impl Iterator<Item = usize> {
    let place = move |bin: usize| (wanted.0 + bin as f64 * wanted.1 - given.0) / given.1;
    (0..wanted.2).map(move |bin| ((place(bin) + 0.5) as usize).min(given.2 - 1))
}
