//! Decides what a file that has been read is to the table: new, a copy, or an earlier recording grown or moved.
//!
//! Rows are replaced only where the new file is shown to hold them, or is the same file with their span covered.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::discover::Source;
use super::file::FileSummary;
use super::manifest::{Entry, Manifest};
use super::parts::{Part, SourceRows};
use crate::Result;
use crate::io::destination::is_same_file;
use crate::io::table::stamp::{CountedIn, Stamp, Start};

pub struct Placement {
    /// With no path and no count of rows yet.
    pub stamp: Stamp,
    /// The parts that hold the stamps which it replaces, and the rows that those have.
    pub replaced_parts: Vec<Arc<Path>>,
    pub replaced_rows: u64,
    /// Nothing but the file's place on the disk has changed.
    pub unchanged: bool,
    pub note: Option<String>,
}

/// How an entry of the manifest is found.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Path(PathBuf),
    Inode(u64),
    Digest(u64),
    /// Of the first samples. Only for dated recordings, since undated ones often start alike.
    DatedStart(u64),
    /// Of all samples but the last.
    Prefix(u64),
    FirstRow(u64),
    /// The digest of a file that is only the start of a recording.
    CutShort(u64),
}

#[derive(Default)]
pub struct Placer {
    manifest: Manifest,
    index: HashMap<Key, Vec<usize>>,
    replaced: HashSet<usize>,
    sources_in_use: HashSet<String>,
    /// The stamp and source of this run's dated recordings.
    added: HashMap<Key, (u64, String)>,
    /// The rows of the part that was last looked into.
    part_rows: Option<(Arc<Path>, HashMap<String, SourceRows>)>,
    has_version_1: bool,
}

/// The file that is being placed.
struct File<'a> {
    source: &'a Source,
    outcome: &'a FileSummary,
    own: Vec<usize>,
    digest_rows: &'a mut dyn FnMut() -> Result<HashSet<u64>>,
    rows: Option<HashSet<u64>>,
}

impl File<'_> {
    fn rows(&mut self) -> Result<&HashSet<u64>> {
        let rows = self.rows.take().map_or_else(&mut self.digest_rows, Ok)?;
        Ok(self.rows.insert(rows))
    }

    fn is_dated(&self) -> bool {
        self.outcome.fingerprint.content.dates.is_some()
    }

    fn first_samples(&self) -> Option<u64> {
        first_samples(&self.outcome.fingerprint.content.starts)
    }
}

fn first_samples(starts: &[Start]) -> Option<u64> {
    starts.first().map(|start| start.0)
}

/// The entries whose recording a file holds.
#[derive(Default)]
struct Matches {
    equal: Vec<usize>,
    /// The file starts with their samples.
    grown: Vec<usize>,
    /// Of version 1, with the same first row.
    alike: Vec<usize>,
}

impl Placer {
    pub fn new(manifest: Manifest) -> Self {
        let mut placer = Self::default();
        for (at, Entry { stamp, path, .. }) in manifest.entries.iter().enumerate() {
            let mut keys =
                Vec::from_iter(stamp.inode.filter(|_| stamp.member.is_none()).map(|(_, inode)| Key::Inode(inode)));
            keys.push(Key::Path(path.clone()));
            if let Some(content) = stamp.content.as_ref().filter(|_| stamp.counted_in.is_none()) {
                keys.extend(content.digest.map(Key::Digest).into_iter().chain(content.first_row.map(Key::FirstRow)));
                keys.extend(content.starts.first().map(|&Start(first, _, prefix)| match content.dates {
                    Some(_) => Key::DatedStart(first),
                    None => Key::Prefix(prefix),
                }));
                placer.sources_in_use.insert(stamp.source.clone());
                placer.has_version_1 |= content.first_row.is_some();
            }
            let is_cut = matches!(stamp.counted_in, Some(CountedIn::LongerRecording(_)));
            keys.extend(stamp.digest().filter(|_| is_cut).map(Key::CutShort));
            keys.into_iter().for_each(|key| placer.index.entry(key).or_default().push(at));
        }
        Self { manifest, ..placer }
    }

    /// Then every file takes its own name as its source.
    pub fn is_empty(&self) -> bool {
        self.manifest.entries.is_empty()
    }

    fn stamp(&self, at: usize) -> &Stamp {
        &self.manifest.entries[at].stamp
    }

    fn find(&self, key: Key) -> impl Iterator<Item = usize> {
        self.index.get(&key).into_iter().flatten().copied().filter(|at| !self.replaced.contains(at))
    }

