//! What an analysis gives, and the folder that it is saved in.

use std::fs;
use std::path::Path;

use arrow_array::RecordBatch;

use crate::report::Page;
use crate::stored::{self, Model};
use crate::table::{atomic, write_table};
use crate::{Error, Result};

const REPORT: &str = "report.html";
const FEATURES: &str = "features.txt";
const TABLES: [&str; 10] = [
    "scores",
    "predictions",
    "curves",
    "importance",
    "novelty",
    "alarms",
    "low_rank",
    "sparse",
    "influence",
    "dependence",
];

/// The results of an analysis, with a summary of the type `S`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<S> {
    /// The figures that `--json` prints.
    pub summary: S,
    /// Each under the name of its Parquet file, such as `scores`.
    pub tables: Vec<(&'static str, RecordBatch)>,
    /// The lines of `features.txt`.
    pub features: Option<Vec<String>>,
    /// What was fitted.
    pub model: Option<Model>,
    pub(crate) page: Page,
}

impl<S> Outcome<S> {
    pub(crate) fn new(summary: S, tables: Vec<(&'static str, RecordBatch)>, model: Option<Model>, page: Page) -> Self {
        debug_assert!(tables.iter().all(|(name, _)| TABLES.contains(name)));
        Self { summary, tables, features: None, model, page }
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
        let Self { summary, tables, features, model, page } = self;
        Outcome { summary: change(summary), tables, features, model, page }
    }

    /// Writes every file to `folder`. Earlier ones are replaced only with `overwrite`, and only once all are written.
    pub fn save(&self, folder: impl AsRef<Path>, overwrite: bool) -> Result<()> {
        let folder = folder.as_ref();
        check_output(folder, overwrite)?;
        let failed = |cause: std::io::Error| Error::output(folder, cause);
        fs::create_dir_all(folder).map_err(failed)?;
        let draft = tempfile::Builder::new().prefix(atomic::TEMPORARY_PREFIX).tempdir_in(folder).map_err(failed)?;
        let mut names = Vec::new();
        for (name, table) in &self.tables {
            names.push(format!("{name}.parquet"));
            write_table(&draft.path().join(&names[names.len() - 1]), table, false)?;
        }
        let lines =
            self.features.as_ref().map(|names| names.iter().map(|name| as_line(name)).collect::<String>().into_bytes());
        let files = [
            (FEATURES, lines),
            (REPORT, Some(self.report().into_bytes())),
            (stored::FILE_NAME, self.model.as_ref().map(Model::to_bytes)),
        ];
        for (name, bytes) in files.into_iter().filter_map(|(name, bytes)| Some((name, bytes?))) {
            atomic::write(&draft.path().join(name), &bytes, false)?;
            names.push(name.into());
        }
        // The model comes last: a detector's state must not move on without the rows that moved it.
        names.iter().try_for_each(|name| fs::rename(draft.path().join(name), folder.join(name))).map_err(failed)
    }
}

/// A list is read back as the first column of a CSV.
fn as_line(name: &str) -> String {
    if name.contains([',', '"']) { format!("\"{}\"\n", name.replace('"', "\"\"")) } else { format!("{name}\n") }
}

/// Fails if the results of an analysis may not be saved in `folder`. Call it before long work.
pub fn check_output(folder: &Path, overwrite: bool) -> Result<()> {
    if folder.exists() && !folder.is_dir() {
        return Err(Error::output(folder, "it is a file, and the results need a folder"));
    }
    let names = TABLES
        .map(|table| format!("{table}.parquet"))
        .into_iter()
        .chain([REPORT, FEATURES, stored::FILE_NAME].map(String::from));
    names.into_iter().try_for_each(|name| atomic::check_free(&folder.join(name), overwrite))
}
