//! NumPy's `.npy`, and its archives of several, `.npz`.

use std::sync::LazyLock;

use ndarray_npy::npy::header::Header;
use rayon::prelude::*;
use regex::bytes::Regex;

use super::arrays::{self, NO_SAMPLES, NOT_REAL, TOO_MANY_AXES, Variable};
use super::axes::Axes;
use super::number::{Kind, Number};
use super::stated_rate::StatedRate;
use super::store::{MEMORY_BYTES, Store};
use super::stored::Stored;
use super::{Archive, LeftOut, Opened, Reading, Request, fault};

/// NumPy itself refuses longer ones.
const LONGEST_HEADER: u32 = 10_000;

enum Array {
    Samples(Variable),
    Scalar(Option<f64>),
    Unusable(String),
    Text,
}

pub fn open(store: Store, request: &Request) -> Reading<Opened> {
    match read(store, None)? {
        Array::Samples(variable) => arrays::recordings(vec![variable], Vec::new(), request),
        Array::Scalar(_) => fault!("it holds a single number"),
        Array::Text => fault!("it holds text; save floats or integers"),
        Array::Unusable(cause) => fault!("{cause}"),
    }
}

pub fn open_archive(store: Store, request: &Request) -> Reading<Opened> {
    let archive = Archive::of_store(store);
    let names = archive.members()?;
    let total = names.iter().filter_map(|name| archive.size_of(name)).fold(0, u64::saturating_add);
    let unpack = |name: &String| {
        // Small arrays stay in memory in any case, so that they need no file each.
        let store = archive.member(name)?.store(if total <= MEMORY_BYTES {
            total
        } else {
            MEMORY_BYTES / names.len() as u64
        })?;
        read(store, Some(name.strip_suffix(".npy").unwrap_or(name)))
    };
    let (mut variables, mut left_out, mut rate) = (Vec::new(), Vec::new(), StatedRate::default());
    for (array, name) in names.par_iter().map(unpack).collect::<Vec<_>>().into_iter().zip(&names) {
        let name = name.strip_suffix(".npy").unwrap_or(name);
        match array {
            Ok(Array::Samples(variable)) => variables.push(variable),
            Ok(Array::Scalar(value)) => rate = rate.or(StatedRate::of(name, value, None)),
            Ok(Array::Unusable(cause)) => left_out.push(LeftOut::new(name, cause)),
            Ok(Array::Text) => {}
            Err(fault) => left_out.push(LeftOut::damaged(name, fault)),
        }
    }
    rate.settle(&mut variables);
    arrays::recordings(variables, left_out, request)
}

fn header(store: &Store) -> Reading<(Header, u64)> {
    let mut start = store.up_to(0, 12 + u64::from(LONGEST_HEADER))?;
    if matches!(start[..], [_, _, _, _, _, _, 2 | 3, _, a, b, c, d, ..] if u32::from_le_bytes([a, b, c, d]) > LONGEST_HEADER)
    {
        fault!("it is not an NPY file of plain numbers: its header is too long");
    }
    // Python 2 wrote a long integer as `400L`.
    static LONG: LazyLock<Regex> = LazyLock::new(|| Regex::new("([0-9])L([,)])").expect("the pattern is valid"));
    if let [_, _, _, _, _, _, 1, 0, low, high, ..] = start[..]
        && let Some(text) =
            start.get_mut(10..10 + usize::from(u16::from_le_bytes([low, high]))).filter(|text| text.contains(&b'L'))
    {
        let plain = LONG.replace_all(text, &b"$1 $2"[..]).into_owned();
        text.copy_from_slice(&plain);
    }
    let mut rest = &start[..];
    match Header::from_reader(&mut rest) {
        Ok(header) => Ok((header, (start.len() - rest.len()) as u64)),
        Err(cause) => {
            fault!(
                "it is not an NPY file, or its header is damaged: {}",
                cause.to_string().lines().next().unwrap_or("")
            )
        }
    }
}

fn read(store: Store, name: Option<&str>) -> Reading<Array> {
    let (header, offset) = header(&store)?;
    let descriptor = header.type_descriptor.as_string().map_or("", String::as_str);
    // Dates and durations are whole numbers of the unit in brackets.
    let (plain, unit) = descriptor.strip_suffix(']').and_then(|rest| rest.split_once('[')).unwrap_or((descriptor, ""));
    let unit = if unit == "m" { "min" } else { unit };
    let (kind, unit) = match plain.get(1..2) {
        Some("f") => (Some(Kind::Float), None),
        Some("i") => (Some(Kind::Signed), None),
        Some("u") => (Some(Kind::Unsigned), None),
        Some("M") => (Some(Kind::Signed), Some(format!("{unit} since 1970-01-01"))),
        Some("m") => (Some(Kind::Signed), Some(unit.into())),
        Some("U" | "S") => return Ok(Array::Text),
        _ => (None, None),
    };
    let Some(number) = kind.and_then(|kind| Number::new(kind, plain[2..].parse().ok()?, plain.starts_with('>'))) else {
        return Ok(Array::Unusable(format!(
            "{NOT_REAL}, but the type {}; save floats or integers",
            header.type_descriptor
        )));
    };
    let shape: Vec<_> = header.shape.iter().map(|&length| length as u64).collect();
    let Some(axes) = Axes::of(&shape, !header.layout.is_fortran())? else {
        return Ok(Array::Unusable(TOO_MANY_AXES.into()));
    };
    Ok(match axes.numbers() {
        0 => Array::Unusable(NO_SAMPLES.into()),
        1 => Array::Scalar(number.first(&store.up_to(offset, 8)?)),
        _ => {
            let stored = Stored::array(store.clone(), offset, store.size() - offset, number, &axes)?;
            Array::Samples(Variable { is_local: unit.is_some(), ..Variable::new(name, unit.as_deref(), &axes, stored) })
        }
    })
}