    /// Those whose path leads to the file, oldest first.
    fn in_its_place(&self, source: &Source) -> Vec<usize> {
        let linked = source.state.inode.into_iter().flat_map(|(_, inode)| self.find(Key::Inode(inode)));
        let linked = linked.filter(|&at| is_same_file(&self.manifest.entries[at].path, &source.absolute));
        let mut found: Vec<_> = self.find(Key::Path(source.absolute.clone())).chain(linked).collect();
        found.sort_unstable();
        found.dedup();
        found
    }

    /// The entries that the file may go on from, even without dates. Those of a file that was cut short lead to the
    /// whole recording, under whatever name the file has now.
    fn own(&self, source: &Source, outcome: &FileSummary, in_place: &[usize]) -> Vec<usize> {
        let cut = outcome.fingerprint.content.digest.into_iter().flat_map(|digest| self.find(Key::CutShort(digest)));
        let moved = cut.filter(|&at| self.manifest.entries[at].has_gone());
        let mut own: Vec<_> = self.manifest.named(&source.name).iter().chain(in_place).copied().chain(moved).collect();
        let whole = |&at: &usize| match self.stamp(at).counted_in? {
            CountedIn::LongerRecording(id) => {
                self.manifest.with_id(id).filter(|&at| self.manifest.entries[at].has_gone())
            }
            CountedIn::Original(_) => None,
        };
        own.extend(Vec::from_iter(own.iter().filter_map(whole)));
        own.retain(|at| !self.replaced.contains(at));
        own
    }

    /// The rows that stay in the folder for a file that cannot be read.
    pub fn rows_of(&self, source: &Source) -> u64 {
        self.in_its_place(source).into_iter().map(|at| self.stamp(at).rows).sum()
    }

    fn earlier_rows(&mut self, at: usize) -> &[u64] {
        let Entry { part, stamp, .. } = &self.manifest.entries[at];
        if self.part_rows.as_ref().is_none_or(|(known, _)| known != part) {
            // Another shard may have emptied it. Without its rows there is doubt, and both are kept.
            let rows = Part::read(part.to_path_buf()).and_then(|part| part.rows()).unwrap_or_default();
            self.part_rows = Some((part.clone(), rows));
        }
        self.part_rows.as_ref().and_then(|(_, rows)| rows.get(&stamp.source)).map_or(&[], |rows| &rows.digests)
    }

    /// The first of the many undated twins that a dead sensor may give whose file has gone.
    fn take_gone_twin(&mut self, digest: u64) -> Option<usize> {
        let twins = self.index.get_mut(&Key::Digest(digest))?;
        std::iter::from_fn(|| twins.pop())
            .find(|at| !self.replaced.contains(at) && self.manifest.entries[*at].has_gone())
    }

    fn matches(&mut self, file: &mut File) -> Result<Matches> {
        let (fingerprint, mut found) = (&file.outcome.fingerprint, Matches::default());
        let unzipped = file.source.name.strip_suffix(".gz").map_or(format!("{}.gz", file.source.name), Into::into);
        let by_start = file.first_samples().into_iter().flat_map(|first| self.find(Key::DatedStart(first)));
        let by_prefix = fingerprint.prefixes.iter().filter_map(|&prefix| self.find(Key::Prefix(prefix)).next());
        let by_name = file.own.iter().chain(self.manifest.named(&unzipped)).copied();
        let mut candidates: Vec<_> = by_name.chain(by_start).chain(by_prefix).collect();
        candidates.sort_unstable();
        candidates.dedup();
        for at in candidates.into_iter().filter(|at| !self.replaced.contains(at)) {
            let entry @ Entry { stamp, .. } = &self.manifest.entries[at];
            // Version 1 knew a file only by its name, size and date.
            let is_same_file = stamp.digest().is_none() && entry.unchanged && stamp.name() == file.source.name;
            if stamp.counted_in.is_some() {
                continue;
            } else if is_same_file || stamp.digest().is_some_and(|digest| Some(digest) == fingerprint.content.digest) {
                found.equal.push(at);
            } else if !stamp.starts().is_empty()
                && stamp.starts().iter().all(|start| fingerprint.prefixes.contains(&start.2))
            {
                found.grown.push(at);
            }
        }
        if self.has_version_1 && found.equal.is_empty() {
            let rows = file.rows()?;
            found.alike = rows.iter().flat_map(|&row| self.find(Key::FirstRow(row))).collect();
            found.alike.sort_unstable();
            for &at in &found.alike {
                let earlier = self.earlier_rows(at);
                if !earlier.is_empty() && earlier.iter().all(|row| rows.contains(row)) {
                    if earlier.len() == rows.len() { &mut found.equal } else { &mut found.grown }.push(at);
                }
            }
        }
        Ok(found)
    }

