//! Sorts values that lie a row after another into their columns.

use fearless_simd::{Level, dispatch, f32x4, f64x4, prelude::*};
use fearless_simd_macros::simd;

/// What is moved in squares of four by four.
pub trait Lane: Copy {
    type Four<S: Simd>: SimdBase<S, Element = Self>;
}

impl Lane for f32 {
    type Four<S: Simd> = f32x4<S>;
}

impl Lane for f64 {
    type Four<S: Simd> = f64x4<S>;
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

/// The same for all columns, one after another in `columns`.
pub fn transpose<T: Lane>(rows: &[T], width: usize, columns: &mut [T]) {
    into_columns(rows, width, columns.chunks_exact_mut(rows.len() / width).enumerate());
}

/// Columns that are not wanted are empty.
#[simd]
fn fill_group<S: Simd, T: Lane>(simd: S, rows: &[T], width: usize, mut group: [&mut [T]; 4]) {
    // A square may reach into the row after it, so the last rows are taken singly.
    let squares = (group[0].len() / 4).min((rows.len() + width).saturating_sub(4) / (4 * width));
    let mut fours = group.each_mut().map(|column| column.as_chunks_mut::<4>().0);
    for square in 0..squares {
        let part = &rows[4 * square * width..][..3 * width + 4];
        let row = |number: usize| T::Four::from_slice(simd, &part[number * width..][..4]);
        let (even, odd) = (row(0).interleave(row(2)), row(1).interleave(row(3)));
        let ((first, second), (third, fourth)) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
        for (column, values) in fours.iter_mut().zip([first, second, third, fourth]) {
            if let Some(four) = column.get_mut(square) {
                values.store_slice(four);
            }
        }
    }
    for (at, column) in group.into_iter().enumerate() {
        column.iter_mut().enumerate().skip(4 * squares).for_each(|(row, value)| *value = rows[row * width + at]);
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
