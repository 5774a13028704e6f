//! MATLAB's version 5 files, which `save -v6` and `save -v7` write. Version 7.3 is HDF5.
//!
//! Real numeric arrays are read, also within structs. Cells, text, logicals and complex arrays are left out.

use std::io::{self, Read};

use flate2::read::ZlibDecoder;
use rayon::prelude::*;

use super::arrays::{self, NO_SAMPLES, NOT_REAL, TOO_MANY_AXES, Variable};
use super::axes::Axes;
use super::bytes::Fields;
use super::number::{Kind, Number};
use super::stated_rate::StatedRate;
use super::store::{MEMORY_BYTES, Store};
use super::stored::Stored;
use super::time_scale::Origin;
use super::{LeftOut, Opened, Reading, Request, fault, hdf5};

const HEADER_BYTES: u64 = 128;
const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
const STRUCT_CLASS: u32 = 2;
const CELL_CLASS: u32 = 1;
const TEXT_CLASS: u32 = 4;
const OBJECT_CLASS: u32 = 17;
const NUMERIC_CLASSES: std::ops::RangeInclusive<u32> = 6..=15;
const COMPLEX_OR_LOGICAL: u32 = 0x0A00;
/// Enough of a variable for its flags, dimensions and name.
const HEAD_BYTES: u64 = 512;
/// Structs within structs.
const DEEPEST: usize = 32;
/// Of names, dimensions and lists of fields.
const LONGEST_LIST: u64 = 1 << 20;
/// Deflate cannot pack tighter.
const BEST_RATIO: u64 = 1032;

/// A tagged run of bytes.
#[derive(Clone, Copy)]
struct Element {
    kind: u32,
    offset: u64,
    bytes: u64,
}

/// Consecutive elements.
#[derive(Clone)]
struct Elements {
    store: Store,
    big_endian: bool,
    offset: u64,
    end: u64,
}

/// What one level of variables or fields holds.
#[derive(Default)]
struct Scope {
    variables: Vec<Variable>,
    left_out: Vec<LeftOut>,
    rate: StatedRate,
}

pub fn open(store: Store, request: &Request) -> Reading<Opened> {
    let big_endian = match store.up_to(0, HEADER_BYTES)?.get(124..) {
        Some(b"\x00\x01IM") => false,
        Some(b"\x01\x00MI") => true,
        Some(b"\x00\x02IM") => return hdf5::open(store, request),
        _ => fault!("it is not a MAT file of version 5 to 7.3"),
    };
    let mut file = Elements { end: store.size(), store, big_endian, offset: HEADER_BYTES };
    let (mut tops, mut unpacked, mut left_out) = (Vec::new(), 0, Vec::new());
    while file.offset < file.end {
        let element = file.next()?;
        let bytes = if element.kind == COMPRESSED { file.unpacked_size(element, &mut left_out)? } else { Some(0) };
        unpacked += bytes.unwrap_or(0);
        tops.extend(bytes.map(|bytes| (element, bytes, unpacked <= MEMORY_BYTES)));
    }
    let scopes = tops.into_par_iter().map(|(element, bytes, in_memory)| {
        let mut top = match (element.kind == COMPRESSED).then(|| file.unpack(element, bytes, in_memory)).transpose() {
            Ok(top) => top.unwrap_or(file.clone()),
            Err(fault) => {
                return Ok(Scope {
                    left_out: vec![LeftOut::damaged(file.name_of(element)?, fault)],
                    ..Scope::default()
                });
            }
        };
        let (element, mut scope) = (if element.kind == COMPRESSED { top.next()? } else { element }, Scope::default());
        scope.add(&top, element, None, 0).map(|()| scope)
    });
    let mut scopes = scopes.collect::<Reading<Vec<_>>>()?;
    scopes.iter_mut().for_each(|scope| left_out.append(&mut scope.left_out));
    let rate = scopes.iter().fold(StatedRate::default(), |rate, scope| rate.or(scope.rate.clone()));
    let mut variables: Vec<_> = scopes.into_iter().flat_map(|scope| scope.variables).collect();
    rate.settle(&mut variables);
    arrays::recordings(variables, left_out, request)
}

