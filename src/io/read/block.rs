use std::ops::Range;

use arrow_buffer::ScalarBuffer;

use crate::compute::Window;

/// Consecutive samples of one channel. Clones and slices share the memory.
#[derive(Clone, Debug)]
pub enum Samples {
    F32(ScalarBuffer<f32>),
    F64(ScalarBuffer<f64>),
}

impl Samples {
    pub fn len(&self) -> usize {
        match self {
            Self::F32(samples) => samples.len(),
            Self::F64(samples) => samples.len(),
        }
    }

    pub fn window(&self, rows: Range<usize>) -> Window<'_> {
        match self {
            Self::F32(samples) => Window::F32(&samples[rows]),
            Self::F64(samples) => Window::F64(&samples[rows]),
        }
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        match self {
            Self::F32(samples) => Self::F32(samples.slice(rows.start, rows.len())),
            Self::F64(samples) => Self::F64(samples.slice(rows.start, rows.len())),
        }
    }

    pub fn to_f64(&self) -> Vec<f64> {
        let mut values = Vec::new();
        self.append_to(&mut values);
        values
    }

    pub fn append_to(&self, out: &mut Vec<f64>) {
        match self {
            Self::F32(samples) => out.extend(samples.iter().map(|&sample| f64::from(sample))),
            Self::F64(samples) => out.extend_from_slice(samples),
        }
    }

    /// Single precision only if all parts are.
    pub fn concat<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let single = |part: &'a Self| if let Self::F32(samples) = part { Some(&samples[..]) } else { None };
        if let Some(singles) = parts.clone().map(single).collect::<Option<Vec<_>>>() {
            return singles.concat().into();
        }
        let mut joined = Vec::with_capacity(parts.clone().map(Self::len).sum());
        parts.for_each(|part| part.append_to(&mut joined));
        joined.into()
    }
}

impl From<Vec<f32>> for Samples {
    fn from(samples: Vec<f32>) -> Self {
        Self::F32(samples.into())
    }
}

impl From<Vec<f64>> for Samples {
    fn from(samples: Vec<f64>) -> Self {
        Self::F64(samples.into())
    }
}

/// When a block's rows were sampled, in nanoseconds from the recording's epoch.
#[derive(Clone, Debug)]
pub enum Times {
    /// They follow the rows before at the recording's rate.
    Following,
    /// They start then, and follow each other at the recording's rate.
    From(i64),
    Each(ScalarBuffer<i64>),
}

/// Consecutive rows of a recording. A missing sample is NaN.
#[derive(Clone, Debug)]
pub struct Block {
    pub columns: Vec<Samples>,
    pub times: Times,
}

impl Block {
    pub fn rows(&self) -> usize {
        self.columns[0].len()
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let times = match &self.times {
            Times::Each(times) => Times::Each(times.slice(rows.start, rows.len())),
            Times::From(start) if rows.start == 0 => Times::From(*start),
            _ => Times::Following,
        };
        Self { columns: self.columns.iter().map(|column| column.slice(rows.clone())).collect(), times }
    }

    /// Joins blocks with no break between them.
    pub fn concat(blocks: &[Self]) -> Self {
        if let [only] = blocks {
            return only.clone();
        }
        let column = |index| Samples::concat(blocks.iter().map(move |block: &Self| &block.columns[index]));
        let stamps =
            blocks.iter().map(|block| if let Times::Each(times) = &block.times { Some(&times[..]) } else { None });
        let times = stamps
            .collect::<Option<Vec<_>>>()
            .map_or(blocks[0].times.clone(), |each| Times::Each(each.concat().into()));
        Self { columns: (0..blocks[0].columns.len()).map(column).collect(), times }
    }
}
