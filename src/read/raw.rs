//! Arrays of plain numbers at a known place in a file: the body of most binary formats.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::sync::Arc;

use bytemuck::Pod;
use ndarray::{Array2, Axis};
use rayon::prelude::*;

use super::{Block, Blocks, Channel, Reading, Recording, Samples, Times, fault};

/// Bytes that one thread reads at a time: few enough to still be in its cache when they are sorted into channels.
const PIECE_BYTES: usize = 1 << 18;
/// Far more than any logger has. It bounds what a damaged header can make us allocate.
pub const MOST_CHANNELS: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Float,
    Signed,
    Unsigned,
}

/// How one number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    kind: Kind,
    pub bytes: usize,
    big_endian: bool,
}

/// The precision in which samples are held.
pub trait Float: Pod + Default + Send + Sync {
    fn from_f32(value: f32) -> Self;
    fn from_f64(value: f64) -> Self;
}

impl Float for f32 {
    fn from_f32(value: f32) -> Self {
        value
    }

    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    fn from_f32(value: f32) -> Self {
        value.into()
    }

    fn from_f64(value: f64) -> Self {
        value
    }
}

impl Number {
    pub fn new(kind: Kind, bytes: usize, big_endian: bool) -> Option<Self> {
        let known = matches!(
            (kind, bytes),
            (Kind::Float, 2 | 4 | 8) | (Kind::Signed, 3) | (Kind::Signed | Kind::Unsigned, 1 | 2 | 4 | 8)
        );
        known.then_some(Self { kind, bytes, big_endian })
    }

    /// Whether f32 holds every such number exactly.
    pub fn fits_f32(self) -> bool {
        self.bytes <= if self.kind == Kind::Float { 4 } else { 3 }
    }

    fn is_native<T>(self) -> bool {
        self.kind == Kind::Float && self.bytes == size_of::<T>() && self.big_endian == cfg!(target_endian = "big")
    }

    /// Fills `out` with the numbers at the start of `bytes` and at every `stride` bytes after.
    pub fn decode<T: Float>(self, bytes: &[u8], stride: usize, out: &mut [T]) {
        #[inline(always)]
        fn each<const N: usize, T>(
            bytes: &[u8],
            stride: usize,
            swap: bool,
            out: &mut [T],
            read: impl Fn([u8; N]) -> T,
        ) {
            let swapped = |mut number: [u8; N]| {
                number.reverse();
                read(number)
            };
            let at =
                |index: usize| -> [u8; N] { bytes[index * stride..][..N].try_into().expect("the slice is N long") };
            match (stride == N, swap) {
                (true, false) => out.iter_mut().zip(bytes.as_chunks().0).for_each(|(out, &number)| *out = read(number)),
                (true, true) => {
                    out.iter_mut().zip(bytes.as_chunks().0).for_each(|(out, &number)| *out = swapped(number))
                }
                (false, false) => out.iter_mut().enumerate().for_each(|(index, out)| *out = read(at(index))),
                (false, true) => out.iter_mut().enumerate().for_each(|(index, out)| *out = swapped(at(index))),
            }
        }
        macro_rules! read {
            ($convert:ident, $number:expr) => {
                each(bytes, stride, self.big_endian, out, |number| T::$convert($number(number) as _))
            };
        }
        match (self.kind, self.bytes) {
            (Kind::Float, 2) => read!(from_f32, |number| half::f16::from_le_bytes(number).to_f32()),
            (Kind::Float, 4) => read!(from_f32, f32::from_le_bytes),
            (Kind::Float, _) => read!(from_f64, f64::from_le_bytes),
            (Kind::Signed, 1) => read!(from_f32, i8::from_le_bytes),
            (Kind::Signed, 2) => read!(from_f32, i16::from_le_bytes),
            (Kind::Signed, 3) => read!(from_f32, |[a, b, c]: [u8; 3]| i32::from_le_bytes([0, a, b, c]) >> 8),
            (Kind::Signed, 4) => read!(from_f64, i32::from_le_bytes),
            (Kind::Signed, _) => read!(from_f64, i64::from_le_bytes),
            (Kind::Unsigned, 1) => read!(from_f32, u8::from_le_bytes),
            (Kind::Unsigned, 2) => read!(from_f32, u16::from_le_bytes),
            (Kind::Unsigned, 4) => read!(from_f64, u32::from_le_bytes),
            (Kind::Unsigned, _) => read!(from_f64, u64::from_le_bytes),
        }
    }
}

/// Bytes that several threads can read at once.
#[derive(Clone)]
pub enum Store {
    File(Arc<File>),
    Memory(Arc<Vec<u8>>),
}

