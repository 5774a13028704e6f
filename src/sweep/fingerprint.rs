//! Digests of a recording's stamps, channels and samples, taken while it is read.
//!
//! A channel's digest is a sum over its samples, so it does not depend on how they fall into blocks or threads.
//! Everything here is part of the stored format.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use crate::compute::Window;
use crate::io::read::Samples;
use crate::io::table::stamp::{Content, Start, digest};
use crate::signal::{Piece, duration};

const SAMPLES_FOR_A_THREAD: usize = 1 << 17;

/// For the digest of the first samples of each known recording, the lengths that such recordings have.
pub type KnownLengths = HashMap<u64, BTreeSet<u64>>;

/// Of a whole file.
#[derive(Default)]
pub struct Fingerprint {
    pub content: Content,
    /// The digests of its starts that are as long as a known recording.
    pub prefixes: HashSet<u64>,
    /// The dates of each unbroken stretch, widened by half a sample.
    pub stretches: Vec<[i64; 2]>,
}

/// Follows one group of channels.
pub struct Digester<'a> {
    known: &'a KnownLengths,
    rate: f64,
    epoch: Option<i64>,
    /// For each channel: a digest of its name, the sum over its samples, and the last of them alone.
    channels: Vec<[u64; 3]>,
    rows: u64,
    /// Of the first sample: its time, and the digest up to it.
    first: (i64, u64),
    last_time: i64,
    breaks: u64,
}

/// Formats differ in how finely they keep a time.
fn microseconds(time: i64) -> u64 {
    crate::io::table::microseconds(time) as u64
}

fn combine(numbers: &[u64]) -> u64 {
    numbers.iter().fold(0, |seed, number| digest(seed, &number.to_le_bytes()))
}

/// The same for a value in either precision, for both zeros, and for every NaN.
#[inline(always)]
fn bits(value: f64) -> u64 {
    if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() }
}

/// Multiplies 32 bits by 32, which every vector unit does at full speed.
#[inline(always)]
fn sum_of_terms<S: Simd, T: Copy + Into<f64>>(_: S, samples: &[T], first_row: u64) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    let mix = |word: u64| ((word & 0xFFFF_FFFF) * (word >> 32)).wrapping_add(word.rotate_left(32));
    let (mut sum, mut key) = (0_u64, first_row.wrapping_mul(GOLDEN_RATIO));
    for &sample in samples {
        key = key.wrapping_add(GOLDEN_RATIO);
        sum = sum.wrapping_add(mix(mix(bits(sample.into()) ^ key)));
    }
    sum
}

fn sum_of(column: &Samples, rows: Range<usize>, first_row: u64) -> u64 {
    if rows.len() > SAMPLES_FOR_A_THREAD {
        let half = rows.len() / 2;
        let (earlier, later) = rayon::join(
            || sum_of(column, rows.start..rows.start + half, first_row),
            || sum_of(column, rows.start + half..rows.end, first_row + half as u64),
        );
        return earlier.wrapping_add(later);
    }
    dispatch!(Level::new(), simd => match column.window(rows) {
        Window::F32(samples) => sum_of_terms(simd, samples, first_row),
        Window::F64(samples) => sum_of_terms(simd, samples, first_row),
    })
}

impl<'a> Digester<'a> {
    pub fn new(channels: &[String], rate: f64, epoch: Option<i64>, known: &'a KnownLengths) -> Self {
        let channels = channels.iter().map(|name| [digest(0, name.as_bytes()), 0, 0]).collect();
        Self { known, rate, epoch, channels, rows: 0, first: (0, 0), last_time: 0, breaks: 0 }
    }

    /// Of the rows so far, perhaps without the last. The order of the channels plays no part.
    fn digest(&self, without_last: bool) -> u64 {
        let channel =
            |&[name, sum, last]: &[u64; 3]| combine(&[name, sum.wrapping_sub(if without_last { last } else { 0 })]);
        let channels = self.channels.iter().map(channel).fold(0, u64::wrapping_add);
        combine(&[
            self.epoch.is_some().into(),
            microseconds(self.first.0),
            self.rows - u64::from(without_last),
            channels,
        ])
    }

    fn add(&mut self, columns: &[Samples], rows: Range<usize>) {
        let (first_row, count) = (self.rows, rows.len());
        let add = |([_, sum, last], column): (&mut [u64; 3], _)| {
            *sum = sum.wrapping_add(sum_of(column, rows.clone(), first_row));
            *last = sum_of(column, rows.end - 1..rows.end, first_row + count as u64 - 1);
        };
        if count * columns.len() > SAMPLES_FOR_A_THREAD {
            self.channels.par_iter_mut().zip(columns).for_each(add);
        } else {
            self.channels.iter_mut().zip(columns).for_each(add);
        }
        self.rows += count as u64;
    }

