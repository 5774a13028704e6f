//! Walks a TDMS file's segments, and finds each channel's properties and the places of its samples.
//!
//! A segment describes only what differs from the one before. Its data is a row of equal chunks.

use std::collections::HashMap;

use crate::read::bytes::Fields;
use crate::read::number::{Kind, LABVIEW_EPOCH, Number};
use crate::read::store::Store;
use crate::read::stored::{Column, Extent, MOST_CHANNELS};
use crate::read::{Fault, Reading, fault};

const LEAD_IN: u64 = 28;
const HAS_METADATA: u32 = 1 << 1;
const NEW_OBJECT_LIST: u32 = 1 << 2;
const INTERLEAVED: u32 = 1 << 5;
const BIG_ENDIAN: u32 = 1 << 6;

const NO_DATA: u32 = u32::MAX;
const SAME_AS_BEFORE: u32 = 0;
const DAQMX: u32 = 0x1269;
const DAQMX_DIGITAL: [u32; 2] = [0x126A, 0x1369];
const STRING: u32 = 0x20;
const TIME: u32 = 0x44;

pub enum Property {
    Number(f64),
    Text(String),
    /// In nanoseconds since 1970, if it lies after that.
    Time(Option<i64>),
    Other,
}

pub type Properties = HashMap<String, Property>;

