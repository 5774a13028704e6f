//! Times single models on one core for `learning.py` and `monitoring.py`, and prints JSON.
//!
//!     cargo run --release --example fits -- TABLE                 classifiers, on a table with a column `label`
//!     cargo run --release --example fits -- TABLE NAME=VALUE...   boosting, on a table with a column `target`

use spanwise::timing::{Sample, time_boosting, time_kernels};
use spanwise::{Data, Device, Run};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (data, params) = (Data::file(arguments.next().ok_or("give a table")?), Vec::from_iter(arguments));
    let run = Run { device: Device::Cpu, threads: Some(1), ..Run::default() };
    if params.is_empty() {
        println!("{}", serde_json::to_string(&time_kernels(Sample::Table(&data), &run)?)?);
    } else {
        let [seconds, rmse] = time_boosting(&data, &params, &run)?;
        println!("{}", serde_json::json!({ "seconds": seconds, "rmse": rmse }));
    }
    Ok(())
}