impl Store {
    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        match self {
            Self::File(file) => read_file_at(file, offset, out),
            Self::Memory(bytes) => io::Read::read_exact(&mut bytes.get(offset as usize..).unwrap_or_default(), out),
        }
    }

    /// Fills `out` with numbers that start `skip` bytes into each row of `stride` bytes.
    pub fn read_numbers<T: Float>(&self, offset: u64, number: Number, stride: usize, out: &mut [T]) -> io::Result<()> {
        if stride == number.bytes && number.is_native::<T>() {
            return self.read_at(offset, bytemuck::cast_slice_mut(out));
        }
        let len = out.len().saturating_sub(1) * stride + number.bytes;
        self.with_bytes(offset, len, |bytes| number.decode(bytes, stride, out))
    }

    fn with_bytes(&self, offset: u64, len: usize, use_them: impl FnOnce(&[u8])) -> io::Result<()> {
        thread_local!(static BYTES: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        BYTES.with_borrow_mut(|bytes| {
            bytes.resize(len.max(bytes.len()), 0);
            self.read_at(offset, &mut bytes[..len]).map(|()| use_them(&bytes[..len]))
        })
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

/// A matrix of samples by channels.
pub struct RawArray {
    store: Store,
    offset: u64,
    number: Number,
    pub rows: u64,
    pub channels: usize,
    /// Each row's channels lie together, as opposed to each channel's rows.
    interleaved: bool,
    next_row: u64,
}

impl RawArray {
    /// `shape` starts with the axis along which the numbers are adjacent. `available` bytes follow `offset`.
    pub fn new(
        store: Store,
        offset: u64,
        available: u64,
        number: Number,
        shape: [u64; 2],
        interleaved: bool,
    ) -> Reading<Self> {
        let needed = shape[0].checked_mul(shape[1]).and_then(|count| count.checked_mul(number.bytes as u64));
        if needed.is_none_or(|needed| needed > available) {
            fault!(
                "its header promises {} by {} numbers, but only {available} bytes follow: it is cut short",
                shape[1],
                shape[0]
            );
        }
        let [rows, channels] = if interleaved { [shape[1], shape[0]] } else { shape };
        if channels > MOST_CHANNELS {
            fault!("{channels} channels are over the limit of {MOST_CHANNELS}");
        }
        Ok(Self { store, offset, number, rows, channels: channels as usize, interleaved, next_row: 0 })
    }

    /// With the channels called `0`, `1`, ...
    pub fn into_recording(self, rate: Option<f64>) -> Recording {
        let channels = (0..self.channels).map(|index| Channel::new(index.to_string(), None)).collect();
        Recording { channels, rate, epoch: None, length: self.rows, blocks: Box::new(self) }
    }

    fn read<T: Float>(&self, wanted: &[usize], rows: usize) -> io::Result<Vec<T>> {
        let size = self.number.bytes;
        let mut out = Array2::from_shape_vec((wanted.len(), rows), bytemuck::zeroed_vec::<T>(wanted.len() * rows))
            .expect("it fits");
        if self.interleaved && self.channels > 1 {
            let (stride, piece) = (self.channels * size, (PIECE_BYTES / (self.channels * size)).max(16));
            let pieces: Vec<_> = out.axis_chunks_iter_mut(Axis(1), piece).collect();
            pieces.into_par_iter().enumerate().try_for_each(|(index, mut out)| {
                let offset = self.offset + (self.next_row + (index * piece) as u64) * stride as u64;
                self.store.with_bytes(offset, out.ncols() * stride, |bytes| {
                    for (channel, out) in wanted.iter().zip(out.outer_iter_mut()) {
                        self.number.decode(
                            &bytes[channel * size..],
                            stride,
                            out.into_slice().expect("a row is adjacent"),
                        );
                    }
                })
            })?;
        } else {
            let piece = PIECE_BYTES / size;
            let columns = out.as_slice_mut().expect("a new array is adjacent").par_chunks_mut(rows).zip(wanted);
            columns.try_for_each(|(out, &channel)| {
                out.par_chunks_mut(piece).enumerate().try_for_each(|(index, out)| {
                    let first = channel as u64 * self.rows + self.next_row + (index * piece) as u64;
                    self.store.read_numbers(self.offset + first * size as u64, self.number, size, out)
                })
            })?;
        }
        Ok(out.into_raw_vec_and_offset().0)
    }
}

impl Blocks for RawArray {
    fn next(&mut self, wanted: &[usize], bytes: usize) -> Reading<Option<Block>> {
        let rows = rows_in(bytes, wanted.len(), self.number.fits_f32(), self.rows - self.next_row);
        if rows == 0 {
            return Ok(None);
        }
        let all: Samples = if self.number.fits_f32() {
            self.read::<f32>(wanted, rows)?.into()
        } else {
            self.read::<f64>(wanted, rows)?.into()
        };
        self.next_row += rows as u64;
        let columns = (0..wanted.len()).map(|index| all.slice(index * rows..(index + 1) * rows)).collect();
        Ok(Some(Block { columns, times: Times::Following }))
    }
}

/// How many of the rows that are `left` fit in `bytes`; at least one of them.
pub fn rows_in(bytes: usize, channels: usize, single: bool, left: u64) -> usize {
    ((bytes / (channels * if single { 4 } else { 8 })).max(1) as u64).min(left) as usize
}
