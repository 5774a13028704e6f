use super::options::Common;
use super::{Done, console};
use crate::{Device, Result, adapters};

pub fn run(common: &Common) -> Result<Done> {
    let adapters = adapters();
    let auto = Device::Auto.choose(&adapters).map(|adapter| &adapter.name);
    let threads = crate::compute::thread_pool(common.threads)?.current_num_threads();
    let data =
        serde_json::json!({ "adapters": adapters, "threads": threads, "auto": auto.map_or("cpu", String::as_str) });
    console::answer(common, &data, || {
        let cpu = ["cpu".into(), console::count(threads, "thread"), String::new(), String::new(), String::new()];
        let gpus = adapters
            .iter()
            .map(|a| ["gpu".into(), a.name.clone(), a.kind.to_string(), a.backend.clone(), a.driver.clone()]);
        let choice = auto.map_or("the CPU: there is no real GPU".into(), |name| {
            format!("{name} for a long job if it proves faster at it, and otherwise the CPU")
        });
        format!("{}\n--device auto takes {choice}.", console::table(std::iter::once(cpu).chain(gpus)))
    });
    Ok(Done::Wholly)
}
