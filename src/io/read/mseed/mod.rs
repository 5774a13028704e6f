//! miniSEED 2 and 3, and the data records of full SEED: each channel's records are put in order, and joined wherever
//! they follow each other in time.

mod record;
mod steim;

use std::collections::{HashMap, VecDeque};

use rayon::prelude::*;

use super::arrays::rows_in;
use super::store::Store;
use super::{Block, Blocks, Channel, Fault, Opened, Reading, Recording, Times, fault};
use record::{HEADER_BYTES, Header, Record};

/// Bytes read at a time.
const PIECE_BYTES: u64 = 1 << 17;

struct Trace {
    store: Store,
    rate: f64,
    /// Each with its start.
    records: VecDeque<(Record, i64)>,
}

/// Whether a data record or a volume's header starts here.
pub fn is_start(bytes: &[u8]) -> bool {
    is_control_header(bytes) || record::could_start(bytes) && Header::read(bytes, 0).is_ok()
}

/// Full SEED describes its volume and its stations in text before the data.
fn is_control_header(bytes: &[u8]) -> bool {
    matches!(bytes.split_at_checked(6), Some((number, [b'V', b' ', b'0', b'1' | b'0', ..])) if number.iter().all(u8::is_ascii_digit))
}

pub fn open(store: Store) -> Reading<Opened> {
    let (mut traces, mut places) = (Vec::<(String, Trace)>::new(), HashMap::<Vec<u8>, Vec<usize>>::new());
    let (mut offset, mut piece, mut piece_start) = (0, Vec::new(), 0);
    let (mut opened, mut first_fault, is_volume) = (Opened::default(), None, is_control_header(&store.up_to(0, 16)?));
    let mut has_filler = false;
    while offset < store.size() {
        let piece_end = piece_start + piece.len() as u64;
        if offset + HEADER_BYTES as u64 > piece_end && (piece_end < store.size()) || offset >= piece_end {
            (piece, piece_start) = (store.up_to(offset, PIECE_BYTES)?, offset);
        }
        let bytes = &piece[(offset - piece_start) as usize..];
        let header = record::could_start(bytes).then(|| Header::read(bytes, offset));
        let whole = header
            .map(|header| header.and_then(|header| store.check(offset, header.record.length.into()).map(|()| header)));
        let header = match whole {
            Some(Ok(header)) => header,
            // Blank blocks, torn records and a volume's text end where the next record starts.
            other => {
                first_fault = first_fault.or(other.and_then(Result::err).map(at(offset)));
                has_filler |= !(is_volume && traces.is_empty());
                offset += 1;
                continue;
            }
        };
        offset += u64::from(header.record.length);
        if header.is_signal() {
            let has_rate = |place: &&usize| (header.rate / traces[**place].1.rate - 1.0).abs() <= 1e-3;
            let known = places.get(header.identifier).and_then(|places| places.iter().find(has_rate)).copied();
            let place = known.unwrap_or_else(|| {
                let (own, mut name) = (places.entry(header.identifier.to_vec()).or_default(), header.name());
                if !own.is_empty() {
                    opened.notes.push(format!(
                        "the rate of `{name}` changes; its samples at {0} Hz are the channel `{name}@{0}Hz`",
                        header.rate as f32
                    ));
                    name = format!("{name}@{}Hz", header.rate as f32);
                }
                own.push(traces.len());
                traces.push((name, Trace { store: store.clone(), rate: header.rate, records: VecDeque::new() }));
                traces.len() - 1
            });
            traces[place].1.records.push_back((header.record, header.start));
        }
        if traces.len() as u64 > super::axes::MOST_CHANNELS {
            fault!("it is over the limit of {} channels", super::axes::MOST_CHANNELS);
        }
    }
    match first_fault {
        Some(fault) if traces.is_empty() => return Err(fault),
        None if traces.is_empty() && is_volume => {
            fault!("it is a SEED volume that describes stations, with no samples")
        }
        None if traces.is_empty() && has_filler => fault!("it is not a miniSEED file"),
        _ => {}
    }
    for (name, mut trace) in traces {
        has_filler |= trace.drop_torn_end();
        opened.recordings.extend(trace.recording(name));
    }
    opened.notes.extend(has_filler.then(|| "some of it is blank or cut short, and its whole records were read".into()));
    Ok(opened)
}

