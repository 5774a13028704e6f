//! miniSEED 2 and 3: each channel's records are joined wherever they follow each other in time.

mod record;
mod steim;

use std::collections::{HashMap, VecDeque};
use std::path::Path;

use rayon::prelude::*;

use super::arrays::rows_in;
use super::store::Store;
use super::{Block, Blocks, Channel, Conventions, Fault, Opened, Reading, Recording, Times, fault};
use record::{HEADER_BYTES, Header, Record};

/// Bytes read at a time.
const PIECE_BYTES: u64 = 1 << 17;

struct Trace {
    store: Store,
    rate: f64,
    /// Each with its start, unless that follows from the records before.
    records: VecDeque<(Record, Option<i64>)>,
    /// The latest start that was kept, and the samples since.
    anchor: (i64, u64),
    samples: u64,
}

pub fn open(path: &Path, _: &Conventions) -> Reading<Opened> {
    let store = Store::open(path)?;
    let (mut traces, mut places) = (Vec::<(String, Trace)>::new(), HashMap::new());
    let (mut offset, mut piece, mut piece_start) = (0, Vec::new(), 0);
    while offset < store.size() {
        let piece_end = piece_start + piece.len() as u64;
        if offset + HEADER_BYTES as u64 > piece_end && (piece_end < store.size()) {
            (piece, piece_start) = (store.up_to(offset, PIECE_BYTES)?, offset);
        }
        let header = Header::read(&piece[(offset - piece_start) as usize..], offset).map_err(at(offset))?;
        store.check(offset, header.record.length.into())?;
        offset += u64::from(header.record.length);
        if header.is_signal() {
            let place = places.get(header.identifier).copied().unwrap_or_else(|| {
                let trace = Trace {
                    store: store.clone(),
                    rate: header.rate,
                    records: VecDeque::new(),
                    anchor: (0, 0),
                    samples: 0,
                };
                traces.push((header.name(), trace));
                *places.entry(header.identifier.to_vec()).or_insert(traces.len() - 1)
            });
            traces[place].1.push(&header).map_err(at(header.record.offset))?;
        }
    }
    let recording = |(name, trace): (String, Trace)| {
        let (channels, rate, length) = (vec![Channel::new(name, None)], Some(trace.rate), trace.samples);
        Recording {
            channels,
            rate,
            stamped: false,
            epoch: Some(0),
            utc: true,
            length,
            note: None,
            blocks: Box::new(trace),
        }
    };
    Ok(Opened { recordings: traces.into_iter().map(recording).collect(), left_out: Vec::new() })
}

fn at(offset: u64) -> impl Fn(Fault) -> Fault {
    move |cause| Fault(format!("the record at byte {offset}: {}", cause.0))
}

impl Trace {
    fn push(&mut self, header: &Header) -> Reading<()> {
        if (header.rate / self.rate - 1.0).abs() > 1e-3 {
            fault!("the rate of {} changes from {} to {} Hz", header.name(), self.rate, header.rate);
        }
        let samples_late = header.start.saturating_sub(self.anchor.0) as f64 * 1e-9 * self.rate - self.anchor.1 as f64;
        let follows = self.samples > 0 && samples_late.abs() < 0.25;
        if !follows {
            self.anchor = (header.start, 0);
        }
        self.records.push_back((header.record, (!follows).then_some(header.start)));
        self.anchor.1 += u64::from(header.record.samples);
        self.samples += u64::from(header.record.samples);
        Ok(())
    }
}

impl Blocks for Trace {
    fn next(&mut self, _: &[usize], bytes: usize) -> Reading<Option<Block>> {
        let Some((first, start)) = self.records.pop_front() else { return Ok(None) };
        let (mut records, mut rows) = (vec![first], first.samples as usize);
        while let Some((record, _)) =
            self.records.pop_front_if(|(_, start)| start.is_none() && rows < rows_in(bytes, 1))
        {
            rows += record.samples as usize;
            records.push(record);
        }
        let mut samples = vec![0.0; rows];
        let mut rest = &mut samples[..];
        let nearby = records.chunk_by(|a, b| a.offset / PIECE_BYTES == b.offset / PIECE_BYTES);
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
        Ok(Some(Block { columns: vec![samples.into()], times: start.map_or(Times::Following, Times::From) }))
    }
}
