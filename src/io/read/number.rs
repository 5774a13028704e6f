//! Numbers as binary formats store them.

use bytemuck::Pod;

use crate::compute::transpose::Lane;

pub const LABVIEW_EPOCH: i128 = super::time_scale::LABVIEW_EPOCH as i128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Float,
    Signed,
    Unsigned,
    /// Seconds since 1904 in 128 bits, read as seconds since 1970.
    LabviewTime,
}

/// How one number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub kind: Kind,
    pub bytes: usize,
    big_endian: bool,
}

/// The precision in which samples are held.
pub trait Float: Pod + Lane + Default + Send + Sync {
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
            (Kind::Float, 2 | 4 | 8)
                | (Kind::Signed, 3)
                | (Kind::LabviewTime, 16)
                | (Kind::Signed | Kind::Unsigned, 1 | 2 | 4 | 8)
        );
        known.then_some(Self { kind, bytes, big_endian })
    }

    /// Whether f32 holds every such number exactly.
    pub fn fits_f32(self) -> bool {
        self.bytes <= if self.kind == Kind::Float { 4 } else { 3 }
    }

    pub fn is_native<T>(self) -> bool {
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

            match (stride == N, swap) {
                (true, false) => out.iter_mut().zip(bytes.as_chunks().0).for_each(|(out, &number)| *out = read(number)),
                (true, true) => {
                    out.iter_mut().zip(bytes.as_chunks().0).for_each(|(out, &number)| *out = swapped(number))
                }
                (false, false) => spaced(bytes, stride, out, read),
                (false, true) => spaced(bytes, stride, out, swapped),
            }
        }
        macro_rules! read {
            ($convert:ident, $number:expr) => {
                each(bytes, stride, self.big_endian, out, |number| T::$convert($number(number) as _))
            };
        }
        match (self.kind, self.bytes) {
            (Kind::LabviewTime, _) => {
                read!(from_f64, |time| (i128::from_le_bytes(time) - (LABVIEW_EPOCH << 64)) as f64 / 2f64.powi(64))
            }
            (Kind::Float, 2) => read!(from_f32, |number| half::f16::from_le_bytes(number).to_f32()),
            (Kind::Float, 4) => read!(from_f32, f32::from_le_bytes),
            (Kind::Float, _) => read!(from_f64, f64::from_le_bytes),
            (Kind::Signed, 1) => read!(from_f32, i8::from_le_bytes),
            (Kind::Signed, 2) => read!(from_f32, i16::from_le_bytes),
            // As in SciPy, 24 bits are the upper ones of 32.
            (Kind::Signed, 3) => read!(from_f32, |[a, b, c]: [u8; 3]| i32::from_le_bytes([0, a, b, c])),
            (Kind::Signed, 4) => read!(from_f64, i32::from_le_bytes),
            (Kind::Signed, _) => read!(from_f64, i64::from_le_bytes),
            (Kind::Unsigned, 1) => read!(from_f32, u8::from_le_bytes),
            (Kind::Unsigned, 2) => read!(from_f32, u16::from_le_bytes),
            (Kind::Unsigned, 4) => read!(from_f64, u32::from_le_bytes),
            (Kind::Unsigned, _) => read!(from_f64, u64::from_le_bytes),
        }
    }

    /// The number that `bytes` starts with.
    pub fn first(self, bytes: &[u8]) -> Option<f64> {
        let mut value = [0.0];
        self.decode(bytes.get(..self.bytes)?, self.bytes, &mut value);
        Some(value[0])
    }
}

/// Eight at a time, so that one check of the bounds and one wide store serve them all.
#[inline(always)]
fn spaced<const N: usize, T>(bytes: &[u8], stride: usize, out: &mut [T], read: impl Fn([u8; N]) -> T) {
    let at = |bytes: &[u8], index: usize| read(bytes[index * stride..][..N].try_into().expect("the slice is N long"));
    let mut done = 0;
    for (out, bytes) in out.as_chunks_mut::<8>().0.iter_mut().zip(bytes.chunks_exact(8 * stride)) {
        *out = std::array::from_fn(|index| at(bytes, index));
        done += 8;
    }
    out.iter_mut().enumerate().skip(done).for_each(|(index, out)| *out = at(bytes, index));
}