impl Property {
    pub fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

#[derive(Default)]
pub struct Object {
    pub path: String,
    pub properties: Properties,
    /// One for each DAQmx scaler, with its number; otherwise one.
    pub columns: Vec<(Option<u32>, Column)>,
    layout: Option<Layout>,
    has_data: bool,
    listed: bool,
}

/// What an object has in each chunk.
enum Layout {
    /// `kind` is the format's number for the type.
    Plain {
        kind: u32,
        values: u64,
        bytes: u64,
    },
    Daqmx {
        values: u64,
        scalers: Vec<Scaler>,
        widths: Vec<u32>,
    },
}

struct Scaler {
    kind: u32,
    buffer: usize,
    offset: u64,
    scale: u32,
}

#[derive(Default)]
struct Index {
    objects: Vec<Object>,
    by_path: HashMap<String, usize>,
    /// The objects of the current segment, in the order of their data.
    list: Vec<usize>,
}

pub fn read(store: &Store) -> Reading<Vec<Object>> {
    let (mut index, mut offset) = (Index::default(), 0);
    while offset < store.size() {
        offset = index
            .segment(store, offset)
            .map_err(|cause| Fault(format!("the segment at byte {offset}: {}", cause.0)))?;
    }
    Ok(index.objects)
}

fn number(kind: u32, big_endian: bool) -> Option<Number> {
    let (kind, bytes) = match kind {
        1..=4 => (Kind::Signed, 1 << (kind - 1)),
        5..=8 => (Kind::Unsigned, 1 << (kind - 5)),
        9 | 0x19 => (Kind::Float, 4),
        10 | 0x1A => (Kind::Float, 8),
        TIME => (Kind::LabviewTime, 16),
        _ => return None,
    };
    Number::new(kind, bytes, big_endian)
}

fn size_of_kind(kind: u32) -> Reading<u64> {
    match kind {
        0x21 => Ok(1),
        0x08_000C => Ok(8),
        11 | 0x1B | 0x10_000D => Ok(16),
        _ => number(kind, false)
            .map(|number| number.bytes as u64)
            .ok_or_else(|| Fault(format!("the type {kind:#x} is unknown"))),
    }
}

fn text(fields: &mut Fields) -> Reading<String> {
    let length = fields.u32()? as usize;
    Ok(String::from_utf8_lossy(fields.take(length)?).into_owned())
}

fn property(fields: &mut Fields) -> Reading<Property> {
    Ok(match fields.u32()? {
        STRING => Property::Text(text(fields)?),
        TIME => {
            // Seconds, with 64 bits of fraction.
            let since_1970 = fields.i128()?.checked_sub(LABVIEW_EPOCH << 64).filter(|time| (0..1 << 96).contains(time));
            Property::Time(since_1970.map(|time| (((time >> 16) * 1_000_000_000 + (1 << 47)) >> 48) as i64))
        }
        kind => {
            let bytes = fields.take(size_of_kind(kind)? as usize)?;
            number(kind, fields.big_endian)
                .and_then(|number| number.first(bytes))
                .map_or(Property::Other, Property::Number)
        }
    })
}

impl Layout {
    fn read(header: u32, fields: &mut Fields) -> Reading<Self> {
        let (kind, _dimensions, values) = (fields.u32()?, fields.u32()?, fields.u64()?);
        let digital = DAQMX_DIGITAL.contains(&header);
        if header != DAQMX && !digital {
            let bytes = if kind == STRING { fields.u64()? } else { values.saturating_mul(size_of_kind(kind)?) };
            return Ok(Self::Plain { kind, values, bytes });
        }
        let mut scalers = Vec::new();
        for _ in 0..fields.u32()? {
            let (kind, buffer, offset) = (fields.u32()?, fields.u32()? as usize, fields.u32()?.into());
            let scale = fields.take(if digital { 1 } else { 4 }).and_then(|_| fields.u32())?;
            // DAQmx numbers its types in its own way.
            let kind = [5, 1, 6, 2, 7, 3, 8, 4, 9, 10].get(kind as usize).copied().unwrap_or(TIME);
            scalers.extend((!digital).then_some(Scaler { kind, buffer, offset, scale }));
        }
        let widths = (0..fields.u32()?).map(|_| fields.u32()).collect::<Reading<Vec<_>>>()?;
        let fits = |scaler: &Scaler| {
            widths
                .get(scaler.buffer)
                .is_some_and(|&width| scaler.offset + size_of_kind(scaler.kind).unwrap_or(0) <= width.into())
        };
        if !scalers.iter().all(fits) {
            fault!("a DAQmx scaler lies outside its buffer");
        }
        Ok(Self::Daqmx { values, scalers, widths })
    }
}

impl Index {
    /// Returns where the next segment starts.
    fn segment(&mut self, store: &Store, offset: u64) -> Reading<u64> {
        let lead_in = store.bytes(offset, LEAD_IN)?;
        let mut fields = Fields::new(&lead_in, false);
        if fields.take(4)? != b"TDSm" {
            fault!("it is no TDMS segment");
        }
        let contents = fields.u32()?;
        fields.big_endian = contents & BIG_ENDIAN != 0;
        let (_version, length, metadata_length) = (fields.u32()?, fields.u64()?, fields.u64()?);
        if length == u64::MAX {
            fault!("it is cut short: its writer did not finish it");
        }
        store.check(offset + LEAD_IN, length)?;
        let Some(data_length) = length.checked_sub(metadata_length) else {
            fault!("its metadata is longer than itself")
        };
        if contents & HAS_METADATA != 0 {
            if contents & NEW_OBJECT_LIST != 0 {
                self.list.drain(..).for_each(|index| self.objects[index].listed = false);
            }
            self.metadata(Fields::new(&store.bytes(offset + LEAD_IN, metadata_length)?, fields.big_endian))?;
        }
        if data_length > 0 {
            self.data(offset + LEAD_IN + metadata_length, data_length, contents)?;
        }
        Ok(offset + LEAD_IN + length)
    }

    fn metadata(&mut self, mut fields: Fields) -> Reading<()> {
        for _ in 0..fields.u32()? {
            let index = *self.by_path.entry(text(&mut fields)?).or_insert_with_key(|path| {
                self.objects.push(Object { path: path.clone(), ..Object::default() });
                self.objects.len() - 1
            });
            if index as u64 >= MOST_CHANNELS {
                fault!("it is over the limit of {MOST_CHANNELS} channels");
            }
            let object = &mut self.objects[index];
            if !std::mem::replace(&mut object.listed, true) {
                self.list.push(index);
            }
            let header = fields.u32()?;
            object.has_data = header != NO_DATA;
            if header != NO_DATA && header != SAME_AS_BEFORE {
                object.layout = Some(Layout::read(header, &mut fields)?);
            }
            for _ in 0..fields.u32()? {
                object.properties.insert(text(&mut fields)?, property(&mut fields)?);
            }
        }
        Ok(())
    }

