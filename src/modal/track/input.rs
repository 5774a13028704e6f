//! A table of `modes`, read a batch at a time into little memory, with its windows in the order of time.

use std::collections::HashMap;
use std::ops::Range;

use arrow_array::builder::{Float64Builder, ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, ListArray, RecordBatch};
use arrow_cast::CastOptions;
use arrow_schema::{DataType, TimeUnit};
use num_complex::{Complex32, Complex64};

use crate::io::read::frame::Categories;
use crate::io::read::{Reading, contain_panics, fault, natural_key};
use crate::modal::mode::DEAD;
use crate::{Data, Error, Result, Watch};

/// The columns that are read. The last four may be absent.
const COLUMNS: [&str; 11] = [
    "source",
    "start_sample",
    "frequency",
    "damping",
    "channels",
    "shape_real",
    "shape_imaginary",
    "start_time",
    "label",
    "frequency_error",
    "harmonic",
];
const OPTIONAL: usize = 4;
/// Far above what `modes` gives. The work on a window grows with the square of its modes.
const MOST_MODES_IN_A_WINDOW: usize = 1000;

#[derive(Default)]
pub struct Input {
    pub windows: Vec<WindowKey>,
    /// Window by window, by rising frequency.
    pub modes: Vec<StoredMode>,
    pub sources: Categories,
    pub labels: Categories,
    pub channels: Vec<String>,
    /// The times are in UTC, as opposed to some local time.
    pub utc: bool,
    /// Each distinct list of channels, and their places in `channels`.
    layouts: Vec<(Vec<String>, Vec<usize>)>,
    /// The shapes of each batch, and the last window that has one of them.
    entries: Vec<(Vec<Complex32>, u32)>,
    places: HashMap<(u32, i64, Option<i64>), u32>,
    rows: usize,
}

pub struct WindowKey {
    /// Where its source and label are in the lists of those.
    pub place: usize,
    pub start_sample: i64,
    /// In microseconds.
    pub time: Option<i64>,
    pub modes: Range<usize>,
}

pub struct StoredMode {
    pub frequency: f64,
    pub damping: f64,
    pub frequency_error: f32,
    pub harmonic: bool,
    window: u32,
    layout: u32,
    batch: u32,
    offset: u32,
}

impl Input {
    /// The `known` channels keep their places.
    pub fn read(data: &Data, known: &[String], watch: &Watch) -> Result<Self> {
        let mut input = Self { channels: known.into(), ..Self::default() };
        let read = contain_panics(|| {
            let metadata = data.for_each_batch(&COLUMNS, &mut |batch| {
                watch.check()?;
                input.add(&batch)
            })?;
            input.utc |= metadata.is_some_and(|metadata| metadata.utc_times);
            input.arrange()
        });
        watch.check()?;
        read.map(|()| input).map_err(|fault| Error::input(&data.path, fault.0))
    }

    pub fn source(&self, window: &WindowKey) -> &str {
        self.sources.get(window.place).unwrap_or_default()
    }

    /// Whether every window has a time.
    pub fn is_dated(&self) -> bool {
        self.windows.iter().all(|window| window.time.is_some())
    }

    /// Whether any mode has an entry for one of the first `count` channels.
    pub fn has_any_of_the_first(&self, count: usize) -> bool {
        self.layouts.iter().any(|(_, places)| places.iter().any(|&place| place < count))
    }

    /// Writes an entry for each of the channels.
    pub fn shape(&self, mode: &StoredMode, out: &mut [Complex64]) {
        out.fill(DEAD);
        let entries = &self.entries[mode.batch as usize].0[mode.offset as usize..];
        for (&place, entry) in self.layouts[mode.layout as usize].1.iter().zip(entries) {
            out[place] = Complex64::new(entry.re.into(), entry.im.into());
        }
    }

    /// Frees the shapes that are not needed after this window, so that a copy of all takes no more memory.
    pub fn release_shapes(&mut self, window: usize) {
        for mode in &self.modes[self.windows[window].modes.clone()] {
            let (entries, last) = &mut self.entries[mode.batch as usize];
            if *last == mode.window {
                *entries = Vec::new();
            }
        }
    }

