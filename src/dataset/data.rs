//! Where a table comes from: a file, a folder of parts, or memory.

use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, RecordBatch};
use rayon::prelude::*;

use crate::io::destination;
use crate::io::read::frame::{Frame, Wanted, check_size};
use crate::io::read::{Channel, Conventions, Fault, Format, Input, ParquetFile, Reading, fault, units};
use crate::io::table::{Metadata, part_paths};

/// A table to learn from or to monitor, and which of its columns to use.
#[derive(Clone, Debug)]
pub struct Data {
    pub(super) path: PathBuf,
    memory: Option<RecordBatch>,
    /// Names, globs or `@FILE`. With none, every numeric column that has no other role is used.
    pub columns: Vec<String>,
    /// Answers for what the file leaves ambiguous.
    pub conventions: Conventions,
}

impl Data {
    /// Parquet (a file or a folder), CSV, XLSX, MAT or NPY.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), memory: None, columns: Vec::new(), conventions: Conventions::default() }
    }

    /// A table in memory.
    pub fn arrow(table: RecordBatch) -> Self {
        Self { memory: Some(table), ..Self::file("the table") }
    }

    /// The table's file or folder, and the lists of columns.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let lists = self.columns.iter().filter_map(|name| name.strip_prefix('@')).map(PathBuf::from);
        self.memory.is_none().then(|| self.path.clone()).into_iter().chain(lists).collect()
    }

    pub(super) fn read(&self, wanted: Wanted) -> Reading<(Frame, Option<Metadata>)> {
        let (batch, metadata) = match &self.memory {
            Some(batch) => (batch.clone(), Metadata::of_schema(batch.schema_ref()).map_err(Fault::new)?),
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
    difference
}
