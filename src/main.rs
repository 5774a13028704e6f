//! The `spanwise` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    spanwise::cli::run(std::env::args_os()).into()
}
