//! The header and the samples of one miniSEED record, of version 2 or 3.

use chrono::NaiveDate;

use super::steim;
use crate::io::read::bytes::Fields;
use crate::io::read::calendar::{SECOND, midnight};
use crate::io::read::number::{Kind, Number};
use crate::io::read::{Reading, fault};

/// Enough for any header with its blockettes or its name.
pub const HEADER_BYTES: usize = 512;
const TEXT: u8 = 0;
const STEIM_1: u8 = 10;
const STEIM_2: u8 = 11;

#[derive(Clone, Copy)]
pub struct Record {
    /// In the file.
    pub offset: u64,
    pub length: u32,
    data_offset: u32,
    pub samples: u32,
    encoding: u8,
    big_endian: bool,
    is_version_3: bool,
}

pub struct Header<'a> {
    pub record: Record,
    /// The same for every record of a channel.
    pub identifier: &'a [u8],
    pub rate: f64,
    /// In nanoseconds since 1970.
    pub start: i64,
}

fn date(year: u16, day: u16, [hour, minute, second]: [u8; 3]) -> Reading<i64> {
    match NaiveDate::from_yo_opt(year.into(), day.into()).and_then(midnight) {
        Some(date) => Ok(date + ((i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second)) * SECOND),
        None => fault!("day {day} of {year} is not a date"),
    }
}

/// Whether the first bytes are as a record's are.
pub fn could_start(bytes: &[u8]) -> bool {
    let is_number = |digits: &[u8]| digits.iter().all(|byte| byte.is_ascii_digit() || b" \0".contains(byte));
    match bytes {
        [b'M', b'S', 3, ..] => true,
        [_, _, _, _, _, _, b'D' | b'R' | b'Q' | b'M', b' ' | 0, ..] => is_number(&bytes[..6]),
        _ => false,
    }
}

impl<'a> Header<'a> {
    /// `bytes` are the first of the record at `offset`, and [`could_start`] one.
    pub fn read(bytes: &'a [u8], offset: u64) -> Reading<Self> {
        let header = match bytes {
            [b'M', b'S', 3, ..] => Self::version_3(bytes, offset)?,
            _ => Self::version_2(bytes, offset)?,
        };
        let Record { length, data_offset, samples, encoding, .. } = header.record;
        let room = u64::from(length.saturating_sub(data_offset));
        // Steim packs at most seven samples into four bytes.
        let fits = header.record.number().map_or(2 * room, |number| room / number.bytes as u64);
        if encoding != TEXT && u64::from(samples) > fits {
            fault!("it claims {samples} samples, more than its {room} bytes can hold");
        }
        Ok(header)
    }

    /// `network.station.location.channel`
    pub fn name(&self) -> String {
        if !self.record.is_version_3 {
            return [10..12, 0..5, 5..7, 7..10]
                .map(|code| String::from_utf8_lossy(&self.identifier[code]).trim().to_owned())
                .join(".");
        }
        let identifier = String::from_utf8_lossy(self.identifier);
        match identifier.strip_prefix("FDSN:").map(|codes| codes.split('_').collect::<Vec<_>>()) {
            Some(codes) if codes.len() == 6 => format!("{}.{}", codes[..3].join("."), codes[3..].concat()),
            _ => identifier.into_owned(),
        }
    }

    /// Logs and other text have no rate.
    pub fn is_signal(&self) -> bool {
        self.record.samples > 0 && self.record.encoding != TEXT && self.rate > 0.0 && self.rate.is_finite()
    }

