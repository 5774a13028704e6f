//! Bytes that several threads can read at once.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::{Reading, fault};

/// What is unpacked goes to a temporary file beyond this size.
pub const MEMORY_BYTES: u64 = 48 << 20;

/// A stretch of a file or of memory.
#[derive(Clone)]
pub struct Store {
    bytes: Arc<Bytes>,
    start: u64,
    size: u64,
}

enum Bytes {
    File(File),
    Memory(Vec<u8>),
}

impl Store {
    /// Fails for an empty file.
    pub fn open(path: &Path) -> Reading<Self> {
        let file = File::open(path)?;
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::Sequential);
        match file.metadata()?.len() {
            0 => fault!("the file is empty"),
            size => Ok(Self { bytes: Arc::new(Bytes::File(file)), start: 0, size }),
        }
    }

    pub fn memory(bytes: Vec<u8>) -> Self {
        Self { start: 0, size: bytes.len() as u64, bytes: Arc::new(Bytes::Memory(bytes)) }
    }

    /// All of a stream: in memory if it has up to `in_memory` bytes, and otherwise in a temporary file.
    pub fn unpack(mut stream: impl io::Read, in_memory: u64) -> io::Result<Self> {
        use io::{Read, Write};
        let mut start = Vec::with_capacity(in_memory.min(MEMORY_BYTES) as usize + 1);
        if stream.by_ref().take(in_memory + 1).read_to_end(&mut start)? as u64 <= in_memory {
            start.shrink_to_fit();
            return Ok(Self::memory(start));
        }
        let mut file = io::BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
        file.write_all(&start)?;
        let size = std::mem::take(&mut start).len() as u64 + io::copy(&mut stream, &mut file)?;
        Ok(Self { bytes: Arc::new(Bytes::File(file.into_inner()?)), start: 0, size })
    }

    pub fn slice(&self, offset: u64, len: u64) -> Reading<Self> {
        self.check(offset, len).map(|()| Self { bytes: self.bytes.clone(), start: self.start + offset, size: len })
    }

    pub fn size(&self) -> u64 {
        self.size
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
        // Zeroing the buffer first would take nearly as long as reading a cached file into it.
        #[cfg(target_os = "linux")]
        if let Bytes::File(file) = &*self.bytes {
            let mut bytes = Vec::with_capacity(len as usize);
            if rustix::io::pread(file, rustix::buffer::spare_capacity(&mut bytes), self.start + offset)
                == Ok(len as usize)
            {
                return Ok(bytes);
            }
        }
        let mut bytes = vec![0; len as usize];
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// As many of `len` bytes as there are.
    pub fn up_to(&self, offset: u64, len: u64) -> Reading<Vec<u8>> {
        self.bytes(offset, len.min(self.size().saturating_sub(offset)))
    }

    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.check(offset, out.len() as u64)
            .map_err(|fault| io::Error::new(io::ErrorKind::UnexpectedEof, fault.0.to_string()))?;
        match &*self.bytes {
            Bytes::File(file) => read_file_at(file, self.start + offset, out),
            Bytes::Memory(bytes) => io::Read::read_exact(&mut &bytes[(self.start + offset) as usize..], out),
        }
    }

    /// Lends the bytes without allocating.
    pub fn with_bytes<T>(&self, offset: u64, len: usize, use_them: impl FnOnce(&[u8]) -> T) -> Reading<T> {
        thread_local!(static BYTES: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        self.check(offset, len as u64)?;
        if let Bytes::Memory(bytes) = &*self.bytes {
            return Ok(use_them(&bytes[(self.start + offset) as usize..][..len]));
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
        let count = self.end.saturating_sub(self.offset).min(out.len() as u64) as usize;
        if count > 0 {
            self.store.read_at(self.offset, &mut out[..count])?;
        }
        self.offset += count as u64;
        Ok(count)
    }
}

/// Positions count from the start of the store.
impl io::Seek for Stream {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        let offset = match position {
            io::SeekFrom::Start(offset) => Some(offset),
            io::SeekFrom::End(step) => self.end.checked_add_signed(step),
            io::SeekFrom::Current(step) => self.offset.checked_add_signed(step),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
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
