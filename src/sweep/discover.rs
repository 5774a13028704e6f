//! From what the user names to the list of files, each with its `source`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use arrow_array::RecordBatch;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::joining::Membership;
use super::report::{SKIPPED_SUFFIX, Skipped};
use crate::io::read::{Archive, Conventions, Format, Input, natural_key, proprietary};
use crate::io::table::stamp::{Member, Stamp};
use crate::{Cause, Error, Result};

#[derive(Clone)]
pub struct Source {
    pub name: String,
    /// As the user would write it.
    pub path: PathBuf,
    pub absolute: PathBuf,
    /// The first folder below the input; the input's own if it has none.
    pub folder: Option<String>,
    /// Of its archive, if it is a member of one.
    pub state: FileState,
    pub input: Input,
    /// Its name in its archive, and the number of recordings there.
    pub member: Option<Member>,
    pub member_bytes: Option<u64>,
    /// Its samples, if it is no file.
    pub memory: Option<RecordBatch>,
    /// In a sweep that joins files.
    pub station: Option<Arc<Membership>>,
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

/// The files that a folder has seen, by their names, sizes and dates, with the members of those that are archives.
/// They need not be opened to tell what they are.
#[derive(Default)]
pub struct Known<'a>(HashMap<(&'a str, u64, i64), Vec<&'a Member>>);

/// The files under the inputs that could be recordings by their names. None has been opened.
#[derive(Default)]
pub struct Listing {
    /// For each input: its path, the name of its folder, and its files.
    inputs: Vec<(PathBuf, Option<String>, Vec<Source>)>,
    conventions: Conventions,
    found: Found,
}

#[derive(Default)]
pub struct Found {
    /// In the natural order of their names.
    pub sources: Vec<Source>,
    /// Files that are not recordings, and those of them that only their content shows to be none.
    pub strays: Vec<PathBuf>,
    pub unrecognised: Vec<Source>,
    /// Further names of files that are among the sources.
    pub links: usize,
    pub unreachable: Vec<Skipped>,
    /// Recordings in a logger's own binary format.
    pub proprietary: Vec<Skipped>,
}

impl Listing {
    /// Nothing at or under one of `excluded` is taken, or counted.
    pub fn new(inputs: &[PathBuf], excluded: &[&Path], conventions: &Conventions) -> Result<Self> {
        let excluded: Vec<_> = excluded.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut listing = Self { conventions: conventions.clone(), ..Self::default() };
        inputs.iter().try_for_each(|input| listing.add(input, &excluded))?;
        listing.refuse_if(listing.inputs.iter().all(|(.., files)| files.is_empty())).map(|()| listing)
    }

    fn refuse_if(&self, is_empty: bool) -> Result<()> {
        match self.inputs.first() {
            Some(_) if is_empty && !self.found.proprietary.is_empty() => {
                Err(Error::input(&self.found.proprietary[0].path, &*self.found.proprietary[0].cause))
            }
            Some((input, ..)) if is_empty => Err(Error::input(
                input,
                "no recordings were found there; for files with other extensions, give ‹format›",
            )),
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
            let is_excluded = |other: &PathBuf| {
                (entry.path_is_symlink() || other.file_name() == Some(entry.file_name()))
                    && entry.path().canonicalize().is_ok_and(|real| real == *other)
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
                    Ok(entry) => self.found.strays.push(entry.into_path()),
                    Err(error) if error.loop_ancestor().is_some() => {}
                    Err(error) => {
                        let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                        self.found.unreachable.push(Skipped { path: error.path().unwrap_or(top).to_owned(), cause });
                    }
                }
            }
        }
        let could_be_read =
            |path: &PathBuf| path == input || self.conventions.format.is_some() || Format::of_name(path).is_some();
        let (files, others): (Vec<_>, Vec<_>) = files.into_par_iter().partition(could_be_read);
        let files: Vec<_> =
            files.into_par_iter().map(|path| Source::new(absolute(&path), &absolute_root, path)).collect();
        for path in others {
            match proprietary(&Input::file(&path)) {
                Some(cause) => self.found.proprietary.push(Skipped { path, cause: cause.into() }),
                None => self.found.strays.push(path),
            }
        }
        self.inputs.push((input.to_owned(), absolute_root.file_name().map(as_text), files));
        Ok(())
    }

    /// Looks into the files that could be notes or results, and into archives, but for those that are `known`.
    pub fn recordings(mut self, known: &Known) -> Result<Found> {
        let (found, conventions) = (&mut self.found, &self.conventions);
        for (input, own_folder, files) in &mut self.inputs {
            let is_recording = |file: &Source| {
                file.path == *input || known.members(file).is_some() || Format::is_recording(&file.input, conventions)
            };
            let (mut sources, mut others): (Vec<_>, Vec<_>) =
                std::mem::take(files).into_par_iter().partition(is_recording);
            if sources.iter().all(|source| source.folder.is_none()) {
                sources.iter_mut().for_each(|source| source.folder.clone_from(own_folder));
            }
            found.strays.extend(others.iter().map(|other| other.path.clone()));
            found.unrecognised.append(&mut others);
            found.sources.append(&mut sources);
        }
        found.links = remove_links(&mut found.sources);
        let is_archive = |file: &mut Source| {
            file.input.plain_file().is_some() && Format::of_name(&file.path).or(conventions.format) == Some(Format::Zip)
        };
        let archives: Vec<_> = found.sources.extract_if(.., is_archive).collect();
        let is_named = |archive: &Source| self.inputs.iter().any(|(input, ..)| *input == archive.path);
        let members = archives.par_iter().map(|archive| archive.members(known, is_named(archive), conventions));
        for (members, archive) in members.collect::<Vec<_>>().into_iter().zip(&archives) {
            found.strays.extend(members.is_empty().then(|| archive.path.clone()));
            found.sources.extend(members);
        }
        self.refuse_if(self.found.sources.is_empty())?;
        let mut found = self.found;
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
            let paths = glob::glob_with(&input.to_string_lossy(), options)
                .map_err(|cause| Error::input(input, Cause::of(cause)))?;
            let root = input
                .components()
                .take_while(|part| !is_glob(part.as_os_str()))
                .filter(|part| *part != Component::CurDir)
                .collect();
            Ok((root, paths.collect::<Result<_, _>>().map_err(|cause| Error::input(input, Cause::of(cause)))?))
        }
        Err(cause) => Err(Error::input(input, cause)),
    }
}

