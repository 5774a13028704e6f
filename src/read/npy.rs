//! NumPy's `.npy`: a vector, or a matrix whose samples run along its longer axis.

use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use ndarray_npy::npy::header::Header;

use super::raw::{Kind, Number, RawArray, Store};
use super::{Conventions, Reading, Recording, fault, open_file};

/// NumPy itself refuses longer ones.
const LONGEST_HEADER: usize = 10_000;

pub fn open(path: &Path, _: &Conventions) -> Reading<Vec<Recording>> {
    let (mut file, size) = open_file(path)?;
    let mut start = Vec::new();
    file.by_ref().take(12 + LONGEST_HEADER as u64).read_to_end(&mut start)?;
    if let [.., 2 | 3, _, a, b, c, d] = start[..start.len().min(12)]
        && u32::from_le_bytes([a, b, c, d]) as usize > LONGEST_HEADER
    {
        fault!("it is no NPY file of plain numbers: its header is too long");
    }
    let mut cursor = std::io::Cursor::new(start);
    let header = match Header::from_reader(&mut cursor) {
        Ok(header) => header,
        Err(cause) => fault!("it is no NPY file, or its header is damaged: {cause}"),
    };
    let Some(number) = header.type_descriptor.as_string().and_then(|descriptor| number(descriptor)) else {
        fault!("its type {} is no real number; save floats or integers", header.type_descriptor);
    };
    let mut axes: Vec<_> = header.shape.iter().map(|&length| length as u64).collect();
    if axes.len() > 2 {
        axes.retain(|&length| length != 1);
    }
    let (first, second) = match axes[..] {
        [rows] => (rows, 1),
        [first, second] => (first, second),
        _ => fault!("its array has {} dimensions; a recording has one or two", axes.len()),
    };
    let fortran = header.layout.is_fortran();
    let shape = if fortran { [first, second] } else { [second, first] };
    let offset = cursor.stream_position()?;
    let array =
        RawArray::new(Store::File(Arc::new(file)), offset, size - offset, number, shape, (first >= second) != fortran)?;
    Ok(vec![array.into_recording(None)])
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
