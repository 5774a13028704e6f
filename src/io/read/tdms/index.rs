//! Walks a TDMS file's segments, and finds each channel's properties and the places of its samples.
//!
//! A segment describes only what differs from the one before. Its data is a row of equal chunks.

use std::collections::HashMap;

use crate::io::read::axes::MOST_CHANNELS;
use crate::io::read::bytes::Fields;
use crate::io::read::number::{Kind, LABVIEW_EPOCH, Number};
use crate::io::read::store::Store;
use crate::io::read::stored::{Column, Extent};
use crate::io::read::{Fault, Reading, fault};

const TAG: &[u8] = b"TDSm";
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
    /// What keeps this channel alone from being read.
    pub fault: Option<Fault>,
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
    is_damaged: bool,
}

/// With whether a part of the file is blank or cut short.
pub fn read(store: &Store) -> Reading<(Vec<Object>, bool)> {
    let (mut index, mut offset) = (Index::default(), 0);
    while offset < store.size() {
        offset = index
            .segment(store, offset)
            .map_err(|cause| Fault(cause.0.at(format_args!("the segment at byte {offset}"))))?;
    }
    Ok((index.objects, index.is_damaged))
}

/// Where the next segment starts, after a stretch that is none.
fn next_segment(store: &Store, mut offset: u64) -> Reading<u64> {
    const SEARCH_BYTES: u64 = 1 << 16;
    while offset < store.size() {
        if let Some(at) = memchr::memmem::find(&store.up_to(offset, SEARCH_BYTES + 3)?, TAG) {
            return Ok(offset + at as u64);
        }
        offset += SEARCH_BYTES;
    }
    Ok(store.size())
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
            .ok_or_else(|| Fault::new(format!("the type {kind:#x} is unknown"))),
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
        let lead_in = store.up_to(offset, LEAD_IN)?;
        let Some(rest) = lead_in.strip_prefix(TAG).filter(|_| lead_in.len() as u64 == LEAD_IN) else {
            let next = next_segment(store, offset + 1)?;
            // Other bytes before a later segment may be the rest of one whose length is wrong.
            if offset == 0 || (next < store.size() && lead_in.iter().any(|&byte| byte != lead_in[0])) {
                fault!("it is not a TDMS segment");
            }
            self.is_damaged = true;
            return Ok(next);
        };
        let mut fields = Fields::new(rest, false);
        let contents = fields.u32()?;
        fields.big_endian = contents & BIG_ENDIAN != 0;
        let (_version, stated_length, metadata_length) = (fields.u32()?, fields.u64()?, fields.u64()?);
        // A writer fills in the length last.
        let length = stated_length.min(store.size() - offset - LEAD_IN);
        let is_cut = length < stated_length;
        self.is_damaged |= is_cut;
        if is_cut && length < metadata_length {
            return if offset == 0 { fault!("it is cut short before its first sample") } else { Ok(store.size()) };
        }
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
            self.data(offset + LEAD_IN + metadata_length, data_length, contents, is_cut)?;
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

    fn data(&mut self, offset: u64, length: u64, contents: u32, is_cut: bool) -> Reading<()> {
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
        let Some((chunks, rest)) = length.checked_div(chunk_bytes).zip(length.checked_rem(chunk_bytes)) else {
            fault!("it has {length} bytes of data that belong to no channel")
        };
        let has_text = places.iter().any(|place| place.2 == STRING);
        // A writer that ends in order gives each channel its share of a shorter last chunk.
        let share = |count: u64| (u128::from(count) * u128::from(rest) / u128::from(chunk_bytes)) as u64;
        let is_shared = !is_cut && buffers.is_empty();
        let is_exact = |count: u64| (u128::from(count) * u128::from(rest)).is_multiple_of(chunk_bytes.into());
        if is_shared && rest > 0 && (has_text || !places.iter().all(|place| is_exact(place.5))) {
            fault!("it is damaged: its {length} bytes of data are not a whole number of chunks of {chunk_bytes}");
        }
        for (index, scale, kind, buffer, within, values) in places.into_iter().filter(|place| place.5 > 0) {
            let Some(number) = number(kind, contents & BIG_ENDIAN != 0) else { continue };
            let (start, stride) = buffer.map_or((0, number.bytes as u64), |buffer| (starts[buffer], buffers[buffer].1));
            let whole = Extent {
                first_row: 0,
                offset: offset.saturating_add(start).saturating_add(within),
                rows: values,
                stride,
                chunks,
                chunk_stride: chunk_bytes,
            };
            let (last_start, rows) = match is_shared {
                true => (share(within), share(values)),
                false => (
                    start.saturating_add(within),
                    values.min(rest.saturating_sub(if buffer.is_some() { start } else { within }) / stride),
                ),
            };
            let last =
                Extent { offset: (offset + chunks * chunk_bytes).saturating_add(last_start), rows, chunks: 1, ..whole };
            // The rows of a lone buffer follow each other evenly, and are read in long runs.
            let is_even = buffer.is_some() && values.checked_mul(stride) == Some(chunk_bytes);
            let extents = if is_even {
                [Extent { rows: length / stride, chunks: 1, ..whole }, Extent { rows: 0, ..last }]
            } else {
                [whole, last]
            };
            extents
                .into_iter()
                .filter(|extent| extent.rows * extent.chunks > 0)
                .for_each(|extent| self.objects[index].extend(scale, number, extent));
        }
        Ok(())
    }
}

impl Object {
    fn extend(&mut self, scale: Option<u32>, number: Number, extent: Extent) {
        let at = self.columns.iter().position(|column| column.0 == scale).unwrap_or(self.columns.len());
        if at == self.columns.len() {
            self.columns.push((scale, Column { number, extents: Vec::new() }));
        }
        let column = &mut self.columns[at].1;
        if column.number != number {
            self.fault = Some(Fault::new("it changes its type within the file"));
        }
        column.extents.push(Extent { first_row: column.rows(), ..extent });
    }
}
