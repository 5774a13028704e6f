//! A recording whose samples can be looked up by time: in memory while there is room, and otherwise on disk.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use bytemuck::Pod;

use super::time_fit::{TimeFit, TimeFitter};
use super::{Piece, Timeline};
use crate::io::read::{Fault, Reading, Samples};

/// Recordings share a temporary file until it has this size. It goes with the last of them.
const FILE_BYTES: u64 = 1 << 30;

/// The room that all staged recordings of a sweep share.
pub struct Staging {
    most_bytes: usize,
    bytes: Arc<AtomicUsize>,
    folder: PathBuf,
    file: Mutex<Weak<Mutex<File>>>,
}

pub struct Staged {
    pub rate: f64,
    pub stretches: Vec<Stretch>,
    bytes: usize,
    all_bytes: Arc<AtomicUsize>,
}

/// Rows with no break among them.
pub struct Stretch {
    /// The file's number for the first.
    pub first_row: u64,
    pub rows: u64,
    /// The first and the last stamp, with the recording's epoch added.
    pub span: [i64; 2],
    /// Counts from the first stamp.
    pub clock: TimeFit,
    /// Each with the number of its first row, and a column for each channel.
    chunks: Vec<(u64, Vec<Column>)>,
}

enum Column {
    InMemory(Samples),
    OnDisk { file: Arc<Mutex<File>>, offset: u64, is_single: bool },
}

impl Staging {
    pub fn new(most_bytes: usize, folder: PathBuf) -> Self {
        Self { most_bytes, bytes: Arc::default(), folder, file: Mutex::default() }
    }

    /// Reads all of the timeline.
    pub fn stage(&self, mut timeline: Timeline, rate: f64, epoch: i64) -> Reading<Staged> {
        let mut staged = Staged { rate, stretches: Vec::new(), bytes: 0, all_bytes: self.bytes.clone() };
        let mut next = timeline.next()?;
        while let Some(Piece { first_row, span: [first, _], .. }) = next {
            let (mut fitter, mut chunks, mut last) = (TimeFitter::new(first, rate), Vec::new(), first);
            while let Some(piece) = next.take_if(|piece| chunks.is_empty() || piece.step_before.is_none()) {
                let kept = piece.block.columns.iter().map(|column| self.keep(column, &mut staged.bytes));
                let full = |error: io::Error| {
                    Fault::from(error).0.at(format_args!("cannot keep its samples in {}", self.folder.display()))
                };
                chunks.push((fitter.rows(), kept.collect::<io::Result<_>>().map_err(full).map_err(Fault)?));
                fitter.push(&piece);
                (last, next) = (piece.span[1], timeline.next()?);
            }
            let span = [first, last].map(|time| time.saturating_add(epoch));
            staged.stretches.push(Stretch { first_row, rows: fitter.rows(), span, clock: fitter.finish(), chunks });
        }
        Ok(staged)
    }

    fn keep(&self, column: &Samples, own_bytes: &mut usize) -> io::Result<Column> {
        let (bytes, is_single): (&[u8], _) = match column {
            Samples::F32(samples) => (bytemuck::cast_slice(samples), true),
            Samples::F64(samples) => (bytemuck::cast_slice(samples), false),
        };
        if self.bytes.load(Relaxed) + bytes.len() <= self.most_bytes {
            self.bytes.fetch_add(bytes.len(), Relaxed);
            *own_bytes += bytes.len();
            return Ok(Column::InMemory(column.clone()));
        }
        let mut latest = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let file =
            latest.upgrade().map_or_else(|| tempfile::tempfile_in(&self.folder).map(Mutex::new).map(Arc::new), Ok)?;
        let mut open = file.lock().unwrap_or_else(PoisonError::into_inner);
        let offset = open.seek(SeekFrom::End(0))?;
        open.write_all(bytes)?;
        drop(open);
        *latest = if offset < FILE_BYTES { Arc::downgrade(&file) } else { Weak::new() };
        Ok(Column::OnDisk { file, offset, is_single })
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.all_bytes.fetch_sub(self.bytes, Relaxed);
    }
}

impl Stretch {
    /// The `rows` lie within it, and are not empty.
    pub fn samples(&self, channel: usize, rows: Range<u64>) -> io::Result<Samples> {
        let mut parts = Vec::new();
        for at in self.chunks.partition_point(|chunk| chunk.0 <= rows.start) - 1
            ..self.chunks.partition_point(|chunk| chunk.0 < rows.end)
        {
            let ((first, columns), end) = (&self.chunks[at], self.chunks.get(at + 1).map_or(self.rows, |next| next.0));
            let own = (rows.start.max(*first) - first) as usize..(rows.end.min(end) - first) as usize;
            parts.push(match &columns[channel] {
                Column::InMemory(samples) => samples.slice(own),
                Column::OnDisk { file, offset, is_single: true } => read::<f32>(file, *offset, own)?.into(),
                Column::OnDisk { file, offset, is_single: false } => read::<f64>(file, *offset, own)?.into(),
            });
        }
        Ok(if parts.len() == 1 { parts.swap_remove(0) } else { Samples::concat(parts.iter()) })
    }
}

fn read<T: Pod>(file: &Mutex<File>, offset: u64, rows: Range<usize>) -> io::Result<Vec<T>> {
    let (mut file, mut samples) =
        (file.lock().unwrap_or_else(PoisonError::into_inner), bytemuck::zeroed_vec(rows.len()));
    file.seek(SeekFrom::Start(offset + (rows.start * size_of::<T>()) as u64))?;
    file.read_exact(bytemuck::cast_slice_mut(&mut samples)).map(|()| samples)
}