impl Elements {
    fn next(&mut self) -> Reading<Element> {
        let tag = self.store.bytes(self.offset, 8)?;
        let mut fields = Fields::new(&tag, self.big_endian);
        let (first, second) = (fields.u32()?, u64::from(fields.u32()?));
        // Up to four bytes are packed into the tag itself.
        let (element, length) = match u64::from(first >> 16) {
            0 => (
                Element { kind: first, offset: self.offset + 8, bytes: second },
                8 + if first == COMPRESSED { second } else { second.next_multiple_of(8) },
            ),
            small => (Element { kind: first & 0xFFFF, offset: self.offset + 4, bytes: small.min(4) }, 8),
        };
        if element.offset + element.bytes > self.end {
            fault!(
                "it is cut short or damaged: a variable of {} bytes has only {} left for it",
                element.bytes,
                self.end.saturating_sub(element.offset)
            );
        }
        self.offset += length;
        Ok(element)
    }

    fn next_list(&mut self) -> Reading<Vec<u8>> {
        match self.next()? {
            Element { bytes, .. } if bytes > LONGEST_LIST => {
                fault!("it is damaged: a name or a list of dimensions has {bytes} bytes")
            }
            element => self.store.bytes(element.offset, element.bytes),
        }
    }

    fn next_integers(&mut self) -> Reading<Vec<u32>> {
        self.next_list()?.chunks(4).map(|bytes| Fields::new(bytes, self.big_endian).u32()).collect()
    }

    fn within(&self, element: Element) -> Self {
        Self { offset: element.offset, end: element.offset + element.bytes, ..self.clone() }
    }

    fn inflate(&self, element: Element) -> impl Read + use<> {
        ZlibDecoder::new(self.store.stream(element.offset, element.bytes))
    }

    /// The start of a compressed variable.
    fn head(&self, element: Element) -> Reading<Vec<u8>> {
        let mut start = Vec::new();
        self.inflate(element).take(HEAD_BYTES).read_to_end(&mut start).or_else(damaged).map(|_| start)
    }

    fn after_flags(&self, head: Vec<u8>) -> Self {
        Self { end: head.len() as u64, store: Store::memory(head), offset: 24, ..*self }
    }

    fn name_of(&self, compressed: Element) -> Reading<String> {
        let mut head = self.after_flags(self.head(compressed)?);
        head.next().and_then(|_dimensions| head.next_list()).map(|bytes| name(&bytes))
    }

    /// `None` if its first bytes show that it holds nothing to read.
    fn unpacked_size(&self, element: Element, left_out: &mut Vec<LeftOut>) -> Reading<Option<u64>> {
        let start = self.head(element)?;
        let mut fields = Fields::new(&start, self.big_endian);
        let (_kind, bytes) = (fields.u32()?, 8 + u64::from(fields.u32()?));
        if bytes > BEST_RATIO * element.bytes {
            fault!("it is damaged: {} compressed bytes cannot hold a variable of {bytes}", element.bytes);
        }
        let flags = fields.take(8).and_then(|_| fields.u32()).unwrap_or(0);
        if !is_readable(flags) {
            left_out.extend(self.after_flags(start).unreadable(flags, None));
        }
        Ok(is_readable(flags).then_some(bytes))
    }

    /// Reads on from a variable's flags. Text and single values are not meant as channels.
    fn unreadable(&mut self, flags: u32, path: Option<String>) -> Option<LeftOut> {
        // An object has no dimensions before its name, and its class after its system of types.
        let is_array = flags & 0xFF == OBJECT_CLASS || self.next_integers().ok()?.iter().any(|&length| length > 1);
        let mut next_name = || self.next_list().ok().map(|bytes| name(&bytes));
        let own_name = next_name();
        let cause = match flags & 0xFF {
            OBJECT_CLASS => arrays::is_object(&next_name().and_then(|_| next_name()).unwrap_or_default()),
            CELL_CLASS => "it is a cell array; save plain arrays or a struct".into(),
            _ => NOT_REAL.into(),
        };
        (is_array && flags & 0xFF != TEXT_CLASS).then_some(LeftOut::new(path.or(own_name)?, cause))
    }

