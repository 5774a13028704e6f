//! What `overwrite` would cost: rows that the new table cannot make again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::discover::Source;
use super::manifest::{Entry, Manifest};
use super::parts::Part;
use super::report::Skipped;
use crate::io::read::{Reading, contain_panics};
use crate::io::table::stamp::Stamp;
use crate::io::table::{has_extension, unescape};
use crate::prose::{count, listed};
use crate::{Error, Result};

/// The recordings of the table that is being replaced. A single file knows only their sources and rows.
pub struct Overwritten {
    entries: Vec<Entry>,
    /// The names of this run's files, and the digests of their first samples and their dates, once they are read.
    names: HashSet<String>,
    first_samples: HashSet<u64>,
    dates: HashMap<String, [i64; 2]>,
}

impl Overwritten {
    pub fn of_folder(folder: &Path, mut parts: Vec<Part>, sources: &[Source]) -> Result<Self> {
        parts.iter_mut().try_for_each(|part| part.complete_stamps().map(drop))?;
        Ok(Self::new(Manifest::new(folder, parts, sources).entries, sources))
    }

    /// A file that is too damaged to be read has no rows to lose.
    pub fn of_file(path: &Path, sources: &[Source]) -> Self {
        let entry = |(source, rows)| {
            let stamp = Stamp { source, rows, ..Stamp::default() };
            Entry { stamp, part: path.into(), path: PathBuf::new(), unchanged: true }
        };
        Self::new(contain_panics(|| rows_by_source(path)).unwrap_or_default().into_iter().map(entry).collect(), sources)
    }

    fn new(mut entries: Vec<Entry>, sources: &[Source]) -> Self {
        entries.retain(|entry| entry.stamp.is_in_rows());
        let names = sources.iter().map(|source| source.name.clone()).collect();
        Self { entries, names, first_samples: HashSet::new(), dates: HashMap::new() }
    }

    /// Notes a recording of the new table.
    pub fn add(&mut self, stamp: &Stamp) {
        self.first_samples.extend(stamp.starts().iter().map(|start| start.0));
        self.dates.extend(stamp.dates().map(|dates| (stamp.name().to_owned(), dates)));
    }

    /// Fails if a file that had rows is `skipped`, or `unrecognised` as a recording. Otherwise returns the rows of the
    /// recordings that are not among the inputs, and the number of those.
    pub fn check(
        &self,
        output: &Path,
        sources: &[Source],
        skipped: &[Skipped],
        unrecognised: &[Source],
    ) -> Result<[u64; 2]> {
        let names: HashSet<_> = self.entries.iter().map(|entry| entry.stamp.name()).collect();
        let places: HashSet<_> =
            self.entries.iter().filter(|_| !skipped.is_empty()).flat_map(|entry| entry.path.ancestors()).collect();
        let states: HashSet<_> = self.entries.iter().map(|entry| (entry.stamp.bytes, entry.stamp.modified)).collect();
        let had_rows = |source: &Source| {
            let (state, name) = (&source.state, source.name.as_str());
            names.contains(name)
                || names.contains(name.trim_end_matches(".gz"))
                || places.contains(&*source.absolute)
                || (state.bytes > 0 && source.member.is_none() && states.contains(&(state.bytes, state.modified)))
        };
        let by_path: HashMap<_, _> =
            sources.iter().filter(|_| !skipped.is_empty()).map(|source| (&source.path, source)).collect();
        // A folder or link that cannot be followed is no source.
        let was_above_rows = |path: &Path| {
            let is_named =
                |name: &&str| Path::new(name).ancestors().any(|start| !start.is_empty() && path.ends_with(start));
            names.iter().any(is_named)
        };
        let failed = skipped.iter().filter(|file| {
            by_path.get(&file.path).map_or_else(|| was_above_rows(&file.path), |source| had_rows(source))
        });
        let failed = failed.map(|file| format!("{} ({})", file.path.display(), file.cause));
        let strays = unrecognised.iter().filter(|source| had_rows(source));
        let lost: Vec<_> =
            failed.chain(strays.map(|source| format!("{} (it holds no recording)", source.path.display()))).collect();
        if !lost.is_empty() {
            let cause = format!(
                "it would lose the rows of {} that would now be skipped: {}. Move such files away, or choose another output",
                count(lost.len(), "file"),
                listed(&lost)
            );
            return Err(Error::output(output, cause));
        }
        let is_kept = |Entry { stamp, unchanged, .. }: &&Entry| {
            let overlaps = |(then, now): ([i64; 2], &[i64; 2])| now[0] <= then[1] && then[0] <= now[1];
            (*unchanged && self.names.contains(stamp.name()))
                || stamp.starts().iter().any(|start| self.first_samples.contains(&start.0))
                || stamp.dates().zip(self.dates.get(stamp.name())).is_some_and(overlaps)
        };
        let dropped = self.entries.iter().filter(|entry| !is_kept(entry));
        Ok(dropped.fold([0, 0], |[rows, files], entry| [rows + entry.stamp.rows, files + 1]))
    }
}

fn rows_by_source(path: &Path) -> Reading<BTreeMap<String, u64>> {
    let mut rows = BTreeMap::<String, u64>::new();
    let mut add = |source: &str| match rows.get_mut(source) {
        Some(count) => *count += 1,
        None => _ = rows.insert(source.into(), 1),
    };
    if has_extension(path, "csv") {
        csv::Reader::from_path(path)?.records().try_for_each(|row| row.map(|row| add(unescape(&row[0]))))?;
    } else {
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?;
        let first = ProjectionMask::roots(reader.parquet_schema(), [0]);
        for batch in reader.with_projection(first).build()? {
            batch?.column(0).as_string::<i32>().iter().flatten().for_each(&mut add);
        }
    }
    Ok(rows)
}
