//! Where a table comes from: a file, a folder of parts, or memory.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, StringArray};
use arrow_schema::{Field, Schema};
use ndarray::{ArrayView1, ArrayView2};
use rayon::prelude::*;

use crate::io::destination;
use crate::io::read::frame::{Frame, Wanted, check_size};
use crate::io::read::{Channel, Conventions, Fault, Format, Grid, Input, ParquetFile, Reading, fault, units};
use crate::io::table::columns::{floats, table, texts};
use crate::io::table::{Metadata, part_paths, unescape};
use crate::prose::count;
use crate::{Error, Result, limits};

/// A table to learn from or to monitor, and which of its columns to use.
#[derive(Clone, Debug)]
pub struct Data {
    pub(crate) path: PathBuf,
    pub(crate) memory: Option<RecordBatch>,
    /// If they are known to be recordings.
    pub(crate) recordings: Option<Vec<PathBuf>>,
    /// Names, globs or `@FILE`. With none, every numeric column that has no other role is used.
    pub columns: Vec<String>,
    /// Answers for what the file leaves ambiguous.
    pub conventions: Conventions,
    /// Learn from clipped and constant windows too.
    pub keep_flagged: bool,
}

impl Data {
    /// The table: Parquet (a file or a folder), CSV, XLSX, MAT or NPY. [`predict`](crate::predict) also takes a recording.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let (memory, recordings, columns, conventions, keep_flagged) = Default::default();
        Self { path: path.into(), memory, recordings, columns, conventions, keep_flagged }
    }

    /// Files, folders and globs of recordings, for [`predict`](crate::predict).
    pub fn recordings<P: Into<PathBuf>>(inputs: impl IntoIterator<Item = P>) -> Self {
        Self { recordings: Some(inputs.into_iter().map(Into::into).collect()), ..Self::file("the recordings") }
    }

    /// A table in memory.
    pub fn arrow(table: RecordBatch) -> Self {
        Self { memory: Some(table), ..Self::file("the table") }
    }

    /// An array with a row for each example. Its columns are called `0`, `1` and so on, and NaN is missing.
    ///
    /// ```
    /// use ndarray::{Array2, array};
    /// use spanwise::{ClassifyOptions, Data, Family, Model, PredictOptions, Run, classify, predict_with};
    ///
    /// // Two natural frequencies, which are lower in the cracked state.
    /// let labels = Vec::from_iter((0..40).map(|row| ["healthy", "cracked"][row % 2]));
    /// let rows = Array2::from_shape_fn((40, 2), |(row, mode)| {
    ///     [4.0, 9.0][mode] * [1.0, 0.95][row % 2] + 0.02 * ((row * (mode + 3)) as f64).sin()
    /// });
    /// let options = ClassifyOptions { models: vec![Family::Lda], ..Default::default() };
    /// let outcome = classify(&Data::array(rows.view()).with_labels(&labels)?, &options, &Run::default())?;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("model");
    /// outcome.model.expect("classify fits one").save(&path, false)?;
    /// let new = Data::array(array![[3.8, 8.56], [4.01, 9.0]].view());
    /// let found = predict_with(&Model::open(&path)?, &new, &PredictOptions::default(), &Run::default())?;
    /// assert_eq!(found.predicted(), [Some("cracked"), Some("healthy")]);
    /// assert!(found.probabilities()[(0, 0)] > 0.99);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn array<T: Copy + Into<f64>>(rows: ArrayView2<T>) -> Self {
        let column = |(place, values): (usize, ArrayView1<T>)| {
            (place.to_string(), floats(values.iter().map(|&value| value.into())))
        };
        let columns = Vec::from_iter(rows.columns().into_iter().enumerate().map(column));
        let table = if columns.is_empty() { RecordBatch::new_empty(Schema::empty().into()) } else { table(columns) };
        let mut data = Self { path: "the array".into(), ..Self::arrow(table) };
        data.conventions.time_column = Some("none".into());
        data
    }

    /// Gives a table in memory the column `label`, with the class of each row.
    pub fn with_labels(self, labels: impl IntoIterator<Item: ToString>) -> Result<Self> {
        self.with_column("label", texts(labels.into_iter().map(|label| label.to_string())))
    }

    /// Gives a table in memory the column `source`, with the recording of each row. Its rows then stay in one fold.
    pub fn with_sources(self, sources: impl IntoIterator<Item: ToString>) -> Result<Self> {
        self.with_column("source", texts(sources.into_iter().map(|source| source.to_string())))
    }

    fn with_column(mut self, name: &str, column: ArrayRef) -> Result<Self> {
        let Some(before) = &self.memory else {
            return Err(Error::input(&self.path, format!("only a table in memory can be given a column `{name}`")));
        };
        if column.len() != before.num_rows() {
            let cause = format!(
                "it has {}, and `{name}` has {}",
                count(before.num_rows(), "row"),
                count(column.len(), "value")
            );
            return Err(Error::input(&self.path, cause));
        }
        let others = before.schema_ref().fields().iter().cloned().zip(before.columns().iter().cloned());
        let own = (Field::new(name, column.data_type().clone(), true).into(), column);
        let (fields, columns): (Vec<_>, _) = others.filter(|(field, _)| field.name() != name).chain([own]).unzip();
        let schema = Schema::new_with_metadata(fields, before.schema_ref().metadata().clone());
        self.memory = Some(RecordBatch::try_new(schema.into(), columns).expect("the columns are equally long"));
        Ok(self)
    }

    /// The table's file or folder, and the lists of columns.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let lists = self.columns.iter().filter_map(|name| name.strip_prefix('@')).map(PathBuf::from);
        self.memory.is_none().then(|| self.path.clone()).into_iter().chain(lists).collect()
    }

    /// The table that a folder from `track` stands for.
    pub(crate) fn tracked_frequencies(&self) -> Option<PathBuf> {
        Some(self.path.join("frequencies.parquet")).filter(|path| destination::is_result_table(path))
    }

    /// Gives those of the named columns that it has, a batch of rows at a time, for a reader that keeps little of each
    /// value. Every column of a CSV is text.
    pub(crate) fn for_each_batch(
        &self,
        names: &[&str],
        take: &mut dyn FnMut(RecordBatch) -> Reading<()>,
    ) -> Reading<Option<Metadata>> {
        const BATCH_VALUES: u64 = 1 << 19;
        const BYTES_PER_VALUE: u64 = 6;
        let check = |[rows, values]: [u64; 2]| limits::check_table(rows, values, BYTES_PER_VALUE).map_err(Fault::new);
        let input = Input::file(&self.path);
        if let Some(batch) = &self.memory {
            return take(batch.clone()).and(Metadata::of_schema(batch.schema_ref()).map_err(Fault::new));
        }
        if self.tracked_frequencies().is_some() {
            fault!("it holds the results of `track`, which takes what `modes` wrote");
        }
        if self.path.is_dir() {
            let (parts, metadata) = parts(&self.path)?;
            check(total_size(&parts))?;
            for part in &parts {
                part.open(|file| {
                    file.batches(names, BATCH_VALUES)?.try_for_each(|batch| take(part.current_rows(batch?)?))
                })?;
            }
            return Ok(metadata);
        }
        if Format::of(&input, &self.conventions) == Format::Parquet {
            let file = ParquetFile::open(&input)?;
            check(file.size())?;
            return file.batches(names, BATCH_VALUES)?.try_for_each(|batch| take(batch?)).and(file.own_metadata());
        }
        let grid = Grid::read(&self.path, names[0])?;
        let column = |name: &&str| {
            let place = grid.column(&[name])?;
            let cells = grid.rows.iter().map(|(_, row)| Some(unescape(&row[place])).filter(|cell| !cell.is_empty()));
            Some((name.to_string(), Arc::new(StringArray::from_iter(cells)) as ArrayRef))
        };
        take(table(names.iter().filter_map(column))).map(|()| None)
    }

    pub(super) fn read(&self, wanted: Wanted) -> Reading<(Frame, Option<Metadata>)> {
        let path = self.tracked_frequencies().unwrap_or_else(|| self.path.clone());
        let (batch, metadata) = match &self.memory {
            Some(batch) => (batch.clone(), Metadata::of_schema(batch.schema_ref()).map_err(Fault::new)?),
            None if self.recordings.is_some() => {
                fault!("only `predict` takes recordings; extract their features first")
            }
            None if path.is_dir() => read_parts(&path)?,
            None => {
                let input = Input::file(&path);
                let format = Format::of(&input, &self.conventions);
                if format != Format::Parquet {
                    let frame = Frame::open(&input, format, &self.conventions, wanted)?;
                    return check_is_not_of_modes(frame.columns.iter().map(|column| &column.name))
                        .map(|()| (frame, None));
                }
                let file = ParquetFile::open(&input)?;
                check_is_not_of_modes(file.fields().iter().map(|field| field.name()))?;
                let [rows, values] = file.size();
                check_size(rows, values).and_then(|()| file.read())?
            }
        };
        check_is_not_of_modes(batch.schema_ref().fields().iter().map(|field| field.name()))?;
        Ok((Frame::of_arrow(batch, &self.conventions, wanted)?, metadata))
    }
}

