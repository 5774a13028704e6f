//! NumPy's `.npy`: a vector, or a matrix whose samples run along its longer axis.

use std::path::Path;

use ndarray_npy::npy::header::Header;

use super::arrays::{self, Variable};
use super::number::{Kind, Number};
use super::store::Store;
use super::stored::{Axes, Stored};
use super::{Conventions, Opened, Reading, fault};

/// NumPy itself refuses longer ones.
const LONGEST_HEADER: u32 = 10_000;

pub fn open(path: &Path, conventions: &Conventions) -> Reading<Opened> {
    let store = Store::open(path)?;
    let start = store.up_to(0, 12 + u64::from(LONGEST_HEADER))?;
    if matches!(start[..], [_, _, _, _, _, _, 2 | 3, _, a, b, c, d, ..] if u32::from_le_bytes([a, b, c, d]) > LONGEST_HEADER)
    {
        fault!("it is no NPY file of plain numbers: its header is too long");
    }
    let mut rest = &start[..];
    let header = match Header::from_reader(&mut rest) {
        Ok(header) => header,
        Err(cause) => {
            fault!("it is no NPY file, or its header is damaged: {}", cause.to_string().lines().next().unwrap_or(""))
        }
    };
    let Some(number) = header.type_descriptor.as_string().and_then(|descriptor| number(descriptor)) else {
        fault!("its type {} is no real number; save floats or integers", header.type_descriptor);
    };
    let shape: Vec<_> = header.shape.iter().map(|&length| length as u64).collect();
    let Some(axes) = Axes::of(&shape)? else {
        fault!("its array has {} dimensions; a recording has one or two", shape.len())
    };
    let (offset, interleaved) =
        ((start.len() - rest.len()) as u64, axes.interleaved(&shape, !header.layout.is_fortran()));
    let stored = Stored::array(store.clone(), offset, store.size() - offset, number, axes, interleaved)?;
    arrays::recordings(vec![Variable::new(None, None, axes.rows, axes.channels, stored)], Vec::new(), conventions)
}

fn number(descriptor: &str) -> Option<Number> {
    let kind = match descriptor.get(1..2)? {
        "f" => Kind::Float,
        "i" => Kind::Signed,
        "u" => Kind::Unsigned,
        _ => return None,
    };
    Number::new(kind, descriptor[2..].parse().ok()?, descriptor.starts_with('>'))
}
