//! The command, as users run it.

#[path = "../common/mod.rs"]
mod common;

mod alarms;
mod archive_life;
mod channels;
mod check;
mod clocks;
mod commands;
mod completion;
mod filters;
mod folders;
mod formats;
mod headers;
mod identity;
mod labels;
mod learning;
mod modes;
mod monitoring;
mod nights;
mod outputs;
mod regression;
mod spectra;
mod stored;
mod text;
mod windows;
mod zones;
