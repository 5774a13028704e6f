//! The file as the HDF5 library sees it.
//!
//! HDF5 2.0 writes version 5 of the layout message for compressed data sets, which the library refuses. It differs
//! from version 4 only in giving a chunk's size more bytes in the index, and the usual indexes state that width.
//! So the message is shown to the library as version 4.

use hdf5_core::jenkins_lookup3;
use hdf5_pure::FormatError;

use crate::io::read::store::Store;

const LAYOUT_MESSAGE: u8 = 8;

pub struct Hdf5Source(pub Store);

impl hdf5_pure::Source for Hdf5Source {
    fn len(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<(), FormatError> {
        self.0.read_at(offset, out).map_err(|cause| FormatError::Source(cause.to_string()))
    }

    fn read_metadata_at(&self, offset: u64, len: usize) -> Result<Vec<u8>, FormatError> {
        let mut bytes = self.read_exact_at(offset, len)?;
        lower_layout_version(&mut bytes);
        Ok(bytes)
    }
}

/// Changes only a whole piece of an object's header whose checksum is right.
fn lower_layout_version(bytes: &mut [u8]) {
    let Some((body, checksum)) = bytes.split_last_chunk_mut::<4>() else { return };
    // The flags tell the optional fields before the messages, and whether each message has its order of creation.
    let (start, prefixes) = match *body {
        [b'O', b'H', b'D', b'R', 2, flags, ..] => {
            let [times, limits, order] = [0x20, 0x10, 0x04].map(|flag| usize::from(flags & flag != 0));
            (6 + 16 * times + 4 * limits + (1 << (flags & 3)), vec![4 + 2 * order])
        }
        [b'O', b'C', b'H', b'K', ..] => (4, vec![4, 6]),
        _ => return,
    };
    let found = prefixes.into_iter().find_map(|prefix| layout_message(body, start, prefix));
    if let Some(at) = found.filter(|_| jenkins_lookup3(body) == u32::from_le_bytes(*checksum)) {
        body[at] = 4;
        *checksum = jenkins_lookup3(body).to_le_bytes();
    }
}

/// Where one of version 5 starts, if the messages fill the piece when each has a `prefix` of so many bytes.
fn layout_message(body: &[u8], mut at: usize, prefix: usize) -> Option<usize> {
    let mut found = None;
    while let Some(&[kind, low, high, ..]) = body.get(at..at + prefix) {
        found = found.or((kind == LAYOUT_MESSAGE && body.get(at + prefix) == Some(&5)).then_some(at + prefix));
        at += prefix + usize::from(u16::from_le_bytes([low, high]));
    }
    found.filter(|_| at <= body.len())
}
