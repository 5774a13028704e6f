//! What an analysis gives, and the folder that it is saved in.

use std::fs;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;

use crate::io::destination::{self, FEATURE_LIST, Kind, MODEL, REPORT, RESULT_TABLES};
use crate::io::model::Model;
use crate::io::table::{atomic, write_table};
use crate::report::Page;
use crate::{Data, Error, Result};

/// The results of an analysis, with a summary of the type `S`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<S> {
    /// The figures, as the command prints them in JSON.
    pub summary: S,
    /// Each under the name of its Parquet file, such as `scores`.
    pub tables: Vec<(&'static str, RecordBatch)>,
    /// The lines of `features.txt`.
    pub features: Option<Vec<String>>,
    /// What was fitted.
    pub model: Option<Model>,
    pub(crate) page: Page,
    /// The files that were read, which saving must not touch.
    pub(crate) inputs: Vec<PathBuf>,
}

impl<S> Outcome<S> {
    pub(crate) fn new(summary: S, tables: Vec<(&'static str, RecordBatch)>, model: Option<Model>, page: Page) -> Self {
        debug_assert!(tables.iter().all(|(name, _)| RESULT_TABLES.contains(name)));
        Self { summary, tables, features: None, model, page, inputs: Vec::new() }
    }

    pub(crate) fn of(self, data: &Data) -> Self {
        Self { inputs: data.files(), ..self }
    }

    /// The result in a sentence or two.
    pub fn finding(&self) -> &str {
        &self.page.finding
    }

    /// The report, as one page of HTML.
    pub fn report(&self) -> String {
        self.page.html()
    }

    /// The same with another summary.
    pub fn map<T>(self, change: impl FnOnce(S) -> T) -> Outcome<T> {
        let Self { summary, tables, features, model, page, inputs } = self;
        Outcome { summary: change(summary), tables, features, model, page, inputs }
    }

    /// What [`Self::save`] writes.
    pub fn files(&self) -> ResultFiles {
        ResultFiles {
            tables: self.tables.iter().map(|(name, table)| (name.to_string(), table.clone())).collect(),
            features: self.features.clone(),
            model: self.model.clone(),
            report: self.report(),
            inputs: self.inputs.iter().map(|path| std::path::absolute(path).unwrap_or(path.clone())).collect(),
            _more: Default::default(),
        }
    }

    /// Writes every file to `folder`. With `overwrite`, all of an earlier result goes, once the new files are written.
    pub fn save(&self, folder: impl AsRef<Path>, overwrite: bool) -> Result<()> {
        ResultFiles { inputs: self.inputs.clone(), ..self.files() }.save(folder, overwrite)
    }
}

/// The content of a result's folder, as plain data that can be kept or sent elsewhere.
#[derive(Clone, Debug, Default)]
pub struct ResultFiles {
    /// Each under the name of its Parquet file, such as `scores`.
    pub tables: Vec<(String, RecordBatch)>,
    /// The lines of `features.txt`.
    pub features: Option<Vec<String>>,
    /// What was fitted.
    pub model: Option<Model>,
    /// One page of HTML.
    pub report: String,
    /// The files that were read, which saving must not touch.
    pub inputs: Vec<PathBuf>,
    #[doc(hidden)]
    pub _more: crate::options::MoreToCome,
}

impl ResultFiles {
    /// As [`Outcome::save`].
    pub fn save(&self, folder: impl AsRef<Path>, overwrite: bool) -> Result<()> {
        if let Some((name, _)) = self.tables.iter().find(|(name, _)| !RESULT_TABLES.contains(&name.as_str())) {
            return Err(Error::Settings(format!("no analysis has a table `{name}`")));
        }
        let folder = folder.as_ref();
        let earlier = earlier_result(folder, overwrite, &self.inputs)?;
        let failed = |cause: std::io::Error| Error::output(folder, cause);
        let draft = atomic::DraftFolder::new(folder).map_err(failed)?;
        let mut names = Vec::new();
        for (name, table) in &self.tables {
            names.push(format!("{name}.parquet"));
            write_table(&draft.path().join(&names[names.len() - 1]), table, false)?;
        }
        let lines =
            self.features.as_ref().map(|names| names.iter().map(|name| as_line(name)).collect::<String>().into_bytes());
        let files = [
            (FEATURE_LIST, lines),
            (REPORT, Some(self.report.clone().into_bytes())),
            (MODEL, self.model.as_ref().map(Model::to_bytes)),
        ];
        for (name, bytes) in files.into_iter().filter_map(|(name, bytes)| Some((name, bytes?))) {
            atomic::write(&draft.path().join(name), &bytes, false)?;
            names.push(name.into());
        }
        for (name, kind) in files_of_results().filter(|(name, _)| names.contains(name)) {
            destination::check_file(&folder.join(name), kind, overwrite, &self.inputs)?;
        }
        // The model goes and comes last: a detector's state must not be lost, or move on without the rows that moved it.
        let mut removed = earlier.iter().filter(|name| *name != MODEL || self.model.is_none());
        removed.try_for_each(|name| fs::remove_file(folder.join(name))).map_err(failed)?;
        names.iter().try_for_each(|name| fs::rename(draft.path().join(name), folder.join(name))).map_err(failed)
    }
}

/// A list is read back as the first column of a CSV.
fn as_line(name: &str) -> String {
    if name.contains([',', '"']) { format!("\"{}\"\n", name.replace('"', "\"\"")) } else { format!("{name}\n") }
}

/// Those of every command. The list comes before the table that it is known by.
fn files_of_results() -> impl Iterator<Item = (String, Kind)> {
    let tables = RESULT_TABLES.map(|table| (format!("{table}.parquet"), Kind::ResultTable));
    let named = |(name, kind): (&str, _)| (name.to_owned(), kind);
    let last = [(REPORT, Kind::Report), (MODEL, Kind::Model)].map(named);
    [named((FEATURE_LIST, Kind::FeatureList))].into_iter().chain(tables).chain(last)
}

/// The names of its files, if it may be replaced.
fn earlier_result(folder: &Path, overwrite: bool, inputs: &[PathBuf]) -> Result<Vec<String>> {
    destination::check_folder(folder, inputs)?;
    let mut earlier = Vec::new();
    for (name, kind) in files_of_results() {
        let (path, is_own) = (folder.join(&name), kind.is_at(&folder.join(&name)));
        // Another program's file matters only if this command has one of that name, and each has a report.
        if is_own || kind == Kind::Report {
            destination::check_file(&path, kind, overwrite, inputs)?;
        }
        earlier.extend(is_own.then_some(name));
    }
    Ok(earlier)
}

/// Fails if the results of an analysis may not be saved in `folder`. Call it before long work.
pub fn check_output(folder: &Path, overwrite: bool) -> Result<()> {
    earlier_result(folder, overwrite, &[]).map(drop)
}

impl Data {
    /// As [`check_output`], and fails too if saving would touch this table or its list of columns.
    pub fn check_output(&self, folder: &Path, overwrite: bool) -> Result<()> {
        earlier_result(folder, overwrite, &self.files()).map(drop)
    }
}
