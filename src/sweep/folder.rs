//! A folder of Parquet parts that later runs extend.
//!
//! Each part's footer lists the files whose rows it holds. There is no other record, so the folder
//! is consistent whenever a run stops.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

use arrow_array::BooleanArray;
use arrow_array::cast::AsArray;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::ParquetMetaDataReader;
use rayon::prelude::*;

use super::discover::Source;
use super::job::{Job, Shard};
use super::locks::{LOCKS, Locks};
use crate::table::atomic::TEMPORARY_PREFIX;
use crate::table::{Metadata, Stamp, TableSettings, Writer, has_extension};
use crate::window::{Labeller, SourceLabels};
use crate::{Error, Result};

pub struct Folder {
    /// Absolute. With `--overwrite`, the parts go to a hidden folder beside it until all are done.
    path: PathBuf,
    staging: Option<PathBuf>,
    shard: Shard,
    locks: Vec<Locks>,
    parts: usize,
}

/// What a folder holds already.
#[derive(Default)]
pub struct Contents {
    /// The names of the sources that need no work.
    pub current: HashSet<String>,
    pub settings: Option<TableSettings>,
    pub device: Option<String>,
}

struct Part {
    path: PathBuf,
    metadata: Metadata,
}

impl Folder {
    /// Takes the folder for this run, and removes the rows of those `sources` that have changed.
    pub fn open(
        job: &Job,
        settings: &TableSettings,
        sources: &[Source],
        labeller: &Labeller,
    ) -> Result<(Self, Contents)> {
        let failed = |cause: io::Error| Error::output(&job.output, cause);
        fs::create_dir_all(&job.output).map_err(failed)?;
        let path = job.output.canonicalize().map_err(failed)?;
        finish_swap(&path).map_err(failed)?;
        let names = entries(&path).map_err(failed)?;
        if !names.iter().any(|name| name == LOCKS || part_number(name).is_some())
            && names.iter().any(|name| !name.starts_with('.'))
        {
            return Err(Error::output(&job.output, "it holds other files; name a new or an empty folder"));
        }
        let replacing = job.overwrite && names.iter().any(|name| part_number(name).is_some());
        let staging = replacing.then(|| beside(&path, "new"));
        let mut folder = Self { path, staging, shard: job.shard.unwrap_or(Shard::WHOLE), locks: Vec::new(), parts: 0 };
        let digest = crc32fast::hash(serde_json::json!(settings).to_string().as_bytes());
        let mut turns = Vec::new();
        for path in std::iter::once(&folder.path).chain(&folder.staging) {
            let mut locks = Locks::new(path).map_err(failed)?;
            turns.push(locks.turn().map_err(failed)?);
            locks.claim(folder.shard, digest).map_err(failed)?;
            folder.locks.push(locks);
        }
        let mut parts = folder.read_parts()?;
        let differences = parts
            .iter()
            .map(|part| without_channels(&part.metadata.settings).differences(settings))
            .find(|list| !list.is_empty());
        match differences {
            // What an interrupted replacement left is only a draft.
            Some(_) if replacing => {
                std::mem::take(&mut parts).iter().try_for_each(|part| fs::remove_file(&part.path)).map_err(failed)?
            }
            Some(list) => {
                return Err(Error::output(
                    &job.output,
                    format!("it was made with other settings: {}. Use another folder, or --overwrite", list.join("; ")),
                ));
            }
            None => {}
        }
        let last = parts.last().map(|part| &part.metadata);
        let (settings, device) = last.map(|last| (last.settings.clone(), last.device.clone())).unzip();
        let current = folder.remove_stale(parts, sources, labeller)?;
        Ok((folder, Contents { current, settings, device }))
    }

    fn target(&self) -> &Path {
        self.staging.as_ref().unwrap_or(&self.path)
    }

    fn read_parts(&mut self) -> Result<Vec<Part>> {
        let names = entries(self.target()).map_err(|cause| Error::output(self.target(), cause))?;
        // Parts are put in place only during a turn, so a temporary file now is a killed run's.
        names
            .iter()
            .filter(|name| name.starts_with(TEMPORARY_PREFIX))
            .for_each(|name| _ = fs::remove_file(self.target().join(name)));
        self.parts = names.iter().filter_map(|name| part_number(name)).max().map_or(0, |last| last + 1);
        let paths = names.par_iter().filter(|name| !name.starts_with(['.', '_'])).map(|name| self.target().join(name));
        let read = |path: PathBuf| {
            let file = File::open(&path).map_err(|cause| Error::input(&path, cause))?;
            let footer = ParquetMetaDataReader::new().parse_and_finish(&file).map_err(|cause| cause.to_string());
            match footer.and_then(|footer| Metadata::of(&footer)) {
                Ok(metadata) => Ok(Part { path, metadata }),
                Err(cause) => Err(Error::input(&path, format!("{cause}. Move it out of the folder to go on"))),
            }
        };
        paths.filter(|path| has_extension(path, "parquet")).map(read).collect()
    }

