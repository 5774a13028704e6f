//! Where a table comes from: a file, a folder of parts, or memory.

use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_schema::{Field, Schema};
use ndarray::{ArrayView1, ArrayView2};
use rayon::prelude::*;

use crate::io::destination;
use crate::io::read::frame::{Frame, Wanted, check_size};
use crate::io::read::{Channel, Conventions, Fault, Format, Input, ParquetFile, Reading, fault, units};
use crate::io::table::columns::{floats, table, texts};
use crate::io::table::{Metadata, part_paths};
use crate::prose::count;
use crate::{Error, Result};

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
    /// Parquet (a file or a folder), CSV, XLSX, MAT or NPY. [`predict`](crate::predict) also takes a recording.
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

    pub(super) fn read(&self, wanted: Wanted) -> Reading<(Frame, Option<Metadata>)> {
        let (batch, metadata) = match &self.memory {
            Some(batch) => (batch.clone(), Metadata::of_schema(batch.schema_ref()).map_err(Fault::new)?),
            None if self.recordings.is_some() => {
                fault!("only `predict` takes recordings; extract their features first")
            }
            None if self.path.is_dir() => read_parts(&self.path)?,
            None => {
                let input = Input::file(&self.path);
                let format = Format::of(&input, &self.conventions);
                if format != Format::Parquet {
                    return Ok((Frame::open(&input, format, &self.conventions, wanted)?, None));
                }
                let file = ParquetFile::open(&input)?;
                let [rows, values] = file.size();
                check_size(rows, values).and_then(|()| file.read())?
            }
        };
        Ok((Frame::of_arrow(batch, &self.conventions, wanted)?, metadata))
    }
}

fn read_parts(folder: &Path) -> Reading<(RecordBatch, Option<Metadata>)> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut paths = part_paths(folder)?;
    paths.sort_by_cached_key(|path| crate::io::read::natural_key(&name(path)));
    if paths.iter().any(|path| destination::is_result_table(path)) {
        fault!("it holds the results of an analysis, and is no table; name one of its files");
    }
    let in_part = |path: &Path, cause: Fault| Fault(cause.0.at(format_args!("{}", name(path))));
    let size = |path: &PathBuf| {
        ParquetFile::open(&Input::file(path)).map(|file| file.size()).map_err(|cause| in_part(path, cause))
    };
    let add = |a: [u64; 2], b: [u64; 2]| Ok([a[0].saturating_add(b[0]), a[1].saturating_add(b[1])]);
    let [rows, values] = paths.par_iter().map(size).try_reduce(|| [0, 0], add)?;
    check_size(rows, values)?;
    let part = |path: &PathBuf| {
        ParquetFile::open(&Input::file(path)).and_then(ParquetFile::read).map_err(|cause| in_part(path, cause))
    };
    let (mut batches, footers): (Vec<_>, Vec<_>) = paths.par_iter().map(part).collect::<Reading<_>>()?;
    let Some(schema) = batches.first().map(RecordBatch::schema) else { fault!("it holds no Parquet file") };
    let (mut merged, replaced) = (footers[0].clone(), Metadata::replaced(footers.iter().flatten()));
    for ((batch, footer), path) in batches.iter_mut().zip(&footers).zip(&paths) {
        let difference = merged.as_mut().zip(footer.as_ref()).and_then(|(merged, own)| merge(merged, own));
        let columns = batch.schema_ref().fields() != schema.fields();
        if let Some(difference) = difference.or(columns.then(|| "the columns differ".into())) {
            fault!("{} is no part of the same table as {}: {difference}", name(path), name(&paths[0]));
        }
        // A run may have been killed between writing rows and removing those that they replace.
        if let Some(sources) =
            footer.as_ref().map(|own| own.sources_of(&replaced)).filter(|sources| !sources.is_empty())
        {
            let keep = BooleanArray::from_unary(batch["source"].as_string_view(), |source| !sources.contains(source));
            *batch = arrow_select::filter::filter_record_batch(batch, &keep)?;
        }
    }
    Ok((arrow_select::concat::concat_batches(&schema, &batches)?, merged))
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