    fn add(&mut self, batch: &RecordBatch) -> Reading<()> {
        if let Some(name) = COLUMNS[..COLUMNS.len() - OPTIONAL].iter().find(|name| batch.column_by_name(name).is_none())
        {
            fault!("it has no column `{name}`, so it was not written by `modes`");
        }
        let column = |name, kind| column(batch, name, &kind);
        let times = batch.column_by_name("start_time").map(|times| times.data_type().clone());
        let zone = if let Some(DataType::Timestamp(_, zone)) = times { zone } else { None };
        let texts = batch.column_by_name("start_time").and_then(|times| times.as_string_opt::<i32>());
        self.utc |= zone.is_some() || texts.is_some_and(|texts| texts.iter().flatten().any(|time| time.ends_with('Z')));
        let times = column("start_time", DataType::Timestamp(TimeUnit::Microsecond, zone))?;
        let (sources, labels) = (column("source", DataType::Utf8View)?, column("label", DataType::Utf8View)?);
        let (starts, harmonic) = (column("start_sample", DataType::Int64)?, column("harmonic", DataType::Boolean)?);
        let [frequency, damping, error] =
            ["frequency", "damping", "frequency_error"].map(|name| column(name, DataType::Float64));
        let (frequency, damping, error) = (frequency?, damping?, error?);
        let [frequency, damping, error] =
            [&frequency, &damping, &error].map(|column| column.as_primitive::<Float64Type>());
        let channels = list(batch, "channels", DataType::Utf8)?;
        let (real, imaginary) =
            (list(batch, "shape_real", DataType::Float64)?, list(batch, "shape_imaginary", DataType::Float64)?);
        let (times, starts) = (times.as_primitive::<TimestampMicrosecondType>(), starts.as_primitive::<Int64Type>());
        let (sources, labels, harmonic) = (sources.as_string_view(), labels.as_string_view(), harmonic.as_boolean());

        let mut entries = Vec::with_capacity(real.values().len());
        let mut last_window = None;
        for row in 0..batch.num_rows() {
            self.rows += 1;
            if sources.is_null(row) || starts.is_null(row) {
                fault!("row {} has no `source` or no `start_sample`", self.rows);
            }
            let key = (sources.value(row), starts.value(row), times.is_valid(row).then(|| times.value(row)));
            let window = match last_window {
                Some((last_key, window)) if last_key == key => window,
                _ => self.window(key, if labels.is_valid(row) { labels.value(row) } else { "" }),
            };
            last_window = Some((key, window));
            let frequency = number(frequency, row);
            if frequency.is_nan() {
                continue;
            }
            if !(frequency > 0.0 && frequency.is_finite()) {
                fault!("row {} has a `frequency` of {frequency}", self.rows);
            }
            let [names, re, im] = [&channels, &real, &imaginary].map(|list| {
                let ends = &list.value_offsets()[row..];
                ends[0] as usize..ends[usize::from(list.is_valid(row))] as usize
            });
            if names.is_empty() || re.len() != names.len() || im.len() != names.len() {
                fault!(
                    "row {} needs an entry of `shape_real` and `shape_imaginary` for each of its `channels`",
                    self.rows
                );
            }
            let layout = self.layout(channels.values().as_string(), names);
            let (batch, offset) = (self.entries.len() as u32, entries.len() as u32);
            let [real, imaginary] = [&real, &imaginary].map(|list| list.values().as_primitive());
            entries.extend(re.zip(im).map(|(re, im)| {
                let entry = Complex32::new(number(real, re) as f32, number(imaginary, im) as f32);
                if entry.is_finite() { entry } else { Complex32::new(f32::NAN, f32::NAN) }
            }));
            let (damping, frequency_error) = (number(damping, row), number(error, row) as f32);
            let harmonic = harmonic.is_valid(row) && harmonic.value(row);
            self.modes.push(StoredMode {
                frequency,
                damping,
                frequency_error,
                harmonic,
                window,
                layout,
                batch,
                offset,
            });
        }
        self.entries.push((entries, 0));
        Ok(())
    }

    fn window(&mut self, (source, start_sample, time): (&str, i64, Option<i64>), label: &str) -> u32 {
        self.sources.push(source, false);
        let (place, code) = (self.windows.len(), self.sources.codes[self.windows.len()].unwrap_or(u32::MAX));
        let window = *self.places.entry((code, start_sample, time)).or_insert(place as u32);
        if window as usize == place {
            self.labels.push(label, false);
            self.windows.push(WindowKey { place, start_sample, time, modes: 0..0 });
        } else {
            self.sources.codes.pop();
        }
        window
    }

