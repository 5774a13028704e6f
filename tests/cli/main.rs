//! The command, as users run it.

#[path = "../common/mod.rs"]
mod common;

mod commands;
mod folders;
mod formats;
mod labels;
mod learning;
mod monitoring;
mod stored;
mod text;
mod windows;
