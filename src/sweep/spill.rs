//! A file's rows wait here until all of it has been read, since a file that fails must leave none.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use crate::io::table::Key;
use crate::signal::duration;

const KEY_WORDS: usize = size_of::<Key>() / size_of::<f64>();
/// Bytes read back from disk at a time.
const REPLAY_BYTES: usize = 1 << 20;

pub struct SpillBuffer {
    /// Of a row: its key, then its values.
    words: usize,
    bytes: usize,
    most_bytes: usize,
    /// Where rows go that do not fit in memory.
    folder: PathBuf,
    /// One for each recording of the file.
    queues: Vec<Queue>,
}

/// The earlier rows on disk, the later ones in memory.
#[derive(Default)]
struct Queue {
    disk: Option<File>,
    words_on_disk: usize,
    memory: VecDeque<Vec<f64>>,
    /// While rows are taken out: those in hand, and where the next starts.
    front: Vec<f64>,
    at: usize,
}

impl SpillBuffer {
    pub fn new(columns: usize, most_bytes: usize, folder: &Path) -> Self {
        Self { words: KEY_WORDS + columns, bytes: 0, most_bytes, folder: folder.to_owned(), queues: Vec::new() }
    }

    pub fn push(&mut self, recording: usize, keys: &[Key], values: &[f64]) {
        self.queues.resize_with(self.queues.len().max(recording + 1), Queue::default);
        let mut rows = Vec::with_capacity(keys.len() * self.words);
        for (key, values) in keys.iter().zip(values.chunks_exact(self.words - KEY_WORDS)) {
            rows.extend_from_slice(bytemuck::cast_slice(&[*key]));
            rows.extend_from_slice(values);
        }
        self.bytes += size_of_val(&rows[..]);
        self.queues[recording].memory.push_back(rows);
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

    /// Shows every row, and keeps them.
    pub fn inspect(&mut self, mut look: impl FnMut(Key, &[f64])) -> io::Result<()> {
        let mut look = |row: &[f64]| look(bytemuck::cast_slice(&row[..KEY_WORDS])[0], &row[KEY_WORDS..]);
        for queue in &mut self.queues {
            if let Some(disk) = &mut queue.disk {
                disk.rewind()?;
                let (mut disk, mut row) = (io::BufReader::with_capacity(REPLAY_BYTES, disk), vec![0.0; self.words]);
                for _ in 0..queue.words_on_disk / self.words {
                    disk.read_exact(bytemuck::cast_slice_mut(&mut row)).map(|()| look(&row))?;
                }
            }
            queue.memory.iter().flat_map(|rows| rows.chunks_exact(self.words)).for_each(&mut look);
        }
        Ok(())
    }

    /// Hands over every row, by time and then by recording.
    pub fn drain<E>(
        &mut self,
        mut take: impl FnMut(Key, &[f64]) -> Result<(), E>,
        failed: impl Fn(io::Error) -> E,
    ) -> Result<(), E> {
        let mut queues = std::mem::take(&mut self.queues);
        self.bytes = 0;
        queues.iter_mut().filter_map(|queue| queue.disk.as_mut()).try_for_each(File::rewind).map_err(&failed)?;
        loop {
            let mut earliest: Option<(usize, Key)> = None;
            for (index, queue) in queues.iter_mut().enumerate() {
                let Some(key) = queue.peek(self.words).map_err(&failed)? else { continue };
                if earliest.is_none_or(|(_, first)| key.time < first.time && !start_together(&key, &first)) {
                    earliest = Some((index, key));
                }
            }
            let Some((index, key)) = earliest else { return Ok(()) };
            let queue = &mut queues[index];
            take(key, &queue.front[queue.at + KEY_WORDS..queue.at + self.words])?;
            queue.at += self.words;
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
        for rows in self.memory.drain(..) {
            disk.write_all(bytemuck::cast_slice(&rows))?;
            self.words_on_disk += rows.len();
        }
        Ok(())
    }

    fn peek(&mut self, words: usize) -> io::Result<Option<Key>> {
        if self.at == self.front.len() {
            self.at = 0;
            match self.disk.as_mut().filter(|_| self.words_on_disk > 0) {
                Some(disk) => {
                    self.front
                        .resize(self.words_on_disk.min((REPLAY_BYTES / size_of::<f64>()).next_multiple_of(words)), 0.0);
                    self.words_on_disk -= self.front.len();
                    disk.read_exact(bytemuck::cast_slice_mut(&mut self.front))?;
                }
                None => self.front = self.memory.pop_front().unwrap_or_default(),
            }
        }
        Ok(self.front.get(self.at..self.at + KEY_WORDS).map(|key| bytemuck::cast_slice(key)[0]))
    }
}
