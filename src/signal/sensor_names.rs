//! Where simultaneous files all call their channel `acc`, finds the part of their paths that names the sensor.
//!
//! It is the part that tells simultaneous files apart, and takes the fewest values over the archive.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::label_table::stem;
use super::stations::{Trace, numbered, share_a_channel, simultaneous_pairs};

/// Parts are compared on up to this many of the earliest files, and as many of the latest.
const SAMPLED_FILES: usize = 1024;
const MOST_WORDS: usize = 12;

/// Some words of a folder's name or of the file's.
#[derive(Clone, Copy)]
struct PathPart {
    /// Counted from the input; `None` for the file.
    folder: Option<usize>,
    /// The first and the last word, counted back from the end if negative; `None` for all.
    words: Option<[isize; 2]>,
}

/// The runs of letters and the runs of digits.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let class = |c: char| c.is_alphanumeric().then(|| c.is_ascii_digit());
    let mut rest = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let (start, first) = rest.find(|&(_, c)| class(c).is_some())?;
        while rest.next_if(|&(_, c)| class(c) == class(first)).is_some() {}
        Some(start..rest.peek().map_or(text.len(), |next| next.0))
    })
}

impl PathPart {
    fn all(folders: usize) -> impl Iterator<Item = Self> {
        let count = MOST_WORDS as isize;
        let places = move || (0..count).chain((-count..0).rev());
        let ranges = move || places().flat_map(move |first| places().map(move |last| [first, last]));
        let runs = move || {
            ranges()
                .filter(|&[first, last]| if first < 0 { (first..0).contains(&last) } else { last < 0 || first <= last })
        };
        let of_name = move |folder| [None].into_iter().chain(runs().map(Some)).map(move |words| Self { folder, words });
        (0..folders).map(Some).chain([None]).flat_map(of_name)
    }

    fn of(self, path: &str) -> Option<&str> {
        let name = self.folder.map_or(Some(stem(path)), |folder| path.rsplit_once('/')?.0.split('/').nth(folder))?;
        let Some([first, last]) = self.words else { return Some(name) };
        let count = if last < 0 { words(name).count() as isize } else { 0 };
        let word = |place: isize| words(name).nth(usize::try_from(if place < 0 { place + count } else { place }).ok()?);
        name.get(word(first)?.start..word(last)?.end).filter(|part| !part.is_empty())
    }

    /// Among parts that tell the same files apart, the lowest reads best, and is the least likely to hold a date.
    fn rank(self, example: &str) -> usize {
        let part = self.of(example).unwrap_or_default();
        let is_number = |word: Range<usize>| part.as_bytes()[word.start].is_ascii_digit();
        match Vec::from_iter(words(part).map(is_number))[..] {
            _ if self.folder.is_some() && self.words.is_none() => 0,
            [false] => 1,
            [false, true] => 2,
            ref kinds => 2 + kinds.len(),
        }
    }
}

/// The traces that are simultaneous with another of the same channel and the same sensor.
fn conflicts(traces: &[Trace], order: &[usize], sensors: &[usize]) -> HashSet<usize> {
    let mut by_sensor = Vec::from_iter(sensors.iter().zip(order.iter().copied()));
    by_sensor.sort_by_key(|&(sensor, _)| sensor);
    let of_sensor = |own: &[(_, usize)]| simultaneous_pairs(traces, &Vec::from_iter(own.iter().map(|own| own.1)));
    let pairs = by_sensor.chunk_by(|a, b| a.0 == b.0).flat_map(of_sensor);
    pairs.filter(|&[a, b]| share_a_channel(&traces[a], &traces[b])).flatten().collect()
}

/// A name for each of `order`, which is sorted by group and start. `None` if they are the files of one logger.
pub fn of(traces: &[Trace], order: &[usize]) -> Option<Vec<String>> {
    let conflicting = conflicts(traces, order, &vec![0; order.len()]);
    let mut sample = Vec::from_iter(order.iter().copied().filter(|at| conflicting.contains(at)));
    if sample.len() > 2 * SAMPLED_FILES {
        sample.drain(SAMPLED_FILES..sample.len() - SAMPLED_FILES);
    }
    let parts = best_parts(traces, &sample)?;
    let name = |&at: &usize| Vec::from_iter(parts.iter().filter_map(|part| part.of(traces[at].path))).join("/");
    let names = Vec::from_iter(order.iter().map(name));

    // A stray overlap, as of a repeated hour, must not turn a logger's dates or folders into sensors.
    let mut counts = HashMap::<_, [usize; 2]>::new();
    for (name, at) in names.iter().zip(order) {
        let [files, overlapping] = counts.entry(name).or_default();
        (*files, *overlapping) = (*files + 1, *overlapping + usize::from(conflicting.contains(at)));
    }
    let mut counts = Vec::from_iter(counts.into_values());
    counts.sort_unstable();
    let most_names_overlap = 4 * counts.iter().filter(|count| count[1] > 0).count() >= 3 * counts.len();
    // One sensor may have been alone for years.
    let [files, overlapping] = [0, 1].map(|which| counts.iter().rev().skip(1).map(|count| count[which]).sum::<usize>());
    (most_names_overlap && 4 * overlapping >= files).then_some(names)
}

/// One part or two.
fn best_parts(traces: &[Trace], sample: &[usize]) -> Option<Vec<PathPart>> {
    let simultaneous = |place: usize| {
        sample[place..].iter().take_while(|&&at| traces[at].is_simultaneous_with(&traces[sample[place]])).count()
    };
    let most_names = 2 * (0..sample.len()).map(simultaneous).max()? + 2;
    let paths = Vec::from_iter(sample.iter().map(|&at| traces[at].path));
    let distinct = |sensors: &[usize]| sensors.iter().max().map_or(0, |last| last + 1);

    let folders = paths.iter().map(|path| path.matches('/').count()).max()?;
    let mut parts =
        Vec::from_iter(PathPart::all(folders).filter(|part| paths.iter().all(|path| part.of(path).is_some())));
    parts.sort_by_cached_key(|part| part.rank(paths[0]));
    let mut seen = HashSet::new();
    let split = |part: PathPart| (vec![part], numbered(paths.iter().map(|path| part.of(path))));
    let is_new =
        |(_, sensors): &(_, Vec<usize>)| (2..=most_names).contains(&distinct(sensors)) && seen.insert(sensors.clone());
    let single = Vec::from_iter(parts.into_iter().map(split).filter(is_new));

    let place =
        |parts: &[PathPart]| (parts[0].folder.unwrap_or(usize::MAX), parts[0].words.map_or(0, |words| words[0]));
    let pairs =
        single.iter().flat_map(|a| single.iter().map(move |b| (a, b))).filter(|(a, b)| place(&a.0) < place(&b.0));
    let double = pairs.map(|(a, b)| ([&a.0[..], &b.0].concat(), numbered(a.1.iter().zip(&b.1))));
    let scored = single.iter().cloned().chain(double).filter(|(_, sensors)| distinct(sensors) <= most_names);
    let scored =
        scored.map(|(parts, sensors)| ((conflicts(traces, sample, &sensors).len(), distinct(&sensors)), parts));
    let ((left, _), parts) = scored.min_by_key(|(score, _)| *score)?;
    (10 * left <= sample.len()).then_some(parts)
}
