//! The files of a simulation: its recordings, a block at a time, and its tables.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, RecordBatch, TimestampMicrosecondArray};
use ndarray_npy::WritableElement;
use ndarray_npy::npy::header::{Header, Layout};

use super::beam::SPAN_METRES;
use super::response::{Response, sensor_place};
use super::{FileFormat, Simulation, Truth};
use crate::io::table::{Writer, atomic};
use crate::{Error, Result};

const BLOCK_SAMPLES: usize = 1 << 21;

/// `start` is in nanoseconds since 1970.
pub fn write(path: &Path, simulation: &Simulation, mut response: Response, start: i64) -> Result<()> {
    let (rows, block) = (simulation.rows(), (BLOCK_SAMPLES / simulation.sensors).max(1));
    let blocks = (0..rows).step_by(block).map(|first| (first, response.record(block.min(rows - first))));
    if simulation.format == FileFormat::Npy {
        let mut file = BufWriter::new(atomic::draft(path)?);
        let header = Header {
            type_descriptor: f32::type_descriptor(),
            layout: Layout::Standard,
            shape: vec![rows, simulation.sensors],
        };
        header.write(&mut file).map_err(|cause| Error::output(path, crate::Cause::of(cause)))?;
        for (_, columns) in blocks {
            let interleaved: Vec<f32> =
                (0..columns[0].len()).flat_map(|row| columns.iter().map(move |column| column[row])).collect();
            file.write_all(bytemuck::cast_slice(&interleaved)).map_err(|cause| Error::output(path, cause))?;
        }
        return atomic::publish(
            file.into_inner().map_err(|cause| Error::output(path, cause.into_error()))?,
            path,
            false,
        );
    }
    let mut batches = blocks.map(|(first, columns)| {
        let times = (first..first + columns[0].len())
            .map(|row| start / 1000 + (row as f64 * 1e6 / simulation.rate).round() as i64);
        let time = ("time".to_owned(), Arc::new(TimestampMicrosecondArray::from_iter_values(times)) as ArrayRef);
        let sensors = columns
            .into_iter()
            .enumerate()
            .map(|(sensor, column)| (simulation.channel(sensor), Arc::new(Float32Array::from(column)) as ArrayRef));
        RecordBatch::try_from_iter(std::iter::once(time).chain(sensors)).expect("the columns are equally long")
    });
    let first = batches.next().expect("a recording has rows");
    let mut writer = Writer::create(path, first.schema_ref())?;
    std::iter::once(first).chain(batches).try_for_each(|batch| writer.write(&batch))?;
    writer.finish(None, false)
}

/// The text of the table of sensors and of that of the weather.
pub fn tables(simulation: &Simulation, truths: &[Truth]) -> [String; 2] {
    let sensor = |sensor| {
        format!("{},{:.4},0,0,z\n", simulation.channel(sensor), SPAN_METRES * sensor_place(sensor, simulation.sensors))
    };
    let weather = |truth: &Truth| format!("{},{:.4}\n", truth.start, truth.temperature);
    [
        std::iter::once("channel,x,y,z,direction\n".into()).chain((0..simulation.sensors).map(sensor)).collect(),
        std::iter::once("time,temperature\n".into()).chain(truths.iter().map(weather)).collect(),
    ]
}
