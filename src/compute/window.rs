/// The samples of one window of one channel.
#[derive(Clone, Copy, Debug)]
pub enum Window<'a> {
    /// Single precision.
    F32(&'a [f32]),
    /// Double precision.
    F64(&'a [f64]),
}

impl Window<'_> {
    pub(crate) fn len(self) -> usize {
        match self {
            Self::F32(samples) => samples.len(),
            Self::F64(samples) => samples.len(),
        }
    }

    pub(crate) fn slice(self, range: std::ops::Range<usize>) -> Self {
        match self {
            Self::F32(samples) => Self::F32(&samples[range]),
            Self::F64(samples) => Self::F64(&samples[range]),
        }
    }

    pub(crate) fn at(self, index: usize) -> f64 {
        match self {
            Self::F32(samples) => samples[index].into(),
            Self::F64(samples) => samples[index],
        }
    }
}

impl<'a> From<&'a [f32]> for Window<'a> {
    fn from(samples: &'a [f32]) -> Self {
        Self::F32(samples)
    }
}

impl<'a> From<&'a [f64]> for Window<'a> {
    fn from(samples: &'a [f64]) -> Self {
        Self::F64(samples)
    }
}

/// What a look at a window's samples found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Quality {
    /// How many samples are NaN, infinite or beyond ±1e300. With any, every feature is undefined.
    pub missing_samples: usize,
    /// All samples are equal.
    pub constant: bool,
    /// Samples pile up at the highest or the lowest value, as when a sensor saturates.
    pub clipped: bool,
}
