//! HDF5, and MATLAB's version 7.3 files, which are HDF5 with each array's axes reversed.

mod chunked;

use std::collections::HashMap;
use std::path::Path;

use hdf5_pure::{AttrValue, DType, Dataset, Datatype, DatatypeByteOrder, File, Group, Layout, Object};

use super::arrays::{self, StatedRate, Variable};
use super::calendar::{self, DateOrder};
use super::columns::TimeScale;
use super::number::{Kind, Number};
use super::store::Store;
use super::stored::{Axes, Stored};
use super::{Conventions, Reading, Recording, fault};
use chunked::Chunked;

/// Links can form cycles, so the walk is bounded.
const DEEPEST: usize = 32;
const MOST_OBJECTS: usize = 1 << 17;

type Attributes = HashMap<String, AttrValue>;

struct Walk {
    store: Store,
    matlab: bool,
    visited: usize,
    variables: Vec<Variable>,
}

pub fn open(path: &Path, conventions: &Conventions) -> Reading<Vec<Recording>> {
    let store = Store::open(path)?;
    let mut walk = Walk { matlab: store.up_to(0, 6)? == b"MATLAB", store, visited: 0, variables: Vec::new() };
    walk.group(&File::open_streaming(path)?.root(), "", 0)?;
    arrays::recordings(walk.variables, conventions)
}

fn child(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") }
}

/// Sorted, so that the first match does not depend on a hash.
fn sorted(attributes: &Attributes) -> Vec<(String, &AttrValue)> {
    let mut all: Vec<_> = attributes.iter().map(|(name, value)| (name.trim().to_lowercase(), value)).collect();
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all
}

fn scalar(value: &AttrValue) -> Option<f64> {
    let integer = || value.to_i64s()?.first().map(|&integer| integer as f64);
    value.to_f64s().and_then(|floats| floats.first().copied()).or_else(integer)
}

fn stated_rate(attributes: &Attributes) -> StatedRate {
    sorted(attributes)
        .iter()
        .fold(StatedRate::default(), |rate, (name, value)| rate.or(StatedRate::of(name, scalar(value))))
}

fn stated_start(attributes: &Attributes) -> Option<i64> {
    let (_, value) =
        sorted(attributes).into_iter().find(|(name, _)| ["start_time", "starttime", "t0"].contains(&name.as_str()))?;
    let number = || scalar(value).map(|value| (TimeScale::of("", None, value), value)).filter(|(scale, _)| scale.dated);
    value
        .as_str()
        .and_then(|text| calendar::date_time(text.as_bytes(), DateOrder::Ymd))
        .or_else(|| number().and_then(|(scale, value)| scale.convert(value)))
}

fn matlab_class(attributes: &Attributes) -> Option<&str> {
    attributes.get("MATLAB_class")?.as_str()
}

impl Walk {
    /// Returns its rate if it holds only settings, which then apply to the arrays beside it.
    fn group(&mut self, group: &Group, path: &str, depth: usize) -> Reading<StatedRate> {
        let (attributes, first) = (group.attrs()?, self.variables.len());
        if depth > DEEPEST || attributes.contains_key("MATLAB_sparse") {
            return Ok(StatedRate::default());
        }
        let mut rate = stated_rate(&attributes);
        let (mut datasets, mut groups) = (group.datasets()?, group.groups()?);
        datasets.sort();
        groups.sort();
        for name in &datasets {
            rate = rate.or(self.dataset(group.dataset(name)?, path, name, depth)?);
        }
        for name in groups.iter().filter(|name| !name.starts_with('#')) {
            self.count()?;
            rate = rate.or(self.group(&group.group(name)?, &child(path, name), depth + 1)?);
        }
        let start = stated_start(&attributes);
        self.variables[first..].iter_mut().for_each(|variable| variable.start = variable.start.or(start));
        Ok(rate.settle(&mut self.variables[first..]))
    }

    fn count(&mut self) -> Reading<()> {
        self.visited += 1;
        if self.visited > MOST_OBJECTS {
            fault!("it is over the limit of {MOST_OBJECTS} groups and data sets");
        }
        Ok(())
    }

    /// Returns the rate, if it is a scalar that states one.
    fn dataset(&mut self, dataset: Dataset, parent: &str, name: &str, depth: usize) -> Reading<StatedRate> {
        self.count()?;
        let (attributes, shape, path) = (dataset.attrs()?, dataset.shape()?, child(parent, name));
        let class = matlab_class(&attributes);
        // A field of an array of structs is a list of references with no class. A cell is one with a class.
        if self.matlab && class.is_none() && depth < DEEPEST && dataset.dtype()? == DType::ObjectReference {
            for (index, object) in dataset.dereference()?.into_iter().enumerate() {
                let member = child(parent, &index.to_string());
                match object {
                    Object::Dataset(dataset) => self.dataset(*dataset, &member, name, depth + 1)?,
                    Object::Group(group) => self.group(&group, &child(&member, name), depth + 1)?,
                    _ => StatedRate::default(),
                };
            }
        }
        let is_numeric =
            class.is_none_or(|class| ["double", "single", "int", "uint"].iter().any(|start| class.starts_with(start)));
        let Some(number) =
            number(&dataset.datatype()?).filter(|_| is_numeric && !attributes.contains_key("MATLAB_empty"))
        else {
            return Ok(StatedRate::default());
        };
        let Some(mut axes) = Axes::of(&shape)?.filter(|axes| axes.channels > 0) else {
            return Ok(StatedRate::default());
        };
        if axes.rows == 1 {
            return Ok(StatedRate::of(name, dataset.read_f64()?.first().copied()));
        }
        if self.matlab && shape == [axes.rows; 2] {
            axes.along = 1;
        }
        let unit = sorted(&attributes)
            .into_iter()
            .find(|(name, _)| name == "unit" || name == "units")
            .and_then(|(_, unit)| unit.as_str());
        let variable = match dataset.layout()? {
            Layout::Contiguous { address: Some(offset), size } => {
                let stored =
                    Stored::array(self.store.clone(), offset, size, number, axes, axes.interleaved(&shape, true))?;
                Variable::new(Some(&path), unit, axes.rows, axes.channels, stored)
            }
            _ => {
                let chunk = dataset.chunk_shape()?.unwrap_or(shape.clone());
                // Chunks that were never written take no room, but no compression beats this.
                if axes.rows.saturating_mul(axes.channels as u64) / 2000 > self.store.size() {
                    fault!(
                        "the data set {path} claims {} by {} numbers, far more than the file holds",
                        axes.rows,
                        axes.channels
                    );
                }
                Variable::new(
                    Some(&path),
                    unit,
                    axes.rows,
                    axes.channels,
                    Chunked::new(dataset, shape, &chunk, axes, number),
                )
            }
        };
        let mut variable = [Variable { start: stated_start(&attributes), ..variable }];
        stated_rate(&attributes).settle(&mut variable);
        self.variables.extend(variable);
        Ok(StatedRate::default())
    }
}

fn number(datatype: &Datatype) -> Option<Number> {
    let (kind, size, order) = match datatype {
        Datatype::FloatingPoint(float) => (Kind::Float, float.size(), float.byte_order()),
        Datatype::FixedPoint(integer) if integer.layout().signed() => {
            (Kind::Signed, integer.size(), integer.byte_order())
        }
        Datatype::FixedPoint(integer) => (Kind::Unsigned, integer.size(), integer.byte_order()),
        _ => return None,
    };
    Number::new(kind, size.get() as usize, order == DatatypeByteOrder::BigEndian).filter(|_| size.is_power_of_two())
}
