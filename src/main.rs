//! The `spanwise` command.

use std::process::ExitCode;

/// It reuses freed blocks of samples, where the system's allocator hands them back and faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Mesa's layer for choosing a screen's GPU prints errors on machines that have no screen.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    spanwise::cli::run(std::env::args_os()).into()
}
