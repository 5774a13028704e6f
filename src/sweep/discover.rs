//! From what the user names to the list of files, each with its `source`.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use arrow_array::RecordBatch;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::report::{SKIPPED_SUFFIX, Skipped};
use crate::read::{Format, natural_key};
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    /// As the user would write it.
    pub path: PathBuf,
    pub absolute: PathBuf,
    /// The first folder below the input; the input's own if it has none.
    pub folder: Option<String>,
    pub bytes: u64,
    /// In nanoseconds since 1970.
    pub modified: i64,
    /// Its samples, if it is no file.
    pub memory: Option<RecordBatch>,
}

#[derive(Default)]
pub struct Found {
    /// In the natural order of their names.
    pub sources: Vec<Source>,
    /// Files that are no recordings.
    pub strays: usize,
    pub unreachable: Vec<Skipped>,
}

/// Nothing at or under one of `excluded` is taken, or counted.
pub fn discover(inputs: &[PathBuf], excluded: &[&Path]) -> Result<Found> {
    let excluded: Vec<_> = excluded.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let mut found = Found::default();
    for input in inputs {
        let (root, tops) = expand(input)?;
        let absolute_root = root.join(".").canonicalize().map_err(|cause| Error::input(input, cause))?;
        let absolute = |path: &Path| absolute_root.join(path.strip_prefix(&root).unwrap_or(path));
        let mut files = Vec::new();
        for top in &tops {
            let wanted = |entry: &walkdir::DirEntry| {
                let name = entry.file_name().to_string_lossy();
                let hidden = entry.depth() > 0 && (name.starts_with('.') || name.ends_with(SKIPPED_SUFFIX));
                !hidden && (entry.path() == input || !excluded.contains(&absolute(entry.path())))
            };
            for entry in WalkDir::new(top).follow_links(true).into_iter().filter_entry(wanted) {
                match entry {
                    Ok(entry) if entry.file_type().is_dir() => {}
                    Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
                    Ok(_) if top == input => return Err(Error::input(input, "it is not a regular file")),
                    Ok(_) => found.strays += 1,
                    Err(error) if error.loop_ancestor().is_some() => {}
                    Err(error) => {
                        let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                        found.unreachable.push(Skipped { path: error.path().unwrap_or(top).to_owned(), cause });
                    }
                }
            }
        }
        let count = files.len();
        let recordings = files.into_par_iter().filter(|path| path == input || Format::is_recording(path));
        let mut sources: Vec<_> = recordings.map(|path| Source::new(absolute(&path), &absolute_root, path)).collect();
        if sources.iter().all(|source| source.folder.is_none()) {
            let own = absolute_root.file_name().map(|name| name.to_string_lossy().into_owned());
            sources.iter_mut().for_each(|source| source.folder.clone_from(&own));
        }
        found.strays += count - sources.len();
        found.sources.append(&mut sources);
    }
    let mut seen = HashSet::new();
    found.sources.retain(|source| seen.insert(source.absolute.clone()));
    if let Some(output) = found.sources.iter().find(|source| excluded.contains(&source.absolute)) {
        return Err(Error::Settings(format!(
            "{} is an input, and cannot also be the output or the labels",
            output.path.display()
        )));
    }
    make_distinct(&mut found.sources);
    found.sources.sort_by_cached_key(|source| (natural_key(&source.name), source.name.clone()));
    match (&found.sources[..], inputs.first()) {
        ([], Some(input)) => Err(Error::input(input, "no recordings were found there")),
        ([], None) => Err(Error::Settings("no input is named".into())),
        _ => Ok(found),
    }
}

/// The folder that sources are named from, and the files and folders that the input stands for.
fn expand(input: &Path) -> Result<(PathBuf, Vec<PathBuf>)> {
    let is_glob = |text: &std::ffi::OsStr| text.to_string_lossy().contains(['*', '?', '[']);
    match input.metadata() {
        Ok(metadata) if metadata.is_dir() => Ok((input.to_owned(), vec![input.to_owned()])),
        Ok(_) => Ok((input.parent().unwrap_or(input).to_owned(), vec![input.to_owned()])),
        Err(_) if is_glob(input.as_os_str()) => {
            let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
            let paths =
                glob::glob_with(&input.to_string_lossy(), options).map_err(|cause| Error::input(input, cause))?;
            let root = input
                .components()
                .take_while(|part| !is_glob(part.as_os_str()))
                .filter(|part| *part != Component::CurDir)
                .collect();
            Ok((root, paths.collect::<Result<_, _>>().map_err(|cause| Error::input(input, cause))?))
        }
        Err(cause) => Err(Error::input(input, cause)),
    }
}

impl Source {
    pub fn in_memory(table: RecordBatch, name: Option<&PathBuf>) -> Self {
        let name = name.map_or("memory".into(), |name| name.to_string_lossy().into_owned());
        let (folder, bytes) =
            (name.split_once('/').map(|(folder, _)| folder.to_owned()), table.get_array_memory_size() as u64);
        Self {
            path: "the data".into(),
            absolute: PathBuf::new(),
            name,
            folder,
            bytes,
            modified: 0,
            memory: Some(table),
        }
    }

    /// A file that cannot be looked at now fails when it is read.
    fn new(absolute: PathBuf, root: &Path, path: PathBuf) -> Self {
        let name = name_below(root, &absolute);
        let metadata = path.metadata().ok();
        let modified = metadata.as_ref().and_then(|metadata| metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok());
        Self {
            folder: name.split_once('/').map(|(folder, _)| folder.to_owned()),
            bytes: metadata.map_or(0, |metadata| metadata.len()),
            modified: modified.map_or(0, |since| since.as_nanos() as i64),
            name,
            path,
            absolute,
            memory: None,
        }
    }
}

fn name_below(root: &Path, path: &Path) -> String {
    let parts = path.strip_prefix(root).unwrap_or(path).components().map(|part| part.as_os_str().to_string_lossy());
    parts.collect::<Vec<_>>().join("/")
}

/// If two inputs give one name, all names start from the folder that holds every input.
fn make_distinct(sources: &mut [Source]) {
    if sources.iter().map(|source| &source.name).collect::<HashSet<_>>().len() == sources.len() {
        return;
    }
    let holds_all = |folder: &&Path| sources.iter().all(|source| source.absolute.starts_with(folder));
    let common = sources[0].absolute.ancestors().find(holds_all).unwrap_or(Path::new("")).to_owned();
    sources.iter_mut().for_each(|source| source.name = name_below(&common, &source.absolute));
}
