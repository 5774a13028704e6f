bitflags::bitflags! {
    /// Pieces of work on a window's samples. Each fills its own part of the summary.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Stages: u32 {
        const MOMENTS = 1 << 0;
        const STEPS = 1 << 1;
        const PATH = 1 << 2;
        const CROSSINGS = 1 << 3;
        const TURNS = 1 << 4;
        const PEAKS = 1 << 5;
        const HISTOGRAM = 1 << 6;
        const RANKS = 1 << 7;
        /// Reads the middle ranks.
        const DEVIATION = 1 << 8;
        const STEP_MEDIAN = 1 << 9;
        const ABSOLUTE_STEP_MEDIAN = 1 << 10;
        const DISTINCT = 1 << 11;
        const LAGS = 1 << 12;
        /// Starts from the lag sums.
        const DECORRELATION = 1 << 13;
        const WHOLE_SHAPE = 1 << 14;
        const BAND_SHAPE = 1 << 15;
        const WELCH = 1 << 16;
        const HUMAN_RANGE = 1 << 17;
        const SUBBANDS = 1 << 18;
        const MEL = 1 << 19;
        const HEAD_MEL = 1 << 20;
        const SPECTROGRAM = 1 << 21;
        const STFT = 1 << 22;
        const RICKER = 1 << 23;
        const MORLET = 1 << 24;
/// Of pairs of channels. It has a kernel of its own.
const CROSS_SPECTRA = 1 << 25;
    }
}

impl Stages {
    /// The stages that read the transform of the whole window.
    pub const ON_SPECTRUM: Self = Self::WHOLE_SHAPE
        .union(Self::BAND_SHAPE)
        .union(Self::WELCH)
        .union(Self::HUMAN_RANGE)
        .union(Self::SUBBANDS)
        .union(Self::MEL)
        .union(Self::MORLET);

    /// The stages that look only inside the band.
    pub const IN_BAND: Self = Self::BAND_SHAPE
        .union(Self::SUBBANDS)
        .union(Self::MEL)
        .union(Self::STFT)
        .union(Self::MORLET)
        .union(Self::CROSS_SPECTRA);
}
