//! ZIP archives. The library reads the directory; each member then has its own stream, so that several are read at once.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::store::Store;
use super::{Fault, Reading, fault};
use crate::prose::bytes;

/// Measurements seldom pack to under a twentieth. Only data beyond both of these limits is refused.
const LARGEST_RATIO: u64 = 200;
const ALWAYS_ALLOWED: u64 = 1_000_000_000;

pub fn check_expansion(packed: u64, unpacked: u64) -> Reading<()> {
    if unpacked > ALWAYS_ALLOWED && unpacked / LARGEST_RATIO > packed {
        fault!(
            "it unpacks to more than {} and {LARGEST_RATIO} times its size, which is the limit; unpack it yourself if you trust it",
            bytes(ALWAYS_ALLOWED)
        );
    }
    Ok(())
}

/// Its directory is read when it is first needed. No file is kept open, since a folder may hold thousands of archives.
pub struct Archive {
    path: PathBuf,
    store: Option<Store>,
    entries: OnceLock<Result<BTreeMap<String, Entry>, String>>,
}

#[derive(Clone, Copy)]
struct Entry {
    offset: u64,
    packed: u64,
    size: u64,
    checksum: u32,
    method: CompressionMethod,
    encrypted: bool,
}

pub struct Member {
    packed: Store,
    is_deflated: bool,
    checksum: u32,
    pub size: u64,
}

impl Archive {
    pub fn of_file(path: &Path) -> Self {
        Self { path: path.into(), store: None, entries: OnceLock::new() }
    }

    pub fn of_store(store: Store) -> Self {
        Self { store: Some(store), ..Self::of_file(Path::new("")) }
    }

    fn store(&self) -> Reading<Store> {
        self.store.clone().map_or_else(|| Store::open(&self.path), Ok)
    }

    fn read_directory(&self) -> Reading<BTreeMap<String, Entry>> {
        let store = self.store()?;
        let mut archive = ZipArchive::new(BufReader::new(store.stream(0, store.size())))
            .or_else(|cause| fault!("it is not a ZIP archive, or is cut short ({cause})"))?;
        check_expansion(store.size(), archive.decompressed_size().map_or(0, |size| size.min(u64::MAX.into()) as u64))?;
        let (mut entries, mut total) = (BTreeMap::new(), 0_u64);
        for index in 0..archive.len() {
            let file = archive.by_index_raw(index)?;
            let (offset, packed, size) = (file.data_start().unwrap_or(0), file.compressed_size(), file.size());
            total = total.saturating_add(size);
            let entry = Entry {
                offset,
                packed,
                size,
                checksum: file.crc32(),
                method: file.compression(),
                encrypted: file.encrypted(),
            };
            let name = file.name()?.replace('\\', "/");
            let parts: Vec<_> = name.split('/').filter(|part| !["", ".", ".."].contains(part)).collect();
            // A program that appends to an archive may use a name again.
            let numbered = (2..).map(|number| format!("{number}/{}", parts.join("/")));
            let name = std::iter::once(parts.join("/")).chain(numbered).find(|name| !entries.contains_key(name));
            entries.extend(name.filter(|_| file.is_file()).map(|name| (name, entry)));
        }
        check_expansion(store.size(), total).map(|()| entries)
    }

    fn entries(&self) -> Reading<&BTreeMap<String, Entry>> {
        let read = || super::contain_panics(|| self.read_directory()).map_err(|fault| fault.0.to_string());
        self.entries.get_or_init(read).as_ref().map_err(|cause| Fault::new(cause.clone()))
    }

    /// The names of its files.
    pub fn members(&self) -> Reading<Vec<String>> {
        Ok(self.entries()?.keys().cloned().collect())
    }

    /// Of a member, unpacked, if the directory has been read.
    pub fn size_of(&self, name: &str) -> Option<u64> {
        Some(self.entries.get()?.as_ref().ok()?.get(name)?.size)
    }

    pub fn member(&self, name: &str) -> Reading<Member> {
        let Some(&Entry { offset, packed, size, checksum, method, encrypted }) = self.entries()?.get(name) else {
            fault!("it is not in its archive")
        };
        let is_deflated = method == CompressionMethod::DEFLATE;
        match size {
            _ if encrypted => fault!("it is encrypted; unpack the archive"),
            0 => fault!("the file is empty"),
            _ if !is_deflated && method != CompressionMethod::STORE => {
                fault!("it is packed by another method than Deflate; unpack the archive")
            }
            _ => Ok(Member { packed: self.store()?.slice(offset, packed)?, is_deflated, checksum, size }),
        }
    }
}

impl Member {
    pub fn stream(&self) -> Box<dyn Read + Send> {
        let packed = self.packed.stream(0, self.packed.size());
        let bytes: Box<dyn Read + Send> = if self.is_deflated {
            Box::new(DeflateDecoder::new(BufReader::with_capacity(1 << 16, packed)))
        } else {
            Box::new(packed)
        };
        Box::new(Checked { bytes: CrcReader::new(bytes.take(self.size)), checksum: self.checksum })
    }

    /// A member that is not compressed is read in place. Up to `in_memory` bytes of another are held in memory.
    pub fn store(&self, in_memory: u64) -> Reading<Store> {
        if self.is_deflated { Ok(Store::unpack(self.stream(), in_memory)?) } else { Ok(self.packed.clone()) }
    }
}

struct Checked<R> {
    bytes: CrcReader<R>,
    checksum: u32,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.bytes.read(out)? {
            0 if !out.is_empty() && self.bytes.crc().sum() != self.checksum => {
                Err(io::Error::other("its checksum is wrong"))
            }
            count => Ok(count),
        }
    }
}
