//! The feature table: its columns, its metadata, and how it is written.

pub mod atomic;
mod axis;
mod builder;
mod column;
pub mod columns;
mod csv;
mod float_lists;
mod key;
mod metadata;
pub mod stamp;
mod writer;

pub use axis::Axis;
pub use builder::{Builder, Row};
pub use column::{ColumnName, Pair};
pub use csv::unescape;
pub use key::{Flags, Key, microseconds};
pub use metadata::{Metadata, TableSettings, WindowShape};
pub use writer::{Writer, has_extension, part_paths, write_table};
