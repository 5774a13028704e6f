//! Where a table comes from: a file, a folder of parts, or memory.

use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use rayon::prelude::*;

use crate::read::frame::{self, Frame, Wanted};
use crate::read::{Conventions, Fault, Format, Reading, fault};
use crate::table::{Metadata, has_extension};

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

    pub(super) fn read(&self, wanted: Wanted) -> Reading<(Frame, Option<Metadata>)> {
        let (batch, metadata) = match &self.memory {
            Some(batch) => (batch.clone(), Metadata::of_schema(batch.schema_ref()).map_err(Fault)?),
            None if self.path.is_dir() => read_parts(&self.path)?,
            None if Format::of_named(&self.path).name == "Parquet" => frame::parquet(&self.path)?,
            None => return Ok((Frame::open(&self.path, &self.conventions, wanted)?, None)),
        };
        Ok((Frame::of_arrow(batch, &self.conventions, wanted)?, metadata))
    }
}

fn read_parts(folder: &Path) -> Reading<(RecordBatch, Option<Metadata>)> {
    let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Reading<Vec<_>>>()?;
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    paths.retain(|path| has_extension(path, "parquet") && !name(path).starts_with(['.', '_']));
    paths.sort_by_cached_key(|path| crate::read::natural_key(&name(path)));
    let part = |path: &PathBuf| frame::parquet(path).map_err(|cause| Fault(format!("{}: {}", name(path), cause.0)));
    let (batches, mut footers): (Vec<_>, Vec<_>) = paths.par_iter().map(part).collect::<Reading<_>>()?;
    let Some(first) = batches.first() else { fault!("it holds no Parquet file") };
    for ((batch, footer), path) in batches.iter().zip(&footers).zip(&paths) {
        let settings = footers[0].as_ref().zip(footer.as_ref()).map(|(a, b)| a.settings.differences(&b.settings));
        let columns = batch.schema_ref().fields() != first.schema_ref().fields();
        if let Some(difference) = settings.into_iter().flatten().next().or(columns.then(|| "the columns differ".into()))
        {
            fault!("{} is no part of the same table as {}: {difference}", name(path), name(&paths[0]));
        }
    }
    Ok((arrow_select::concat::concat_batches(first.schema_ref(), &batches)?, footers.swap_remove(0)))
}
