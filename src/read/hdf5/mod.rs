//! HDF5, and MATLAB's version 7.3 files, which are HDF5 with each array's axes reversed.

mod chunked;

use std::collections::HashMap;
use std::path::Path;

use hdf5_pure::{AttrValue, DType, Dataset, Datatype, DatatypeByteOrder, File, Group, Layout, Object};

use super::arrays::{self, NO_SAMPLES, NOT_REAL, StatedRate, THREE_AXES, Variable};
use super::calendar::{self, DateOrder};
use super::columns::TimeScale;
use super::number::{Kind, Number};
use super::store::Store;
use super::stored::{Axes, Stored};
use super::{Conventions, LeftOut, Opened, Reading, fault};
use chunked::Chunked;

/// Links can form cycles, so the walk is bounded.
const DEEPEST: usize = 32;
const MOST_OBJECTS: usize = 1 << 17;

type Attributes = HashMap<String, AttrValue>;

struct Walk {
    store: Store,
    matlab: bool,
    memory: u64,
    visited: usize,
    variables: Vec<Variable>,
    left_out: Vec<LeftOut>,
}

pub fn open(path: &Path, conventions: &Conventions, memory: u64) -> Reading<Opened> {
    let store = Store::open(path)?;
    let mut walk = Walk {
        matlab: store.up_to(0, 6)? == b"MATLAB",
        store,
        memory,
        visited: 0,
        variables: Vec::new(),
        left_out: Vec::new(),
    };
    walk.group(&File::open_streaming(path)?.root(), "", 0)?;
    arrays::recordings(walk.variables, walk.left_out, conventions)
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

/// The date, and whether it is in UTC.
fn stated_start(attributes: &Attributes) -> Option<(i64, bool)> {
    let (_, value) =
        sorted(attributes).into_iter().find(|(name, _)| ["start_time", "starttime", "t0"].contains(&name.as_str()))?;
    let number = || scalar(value).map(|value| (TimeScale::of("", None, value), value)).filter(|(scale, _)| scale.dated);
    let date = |text: &[u8]| Some((calendar::date_time(text, DateOrder::Ymd)?, calendar::has_offset(text)));
    let unix_time = || number().and_then(|(scale, value)| Some((scale.convert(value)?, true)));
    value.as_str().and_then(|text| date(text.as_bytes())).or_else(unix_time)
}

/// For those that have none.
fn set_start(variables: &mut [Variable], attributes: &Attributes) {
    let Some((start, utc)) = stated_start(attributes) else { return };
    for variable in variables.iter_mut().filter(|variable| variable.start.is_none()) {
        (variable.start, variable.utc) = (Some(start), utc);
    }
}

fn matlab_class(attributes: &Attributes) -> Option<&str> {
    attributes.get("MATLAB_class")?.as_str()
}

impl Walk {
    /// Returns its rate if it holds only settings, which then apply to the arrays beside it.
    fn group(&mut self, group: &Group, path: &str, depth: usize) -> Reading<StatedRate> {
        let (attributes, first) = (group.attrs()?, self.variables.len());
        if depth > DEEPEST || attributes.contains_key("MATLAB_sparse") {
            self.left_out.push(LeftOut::new(path, "it is sparse, or nested too deeply"));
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
        set_start(&mut self.variables[first..], &attributes);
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
            // Text, single values and the fields of structs are not meant as channels.
            let is_text =
                class == Some("char") || matches!(dataset.dtype()?, DType::String | DType::VariableLengthString);
            let is_field = self.matlab && class.is_none();
            let is_array = shape.iter().any(|&length| length > 1) && !attributes.contains_key("MATLAB_empty");
            self.left_out.extend((is_array && !is_text && !is_field).then(|| LeftOut::new(path, NOT_REAL)));
            return Ok(StatedRate::default());
        };
        let Some(mut axes) = Axes::of(&shape)?.filter(|axes| axes.channels > 0) else {
            self.left_out.push(LeftOut::new(path, if shape.contains(&0) { NO_SAMPLES } else { THREE_AXES }));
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
                    Chunked::new(dataset, shape, &chunk, axes, number, self.memory),
                )
            }
        };
        let mut variable = [variable];
        set_start(&mut variable, &attributes);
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
