//! HDF5, and two formats that are HDF5 inside: netCDF-4, and MATLAB's version 7.3, with each array's axes reversed.

mod chunked;
mod packed;
mod source;

use std::collections::HashMap;

use hdf5_pure::{AttrValue, DType, Dataset, Datatype, DatatypeByteOrder, File, Group, Layout, Object};

use super::arrays::{self, Matrix, NO_SAMPLES, NOT_REAL, TOO_MANY_AXES, Variable};
use super::axes::Axes;
use super::calendar::{self, DateOrder};
use super::number::{Kind, Number};
use super::stated_rate::StatedRate;
use super::store::Store;
use super::stored::Stored;
use super::time_column::could_be_time;
use super::time_scale::{Origin, TimeScale};
use super::{LeftOut, Opened, Reading, Request, fault};
use chunked::Chunked;
use packed::{Bits, Packing, Unpacked};

/// Links can form cycles, so the walk is bounded.
const DEEPEST: usize = 32;
const MOST_OBJECTS: usize = 1 << 17;

type Attributes = HashMap<String, AttrValue>;

struct Walk {
    store: Store,
    matlab: bool,
    netcdf: bool,
    memory: u64,
    visited: usize,
    variables: Vec<Variable>,
    /// netCDF's dimension along which a variable runs, after the variable's index.
    dimensions: Vec<(usize, i64)>,
    left_out: Vec<LeftOut>,
}

pub fn open(store: Store, request: &Request) -> Reading<Opened> {
    let start = store.up_to(0, 6)?;
    if start.starts_with(b"CDF") {
        fault!("it is in netCDF's classic format; convert it with `nccopy -k nc4`");
    }
    let root = File::from_source(source::Hdf5Source(store.clone()))?.root();
    let (matlab, netcdf) = (start == b"MATLAB", root.attrs()?.contains_key("_NCProperties"));
    let mut walk = Walk {
        store,
        matlab,
        netcdf,
        memory: request.memory,
        visited: 0,
        variables: Vec::new(),
        dimensions: Vec::new(),
        left_out: Vec::new(),
    };
    walk.group(&root, "", 0)?;
    walk.fill_dimensions();
    arrays::recordings(walk.variables, walk.left_out, request)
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

fn numbers(value: &AttrValue) -> Vec<f64> {
    let integers = || Some(value.to_i64s()?.into_iter().map(|integer| integer as f64).collect());
    value.to_f64s().or_else(integers).unwrap_or_default()
}

fn scalar(value: &AttrValue) -> Option<f64> {
    numbers(value).first().copied()
}

/// That of the data set, or with a `prefix` such as `dt_`, that of another attribute.
fn unit<'a>(attributes: &'a Attributes, prefix: &str) -> Option<&'a str> {
    let is_unit = |name: &str| matches!(name.strip_prefix(prefix), Some("unit" | "units"));
    sorted(attributes).into_iter().find(|(name, _)| is_unit(name)).and_then(|(_, unit)| unit.as_str())
}

fn stated_rate(attributes: &Attributes) -> StatedRate {
    let of = |(name, value): (String, _)| {
        let value = scalar(value);
        StatedRate::of(&name, value, value.and_then(|_| unit(attributes, &format!("{name}_"))))
    };
    sorted(attributes).into_iter().map(of).fold(StatedRate::default(), StatedRate::or)
}