fn check_is_not_of_modes<'a>(columns: impl Iterator<Item = &'a String>) -> Reading<()> {
    const MARKS: [&str; 3] = ["start_sample", "frequency", "shape_real"];
    if columns.filter(|name| MARKS.contains(&name.as_str())).count() == MARKS.len() {
        fault!("it lists the modes of each window, which have no names yet; run `track` on it, and use that result");
    }
    Ok(())
}

/// A Parquet file that is all or part of a table.
struct Part {
    path: PathBuf,
    size: [u64; 2],
    /// A run may have been killed between writing rows and removing those that they replace: these sources' rows.
    replaced: HashSet<String>,
}

impl Part {
    fn name(&self) -> std::borrow::Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    fn open<T>(&self, work: impl FnOnce(ParquetFile) -> Reading<T>) -> Reading<T> {
        ParquetFile::open(&Input::file(&self.path)).and_then(work).map_err(|cause| Fault(cause.0.at(self.name())))
    }

    fn current_rows(&self, batch: RecordBatch) -> Reading<RecordBatch> {
        if self.replaced.is_empty() {
            return Ok(batch);
        }
        let keep = BooleanArray::from_unary(batch["source"].as_string_view(), |source| !self.replaced.contains(source));
        Ok(arrow_select::filter::filter_record_batch(&batch, &keep)?)
    }
}

