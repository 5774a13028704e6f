//! A folder of Parquet parts that later runs extend.
//!
//! Each part's footer lists the files whose rows it holds, and the earlier rows that those replace. There is no other
//! record, so a run may stop anywhere: the next one removes what was replaced.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::discover::Source;
use super::job::{Job, Shard};
use super::locks::Locks;
use super::manifest::{Manifest, relative};
use super::parts::{self, Part};
use crate::io::destination::LOCKS;
use crate::io::table::atomic::TEMPORARY_PREFIX;
use crate::io::table::stamp::StoredPath;
use crate::io::table::{TableSettings, part_paths};
use crate::{Error, Result};

pub struct Folder {
    /// Absolute. With `overwrite`, the parts go to a hidden folder beside it until all are done.
    pub path: PathBuf,
    draft: Option<PathBuf>,
    shard: Shard,
    locks: Vec<Locks>,
    next_number: usize,
}

/// The parts that a run finds.
#[derive(Default)]
pub struct Contents {
    /// Those that it adds to.
    pub parts: Vec<Part>,
    /// Those that `overwrite` will remove.
    pub overwritten: Vec<Part>,
}

impl Folder {
    /// Takes the folder for this run.
    pub fn open(job: &Job, settings: &TableSettings) -> Result<(Self, Contents)> {
        let failed = |cause: io::Error| Error::output(&job.output, cause);
        fs::create_dir_all(&job.output).map_err(failed)?;
        let path = job.output.canonicalize().map_err(failed)?;
        finish_swap(&path).map_err(failed)?;
        // Nothing is put in a folder before it is known to be spanwise's own.
        if !path.join(LOCKS).is_dir() && parts::read_all(&path)?.is_empty() {
            let is_visible = |name: &PathBuf| !name.to_string_lossy().starts_with('.');
            if names(&path).map_err(failed)?.iter().any(|name| is_visible(name) && name != LOCKS)
                && !path.join(LOCKS).is_dir()
            {
                return Err(Error::output(&job.output, "it holds other files; name a new or an empty folder"));
            }
        }
        let mut folder =
            Self { path, draft: None, shard: job.shard.unwrap_or(Shard::WHOLE), locks: Vec::new(), next_number: 0 };
        let mut contents = Contents { parts: folder.lock_and_read(settings)?, overwritten: Vec::new() };
        let draft = beside(&folder.path, "new");
        if job.overwrite && !contents.parts.is_empty() {
            folder.draft = Some(draft);
            contents.overwritten = std::mem::replace(&mut contents.parts, folder.lock_and_read(settings)?);
        } else if draft.join(LOCKS).is_dir() {
            _ = remove_own(&draft);
        }
        let mut differences =
            contents.parts.iter().map(|part| without_channels(&part.metadata.settings).differences(settings));
        match differences.find(|list| !list.is_empty()) {
            Some(_) if folder.draft.is_some() => folder.clear_draft().map(|()| contents.parts.clear())?,
            Some(list) => {
                let cause =
                    format!("it was made with other settings: {}. Use another folder, or ‹overwrite›", list.join("; "));
                return Err(Error::output(&job.output, cause));
            }
            None => {}
        }
        Ok((folder, contents))
    }

    fn target(&self) -> &Path {
        self.draft.as_ref().unwrap_or(&self.path)
    }

    fn turn(&self) -> Result<fs::File> {
        self.locks[self.locks.len() - 1].turn().map_err(|cause| Error::output(self.target(), cause))
    }

    fn lock_and_read(&mut self, settings: &TableSettings) -> Result<Vec<Part>> {
        let target = self.target().to_owned();
        let failed = |cause| Error::output(&target, cause);
        let mut locks = Locks::new(&target).map_err(failed)?;
        let _turn = locks.turn().map_err(failed)?;
        locks.claim(self.shard, crc32fast::hash(serde_json::json!(settings).to_string().as_bytes())).map_err(failed)?;
        self.locks.push(locks);
        let names = names(&target).map_err(failed)?;
        // Parts are put in place only during a turn, so a temporary file now is a killed run's.
        let temporary = names.iter().filter(|name| name.to_string_lossy().starts_with(TEMPORARY_PREFIX));
        temporary.for_each(|name| _ = fs::remove_file(target.join(name)));
        self.next_number = names.iter().filter_map(|name| part_number(name.to_str()?)).max().map_or(0, |last| last + 1);
        let mut parts = parts::read_all(&target)?;
        parts::remove_doubles(&mut parts).map(|()| parts)
    }

