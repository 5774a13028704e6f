//! A file's rows wait here until all of it has been read, since a file that fails must leave none.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use crate::io::table::Key;
use crate::signal::duration;

const KEY_WORDS: usize = size_of::<Key>() / size_of::<f64>();
/// About as many are read back from disk at a time.
const PAGE_WORDS: usize = 1 << 15;

pub struct SpillBuffer {
    bytes: usize,
    most_bytes: usize,
    /// Where rows go that do not fit in memory.
    folder: PathBuf,
    /// One for each recording of the file.
    queues: Vec<Queue>,
}

/// Pages of whole rows: the earlier on disk, the later in memory. A row is its key, its number of values, and those.
#[derive(Default)]
struct Queue {
    disk: Option<File>,
    lengths_on_disk: VecDeque<usize>,
    memory: VecDeque<Vec<f64>>,
    /// While rows are taken out: the page in hand, and where its next row starts.
    front: Vec<f64>,
    at: usize,
}

/// The first row, and the rest.
fn split_row(words: &[f64]) -> Option<(Key, &[f64], &[f64])> {
    let (key, rest) = words.split_at_checked(KEY_WORDS)?;
    let (values, rest) = rest[1..].split_at(rest[0] as usize);
    Some((bytemuck::cast_slice(key)[0], values, rest))
}

fn read_page(disk: &mut File, length: usize) -> io::Result<Vec<f64>> {
    let mut page = vec![0.0; length];
    disk.read_exact(bytemuck::cast_slice_mut(&mut page)).map(|()| page)
}

impl SpillBuffer {
    pub fn new(most_bytes: usize, folder: &Path) -> Self {
        Self { bytes: 0, most_bytes, folder: folder.to_owned(), queues: Vec::new() }
    }

    pub fn push(&mut self, recording: usize, key: Key, values: &[f64]) {
        self.queues.resize_with(self.queues.len().max(recording + 1), Queue::default);
        let (pages, words) = (&mut self.queues[recording].memory, KEY_WORDS + 1 + values.len());
        if pages.back().is_none_or(|page| page.len() + words > page.capacity()) {
            // Most files have few rows.
            let capacity = pages.back().map_or(0, |page| 2 * page.capacity()).min(PAGE_WORDS);
            pages.push_back(Vec::with_capacity(capacity.max(words)));
        }
        let page = pages.back_mut().expect("it has a page by now");
        page.extend_from_slice(bytemuck::cast_slice(&[key]));
        page.push(values.len() as f64);
        page.extend_from_slice(values);
        self.bytes += words * size_of::<f64>();
    }

    pub fn is_full(&self) -> bool {
        self.bytes > self.most_bytes
    }

    /// Moves the rows in memory to disk.
    pub fn spill(&mut self) -> io::Result<()> {
        self.bytes = 0;
        self.queues.iter_mut().try_for_each(|queue| queue.spill(&self.folder))
    }

    pub fn clear(&mut self) {
        (self.queues, self.bytes) = (Vec::new(), 0);
    }

    /// Shows every row with its recording, and keeps them.
    pub fn inspect(&mut self, mut look: impl FnMut(usize, Key, &[f64])) -> io::Result<()> {
        for (recording, queue) in self.queues.iter_mut().enumerate() {
            let mut look_at_page = |mut page: &[f64]| {
                while let Some((key, values, rest)) = split_row(page) {
                    look(recording, key, values);
                    page = rest;
                }
            };
            if let Some(disk) = &mut queue.disk {
                disk.rewind()?;
                for &length in &queue.lengths_on_disk {
                    look_at_page(&read_page(disk, length)?);
                }
            }
            queue.memory.iter().for_each(|page| look_at_page(page));
        }
        Ok(())
    }

    /// Hands over every row with its recording, by time and then by recording.
    pub fn drain<E>(
        &mut self,
        mut take: impl FnMut(usize, Key, &[f64]) -> Result<(), E>,
        failed: impl Fn(io::Error) -> E,
    ) -> Result<(), E> {
        let mut queues = std::mem::take(&mut self.queues);
        self.bytes = 0;
        queues.iter_mut().filter_map(|queue| queue.disk.as_mut()).try_for_each(File::rewind).map_err(&failed)?;
        loop {
            let mut earliest: Option<(usize, Key)> = None;
            for (index, queue) in queues.iter_mut().enumerate() {
                let Some(key) = queue.peek().map_err(&failed)? else { continue };
                if earliest.is_none_or(|(_, first)| key.time < first.time && !start_together(&key, &first)) {
                    earliest = Some((index, key));
                }
            }
            let Some((index, _)) = earliest else { return Ok(()) };
            let Queue { front, at, .. } = &mut queues[index];
            let (key, values, rest) = split_row(&front[*at..]).expect("it has been seen");
            take(index, key, values)?;
            *at = front.len() - rest.len();
        }
    }
}

/// Whether two windows start nearer than a sample to each other, at the slower rate.
pub fn start_together(a: &Key, b: &Key) -> bool {
    a.time.abs_diff(b.time) < duration(0.75, a.rate.min(b.rate)).unsigned_abs()
}

impl Queue {
    fn spill(&mut self, folder: &Path) -> io::Result<()> {
        let disk = match &mut self.disk {
            Some(disk) => disk,
            none => none.insert(tempfile::tempfile_in(folder)?),
        };
        for page in self.memory.drain(..) {
            disk.write_all(bytemuck::cast_slice(&page))?;
            self.lengths_on_disk.push_back(page.len());
        }
        Ok(())
    }

    fn peek(&mut self) -> io::Result<Option<Key>> {
        if self.at == self.front.len() {
            self.at = 0;
            self.front = match self.disk.as_mut().zip(self.lengths_on_disk.pop_front()) {
                Some((disk, length)) => read_page(disk, length)?,
                None => self.memory.pop_front().unwrap_or_default(),
            };
        }
        Ok(split_row(&self.front[self.at..]).map(|(key, ..)| key))
    }
}