    fn layout(&mut self, names: &arrow_array::StringArray, range: Range<usize>) -> u32 {
        let names = || range.clone().map(|at| names.value(at));
        let is_same = |layout: &usize| self.layouts[*layout].0.iter().eq(names());
        let last = self.modes.last().map(|mode| mode.layout as usize);
        let known = last.into_iter().chain(0..self.layouts.len()).find(is_same);
        known.unwrap_or_else(|| {
            self.layouts.push((names().map(Into::into).collect(), Vec::new()));
            self.layouts.len() - 1
        }) as u32
    }

    /// Sorts the windows, so that nothing depends on the order in which the parts of a folder were written.
    fn arrange(&mut self) -> Reading<()> {
        if self.windows.is_empty() {
            fault!("the table has no rows");
        }
        self.places = HashMap::new();
        let (dated, sources) = (self.is_dated(), &self.sources);
        self.windows.sort_by_cached_key(|window| {
            let source = sources.get(window.place).unwrap_or_default();
            (window.time.filter(|_| dated), natural_key(source), source, window.start_sample, window.time)
        });
        let mut ranks = vec![0; self.windows.len()];
        self.windows.iter().zip(0..).for_each(|(window, rank)| ranks[window.place] = rank);
        self.modes.iter_mut().for_each(|mode| mode.window = ranks[mode.window as usize]);
        self.modes.sort_unstable_by(|a, b| a.window.cmp(&b.window).then(a.frequency.total_cmp(&b.frequency)));
        // Tables that were joined by hand may hold a window twice.
        self.modes.dedup_by(|a, b| {
            (a.window, a.frequency, a.damping.to_bits()) == (b.window, b.frequency, b.damping.to_bits())
        });
        let mut first = 0;
        for modes in self.modes.chunk_by(|a, b| a.window == b.window) {
            let window = &mut self.windows[modes[0].window as usize];
            if modes.len() > MOST_MODES_IN_A_WINDOW {
                let (source, start) = (self.sources.get(window.place).unwrap_or_default(), window.start_sample);
                fault!(
                    "the window at sample {start} of `{source}` has {} modes, and the limit is {MOST_MODES_IN_A_WINDOW}",
                    modes.len()
                );
            }
            window.modes = first..first + modes.len();
            first += modes.len();
        }
        let mut known: HashMap<_, _> = self.channels.iter().cloned().zip(0..).collect();
        for mode in &self.modes {
            self.entries[mode.batch as usize].1 = mode.window;
            let (names, places) = &mut self.layouts[mode.layout as usize];
            for name in &names[places.len()..] {
                places.push(*known.entry(name.clone()).or_insert_with(|| {
                    self.channels.push(name.clone());
                    self.channels.len() - 1
                }));
            }
        }
        Ok(())
    }
}

/// NaN for null.
pub fn number(column: &arrow_array::Float64Array, row: usize) -> f64 {
    if column.is_valid(row) { column.value(row) } else { f64::NAN }
}

/// All null if the table lacks it.
pub fn column(batch: &RecordBatch, name: &str, kind: &DataType) -> Reading<ArrayRef> {
    let Some(column) = batch.column_by_name(name).filter(|column| column.logical_null_count() < column.len()) else {
        return Ok(arrow_array::new_null_array(kind, batch.num_rows()));
    };
    arrow_cast::cast_with_options(column, kind, &CastOptions { safe: false, ..CastOptions::default() })
        .or_else(|cause| fault!("the column `{name}` cannot be read: {cause}"))
}

/// CSV holds each list as JSON.
pub fn list(batch: &RecordBatch, name: &str, item: DataType) -> Reading<ListArray> {
    if !batch[name].data_type().is_string() {
        return Ok(column(batch, name, &DataType::new_list(item, true))?.as_list().clone());
    }
    let cells = column(batch, name, &DataType::Utf8)?;
    let (mut texts, mut numbers) = (ListBuilder::new(StringBuilder::new()), ListBuilder::new(Float64Builder::new()));
    for cell in cells.as_string::<i32>().iter().map(|cell| cell.unwrap_or("null")) {
        let added = match item {
            DataType::Utf8 => {
                serde_json::from_str::<Option<Vec<Option<String>>>>(cell).map(|list| texts.append_option(list))
            }
            _ => serde_json::from_str::<Option<Vec<Option<f64>>>>(cell).map(|list| numbers.append_option(list)),
        };
        added.or_else(|cause| fault!("the column `{name}` holds `{cell:.40}`, which is not a JSON list: {cause}"))?;
    }
    Ok(if item == DataType::Utf8 { texts.finish() } else { numbers.finish() })
}