    fn unpack(&self, element: Element, bytes: u64, in_memory: bool) -> Reading<Self> {
        // Reading past the end is what makes the decoder compare the checksum.
        let stream = self.inflate(element).take(bytes + 8);
        let store = Store::unpack(stream, if in_memory { bytes + 8 } else { 0 }).or_else(damaged)?;
        Ok(Self { end: store.size(), store, big_endian: self.big_endian, offset: 0 })
    }
}

fn damaged<T>(cause: io::Error) -> Reading<T> {
    fault!("a compressed variable cannot be unpacked: {cause}")
}

fn is_readable(flags: u32) -> bool {
    flags & 0xFF == STRUCT_CLASS || (NUMERIC_CLASSES.contains(&(flags & 0xFF)) && flags & COMPLEX_OR_LOGICAL == 0)
}

fn name(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// MATLAB stores an array in the smallest type that holds its values.
fn number(kind: u32, big_endian: bool) -> Option<Number> {
    let (kind, bytes) = match kind {
        1..=6 => (if kind % 2 == 1 { Kind::Signed } else { Kind::Unsigned }, 1 << ((kind - 1) / 2)),
        7 => (Kind::Float, 4),
        9 => (Kind::Float, 8),
        12 => (Kind::Signed, 8),
        13 => (Kind::Unsigned, 8),
        _ => return None,
    };
    Number::new(kind, bytes, big_endian)
}

impl Scope {
    /// A field comes with its path. A variable has its own name.
    fn add(&mut self, parent: &Elements, element: Element, path: Option<String>, depth: usize) -> Reading<()> {
        if element.kind != MATRIX || element.bytes == 0 || depth > DEEPEST {
            return Ok(());
        }
        let mut parts = parent.within(element);
        let flags = parts.next_integers()?.first().copied().unwrap_or(0);
        if !is_readable(flags) {
            self.left_out.extend(parts.unreadable(flags, path));
            return Ok(());
        }
        let shape: Vec<u64> = parts.next_integers()?.into_iter().map(u64::from).collect();
        let own_name = name(&parts.next_list()?);
        let path = path.unwrap_or(own_name);
        if flags & 0xFF == STRUCT_CLASS {
            return self.add_structs(
                parts,
                &path,
                shape.iter().fold(1, |count, &length| length.saturating_mul(count)),
                depth,
            );
        }
        // MATLAB keeps the insides of its objects in a variable with no name.
        let Some(axes) = Axes::of(&shape, false)?.filter(|axes| axes.numbers() > 0 && !path.is_empty()) else {
            let cause = if shape.contains(&0) { NO_SAMPLES } else { TOO_MANY_AXES };
            self.left_out.extend((!path.is_empty()).then(|| LeftOut::new(path, cause)));
            return Ok(());
        };
        let data = parts.next()?;
        let Some(number) = number(data.kind, parts.big_endian) else {
            fault!("the variable {path} has the unknown type {}", data.kind)
        };
        if axes.rows() == 1 {
            let value = number.first(&parts.store.bytes(data.offset, data.bytes.min(8))?);
            self.rate = std::mem::take(&mut self.rate).or(StatedRate::of(
                path.rsplit('.').next().unwrap_or_default(),
                value,
                None,
            ));
        } else {
            let stored = Stored::array(parts.store, data.offset, data.bytes, number, &axes)?;
            self.variables.push(Variable { origin: Origin::Matlab, ..Variable::new(Some(&path), None, &axes, stored) });
        }
        Ok(())
    }

    /// The members of an array of structs are `path.0`, `path.1` and so on.
    fn add_structs(&mut self, mut parts: Elements, path: &str, count: u64, depth: usize) -> Reading<()> {
        let width = parts.next_integers()?.first().map_or(1, |&width| width.max(1) as usize);
        let fields: Vec<_> = parts.next_list()?.chunks(width).map(name).collect();
        for index in (0..count).take_while(|_| !fields.is_empty()) {
            let mut scope = Self::default();
            for field in &fields {
                let (element, path) = (
                    parts.next()?,
                    if count == 1 { format!("{path}.{field}") } else { format!("{path}.{index}.{field}") },
                );
                scope.add(&parts, element, Some(path), depth + 1)?;
            }
            self.rate = std::mem::take(&mut self.rate).or(scope.rate.settle(&mut scope.variables));
            self.variables.append(&mut scope.variables);
            self.left_out.append(&mut scope.left_out);
        }
        Ok(())
    }
}