/// The date, and whether it is in UTC.
fn stated_start(attributes: &Attributes) -> Option<(i64, bool)> {
    let (_, value) =
        sorted(attributes).into_iter().find(|(name, _)| ["start_time", "starttime", "t0"].contains(&name.as_str()))?;
    let number =
        || scalar(value).map(|value| (TimeScale::unix_or_seconds(value), value)).filter(|(scale, _)| scale.dated);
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

fn text<'a>(attributes: &'a Attributes, name: &str) -> Option<&'a str> {
    attributes.get(name)?.as_str()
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
            self.count()?;
            match group.dataset(name).map_err(Into::into).and_then(|dataset| self.dataset(dataset, path, name, depth)) {
                Ok(stated) => rate = rate.or(stated),
                Err(fault) => self.left_out.push(LeftOut::damaged(child(path, name), fault)),
            }
        }
        for name in groups.iter().filter(|name| !name.starts_with('#')) {
            self.count()?;
            rate = rate.or(self.group(&group.group(name)?, &child(path, name), depth + 1)?);
        }
        set_start(&mut self.variables[first..], &attributes);
        Ok(rate.settle(&mut self.variables[first..]))
    }

    /// Makes each variable as long as the longest along its dimension.
    fn fill_dimensions(&mut self) {
        let mut lengths = HashMap::new();
        for &(index, dimension) in &self.dimensions {
            let length = lengths.entry(dimension).or_insert(0);
            *length = self.variables[index].rows.max(*length);
        }
        self.dimensions.iter().for_each(|(index, dimension)| self.variables[*index].rows = lengths[dimension]);
    }

    fn count(&mut self) -> Reading<()> {
        self.visited += 1;
        if self.visited > MOST_OBJECTS {
            fault!("it is over the limit of {MOST_OBJECTS} groups and data sets");
        }
        Ok(())
    }

    /// A field of an array of structs is a list of references. Returns the rate that it gives each member.
    fn field(&mut self, references: &Dataset, parent: &str, name: &str, depth: usize) -> Reading<StatedRate> {
        let mut rates = StatedRate::default();
        for (index, object) in references.dereference()?.into_iter().enumerate() {
            self.count()?;
            let member = child(parent, &index.to_string());
            let rate = match object {
                Object::Dataset(dataset) => self.dataset(*dataset, &member, name, depth + 1)?,
                Object::Group(group) => self.group(&group, &child(&member, name), depth + 1)?,
                _ => StatedRate::default(),
            };
            rates = rates.or(rate.only_for(&member));
        }
        Ok(rates)
    }

    /// Returns the rate, if it is a scalar that states one.
    fn dataset(&mut self, dataset: Dataset, parent: &str, name: &str, depth: usize) -> Reading<StatedRate> {
        let (attributes, shape, path) = (dataset.attrs()?, dataset.shape()?, child(parent, name));
        let (class, unit, kind) = (text(&attributes, "MATLAB_class"), unit(&attributes, ""), dataset.dtype()?);
        // A cell is a list of references too, but has a class.
        if self.matlab && class.is_none() && depth < DEEPEST && kind == DType::ObjectReference {
            return self.field(&dataset, parent, name, depth);
        }
        let is_numeric =
            class.is_none_or(|class| ["double", "single", "int", "uint"].iter().any(|start| class.starts_with(start)));
        let is_dimension = text(&attributes, "CLASS") == Some("DIMENSION_SCALE");
        let is_time = could_be_time(name, unit);
        let is_text = class == Some("char") || matches!(kind, DType::String | DType::VariableLengthString);
        let is_bare = text(&attributes, "NAME").is_some_and(|name| name.contains("not a netCDF variable"));
        let cause = match (number(&dataset.datatype()?).filter(|_| is_numeric), Axes::of(&shape, true)?) {
            // Text, and the places along an axis, are not meant as channels.
            _ if is_text || is_bare || (is_dimension && !is_time) || attributes.contains_key("MATLAB_empty") => None,
            _ if attributes.contains_key("MATLAB_object_decode") => Some(arrays::is_object(class.unwrap_or_default())),
            (None, _) if matches!(kind, DType::Compound(..)) => {
                Some("it is of a compound type; save each of its fields as a data set".into())
            }
            (None, _) => shape.iter().any(|&length| length > 1).then(|| NOT_REAL.into()),
            (_, None) => Some(TOO_MANY_AXES.into()),
            _ if shape.contains(&0) => Some(NO_SAMPLES.into()),
            (_, Some(axes)) if axes.rows() == 1 => {
                return Ok(StatedRate::of(name, dataset.read_f64()?.first().copied(), unit));
            }
            (Some((number, bits)), Some(mut axes)) => {
                if self.matlab && shape == [axes.rows(); 2] {
                    axes.transpose();
                }
                let (stored, packing) =
                    (self.matrix(dataset, number, &axes)?, Packing::of(&attributes, number, bits, self.netcdf));
                let origin = if self.matlab { Origin::Matlab } else { Origin::Unknown };
                let matrix = Unpacked { stored, packing, written: axes.rows() * axes.slices() };
                let mut variable = [Variable { origin, ..Variable::new(Some(&path), unit, &axes, matrix) }];
                let (key, axis) = if is_dimension { ("_Netcdf4Dimid", 0) } else { ("_Netcdf4Coordinates", axes.along) };
                let dimension = attributes.get(key).and_then(|ids| ids.to_i64s()?.get(axis).copied());
                if let Some(dimension) = dimension.filter(|_| axes.slices() == 1) {
                    self.dimensions.push((self.variables.len(), dimension));
                }
                set_start(&mut variable, &attributes);
                stated_rate(&attributes).settle(&mut variable);
                self.variables.extend(variable);
                None
            }
        };
        self.left_out.extend(cause.map(|cause| LeftOut::new(path, cause)));
        Ok(StatedRate::default())
    }

    fn matrix(&self, dataset: Dataset, number: Number, axes: &Axes) -> Reading<Box<dyn Matrix>> {
        if let Layout::Contiguous { address: Some(offset), size } = dataset.layout()? {
            return Ok(Box::new(Stored::array(self.store.clone(), offset, size, number, axes)?));
        }
        // Chunks that were never written take no room, but no compression beats this.
        if axes.numbers() / 2000 > self.store.size() {
            fault!("it claims {} by {} numbers, far more than the file holds", axes.rows(), axes.channels());
        }
        let chunk = dataset.chunk_shape()?.unwrap_or(axes.shape.clone());
        Ok(Box::new(Chunked::new(dataset, &chunk, axes.clone(), number, self.memory)))
    }
}

/// With the bits that an integer uses.
fn number(datatype: &Datatype) -> Option<(Number, Option<Bits>)> {
    let (kind, size, order, bits) = match datatype {
        Datatype::FloatingPoint(float) => (Kind::Float, float.size(), float.byte_order(), None),
        Datatype::FixedPoint(integer) => {
            let layout = integer.layout();
            let bits = Bits { offset: layout.bit_offset().into(), precision: layout.bit_precision().into() };
            (
                if layout.signed() { Kind::Signed } else { Kind::Unsigned },
                integer.size(),
                integer.byte_order(),
                Some(bits),
            )
        }
        _ => return None,
    };
    let number = Number::new(kind, size.get() as usize, order == DatatypeByteOrder::BigEndian);
    Some((number.filter(|_| size.is_power_of_two())?, bits))
}