    /// Returns the sources whose rows are up to date.
    fn remove_stale(&self, parts: Vec<Part>, sources: &[Source], labeller: &Labeller) -> Result<HashSet<String>> {
        let by_name: HashMap<_, _> = sources.iter().map(|source| (source.name.as_str(), source)).collect();
        let by_path: HashSet<_> = sources.iter().map(|source| &source.absolute).collect();
        let (mut current, mut stale) = (HashSet::new(), HashSet::new());
        for stamp in parts.iter().flat_map(|part| &part.metadata.sources) {
            let was_at = resolve(&self.path, &stamp.path);
            let Some(&source) = by_name.get(stamp.source.as_str()) else {
                // The same file under another name would have its rows twice.
                stale.extend(by_path.contains(&was_at).then(|| stamp.source.clone()));
                continue;
            };
            let same_file = (source.bytes, source.modified) == (stamp.bytes, stamp.modified);
            if was_at != source.absolute && was_at.exists() && !same_content(&was_at, &source.absolute) {
                let clash = format!(
                    "the source `{}` in the output came from {}. Name the folder that holds both as the input",
                    stamp.source,
                    was_at.display()
                );
                return Err(Error::input(&source.path, clash));
            }
            let labels = labeller.of(&source.name, source.folder.as_deref());
            let up_to_date = same_file && labels.is_ok_and(|labels| labels.digest(stamp.span) == stamp.labels);
            if up_to_date { &mut current } else { &mut stale }.insert(stamp.source.clone());
        }
        for part in
            parts.into_iter().filter(|part| part.metadata.sources.iter().any(|stamp| stale.contains(&stamp.source)))
        {
            let path = part.path.clone();
            part.remove(&stale).map_err(|cause| Error::output(&path, cause))?;
        }
        Ok(current)
    }

    pub fn stamp(&self, source: &Source, span: [i64; 2], labels: &SourceLabels) -> Stamp {
        let shared = self.path.components().zip(source.absolute.components()).take_while(|(a, b)| a == b).count();
        let up = self.path.components().skip(shared).map(|_| Component::ParentDir);
        let path: PathBuf = up.chain(source.absolute.components().skip(shared)).collect();
        let path = path.to_string_lossy().into_owned().into();
        Stamp {
            source: source.name.clone(),
            path,
            bytes: source.bytes,
            modified: source.modified,
            span,
            labels: labels.digest(span),
        }
    }

    pub fn next_part(&self) -> PathBuf {
        let shard = if self.shard == Shard::WHOLE { String::new() } else { format!("-shard-{}", self.shard) };
        self.target().join(format!("part-{:06}{shard}.parquet", self.parts))
    }

    pub fn add_part(&mut self, publish: impl FnOnce() -> Result<()>) -> Result<()> {
        let _turn = self.locks[self.locks.len() - 1].turn().map_err(|cause| Error::output(self.target(), cause))?;
        self.parts += 1;
        publish()
    }

    /// Puts a replacement in the place of the old folder.
    pub fn finish(self) -> Result<()> {
        if self.staging.is_none() {
            return Ok(());
        }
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
    let (own, users): (Vec<_>, _) =
        entries(&old)?.into_iter().partition(|name| name == LOCKS || part_number(name).is_some());
    users
        .iter()
        .filter(|name| !folder.join(name).exists())
        .try_for_each(|name| fs::rename(old.join(name), folder.join(name)))?;
    own.iter().filter(|name| *name != LOCKS).try_for_each(|name| fs::remove_file(old.join(name)))?;
    fs::remove_dir_all(old.join(LOCKS)).and_then(|()| fs::remove_dir(&old))
}

impl Part {
    /// Replaces the part by one without the rows of `sources`.
    fn remove(mut self, sources: &HashSet<String>) -> Result<(), Box<dyn std::error::Error>> {
        self.metadata.sources.retain(|stamp| !sources.contains(&stamp.source));
        if self.metadata.sources.is_empty() {
            return Ok(fs::remove_file(&self.path)?);
        }
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&self.path)?)?;
        let mut writer = Writer::create(&self.path, reader.schema())?;
        let group_rows = reader.metadata().row_groups().iter().map(|group| group.num_rows() as usize).max();
        for batch in reader.with_batch_size(group_rows.unwrap_or(1)).build()? {
            let batch = batch?;
            let keep = BooleanArray::from_unary(batch.column(0).as_string::<i32>(), |source| !sources.contains(source));
            writer.write(&arrow_select::filter::filter_record_batch(&batch, &keep)?)?;
        }
        Ok(writer.finish(Some(&self.metadata), true)?)
    }
}

/// Sorted.
fn entries(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

fn part_number(name: &str) -> Option<usize> {
    name.strip_prefix("part-")?.strip_suffix(".parquet")?.split('-').next()?.parse().ok()
}

fn beside(folder: &Path, purpose: &str) -> PathBuf {
    folder.with_file_name(format!(".{}.{purpose}", folder.file_name().unwrap_or_default().to_string_lossy()))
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

/// Judged by the start, so that a copy to which a logger has added is still the same recording.
fn same_content(a: &Path, b: &Path) -> bool {
    let start = |path| {
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut io::Read::take(File::open(path).ok()?, 1 << 16), &mut bytes).ok().map(|_| bytes)
    };
    start(a).zip(start(b)).is_some_and(|(a, b)| a.starts_with(&b) || b.starts_with(&a))
}

fn without_channels(settings: &TableSettings) -> TableSettings {
    TableSettings { wide: settings.wide.as_ref().map(|_| Vec::new()), ..settings.clone() }
}
