//! The kinds of file, how each is recognised, and the one way in to their readers.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use super::{
    Conventions, Input, Opened, Reading, Request, fault, hdf5, mat, mseed, npy, parquet, sac, tdms, text, uff, wav,
    wrapped, xlsx,
};
use crate::io::destination::{SIMULATED_TABLES, is_table_of_results};
use crate::{Error, Result};

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Delimited text, with Campbell's TOA5, LabVIEW's LVM and catman's export.
    Text,
    /// Apache Parquet.
    Parquet,
    /// One NumPy array.
    Npy,
    /// Several NumPy arrays.
    Npz,
    /// MATLAB, versions 5 to 7.3.
    Mat,
    /// HDF5.
    Hdf5,
    /// netCDF-4.
    NetCdf,
    /// National Instruments' TDMS.
    Tdms,
    /// miniSEED 2 and 3, and the data records of full SEED.
    MiniSeed,
    /// Binary files of the Seismic Analysis Code.
    Sac,
    /// Data sets 58 and 58b of the Universal File Format.
    Uff,
    /// Records of the PEER ground motion database.
    Peer,
    /// WAV and RF64.
    Wav,
    /// Excel workbooks.
    Xlsx,
    /// A ZIP archive, each member of which is a recording.
    Zip,
}

/// With its name and its extensions.
const FORMATS: [(Format, &str, &str); 15] = [
    (Format::Text, "text", "csv tsv lvm txt dat asc"),
    (Format::Parquet, "Parquet", "parquet pq"),
    (Format::Npy, "NPY", "npy"),
    (Format::Npz, "NPZ", "npz"),
    (Format::Mat, "MAT", "mat"),
    (Format::Hdf5, "HDF5", "h5 hdf5 hdf he5"),
    (Format::NetCdf, "netCDF", "nc nc4"),
    (Format::Tdms, "TDMS", "tdms"),
    (Format::MiniSeed, "miniSEED", "mseed mseed2 mseed3 miniseed msd ms seed"),
    (Format::Sac, "SAC", "sac"),
    (Format::Uff, "UFF", "uff unv uff58 uf"),
    (Format::Peer, "PEER", "at2 vt2 dt2"),
    (Format::Wav, "WAV", "wav wave"),
    (Format::Xlsx, "XLSX", "xlsx xlsm"),
    (Format::Zip, "ZIP", "zip"),
];

/// Extensions that say nothing of what a file holds.
const VAGUE_EXTENSIONS: [&str; 3] = ["txt", "dat", "asc"];
/// Enough of a file for any signature.
const HEAD_BYTES: usize = 1024;

impl FromStr for Format {
    type Err = Error;