    fn data(&mut self, offset: u64, length: u64, contents: u32) -> Reading<()> {
        let layouts = self
            .list
            .iter()
            .filter(|&&index| self.objects[index].has_data)
            .filter_map(|&index| Some((index, self.objects[index].layout.as_ref()?)));
        let (mut places, mut chunk_bytes) = (Vec::new(), 0_u64);
        // Of each DAQmx buffer, or of the one that interleaved channels share: the rows and their bytes.
        let mut buffers: Vec<(u64, u64)> = Vec::new();
        for (index, layout) in layouts {
            match *layout {
                Layout::Plain { kind, values, .. } if contents & INTERLEAVED != 0 && kind != STRING => {
                    buffers.resize(buffers.len().max(1), (values, 0));
                    places.push((index, None, kind, Some(0), buffers[0].1, buffers[0].0));
                    buffers[0].1 += size_of_kind(kind)?;
                }
                Layout::Plain { kind, values, bytes } => {
                    places.push((index, None, kind, None, chunk_bytes, values));
                    chunk_bytes = chunk_bytes.saturating_add(bytes);
                }
                Layout::Daqmx { values, ref scalers, ref widths } => {
                    buffers.resize(buffers.len().max(widths.len()), (0, 0));
                    buffers.iter_mut().zip(widths).for_each(|(buffer, &width)| buffer.1 = buffer.1.max(width.into()));
                    for scaler in scalers {
                        buffers[scaler.buffer].0 = buffers[scaler.buffer].0.max(values);
                        places.push((
                            index,
                            Some(scaler.scale),
                            scaler.kind,
                            Some(scaler.buffer),
                            scaler.offset,
                            values,
                        ));
                    }
                }
            }
        }
        let mut starts = Vec::new();
        for (rows, width) in &buffers {
            starts.push(chunk_bytes);
            chunk_bytes = chunk_bytes.saturating_add(rows.saturating_mul(*width));
        }
        // Rows of one buffer follow each other evenly, so a writer may stop after any of them.
        let even_rows = matches!(buffers[..], [(rows, width)] if rows > 0 && width > 0 && starts[0] == 0 && length.is_multiple_of(width));
        if !even_rows && !length.is_multiple_of(chunk_bytes) {
            fault!(
                "it is cut short or damaged: its {length} bytes of data are no whole number of chunks of {chunk_bytes}"
            );
        }
        for (index, scale, kind, buffer, within, values) in places.into_iter().filter(|place| place.5 > 0) {
            let Some(number) = number(kind, contents & BIG_ENDIAN != 0) else { continue };
            let (start, stride) = buffer.map_or((0, number.bytes as u64), |buffer| (starts[buffer], buffers[buffer].1));
            let (rows, chunks) = if even_rows { (length / stride, 1) } else { (values, length / chunk_bytes) };
            let extent = Extent {
                first_row: 0,
                offset: offset + start + within,
                rows,
                stride,
                chunks,
                chunk_stride: chunk_bytes,
            };
            self.objects[index].extend(scale, number, extent)?;
        }
        Ok(())
    }
}

impl Object {
    fn extend(&mut self, scale: Option<u32>, number: Number, extent: Extent) -> Reading<()> {
        let at = self.columns.iter().position(|column| column.0 == scale).unwrap_or(self.columns.len());
        if at == self.columns.len() {
            self.columns.push((scale, Column { number, extents: Vec::new() }));
        }
        let column = &mut self.columns[at].1;
        if column.number != number {
            fault!("the channel {} changes its type", self.path);
        }
        column.extents.push(Extent { first_row: column.rows(), ..extent });
        Ok(())
    }
}
