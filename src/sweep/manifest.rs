//! The files that a folder's rows came from, and which of them are still as they were.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::discover::{FileState, Source};
use super::fingerprint::KnownLengths;
use super::parts::Part;
use crate::io::table::stamp::{CountedIn, Stamp, Start};
use crate::signal::Labeller;

#[derive(Default)]
pub struct Manifest {
    /// Oldest first.
    pub entries: Vec<Entry>,
    pub channel_lists: BTreeMap<u64, Vec<String>>,
    by_name: HashMap<String, Vec<usize>>,
    by_id: HashMap<u64, usize>,
}

pub struct Entry {
    pub stamp: Stamp,
    pub part: Arc<Path>,
    /// Absolute, and following the archive if that has moved.
    pub path: PathBuf,
    /// The file is among this run's inputs, under the same name and untouched.
    pub unchanged: bool,
}

impl Entry {
    fn has_size_and_date(&self, state: &FileState) -> bool {
        (self.stamp.bytes, self.stamp.modified) == (state.bytes, state.modified)
    }

    /// Judged without opening it. Loggers with no clock give all their files one size and date.
    pub fn is_untouched(&self, source: &Source) -> bool {
        let is_in_place = self.path == source.absolute;
        self.has_size_and_date(&source.state)
            && match self.stamp.inode.zip(source.state.inode) {
                // Some file systems number their files afresh each time they are mounted.
                Some((then, now)) => then.0 == now.0 && (is_in_place || then.1 == now.1),
                None => is_in_place || !self.path.exists(),
            }
    }

    /// Whether its file is gone, or holds something else now.
    pub fn has_gone(&self) -> bool {
        !self.unchanged && !self.has_size_and_date(&FileState::of(&self.path))
    }
}

impl Manifest {
    /// `folder` is absolute.
    pub fn new(folder: &Path, parts: Vec<Part>, sources: &[Source]) -> Self {
        let mut manifest = Self::default();
        for Part { path, mut metadata } in parts {
            let part: Arc<Path> = path.into();
            let entry = |stamp: Stamp| Entry {
                path: resolve(folder, &stamp.path.to_path()),
                stamp,
                part: part.clone(),
                unchanged: false,
            };
            manifest.entries.par_extend(metadata.sources.into_par_iter().map(entry));
            manifest.channel_lists.append(&mut metadata.channel_lists);
        }
        for (index, Entry { stamp, .. }) in manifest.entries.iter().enumerate() {
            manifest.by_name.entry(stamp.name().into()).or_default().push(index);
            manifest.by_id.insert(stamp.id, index);
        }
        manifest.locate(sources);
        manifest
    }

    /// Marks the untouched files. Where some have moved, the rest of their archive is taken to have moved with them.
    fn locate(&mut self, sources: &[Source]) {
        let root = |path: &Path, name: &str| path.ancestors().nth(name.split('/').count()).map(Path::to_owned);
        let mut moves = HashMap::new();
        for source in sources {
            for &index in self.by_name.get(&source.name).into_iter().flatten() {
                let entry = &mut self.entries[index];
                entry.unchanged = entry.is_untouched(source);
                if entry.unchanged && entry.path != source.absolute {
                    moves.extend(root(&entry.path, &source.name).zip(root(&source.absolute, &source.name)));
                    entry.path.clone_from(&source.absolute);
                }
            }
        }
        for entry in self.entries.iter_mut().filter(|entry| !entry.unchanged && !moves.is_empty()) {
            let moved = root(&entry.path, entry.stamp.name())
                .and_then(|old| Some(moves.get(&old)?.join(entry.path.strip_prefix(old).ok()?)));
            entry.path = moved.unwrap_or(std::mem::take(&mut entry.path));
        }
    }

    pub fn known_lengths(&self) -> KnownLengths {
        let mut known = KnownLengths::new();
        for Start(first, length, _) in self.entries.iter().flat_map(|entry| entry.stamp.starts()) {
            known.entry(*first).or_default().insert(*length);
        }
        known
    }

    pub fn named(&self, name: &str) -> &[usize] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn with_id(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// Whether the folder has all that reading the file would give. Rows of version 1 are in doubt where
    /// the run has a setting that this version did not store.
    pub fn is_current(&self, source: &Source, labeller: &Labeller, doubts_version_1: bool) -> bool {
        self.named(&source.name).iter().map(|&index| &self.entries[index]).any(|Entry { stamp, unchanged, .. }| {
            let has_labels = || {
                let labels = labeller.of(&source.name, source.folder.as_deref());
                labels.is_ok_and(|labels| labels.digest(stamp.span) == stamp.labels)
            };
            let is_counted = || match stamp.counted_in {
                // A copy takes the place of an original that has gone.
                Some(CountedIn::Original(id)) => {
                    self.by_id.get(&id).is_some_and(|&index| !self.entries[index].has_gone())
                }
                Some(CountedIn::LongerRecording(id)) => self.by_id.contains_key(&id),
                None => !doubts_version_1 || stamp.digest().is_some(),
            };
            *unchanged && is_counted() && has_labels()
        })
    }
}

fn resolve(folder: &Path, relative: &Path) -> PathBuf {
    relative.components().fold(folder.to_owned(), |mut path, part| {
        match part {
            Component::ParentDir => _ = path.pop(),
            part => path.push(part),
        }
        path
    })
}

/// The way from `folder` to `path`. Both are absolute.
pub fn relative(folder: &Path, path: &Path) -> PathBuf {
    let shared = folder.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}
