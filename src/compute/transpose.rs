//! Sorts values that lie a row after another into their columns.

use fearless_simd::{Level, dispatch, f32x4, f32x16, f64x4, f64x8, prelude::*};
use fearless_simd_macros::simd;

/// What is moved four columns at a time.
pub trait Lane: Copy {
    type Vector<S: Simd>: SimdBase<S, Element = Self>;

    /// The first four values of as many rows as fill it.
    fn starts_of_rows<S: Simd>(simd: S, rows: &[Self], width: usize) -> Self::Vector<S>;
}

impl Lane for f32 {
    type Vector<S: Simd> = f32x16<S>;

    #[inline(always)]
    fn starts_of_rows<S: Simd>(simd: S, rows: &[f32], width: usize) -> f32x16<S> {
        let (upper, lower) = (&rows[..width + 4], &rows[2 * width..][..width + 4]);
        let upper = f32x4::from_slice(simd, &upper[..4]).combine(f32x4::from_slice(simd, &upper[width..]));
        upper.combine(f32x4::from_slice(simd, &lower[..4]).combine(f32x4::from_slice(simd, &lower[width..])))
    }
}

impl Lane for f64 {
    type Vector<S: Simd> = f64x8<S>;

    #[inline(always)]
    fn starts_of_rows<S: Simd>(simd: S, rows: &[f64], width: usize) -> f64x8<S> {
        f64x4::from_slice(simd, &rows[..4]).combine(f64x4::from_slice(simd, &rows[width..][..4]))
    }
}

/// Fills the equally long `columns` from the `rows` of `width` values. Each comes with its place in a row.
pub fn into_columns<'a, T: Lane + 'a>(
    rows: &[T],
    width: usize,
    columns: impl IntoIterator<Item = (usize, &'a mut [T])>,
) {
    let (mut columns, level) = (columns.into_iter().peekable(), Level::new());
    while let Some(&(first, _)) = columns.peek() {
        let neighbour = |at| columns.next_if(|next| next.0 == first + at).map(|next| next.1).unwrap_or_default();
        let group = std::array::from_fn(neighbour);
        dispatch!(level, simd => fill_group(simd, rows.get(first..).unwrap_or_default(), width, group));
    }
}

/// Columns that are not wanted are empty.
#[simd]
fn fill_group<S: Simd, T: Lane>(simd: S, rows: &[T], width: usize, mut group: [&mut [T]; 4]) {
    let lanes = T::Vector::<S>::LEN;
    // Four values may reach into the row after, so the last rows are taken singly.
    let steps = (group[0].len() / lanes).min((rows.len() + width).saturating_sub(4) / (lanes * width));
    for first in (0..steps).map(|step| step * lanes) {
        let part = &rows[first * width..][..(lanes - 1) * width + 4];
        let quarter = lanes / 4 * width;
        let (a, b, c, d) = (part, &part[quarter..], &part[2 * quarter..], &part[3 * quarter..]);
        let upper = T::starts_of_rows(simd, a, width).deinterleave(T::starts_of_rows(simd, b, width));
        let lower = T::starts_of_rows(simd, c, width).deinterleave(T::starts_of_rows(simd, d, width));
        let (even, odd) = (upper.0.deinterleave(lower.0), upper.1.deinterleave(lower.1));
        for (column, values) in group.iter_mut().zip([even.0, odd.0, even.1, odd.1]) {
            if let Some(out) = column.get_mut(first..first + lanes) {
                values.store_slice(out);
            }
        }
    }
    for (at, column) in group.into_iter().enumerate() {
        column.iter_mut().enumerate().skip(lanes * steps).for_each(|(row, value)| *value = rows[row * width + at]);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        #[test]
        fn any_columns_come_out_in_order(wanted in prop::collection::vec(any::<bool>(), 1..12), height in 1..70_usize) {
            let (width, mut found) = (wanted.len(), vec![vec![0.0; height]; wanted.len()]);
            let columns = found.iter_mut().map(Vec::as_mut_slice).enumerate().filter(|column| wanted[column.0]);
            super::into_columns(&Vec::from_iter((0..width * height).map(|at| at as f32)), width, columns);
            for place in (0..width).filter(|&place| wanted[place]) {
                prop_assert_eq!(&found[place], &Vec::from_iter((place..width * height).step_by(width).map(|at| at as f32)));
            }
        }
    }
}
