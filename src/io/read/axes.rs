//! Which way an array lies.

use super::{Reading, fault};

/// Far more than any logger has.
pub const MOST_CHANNELS: u64 = 1 << 16;
/// An axis this long holds samples rather than channels, even if there are more slices than that.
const FEWEST_SAMPLES: u64 = 256;

/// Samples run along the longest axis, and along the first of equals. Of two further axes, the one that changes
/// most slowly in the file counts slices, which are recordings of the same channels.
#[derive(Clone)]
pub struct Axes {
    pub shape: Vec<u64>,
    last_fastest: bool,
    /// The axes of the samples, the channels and the slices.
    pub along: usize,
    pub across: Option<usize>,
    pub between: Option<usize>,
}

impl Axes {
    /// `None` for more than three axes that are longer than one.
    pub fn of(shape: &[u64], last_fastest: bool) -> Reading<Option<Self>> {
        let shape = if shape.is_empty() { vec![1] } else { shape.to_vec() };
        let longest = |axes: &[usize]| axes.iter().copied().max_by_key(|&axis| (shape[axis], std::cmp::Reverse(axis)));
        let mut long: Vec<_> = (0..shape.len()).filter(|&axis| shape[axis] != 1).collect();
        if !last_fastest {
            long.reverse();
        }
        let within_slice =
            longest(long.get(1..).unwrap_or_default()).filter(|&axis| long.len() == 3 && shape[axis] >= FEWEST_SAMPLES);
        let along = within_slice.or(longest(&long)).unwrap_or(0);
        long.retain(|&axis| axis != along);
        let (across, between) = (long.pop(), long.pop());
        let axes = Self { shape, last_fastest, along, across, between };
        match across.map(|axis| axes.shape[axis]) {
            _ if !long.is_empty() => Ok(None),
            Some(channels) if channels > MOST_CHANNELS => {
                fault!("{channels} channels are over the limit of {MOST_CHANNELS}")
            }
            _ => Ok(Some(axes)),
        }
    }

    pub fn vector(rows: u64) -> Self {
        Self { shape: vec![rows], last_fastest: true, along: 0, across: None, between: None }
    }

    /// Each row's channels lie together.
    pub fn interleaved(rows: u64, channels: usize) -> Self {
        Self { shape: vec![rows, channels as u64], across: Some(1), ..Self::vector(rows) }
    }

    /// Swaps the samples and the channels.
    pub fn transpose(&mut self) {
        self.across.iter_mut().for_each(|across| std::mem::swap(across, &mut self.along));
    }

    pub fn rows(&self) -> u64 {
        self.shape[self.along]
    }

    pub fn channels(&self) -> usize {
        self.across.map_or(1, |axis| self.shape[axis] as usize)
    }

    pub fn slices(&self) -> u64 {
        self.between.map_or(1, |axis| self.shape[axis])
    }

    pub fn numbers(&self) -> u64 {
        self.shape.iter().copied().fold(1, u64::saturating_mul)
    }

    /// In numbers, from one index along an axis to the next.
    pub fn stride(&self, axis: usize) -> u64 {
        let faster = if self.last_fastest { &self.shape[axis + 1..] } else { &self.shape[..axis] };
        faster.iter().copied().fold(1, u64::saturating_mul)
    }
}