fn at(offset: u64) -> impl Fn(Fault) -> Fault {
    move |cause| Fault(cause.0.at(format_args!("the record at byte {offset}")))
}

impl Trace {
    /// A power cut may leave the last record with its header and without its samples.
    fn drop_torn_end(&mut self) -> bool {
        let has_others = self.records.len() > 1;
        let is_torn = |(record, _): &mut (Record, i64)| {
            let decode = |bytes: &[u8]| {
                bytes.ends_with(&[0; 8]) && record.decode(bytes, &mut vec![0.0; record.samples as usize]).is_err()
            };
            has_others && self.store.with_bytes(record.offset, record.length as usize, decode).unwrap_or(true)
        };
        self.records.pop_back_if(is_torn).is_some()
    }

    fn recording(self, name: String) -> Option<Recording> {
        let mut records = Vec::from(self.records);
        records.sort_by_key(|(_, start)| *start);
        // A logger sends a record again if it is not sure that it arrived.
        let bytes = |record: &Record| self.store.bytes(record.offset + 8, u64::from(record.length) - 8).ok();
        records.dedup_by(|a, b| a.1 == b.1 && bytes(&a.0) == bytes(&b.0));
        let (length, rate) = (records.iter().map(|(record, _)| u64::from(record.samples)).sum(), Some(self.rate));
        let blocks = Box::new(Self { records: records.into(), ..self });
        (length > 0).then(|| Recording {
            channels: vec![Channel::new(name, None)],
            rate,
            stamped: false,
            epoch: Some(0),
            utc: true,
            length,
            note: None,
            blocks,
        })
    }
}

impl Blocks for Trace {
    /// A block goes on while its records start where its own count of samples says. Whether the next one follows
    /// within half a sample is then judged from there, so that a drifting clock does not add up to a break.
    fn next(&mut self, _: &[usize], bytes: usize) -> Reading<Option<Block>> {
        let Some((first, start)) = self.records.pop_front() else { return Ok(None) };
        let (mut records, mut rows) = (vec![first], first.samples as usize);
        let follows =
            |time: i64, rows: usize| (time.saturating_sub(start) as f64 * 1e-9 * self.rate - rows as f64).abs() < 0.05;
        while let Some((record, _)) =
            self.records.pop_front_if(|(_, time)| follows(*time, rows) && rows < rows_in(bytes, 1))
        {
            rows += record.samples as usize;
            records.push(record);
        }
        let mut samples = vec![0.0; rows];
        let mut rest = &mut samples[..];
        let nearby = records.chunk_by(|a, b| a.offset < b.offset && a.offset / PIECE_BYTES == b.offset / PIECE_BYTES);
        let tasks: Vec<_> = nearby
            .filter_map(|records| {
                Some((records, rest.split_off_mut(..records.iter().map(|r| r.samples as usize).sum())?))
            })
            .collect();
        tasks.into_par_iter().try_for_each(|(records, mut out)| {
            let (start, last) = (records[0].offset, records[records.len() - 1]);
            self.store.with_bytes(start, (last.offset - start) as usize + last.length as usize, |bytes| {
                records.iter().try_for_each(|record| {
                    let own = out.split_off_mut(..record.samples as usize).unwrap_or_default();
                    record
                        .decode(&bytes[(record.offset - start) as usize..][..record.length as usize], own)
                        .map_err(at(record.offset))
                })
            })?
        })?;
        Ok(Some(Block { columns: vec![samples.into()], times: Times::From(start) }))
    }
}
