//! From what the user names to the list of files, each with its `source`.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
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
    pub state: FileState,
    /// Its samples, if it is no file.
    pub memory: Option<RecordBatch>,
}

/// What the file system says of a file. Times are in nanoseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FileState {
    pub bytes: u64,
    pub modified: i64,
    /// On Unix, the time of the last change and the file's number on its disk.
    pub inode: Option<(i64, u64)>,
    /// That disk, if the file has several names on it.
    hard_linked_on: Option<u64>,
}

/// The files under the inputs that have a recording's extension. None has been opened.
#[derive(Default)]
pub struct Listing {
    /// For each input: its path, the name of its folder, and its files.
    inputs: Vec<(PathBuf, Option<String>, Vec<Source>)>,
    found: Found,
}

#[derive(Default)]
pub struct Found {
    /// In the natural order of their names.
    pub sources: Vec<Source>,
    /// Files that are no recordings, and those of them that only their content shows to be none.
    pub strays: usize,
    pub unrecognised: Vec<Source>,
    /// Further names of files that are among the sources.
    pub links: usize,
    pub unreachable: Vec<Skipped>,
}

impl Listing {
    /// Nothing at or under one of `excluded` is taken, or counted.
    pub fn new(inputs: &[PathBuf], excluded: &[&Path]) -> Result<Self> {
        let excluded: Vec<_> = excluded.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut listing = Self::default();
        inputs.iter().try_for_each(|input| listing.add(input, &excluded))?;
        listing.refuse_if(listing.inputs.iter().all(|(.., files)| files.is_empty())).map(|()| listing)
    }

    fn refuse_if(&self, is_empty: bool) -> Result<()> {
        match self.inputs.first() {
            Some((input, ..)) if is_empty => Err(Error::input(input, "no recordings were found there")),
            None => Err(Error::Settings("no input is named".into())),
            _ => Ok(()),
        }
    }

    fn add(&mut self, input: &Path, excluded: &[PathBuf]) -> Result<()> {
        let (root, tops) = expand(input)?;
        let absolute_root = root.join(".").canonicalize().map_err(|cause| Error::input(input, cause))?;
        let absolute = |path: &Path| absolute_root.join(path.strip_prefix(&root).unwrap_or(path));
        let wanted = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().as_encoded_bytes();
            let hidden = entry.depth() > 0 && (name.starts_with(b".") || name.ends_with(SKIPPED_SUFFIX.as_bytes()));
            let is_excluded = |other: &PathBuf| match entry.path_is_symlink() {
                true => entry.path().canonicalize().is_ok_and(|real| real == *other),
                false => {
                    other.file_name() == Some(entry.file_name())
                        && entry.path().canonicalize().is_ok_and(|real| real == *other)
                }
            };
            !hidden && (entry.path() == input || !excluded.iter().any(is_excluded))
        };
        let mut files = Vec::new();
        for top in &tops {
            for entry in WalkDir::new(top).follow_links(true).into_iter().filter_entry(wanted) {
                match entry {
                    Ok(entry) if entry.file_type().is_dir() => {}
                    Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
                    Ok(entry) if entry.path() == input => return Err(Error::input(input, "it is not a regular file")),
                    Ok(_) => self.found.strays += 1,
                    Err(error) if error.loop_ancestor().is_some() => {}
                    Err(error) => {
                        let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                        self.found.unreachable.push(Skipped { path: error.path().unwrap_or(top).to_owned(), cause });
                    }
                }
            }
        }
        let count = files.len();
        let files = files.into_par_iter().filter(|path| path == input || Format::of(path).is_some());
        let files: Vec<_> = files.map(|path| Source::new(absolute(&path), &absolute_root, path)).collect();
        self.found.strays += count - files.len();
        self.inputs.push((input.to_owned(), absolute_root.file_name().map(as_text), files));
        Ok(())
    }

    /// Looks into the files that could be notes or results, but for those that are `known` as recordings.
    pub fn recordings(mut self, is_known: impl Fn(&Source) -> bool + Sync) -> Result<Found> {
        let mut found = std::mem::take(&mut self.found);
        for (input, own_folder, files) in &mut self.inputs {
            let is_recording =
                |file: &Source| file.path == *input || is_known(file) || Format::is_recording(&file.path);
            let (mut sources, mut others): (Vec<_>, Vec<_>) =
                std::mem::take(files).into_par_iter().partition(is_recording);
            if sources.iter().all(|source| source.folder.is_none()) {
                sources.iter_mut().for_each(|source| source.folder.clone_from(own_folder));
            }
            found.strays += others.len();
            found.unrecognised.append(&mut others);
            found.sources.append(&mut sources);
        }
        self.refuse_if(found.sources.is_empty())?;
        found.links = remove_links(&mut found.sources);
        make_distinct(&mut found.sources);
        found.sources.par_sort_by_cached_key(|source| (natural_key(&source.name), source.name.clone()));
        Ok(found)
    }
}