    pub fn push(&mut self, piece: &Piece, file: &mut Fingerprint) {
        let [start, end] = piece.span.map(|time| time.saturating_add(self.epoch.unwrap_or(0)));
        let (before, columns) = (self.rows, &piece.block.columns);
        if before == 0 {
            self.first.0 = start;
            self.add(columns, 0..1);
            self.first.1 = self.digest(false);
        }
        let total = before + piece.block.rows() as u64;
        let known = self.known.get(&self.first.1).into_iter().flat_map(|lengths| lengths.range(before + 1..=total));
        for (length, is_known) in known.map(|&length| (length, true)).chain([(total, false)]) {
            if length > self.rows {
                self.add(columns, (self.rows - before) as usize..(length - before) as usize);
            }
            file.prefixes.extend(is_known.then(|| self.digest(true)));
        }
        self.last_time = end;
        if piece.step_before.is_some() {
            self.breaks = combine(&[self.breaks, before, microseconds(start)]);
        }
        if self.epoch.is_some() {
            let (dates, slack) = (file.content.dates.unwrap_or([start, end]), duration(0.5, self.rate).max(1000));
            file.content.dates = Some([dates[0].min(start), dates[1].max(end)]);
            match file.stretches.last_mut().filter(|_| before > 0 && piece.step_before.is_none()) {
                Some(stretch) => stretch[1] = end.saturating_add(slack),
                None => file.stretches.push([start.saturating_sub(slack), end.saturating_add(slack)]),
            }
        }
    }

    pub fn finish(self, file: &mut Fingerprint) {
        if self.rows > 0 {
            let whole = combine(&[self.digest(false), self.breaks, microseconds(self.last_time)]);
            file.content.digest = Some(file.content.digest.unwrap_or(0).wrapping_add(whole));
            file.content.starts.push(Start(self.first.1, self.rows, self.digest(true)));
        }
    }
}

/// Of one channel's window in a table. `start_time` is in microseconds.
pub fn row_digest(channel: &str, start_sample: i64, start_time: Option<i64>, values: impl Iterator<Item = f64>) -> u64 {
    let key = combine(&[digest(0, channel.as_bytes()), start_sample as u64, start_time.unwrap_or(i64::MIN) as u64]);
    digest(key, &Vec::from_iter(values.flat_map(|value| bits(value).to_le_bytes())))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::io::read::{Block, Times};

    fn fingerprint(samples: &[f32], block: usize, single: bool, known: &KnownLengths) -> Fingerprint {
        let (mut digester, mut file) = (Digester::new(&["x".into()], 1.0, None, known), Fingerprint::default());
        for (samples, first) in samples.chunks(block).zip((0..).step_by(block)) {
            let column: Samples = samples.to_vec().into();
            let columns = vec![if single { column } else { column.to_f64().into() }];
            let span = [first, first + samples.len() as i64 - 1].map(|row| row * 1_000_000_000);
            let block = Block { columns, times: Times::Following };
            digester.push(&Piece { block, first_row: first as u64, span, step_before: None }, &mut file);
        }
        digester.finish(&mut file);
        file
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        #[test]
        fn digests_follow_the_samples_and_nothing_else(
            levels in prop::collection::vec(-2..3i8, 3..300), blocks: [u8; 2], at: prop::sample::Index
        ) {
            let (mut samples, none) = (Vec::from_iter(levels.into_iter().map(f32::from)), KnownLengths::new());
            let ([a, b], at) = (blocks.map(|block| usize::from(block) + 1), at.index(samples.len() - 1));
            let whole = fingerprint(&samples, a, true, &none).content;
            prop_assert_eq!(&whole, &fingerprint(&samples, b, false, &none).content);

            let Start(first, length, start) = fingerprint(&samples[..=at], a, true, &none).content.starts[0];
            let known = KnownLengths::from([(first, BTreeSet::from([length]))]);
            prop_assert_eq!(fingerprint(&samples, b, true, &known).prefixes, HashSet::from([start]));

            let differ = samples[at] != samples[at + 1];
            samples.swap(at, at + 1);
            prop_assert_eq!(fingerprint(&samples, a, true, &none).content.digest != whole.digest, differ);
        }
    }
}