    fn version_3(bytes: &'a [u8], offset: u64) -> Reading<Self> {
        let mut fields = Fields::new(&bytes[3..], false);
        let (_flags, nanoseconds, year, day) = (fields.u8()?, fields.u32()?, fields.u16()?, fields.u16()?);
        let start = date(year, day, [fields.u8()?, fields.u8()?, fields.u8()?])? + i64::from(nanoseconds);
        let (encoding, rate, samples) = (fields.u8()?, f64::from_bits(fields.u64()?), fields.u32()?);
        let (_checksum, _publication, name_length) = (fields.u32()?, fields.u8()?, fields.u8()?);
        let (data_offset, data_length) = (40 + u32::from(name_length) + u32::from(fields.u16()?), fields.u32()?);
        let identifier = fields.take(name_length.into())?;
        let (length, big_endian) = (data_offset.saturating_add(data_length), matches!(encoding, STEIM_1 | STEIM_2));
        let record = Record { offset, length, data_offset, samples, encoding, big_endian, is_version_3: true };
        // A negative rate is a period.
        Ok(Self { record, identifier, rate: if rate < 0.0 { -1.0 / rate } else { rate }, start })
    }

    fn version_2(bytes: &'a [u8], offset: u64) -> Reading<Self> {
        let mut fields = Fields::new(&bytes[7..], true);
        let identifier = &fields.take(13)?[1..];
        // Only the date shows the header's byte order.
        let mut date_fields = Fields::new(fields.rest, true);
        fields.big_endian = (1900..=2100).contains(&date_fields.u16()?) && (1..=366).contains(&date_fields.u16()?);
        let mut start = date(fields.u16()?, fields.u16()?, [fields.u8()?, fields.u8()?, fields.u8()?])?;
        start += 100_000 * i64::from(fields.u8().and_then(|_| fields.u16())?);
        let samples = fields.u16()?.into();
        let part = |value: u16| if (value as i16) < 0 { -1.0 / f64::from(value as i16) } else { f64::from(value) };
        let mut rate = part(fields.u16()?) * part(fields.u16()?.max(1));
        let (correction_applied, correction) = (fields.take(4)?[0] & 2 != 0, fields.u32()? as i32);
        start += if correction_applied { 0 } else { 100_000 * i64::from(correction) };
        let (data_offset, mut next) = (fields.u16()?.into(), usize::from(fields.u16()?));

        let mut record = None;
        while let Some(blockette) = bytes.get(next..).filter(|blockette| next > 0 && blockette.len() >= 8) {
            let mut fields = Fields::new(blockette, fields.big_endian);
            let (kind, following) = (fields.u16()?, usize::from(fields.u16()?));
            match (kind, fields.rest) {
                (100, _) => rate = f32::from_bits(fields.u32()?).into(),
                (1000, &[encoding, order, power @ 6..=24, ..]) => {
                    record = Some(Record {
                        offset,
                        length: 1 << power,
                        data_offset,
                        samples,
                        encoding,
                        big_endian: order == 1,
                        is_version_3: false,
                    });
                }
                (1001, &[_, microseconds, ..]) => start += 1000 * i64::from(microseconds as i8),
                _ => {}
            }
            next = if following > next { following } else { 0 };
        }
        let Some(record) = record else { fault!("it has no blockette 1000, which gives its length") };
        Ok(Self { record, identifier, rate, start })
    }
}

impl Record {
    fn number(&self) -> Option<Number> {
        let (kind, bytes) = match self.encoding {
            1 => (Kind::Signed, 2),
            3 => (Kind::Signed, 4),
            4 => (Kind::Float, 4),
            5 => (Kind::Float, 8),
            _ => return None,
        };
        Number::new(kind, bytes, self.big_endian)
    }

    /// `bytes` are the whole record's.
    pub fn decode(&self, bytes: &[u8], out: &mut [f64]) -> Reading<()> {
        if self.is_version_3
            && [&bytes[..28], &[0; 4], &bytes[32..]].into_iter().fold(0, crc32c::crc32c_append).to_le_bytes()
                != bytes[28..32]
        {
            fault!("its checksum is wrong");
        }
        let data = &bytes[self.data_offset as usize..];
        if let Some(number) = self.number() {
            number.decode(data, number.bytes, out);
            return Ok(());
        }
        match self.encoding {
            STEIM_1 | STEIM_2 => steim::decode(data, self.encoding == STEIM_2, self.big_endian, out),
            other => fault!("its encoding {other} is not one that spanwise reads"),
        }
    }
}
