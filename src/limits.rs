//! Work that cannot fit in memory is refused before it starts, since running out would end the process.

use crate::prose::{bytes, count};

/// A century of rows, one a minute, is half of this.
const MOST_ROWS: u64 = 100_000_000;
/// What an analysis takes for each row of its table, and the least that it takes for each value.
const BYTES_PER_ROW: u64 = 160;
pub const BYTES_PER_VALUE: u64 = 16;

/// Fails if a table of this size cannot be analysed.
pub fn check_table(rows: u64, values: u64, bytes_per_value: u64) -> Result<(), String> {
    if rows > MOST_ROWS {
        return Err(format!("it has {}, and the limit for a table is {}", count(rows, "row"), count(MOST_ROWS, "row")));
    }
    let needed = values.saturating_mul(bytes_per_value).saturating_add(rows * BYTES_PER_ROW);
    match shortfall(needed) {
        Some(limit) => Err(format!(
            "a table of {} and {} needs about {} of memory, over the limit of {} on this machine; give fewer rows or columns",
            count(rows, "row"),
            count(values, "value"),
            bytes(needed),
            bytes(limit)
        )),
        None => Ok(()),
    }
}

/// Fails if a reader's chunks need more than its share of `memory`.
pub fn check_chunks(needed: u64, memory: u64) -> Result<(), String> {
    if needed <= memory / 4 * 3 {
        return Ok(());
    }
    Err(format!(
        "its chunks need {} of memory to unpack, over the limit of {}; save it in smaller chunks, or give `extract` more ‹memory›",
        bytes(needed),
        bytes(memory / 4 * 3)
    ))
}

/// The memory that there is, if that is less than `needed`. Small needs are not worth asking the system.
fn shortfall(needed: u64) -> Option<u64> {
    (needed > 1 << 26).then(memory).filter(|&limit| needed > limit)
}

/// The least of the machine's memory, its control groups' (as Slurm and containers set them), and `ulimit`'s.
#[cfg(target_os = "linux")]
pub fn memory() -> u64 {
    use std::fs::read_to_string;
    use std::path::Path;

    use rustix::process::{Resource, getrlimit};

    let system = rustix::system::sysinfo();
    let machine = (system.totalram as u128 + system.totalswap as u128) * u128::from(system.mem_unit);
    // The allocator reserves more addresses than it fills.
    let of_process =
        [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current.map(|limit| limit / 5 * 3));
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = Path::new("/sys/fs/cgroup").join(groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or(""));
    let of_groups = own.ancestors().map(|group| read_to_string(group.join("memory.max")).ok()?.trim().parse().ok());
    of_groups.chain(of_process).flatten().fold(machine as u64, u64::min)
}

#[cfg(not(target_os = "linux"))]
pub fn memory() -> u64 {
    u64::MAX
}
