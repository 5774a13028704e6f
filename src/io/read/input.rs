//! The bytes of a recording: a file or a member of a ZIP archive, and either perhaps gzipped.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::MultiGzDecoder;

use super::Reading;
use super::store::{MEMORY_BYTES, Store};
use super::zip::{Archive, check_expansion};
use crate::io::table::has_extension;

#[derive(Clone)]
pub struct Input {
    /// For a member, its name in the archive.
    path: PathBuf,
    archive: Option<Arc<Archive>>,
}

impl Input {
    pub fn file(path: &Path) -> Self {
        Self { path: path.into(), archive: None }
    }

    pub fn member(archive: Arc<Archive>, name: &str) -> Self {
        Self { path: name.into(), archive: Some(archive) }
    }

    /// What its extension is taken from.
    pub fn name(&self) -> &Path {
        &self.path
    }

    fn is_gzip(&self) -> bool {
        has_extension(&self.path, "gz")
    }

    pub fn plain_file(&self) -> Option<&Path> {
        (self.archive.is_none() && !self.is_gzip()).then_some(&self.path)
    }

    /// Its bytes in order, and their number; a guess if it is gzipped.
    pub fn stream(&self) -> Reading<(Box<dyn Read + Send>, u64)> {
        let (bytes, size): (Box<dyn Read + Send>, _) = match &self.archive {
            Some(archive) => {
                archive.member(&self.path.to_string_lossy()).map(|member| (member.stream(), member.size))?
            }
            None => Store::open(&self.path).map(|file| (Box::new(file.stream(0, file.size())) as _, file.size()))?,
        };
        if !self.is_gzip() {
            return Ok((bytes, size));
        }
        Ok((Box::new(Bounded { bytes: MultiGzDecoder::new(bytes), packed: size, unpacked: 0 }), 3 * size))
    }

    /// Its bytes, to be read in any order.
    pub fn store(&self) -> Reading<Store> {
        match &self.archive {
            _ if self.is_gzip() => Ok(Store::unpack(self.stream()?.0, MEMORY_BYTES)?),
            Some(archive) => archive.member(&self.path.to_string_lossy())?.store(MEMORY_BYTES),
            None => Store::open(&self.path),
        }
    }

    /// Up to so many of its first bytes. Any fault shows when it is read in earnest.
    pub fn head(&self, bytes: usize) -> Vec<u8> {
        let mut head = Vec::with_capacity(bytes);
        _ = self.stream().map(|(stream, _)| stream.take(bytes as u64).read_to_end(&mut head));
        head
    }
}

/// gzip does not say beforehand how much it unpacks to.
struct Bounded<R> {
    bytes: R,
    packed: u64,
    unpacked: u64,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(out)?;
        self.unpacked += count as u64;
        check_expansion(self.packed, self.unpacked)
            .map_err(|fault| io::Error::other(fault.0.to_string()))
            .map(|()| count)
    }
}
