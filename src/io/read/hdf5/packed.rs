//! From stored numbers to physical ones: narrow integers, and the fill values and scales of the CF conventions.

use std::ops::Range;

use super::{Attributes, numbers};
use crate::io::read::arrays::Matrix;
use crate::io::read::number::{Kind, Number};
use crate::io::read::{Reading, Samples};

/// What netCDF leaves in floats that were never written.
const NETCDF_FILL: f64 = 9.969_209_968_386_869e36;

/// The bits of an integer that hold its value.
#[derive(Clone, Copy)]
pub struct Bits {
    pub offset: u32,
    pub precision: u32,
}

#[derive(Clone)]
pub struct Packing {
    /// With whether they are signed.
    bits: Option<(Bits, bool)>,
    fills: Vec<f64>,
    scale: f64,
    offset: f64,
}

pub struct Unpacked {
    pub stored: Box<dyn Matrix>,
    pub packing: Packing,
    /// netCDF stores a variable only as far as it was written. Rows past these are missing.
    pub written: u64,
}

impl Packing {
    pub fn of(attributes: &Attributes, number: Number, bits: Option<Bits>, is_netcdf: bool) -> Self {
        let values = |name: &str| attributes.get(name).map_or(Vec::new(), numbers);
        let mut fills = [values("_FillValue"), values("missing_value")].concat();
        fills.extend((is_netcdf && fills.is_empty() && number.kind == Kind::Float).then_some(NETCDF_FILL));
        // A fill value in double precision stands for its nearest float.
        if number.kind == Kind::Float && number.bytes == 4 {
            fills.iter_mut().for_each(|fill| *fill = (*fill as f32).into());
        }
        fills.retain(|fill| !fill.is_nan());
        let is_unsigned =
            attributes.get("_Unsigned").and_then(|value| value.as_str()) == Some("true") && number.kind == Kind::Signed;
        let whole = Bits { offset: 0, precision: 8 * number.bytes as u32 };
        let bits = bits.filter(|bits| bits.precision < whole.precision).or(is_unsigned.then_some(whole));
        let [scale, offset] = [("scale_factor", 1.0), ("add_offset", 0.0)]
            .map(|(name, usual)| values(name).first().copied().unwrap_or(usual));
        Self { bits: bits.map(|bits| (bits, number.kind == Kind::Signed && !is_unsigned)), fills, scale, offset }
    }

    fn apply(&self, samples: Samples) -> Samples {
        let is_plain = self.bits.is_none() && (self.scale, self.offset) == (1.0, 0.0);
        let has = |fill: f64| match &samples {
            Samples::F32(values) => values.iter().fold(false, |any, &value| any | (value == fill as f32)),
            Samples::F64(values) => values.iter().fold(false, |any, &value| any | (value == fill)),
        };
        let fills: Vec<_> = self.fills.iter().copied().filter(|&fill| has(fill)).collect();
        if is_plain && fills.is_empty() {
            return samples;
        }
        let mut values = samples.to_f64();
        for fill in fills {
            values.iter_mut().for_each(|value| *value = if *value == fill { f64::NAN } else { *value });
        }
        if let Some((Bits { offset, precision }, signed)) = self.bits {
            let (left, right) = (64_u32.saturating_sub(offset + precision).min(63), (64 - precision).min(63));
            let narrow = |stored: i64| {
                if signed { (stored << left >> right) as f64 } else { ((stored << left) as u64 >> right) as f64 }
            };
            values.iter_mut().filter(|value| !value.is_nan()).for_each(|value| *value = narrow(*value as i64));
        }
        values.iter_mut().for_each(|value| *value = *value * self.scale + self.offset);
        values.into()
    }
}

impl Matrix for Unpacked {
    fn read(&self, wanted: &[usize], rows: Range<u64>) -> Reading<Vec<Samples>> {
        use rayon::prelude::*;
        let stored = rows.start..rows.end.min(self.written);
        let columns = if stored.is_empty() {
            vec![Vec::<f64>::new().into(); wanted.len()]
        } else {
            self.stored.read(wanted, stored)?
        };
        let complete = |samples: Samples| {
            if rows.end <= self.written {
                return samples;
            }
            let mut values = samples.to_f64();
            values.resize((rows.end - rows.start) as usize, f64::NAN);
            values.into()
        };
        Ok(columns.into_par_iter().map(|samples| complete(self.packing.apply(samples))).collect())
    }

    fn working_bytes(&self, wanted: &[usize]) -> u64 {
        self.stored.working_bytes(wanted)
    }
}
