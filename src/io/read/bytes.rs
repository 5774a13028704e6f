//! Reads the fields of a binary header. Running out of bytes is a fault, never a panic.

use super::{Reading, fault};

pub struct Fields<'a> {
    pub rest: &'a [u8],
    pub big_endian: bool,
}

macro_rules! integers {
    ($($name:ident),+) => {
        $(#[inline]
        pub fn $name(&mut self) -> Reading<$name> {
            let bytes = self.take(size_of::<$name>())?.try_into().expect("the slice has the size");
            Ok(if self.big_endian { $name::from_be_bytes(bytes) } else { $name::from_le_bytes(bytes) })
        })+
    };
}

impl<'a> Fields<'a> {
    pub fn new(bytes: &'a [u8], big_endian: bool) -> Self {
        Self { rest: bytes, big_endian }
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Reading<&'a [u8]> {
        match self.rest.split_off(..count) {
            Some(bytes) => Ok(bytes),
            None => fault!("a header ends too soon"),
        }
    }

    integers!(u8, u16, u32, u64, i128);
}
