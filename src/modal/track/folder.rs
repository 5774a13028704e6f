//! Reads the shapes back from a folder that `track` wrote.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::DataType;

use super::input::{column, list, number};
use crate::io::read::{Reading, contain_panics, fault};
use crate::{Data, Error, Result};

pub struct TrackFolder {
    path: PathBuf,
    /// The order of the entries of each shape.
    pub channels: Vec<String>,
}

fn read(path: &Path, names: &[&str], mut take: impl FnMut(RecordBatch) -> Reading<()>) -> Result<()> {
    let mut checked = |batch: RecordBatch| match names.iter().find(|name| batch.column_by_name(name).is_none()) {
        Some(name) => fault!("it has no column `{name}`"),
        None => take(batch),
    };
    contain_panics(|| Data::file(path).for_each_batch(names, &mut checked))
        .map(drop)
        .map_err(|fault| Error::input(path, fault.0))
}

impl TrackFolder {
    /// `None` for any other table.
    pub fn open(data: &Data) -> Result<Option<Self>> {
        if data.tracked_frequencies().is_none() {
            return Ok(None);
        }
        let mut channels = Vec::new();
        read(&data.path.join("tracks.parquet"), &["channels"], |batch| {
            if let Some(names) = list(&batch, "channels", DataType::Utf8)?.iter().flatten().next() {
                channels = names.as_string::<i32>().iter().map(|name| name.unwrap_or_default().into()).collect();
            }
            Ok(())
        })?;
        Ok(Some(Self { path: data.path.clone(), channels }))
    }

    /// For each of the `rows`, the real shapes of these `modes` at these `channels`, one mode after another. NaN is what
    /// was not measured, and a row with none of the modes is empty.
    pub fn shapes(&self, modes: &[String], channels: &[String], rows: &[usize]) -> Result<Vec<Box<[f32]>>> {
        let modes: HashMap<_, _> = modes.iter().map(String::as_str).zip(0_usize..).collect();
        let places = Vec::from_iter(channels.iter().map(|name| self.channels.iter().position(|own| own == name)));
        let mut shapes = vec![Box::<[f32]>::default(); rows.len()];
        read(&self.path.join("shapes.parquet"), &["row", "mode", "shape_real"], |batch| {
            let (numbers, names) = (column(&batch, "row", &DataType::Int64)?, column(&batch, "mode", &DataType::Utf8)?);
            let lists = list(&batch, "shape_real", DataType::Float64)?;
            let keys = numbers.as_primitive::<Int64Type>().iter().zip(names.as_string::<i32>());
            for ((row, name), ends) in keys.zip(lists.value_offsets().windows(2)) {
                let shapes = row.and_then(|row| shapes.get_mut(usize::try_from(row).ok()?));
                let Some(shapes) = shapes.filter(|_| (ends[1] - ends[0]) as usize == self.channels.len()) else {
                    fault!("it does not belong to the other tables in its folder");
                };
                let Some(mode) = name.and_then(|name| modes.get(name)) else { continue };
                if shapes.is_empty() {
                    *shapes = vec![f32::NAN; modes.len() * channels.len()].into();
                }
                for (entry, place) in shapes[mode * channels.len()..].iter_mut().zip(&places) {
                    *entry = place.map_or(f32::NAN, |place| {
                        number(lists.values().as_primitive(), ends[0] as usize + place) as f32
                    });
                }
            }
            Ok(())
        })?;
        Ok(rows.iter().map(|&row| std::mem::take(&mut shapes[row])).collect())
    }
}