/// The parts of a folder, and what they say of themselves. Fails unless they are of one table.
fn parts(folder: &Path) -> Reading<(Vec<Part>, Option<Metadata>)> {
    let part = |path| Part { path, size: [0, 0], replaced: HashSet::new() };
    let mut parts: Vec<_> = part_paths(folder)?.into_iter().map(part).collect();
    parts.sort_by_cached_key(|part| crate::io::read::natural_key(&part.name()));
    if parts.iter().any(|part| destination::is_result_table(&part.path)) {
        fault!("it holds the results of an analysis, and is not a table; name one of its files");
    }
    let footer = |part: &Part| part.open(|file| Ok((file.own_metadata()?, file.fields().clone(), file.size())));
    let footers: Vec<_> = parts.par_iter().map(footer).collect::<Reading<_>>()?;
    let Some((first, columns, _)) = footers.first() else { fault!("it holds no Parquet file") };
    let (mut merged, first_name) = (first.clone(), parts[0].name().into_owned());
    let replaced = Metadata::replaced(footers.iter().filter_map(|footer| footer.0.as_ref()));
    for (part, (footer, fields, size)) in parts.iter_mut().zip(&footers) {
        let difference = merged.as_mut().zip(footer.as_ref()).and_then(|(merged, own)| merge(merged, own));
        if let Some(difference) = difference.or((fields != columns).then(|| "the columns differ".into())) {
            fault!("{} is not a part of the same table as {first_name}: {difference}", part.name());
        }
        (part.size, part.replaced) = (*size, footer.as_ref().map(|own| own.sources_of(&replaced)).unwrap_or_default());
    }
    Ok((parts, merged))
}

/// The rows and the values.
fn total_size(parts: &[Part]) -> [u64; 2] {
    [0, 1].map(|of| parts.iter().fold(0, |total: u64, part| total.saturating_add(part.size[of])))
}

fn read_parts(folder: &Path) -> Reading<(RecordBatch, Option<Metadata>)> {
    let (parts, metadata) = parts(folder)?;
    check_is_not_of_modes(parts[0].open(|file| Ok(file.fields().clone()))?.iter().map(|field| field.name()))?;
    let [rows, values] = total_size(&parts);
    check_size(rows, values)?;
    let read = |part: &Part| part.open(|file| part.current_rows(file.read()?.0));
    let batches: Vec<_> = parts.par_iter().map(read).collect::<Reading<_>>()?;
    Ok((arrow_select::concat::concat_batches(batches[0].schema_ref(), &batches)?, metadata))
}

/// Adds what a part says of itself to what those before it say, or returns the first thing that differs.
fn merge(merged: &mut Metadata, part: &Metadata) -> Option<String> {
    let channels: Vec<_> = part.units.iter().map(|(name, unit)| Channel::new(name, Some(unit))).collect();
    let unit = units::first_conflict(&merged.units, &channels);
    let unit = unit.map(|[channel, before, now]| format!("`{channel}` was in {before} and is now in {now}"));
    let difference = merged.settings.differences(&part.settings).into_iter().next().or(unit);
    merged.follow(part);
    let is_new = |shape: &&crate::WindowShape| merged.shapes.iter().all(|known| known.rate != shape.rate);
    let shapes = Vec::from_iter(part.shapes.iter().filter(is_new).cloned());
    merged.shapes.extend(shapes);
    difference
}