    /// A name, or an extension.
    fn from_str(text: &str) -> Result<Self> {
        let by_name = FORMATS.iter().find(|format| format.1.eq_ignore_ascii_case(text)).map(|format| format.0);
        by_name.or_else(|| Self::with_extension(&text.trim_start_matches('.').to_lowercase())).ok_or_else(|| {
            let names = FORMATS.map(|format| format.1.to_lowercase()).join(", ");
            Error::Settings(format!("`{text}` is not a known format: choose from {names}"))
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Format {
    pub(crate) fn name(self) -> &'static str {
        FORMATS.iter().find(|format| format.0 == self).map_or("", |format| format.1)
    }

    fn with_extension(extension: &str) -> Option<Self> {
        FORMATS.iter().find(|format| format.2.split(' ').any(|known| known == extension)).map(|format| format.0)
    }

    /// As its name tells.
    pub(crate) fn of_name(path: &Path) -> Option<Self> {
        // Seismic archives end each name with the day of the year.
        if is_seismic_day(path) { Some(Self::MiniSeed) } else { Self::with_extension(&extension(path)) }
    }

    fn of_content(head: &[u8]) -> Option<Self> {
        Some(match head {
            [b'P', b'A', b'R', b'1', ..] => Self::Parquet,
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Self::Npy,
            [0x89, b'H', b'D', b'F', ..] => Self::Hdf5,
            [b'C', b'D', b'F', 1 | 2 | 5, ..] => Self::NetCdf,
            [b'T', b'D', b'S', b'm', ..] => Self::Tdms,
            [b'R', _, _, _, _, _, _, _, b'W', b'A', b'V', b'E', ..] => Self::Wav,
            _ if head.starts_with(b"MATLAB 5.0 MAT") || head.starts_with(b"MATLAB 7.3 MAT") => Self::Mat,
            _ if mseed::is_start(head) => Self::MiniSeed,
            _ if sac::byte_order(head).is_some() => Self::Sac,
            _ if uff::is_start(head) => Self::Uff,
            _ if wrapped::is_peer(head) => Self::Peer,
            _ => return None,
        })
    }

    /// What a file is read as: by a clear extension, by the user's choice, by its first bytes, or else as text.
    pub(crate) fn of(input: &Input, conventions: &Conventions) -> Self {
        let is_vague = VAGUE_EXTENSIONS.contains(&extension(input.name()).as_str());
        let by_name = Self::of_name(input.name()).filter(|_| !is_vague);
        by_name.or(conventions.format).or_else(|| Self::of_content(&input.head(HEAD_BYTES))).unwrap_or(Self::Text)
    }

    /// Whether a file that was found in a folder is meant as a recording, as opposed to a note or a result.
    pub(crate) fn is_recording(input: &Input, conventions: &Conventions) -> bool {
        let (extension, has_own_format) = (extension(input.name()), Self::of_name(input.name()).is_some());
        if is_simulated_table(input) {
            return false;
        }
        if has_own_format && !VAGUE_EXTENSIONS.contains(&extension.as_str()) {
            let could_be_own = ["parquet", "csv"].contains(&extension.as_str());
            return !(could_be_own && input.plain_file().is_some_and(is_table_of_results));
        }
        let head = input.head(HEAD_BYTES);
        match (Self::of_content(&head), conventions.format) {
            (Some(_), _) => true,
            (None, Some(Self::Npz | Self::Xlsx | Self::Zip)) if head.starts_with(b"PK") => true,
            (None, Some(format)) if format != Self::Text && !has_own_format => false,
            (None, _) => text::TextSource::open(input).map_or(has_own_format, |mut source| !source.is_prose()),
        }
    }

    pub(crate) fn open(self, input: &Input, request: &Request) -> Reading<Opened> {
        let input = input.clone();
        Opened::new(move |request| self.open_as_written(&input, request), request)
    }

    fn open_as_written(self, input: &Input, request: &Request) -> Reading<Opened> {
        let conventions = &request.conventions;
        match self {
            Self::Text => match Self::of_name(input.name()).is_none().then(|| proprietary(input)).flatten() {
                Some(cause) => fault!("{cause}"),
                None => text::open(input, conventions),
            },
            Self::Parquet => parquet::open(input.store()?, conventions),
            Self::Npy => npy::open(input.store()?, request),
            Self::Npz => npy::open_archive(input.store()?, request),
            Self::Mat => mat::open(input.store()?, request),
            Self::Hdf5 | Self::NetCdf => hdf5::open(input.store()?, request),
            Self::Tdms => tdms::open(input.store()?, request),
            Self::MiniSeed => mseed::open(input.store()?),
            Self::Sac => sac::open(input.store()?, request),
            Self::Uff => uff::open(input.store()?, request),
            Self::Peer => wrapped::open_peer(input.store()?),
            Self::Wav => wav::open(input.store()?, request),
            Self::Xlsx => xlsx::open(input.store()?, conventions),
            // Its members are files of their own, so an archive that comes here has none to give.
            Self::Zip if input.plain_file().is_none() => {
                fault!("it is a ZIP archive within another archive; unpack it")
            }
            Self::Zip => super::Archive::of_store(input.store()?)
                .members()
                .and_then(|_| fault!("it is a ZIP archive with no recording in it; a table has to be unpacked first")),
        }
    }
}

/// Why a logger's own binary format is not read, and the export that is.
pub fn proprietary(input: &Input) -> Option<&'static str> {
    const DEWESOFT: &str = "it is a Dewesoft data file; export it from DewesoftX as MATLAB, UFF or text";
    const ENDAQ: &str = "it is an enDAQ recording (IDE); export it from enDAQ Lab as CSV or MATLAB";
    const KINEMETRICS: &str =
        "it is a Kinemetrics event file (EVT); export it as miniSEED or SAC, for example with ObsPy";
    const CATMAN: &str =
        "it is a catman binary file; export it from catman as ASCII with channel information, or as MATLAB";
    match extension(input.name()).as_str() {
        "dxd" | "dxz" | "d7d" | "d7z" | "dsd" => Some(DEWESOFT),
        "ide" => Some(ENDAQ),
        "evt" => Some(KINEMETRICS),
        // catman starts with its version, from 5010 on.
        "bin" => matches!(input.head(2)[..], [0x92..=0xA0, 0x13]).then_some(CATMAN),
        _ => None,
    }
}

fn is_simulated_table(input: &Input) -> bool {
    let is_it =
        |&(name, start): &(&str, &str)| input.name().ends_with(name) && input.head(start.len()) == start.as_bytes();
    SIMULATED_TABLES.iter().any(is_it)
}

/// `NET.STA.LOC.CHA.D.2024.123`
fn is_seismic_day(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_number = |part: &str, digits| part.len() == digits && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<_> = name.trim_end_matches(".gz").split('.').collect();
    matches!(parts[..], [_, _, _, _, "D", year, day] if is_number(year, 4) && is_number(day, 3))
}

/// In lower case, and from before any `.gz`.
fn extension(path: &Path) -> String {
    let inner = if crate::io::table::has_extension(path, "gz") {
        Path::new(path.file_stem().unwrap_or_default())
    } else {
        path
    };
    inner.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