    /// Whether a file in an entry's place has all its channels over all its time, as after a correction.
    fn covers(&self, file: &File, at: usize) -> bool {
        let (stamp, fingerprint) = (self.stamp(at), &file.outcome.fingerprint);
        let Some((earlier, [first, last])) = stamp.dates().zip(fingerprint.content.dates) else { return false };
        let is_covered = |time: &i64| {
            // One wild stamp can make any recording's span cover any other.
            let starts_alike = first_samples(stamp.starts()) == file.first_samples();
            (starts_alike && (first..=last).contains(time))
                || fingerprint.stretches.iter().any(|[from, to]| (from..=to).contains(&time))
        };
        let channels = stamp.content.as_ref().and_then(|content| self.manifest.channel_lists.get(&content.channels));
        let now: HashSet<_> = file.outcome.names.channels.iter().collect();
        earlier.iter().all(is_covered)
            && channels.is_some_and(|channels| channels.iter().all(|name| now.contains(name)))
    }

    /// The entry that has all rows of a file that was cut short, or of a copy that its original has outgrown.
    /// With it comes whether the file has all of the entry's rows too.
    fn longer_recording(&mut self, file: &mut File, alike: &[usize]) -> Result<Option<(usize, bool)>> {
        let was_copy = file.own.iter().any(|&at| self.stamp(at).counted_in.is_some());
        let own = file.own.iter().copied().filter(|&at| first_samples(self.stamp(at).starts()) == file.first_samples());
        let others = file
            .first_samples()
            .into_iter()
            .flat_map(|first| self.find(Key::DatedStart(first)))
            .chain(alike.iter().copied());
        let is_related = |at: &usize| {
            file.own.contains(at) || file.is_dated() && (was_copy || self.manifest.entries[*at].has_gone())
        };
        let candidates: Vec<_> = own.chain(others.filter(is_related)).filter(|&at| self.stamp(at).rows > 0).collect();
        for at in candidates {
            let (rows, earlier) = (file.rows()?, HashSet::from_iter(self.earlier_rows(at).iter().copied()));
            if !rows.is_empty() && rows.is_subset(&earlier) {
                return Ok(Some((at, rows.len() == earlier.len())));
            }
        }
        Ok(None)
    }

    /// `digest_rows` gives a digest of each of the file's rows, for the few cases that the samples do not settle.
    pub fn place(
        &mut self,
        source: &Source,
        outcome: &FileSummary,
        digest_rows: &mut dyn FnMut() -> Result<HashSet<u64>>,
    ) -> Result<Placement> {
        let in_place = self.in_its_place(source);
        let own = self.own(source, outcome, &in_place);
        let mut file = File { source, outcome, own, digest_rows, rows: None };
        let (matches, content) = (self.matches(&mut file)?, &outcome.fingerprint.content);
        let has_gone = |at: usize| self.manifest.entries[at].has_gone();
        let is_zipped =
            |at: usize| self.stamp(at).name().trim_end_matches(".gz") == source.name.trim_end_matches(".gz");

        let is_continued = |&at: &usize| file.own.contains(&at) || ((file.is_dated() || is_zipped(at)) && has_gone(at));
        let mut replaces: Vec<_> = matches.grown.iter().copied().filter(is_continued).collect();
        let own_twin = matches.equal.iter().find(|at| file.own.contains(at));
        let twin = own_twin.or_else(|| matches.equal.iter().find(|&&at| has_gone(at))).copied();
        let twin = twin.or_else(|| self.take_gone_twin(content.digest.filter(|_| !file.is_dated())?));
        let earlier_original = matches.equal.first().map(|&at| (self.stamp(at).id, self.stamp(at).source.clone()));
        let original = earlier_original.or_else(|| self.added.get(&Key::Digest(content.digest?)).cloned());
        let original = original.filter(|_| twin.is_none() && file.is_dated());
        if twin.is_none() && original.is_none() && replaces.iter().all(|at| file.own.contains(at)) {
            let latest = in_place.iter().copied().rfind(|&at| self.stamp(at).is_in_rows());
            replaces.extend(latest.filter(|&at| !replaces.contains(&at) && self.covers(&file, at)));
        }
        replaces.extend(twin);
        let mut longer = None;
        if replaces.is_empty() && original.is_none() {
            match self.longer_recording(&mut file, &matches.alike)? {
                Some((at, true)) if file.own.contains(&at) || self.manifest.entries[at].has_gone() => replaces.push(at),
                found => longer = found.map(|(at, _)| at),
            }
        }
        let without_rows: Vec<_> =
            in_place.into_iter().filter(|at| !self.stamp(*at).is_in_rows() && !replaces.contains(at)).collect();
        // The last with the file's name hands on its source.
        let replaces = [without_rows, replaces].concat();

        let (counted_in, note) = match (original, longer) {
            (Some((id, name)), _) => {
                (Some(CountedIn::Original(id)), Some(format!("it is a copy of `{name}`, and is counted once")))
            }
            (None, Some(at)) => (
                Some(CountedIn::LongerRecording(self.stamp(at).id)),
                Some(
                    "it is only the start of a recording that is already in the table; the existing rows are kept"
                        .into(),
                ),
            ),
            (None, None) => (None, self.overlap(&file, &matches, &replaces)),
        };
        let mut placement = self.record(source, outcome, &replaces, counted_in);
        let stamp = &placement.stamp;
        placement.unchanged = twin.map(|at| self.stamp(at)).is_some_and(|earlier| {
            (&earlier.source, earlier.bytes, earlier.modified, earlier.labels, earlier.digest(), earlier.plan())
                == (&stamp.source, stamp.bytes, stamp.modified, stamp.labels, stamp.digest(), stamp.plan())
        });
        placement.note = note.or(placement.note.filter(|_| twin.is_none()));
        Ok(placement)
    }

