//! WAV, with its large form RF64: integer or float samples, unscaled.

use super::arrays::{self, Variable};
use super::axes::Axes;
use super::bytes::Fields;
use super::number::{Kind, Number};
use super::store::Store;
use super::stored::Stored;
use super::{Opened, Reading, Request, fault};

const PCM: u16 = 1;
const FLOAT: u16 = 3;
const EXTENSIBLE: u16 = 0xFFFE;
/// Chunks before the samples. Real files have a handful.
const MOST_CHUNKS: usize = 1000;

struct Format {
    number: Number,
    channels: usize,
    rate: f64,
}

pub fn open(store: Store, request: &Request) -> Reading<Opened> {
    let big_endian = match &store.up_to(0, 12)?[..] {
        [b'R', b'I', b'F', order @ (b'F' | b'X'), _, _, _, _, b'W', b'A', b'V', b'E'] => *order == b'X',
        [b'R', b'F', b'6', b'4', _, _, _, _, b'W', b'A', b'V', b'E'] => false,
        _ => fault!("it is not a WAV file"),
    };
    let (mut offset, mut format, mut large_size) = (12, None, None);
    for _ in 0..MOST_CHUNKS {
        store.check(offset, 8)?;
        let head = store.up_to(offset, 48)?;
        let mut fields = Fields::new(&head, big_endian);
        let (name, size) = (fields.take(4)?, u64::from(fields.u32()?));
        offset += 8;
        match (name, &format) {
            (b"fmt ", _) => format = Some(Format::read(fields)?),
            (b"ds64", _) => large_size = Some(fields.take(8).and_then(|_| fields.u64())?),
            (b"data", Some(format)) => return samples(store, offset, large_size.unwrap_or(size), format, request),
            _ => {}
        }
        offset += size + size % 2;
    }
    fault!("no samples were found in it")
}

impl Format {
    fn read(mut fields: Fields) -> Reading<Self> {
        let (mut coding, channels, rate) = (fields.u16()?, usize::from(fields.u16()?), fields.u32()?.into());
        let (_bytes_per_second, frame, _bits) = (fields.u32()?, usize::from(fields.u16()?), fields.u16()?);
        if coding == EXTENSIBLE {
            coding = fields.take(8).and_then(|_| fields.u32())? as u16;
        }
        let bytes = frame.checked_div(channels).filter(|bytes| bytes * channels == frame).unwrap_or(0);
        let kind = match coding {
            PCM if bytes == 1 => Kind::Unsigned,
            PCM => Kind::Signed,
            FLOAT => Kind::Float,
            _ => fault!("its samples are compressed (coding {coding}); save them as PCM or floats"),
        };
        match Number::new(kind, bytes, fields.big_endian) {
            Some(number) => Ok(Self { number, channels, rate }),
            None => fault!("its header is damaged: {channels} channels cannot fill frames of {frame} bytes"),
        }
    }
}

/// Whether a chunk of notes or of padding starts here, or nothing but zeros.
fn ends_at(store: &Store, offset: u64) -> Reading<bool> {
    let next = store.up_to(offset.min(store.size()), 64)?;
    let is_chunk = |size: u32| {
        next[..4].iter().all(|byte| byte.is_ascii_alphanumeric() || b" _".contains(byte))
            && offset + u64::from(size) <= store.size()
    };
    Ok(match next[..] {
        [_, _, _, _, a, b, c, d, ..] => {
            next.starts_with(b"ID3")
                || next.starts_with(b"TAG")
                || is_chunk(u32::from_le_bytes([a, b, c, d]).min(u32::from_be_bytes([a, b, c, d])))
        }
        _ => true,
    } || next.iter().all(|&byte| byte == 0))
}

/// A recorder writes the size before the samples, and after a power cut it is too large, too small or still zero.
fn samples(store: Store, offset: u64, claimed: u64, format: &Format, request: &Request) -> Reading<Opened> {
    let (frame, available) = ((format.channels * format.number.bytes) as u64, store.size() - offset);
    let is_right =
        claimed <= available && (claimed > 0 || available == 0) && ends_at(&store, offset + claimed + claimed % 2)?;
    let axes = Axes::interleaved(if is_right { claimed } else { available } / frame, format.channels);
    let stored = Stored::array(store, offset, available, format.number, &axes)?;
    let variable = Variable { rate: Some(format.rate), ..Variable::new(None, None, &axes, stored) };
    let mut opened = arrays::recordings(vec![variable], Vec::new(), request)?;
    opened.notes.extend(
        (!is_right).then(|| "its header has the wrong length, and every whole sample that it holds was read".into()),
    );
    Ok(opened)
}
