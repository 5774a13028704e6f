//! Bytes that several threads can read at once.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::{Reading, fault, open_file};

#[derive(Clone)]
pub enum Store {
    /// With its size.
    File(Arc<File>, u64),
    Memory(Arc<Vec<u8>>),
}

impl Store {
    pub fn open(path: &Path) -> Reading<Self> {
        open_file(path).map(|(file, size)| Self::File(Arc::new(file), size))
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::File(_, size) => *size,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// Refuses a claim of more bytes than there are.
    pub fn check(&self, offset: u64, len: u64) -> Reading<()> {
        if offset.checked_add(len).is_none_or(|end| end > self.size()) {
            fault!(
                "it is cut short or damaged: {len} bytes should follow byte {offset}, but it has {} in all",
                self.size()
            );
        }
        Ok(())
    }

    pub fn bytes(&self, offset: u64, len: u64) -> Reading<Vec<u8>> {
        self.check(offset, len)?;
        let mut bytes = vec![0; len as usize];
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// As many of `len` bytes as there are.
    pub fn up_to(&self, offset: u64, len: u64) -> Reading<Vec<u8>> {
        self.bytes(offset, len.min(self.size().saturating_sub(offset)))
    }

    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        match self {
            Self::File(file, _) => read_file_at(file, offset, out),
            Self::Memory(bytes) => io::Read::read_exact(&mut bytes.get(offset as usize..).unwrap_or_default(), out),
        }
    }

    /// Lends the bytes without allocating.
    pub fn with_bytes<T>(&self, offset: u64, len: usize, use_them: impl FnOnce(&[u8]) -> T) -> Reading<T> {
        thread_local!(static BYTES: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        self.check(offset, len as u64)?;
        if let Self::Memory(bytes) = self {
            return Ok(use_them(&bytes[offset as usize..][..len]));
        }
        BYTES.with_borrow_mut(|bytes| {
            bytes.resize(len.max(bytes.len()), 0);
            self.read_at(offset, &mut bytes[..len])?;
            Ok(use_them(&bytes[..len]))
        })
    }

    /// A stream of `len` bytes from `offset`.
    pub fn stream(&self, offset: u64, len: u64) -> Stream {
        Stream { store: self.clone(), offset, end: offset.saturating_add(len) }
    }
}

pub struct Stream {
    store: Store,
    offset: u64,
    end: u64,
}

impl io::Read for Stream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = (self.end - self.offset).min(out.len() as u64) as usize;
        self.store.read_at(self.offset, &mut out[..count])?;
        self.offset += count as u64;
        Ok(count)
    }
}

#[cfg(unix)]
fn read_file_at(file: &File, offset: u64, out: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, offset)
}

#[cfg(windows)]
fn read_file_at(file: &File, mut offset: u64, mut out: &mut [u8]) -> io::Result<()> {
    while !out.is_empty() {
        match std::os::windows::fs::FileExt::seek_read(file, out, offset)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => (offset, out) = (offset + count as u64, &mut out[count..]),
        }
    }
    Ok(())
}