/// Leaves one name of each file: one that passes through no symbolic link, and then the first in order.
/// Returns how many other names there were.
fn remove_links(sources: &mut Vec<Source>) -> usize {
    let mut alike = HashMap::<_, u32>::with_capacity(sources.len());
    sources.iter().for_each(|source| *alike.entry(source.state).or_default() += 1);
    // Some file systems give all their files one number, so the number alone proves nothing.
    let real = |source: Source| (source.absolute.canonicalize().unwrap_or(source.absolute.clone()), source);
    let mut doubtful: Vec<_> = sources.extract_if(.., |source| alike[&source.state] > 1).map(real).collect();
    doubtful.sort_by_cached_key(|(real, source)| (*real != source.absolute, natural_key(&source.name)));
    let (mut files, mut names) = (HashSet::new(), HashSet::new());
    for (real, source) in doubtful {
        names.insert(source.absolute.clone());
        if files.insert((source.state, source.state.hard_linked_on.is_none().then_some(real))) {
            sources.push(source);
        }
    }
    names.len().saturating_sub(files.len())
}

/// The folder that sources are named from, and the files and folders that the input stands for.
fn expand(input: &Path) -> Result<(PathBuf, Vec<PathBuf>)> {
    let is_glob = |text: &OsStr| text.to_string_lossy().contains(['*', '?', '[']);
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

impl FileState {
    /// A file that cannot be looked at now fails when it is read.
    pub fn of(path: &Path) -> Self {
        let Ok(metadata) = path.metadata() else { return Self::default() };
        let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let state = Self {
            bytes: metadata.len(),
            modified: modified.map_or(0, |since| since.as_nanos() as i64),
            ..Self::default()
        };
        #[cfg(unix)]
        let state = {
            use std::os::unix::fs::MetadataExt;
            let changed = metadata.ctime().saturating_mul(1_000_000_000).saturating_add(metadata.ctime_nsec());
            Self {
                inode: Some((changed, metadata.ino())),
                hard_linked_on: (metadata.nlink() > 1).then(|| metadata.dev()),
                ..state
            }
        };
        state
    }
}

impl Source {
    pub fn in_memory(table: RecordBatch, name: Option<&PathBuf>) -> Self {
        let name = name.map_or("memory".into(), |name| as_text(name.as_os_str()));
        Self {
            path: "the data".into(),
            absolute: PathBuf::new(),
            folder: first_folder(&name),
            name,
            state: FileState { bytes: table.get_array_memory_size() as u64, ..FileState::default() },
            memory: Some(table),
        }
    }

    fn new(absolute: PathBuf, root: &Path, path: PathBuf) -> Self {
        let name = name_below(root, &absolute);
        Self { folder: first_folder(&name), state: FileState::of(&path), name, path, absolute, memory: None }
    }
}

fn first_folder(name: &str) -> Option<String> {
    name.split_once('/').map(|(folder, _)| folder.to_owned())
}

/// A byte that is not UTF-8 is written as in a URL, so that such names stay distinct.
fn as_text(name: &OsStr) -> String {
    let mut text = String::new();
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    text
}

fn name_below(root: &Path, path: &Path) -> String {
    Vec::from_iter(path.strip_prefix(root).unwrap_or(path).iter().map(as_text)).join("/")
}

/// If two inputs give one name, all names start from the folder that holds every input.
fn make_distinct(sources: &mut Vec<Source>) {
    if sources.iter().map(|source| &source.name).collect::<HashSet<_>>().len() == sources.len() {
        return;
    }
    // A file that grows while it is listed under two inputs is not alike in both.
    let mut seen = HashSet::new();
    sources.retain(|source| seen.insert(source.absolute.clone()));
    let holds_all = |folder: &&Path| sources.iter().all(|source| source.absolute.starts_with(folder));
    let common = sources[0].absolute.ancestors().skip(1).find(holds_all).unwrap_or(Path::new("")).to_owned();
    sources.iter_mut().for_each(|source| source.name = name_below(&common, &source.absolute));
}