    /// A note on a recording that stays in the table, and has some of the file's samples.
    fn overlap(&self, file: &File, matches: &Matches, replaces: &[usize]) -> Option<String> {
        let start = Key::DatedStart(file.first_samples()?);
        let added = self.added.get(&start).map(|(_, source)| source);
        let earlier = self.find(start).chain(matches.grown.iter().copied()).find(|at| !replaces.contains(at));
        let other = earlier.map(|at| &self.stamp(at).source).or(added)?;
        Some(format!("it starts with the same samples as `{other}`; both are kept, so some windows may count twice"))
    }

    /// Gives the file a source and a stamp, and takes the entries that it replaces out of use.
    fn record(
        &mut self,
        source: &Source,
        outcome: &FileSummary,
        replaces: &[usize],
        counted_in: Option<CountedIn>,
    ) -> Placement {
        self.replaced.extend(replaces);
        let earlier = || replaces.iter().map(|&at| &self.manifest.entries[at]);
        let with_rows = || earlier().map(|entry| &entry.stamp).filter(|stamp| stamp.counted_in.is_none());
        with_rows().for_each(|stamp| _ = self.sources_in_use.remove(&stamp.source));
        let inherited = with_rows().rfind(|stamp| stamp.name() == source.name);
        let numbered = (2..).map(|number| format!("{}#{number}", source.name));
        let mut choices =
            inherited.map(|stamp| stamp.source.clone()).into_iter().chain([source.name.clone()]).chain(numbered);
        let name =
            choices.find(|name| counted_in.is_some() || self.sources_in_use.insert(name.clone())).unwrap_or_default();
        let (id, content) = (RandomState::new().hash_one(&name), outcome.fingerprint.content.clone());
        if content.dates.is_some() && counted_in.is_none() {
            let keys =
                content.digest.map(Key::Digest).into_iter().chain(first_samples(&content.starts).map(Key::DatedStart));
            self.added.extend(keys.map(|key| (key, (id, name.clone()))));
        }
        let is_beside =
            name != source.name && inherited.is_none_or(|stamp| !stamp.is_in_rows()) && counted_in.is_none();
        let note = is_beside.then(|| {
            let number = &name[source.name.len()..];
            format!(
                "another recording has had this name; both are kept, and the new one has `{number}` after its source"
            )
        });
        let stamp = Stamp {
            name: (name != source.name).then(|| source.name.clone()),
            source: name,
            bytes: source.state.bytes,
            modified: source.state.modified,
            inode: source.state.inode,
            member: source.member.clone(),
            span: outcome.span,
            labels: outcome.names.labels.digest(outcome.span),
            id,
            replaces: earlier().map(|entry| entry.stamp.id).collect(),
            counted_in,
            content: Some(content),
            station: source.station.as_ref().map(|station| station.stamp.clone()),
            ..Stamp::default()
        };
        let replaced_parts = earlier().map(|entry| entry.part.clone()).collect();
        Placement {
            stamp,
            replaced_parts,
            replaced_rows: with_rows().map(|stamp| stamp.rows).sum(),
            unchanged: false,
            note,
        }
    }
}