fn file_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

impl<'a> Known<'a> {
    pub fn new(stamps: impl Iterator<Item = &'a Stamp>) -> Self {
        let mut known = Self::default();
        for stamp in stamps {
            let inside = stamp.member.as_ref().map_or(0, |member| member.name.len() + 1);
            let file = stamp.name().get(..stamp.name().len().saturating_sub(inside)).unwrap_or_default();
            known.0.entry((file_name(file), stamp.bytes, stamp.modified)).or_default().extend(&stamp.member);
        }
        known
    }

    fn members<'b>(&'b self, file: &'b Source) -> Option<&'b [&'b Member]> {
        let files: &'b HashMap<(&'b str, u64, i64), Vec<&'b Member>> = &self.0;
        files.get(&(file_name(&file.name), file.state.bytes, file.state.modified)).map(Vec::as_slice)
    }
}

impl FileState {
    /// That of a member is its archive's. A file that cannot be looked at now fails when it is read.
    pub fn of(path: &Path) -> Self {
        let nearest = path.ancestors().find_map(|path| path.metadata().ok());
        let Some(metadata) = nearest.filter(std::fs::Metadata::is_file) else { return Self::default() };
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
            input: Input::file(Path::new("")),
            member: None,
            member_bytes: None,
            memory: Some(table),
            station: None,
        }
    }

    fn new(absolute: PathBuf, root: &Path, path: PathBuf) -> Self {
        let name = name_below(root, &absolute);
        let (folder, state, input) = (first_folder(&name), FileState::of(&path), Input::file(&path));
        Self {
            folder,
            state,
            input,
            name,
            path,
            absolute,
            member: None,
            member_bytes: None,
            memory: None,
            station: None,
        }
    }

    /// About how many it has to be read.
    pub fn bytes(&self) -> u64 {
        self.member_bytes.unwrap_or(self.state.bytes)
    }

    /// The recordings in a ZIP archive. One that cannot be opened stays as it is, to fail when it is read.
    fn members(&self, known: &Known, is_named: bool, conventions: &Conventions) -> Vec<Self> {
        let archive = Arc::new(Archive::of_file(&self.path));
        let seen = known.members(self).unwrap_or_default();
        let mut names = Vec::from_iter(BTreeSet::from_iter(seen.iter().map(|member| member.name.clone())));
        if seen.first().is_none_or(|member| member.of != names.len()) {
            let Ok(all) = archive.members() else { return vec![self.clone()] };
            // macOS adds a hidden twin of each file, and phyphox describes the phone in tables of its own.
            let is_hidden = |name: &str| {
                name.split('/').any(|part| part.starts_with('.'))
                    || ["meta/device.csv", "meta/time.csv"].iter().any(|end| name.ends_with(end))
            };
            let could_be_read = |name: &str| {
                conventions.format.is_some_and(|format| format != Format::Zip)
                    || Format::of_name(Path::new(name)).is_some()
            };
            let inner = Conventions {
                format: conventions.format.filter(|&format| format != Format::Zip),
                ..conventions.clone()
            };
            let is_recording = |name: &String| {
                !is_hidden(name)
                    && could_be_read(name)
                    && Format::is_recording(&Input::member(archive.clone(), name), &inner)
            };
            names = all.into_par_iter().filter(is_recording).collect();
        }
        let member = |name: &String| Self {
            name: format!("{}/{name}", self.name),
            path: self.path.join(name),
            absolute: self.absolute.join(name),
            // An archive that is named as an input stands for a folder.
            folder: first_folder(name).filter(|_| is_named).or(self.folder.clone()),
            input: Input::member(archive.clone(), name),
            member: Some(Member { name: name.clone(), of: names.len() }),
            member_bytes: archive.size_of(name),
            ..self.clone()
        };
        names.iter().map(member).collect()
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