    /// What an interrupted `overwrite` left is taken up only if all its files are among the `sources`, untouched.
    pub fn manifest(&self, parts: Vec<Part>, sources: &[Source]) -> Result<Manifest> {
        let manifest = Manifest::new(&self.path, parts, sources);
        if self.draft.is_some() && manifest.entries.iter().any(|entry| !entry.unchanged) {
            return self.clear_draft().map(|()| Manifest::default());
        }
        Ok(manifest)
    }

    fn clear_draft(&self) -> Result<()> {
        self.draft.iter().try_for_each(|draft| remove_parts(draft).map_err(|cause| Error::output(draft, cause)))
    }

    /// Brings the parts of version 1 up to date, so that their recordings can be recognised.
    pub fn migrate(&self, sources: &[Source]) -> Result<Manifest> {
        let _turn = self.turn()?;
        let mut parts = parts::read_all(self.target())?;
        parts::remove_doubles(&mut parts)?;
        parts.iter_mut().try_for_each(Part::migrate)?;
        self.manifest(parts, sources)
    }

    pub fn path_to(&self, source: &Source) -> StoredPath {
        StoredPath::new(&relative(&self.path, &source.absolute))
    }

    pub fn next_part(&self) -> PathBuf {
        let shard = if self.shard == Shard::WHOLE { String::new() } else { format!("-shard-{}", self.shard) };
        self.target().join(format!("part-{:06}{shard}.parquet", self.next_number))
    }

    /// Publishes a part, and only then takes the `replaced` stamps' rows out of the parts that hold them.
    pub fn add_part(
        &mut self,
        publish: impl FnOnce() -> Result<()>,
        replaced: &HashSet<u64>,
        holders: BTreeSet<Arc<Path>>,
    ) -> Result<()> {
        let _turn = self.turn()?;
        self.next_number += 1;
        publish()?;
        // Other shards may have changed them since this run began.
        let holders = holders.into_par_iter().filter(|path| path.exists()).map(|path| Part::read(path.to_path_buf()));
        parts::remove(&mut holders.collect::<Result<_>>()?, replaced)
    }

    /// Puts a replacement in the place of the old folder.
    pub fn finish(mut self) -> Result<()> {
        if self.shard != Shard::WHOLE {
            let _turn = self.turn()?;
            return parts::remove_doubles(&mut parts::read_all(&self.path)?);
        }
        if self.draft.is_none() {
            return Ok(());
        }
        // Windows renames no folder that holds an open file.
        self.locks.retain(|_| !cfg!(windows));
        let swap = fs::rename(&self.path, beside(&self.path, "old")).and_then(|()| finish_swap(&self.path));
        swap.map_err(|cause| Error::output(&self.path, cause))
    }
}

/// Goes on from where the old folder is set aside, which a killed run may have left. The user's own files stay.
fn finish_swap(folder: &Path) -> io::Result<()> {
    let (old, new) = (beside(folder, "old"), beside(folder, "new"));
    if !old.join(LOCKS).is_dir() {
        return Ok(());
    }
    if new.is_dir() && (fs::remove_dir(folder).is_ok() || !folder.exists()) {
        fs::rename(new, folder)?;
    }
    remove_parts(&old)?;
    let users = names(&old)?.into_iter().filter(|name| name != LOCKS && folder.join(name).symlink_metadata().is_err());
    users.into_iter().try_for_each(|name| fs::rename(old.join(&name), folder.join(name)))?;
    remove_own(&old)
}

fn remove_parts(folder: &Path) -> io::Result<()> {
    part_paths(folder)?
        .into_iter()
        .filter_map(|path| Part::read(path).ok())
        .try_for_each(|part| fs::remove_file(part.path))
}

/// Fails if that does not empty the folder.
fn remove_own(folder: &Path) -> io::Result<()> {
    remove_parts(folder)?;
    fs::remove_dir_all(folder.join(LOCKS)).and_then(|()| fs::remove_dir(folder))
}

fn names(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into())).collect()
}

fn part_number(name: &str) -> Option<usize> {
    name.strip_prefix("part-")?.strip_suffix(".parquet")?.split('-').next()?.parse().ok()
}

fn beside(folder: &Path, purpose: &str) -> PathBuf {
    let mut name = std::ffi::OsString::from(".");
    name.extend([folder.file_name().unwrap_or_default(), ".".as_ref(), purpose.as_ref()]);
    folder.with_file_name(name)
}

fn without_channels(settings: &TableSettings) -> TableSettings {
    TableSettings { wide: settings.wide.as_ref().map(|_| Vec::new()), ..settings.clone() }
}
