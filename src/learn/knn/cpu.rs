//! Shortlists of near rows on the CPU, in f32.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use crate::compute::simd::{load, store};
use crate::learn::gpu::{Candidate, TILE, Tiles, Trials};

/// Queries that share a pass over the references: for products, and for trials.
const PRODUCT_QUERIES: usize = 192;
const TRIAL_QUERIES: usize = 4;
/// Vectors that are tested together for anything worth a closer look.
const GLANCE: usize = 4;

/// Keeps the list sorted and its length.
#[inline(always)]
pub fn insert(list: &mut [Candidate], new: Candidate) {
    let mut at = list.len() - 1;
    if new.distance < list[at].distance {
        while at > 0 && new.distance < list[at - 1].distance {
            list[at] = list[at - 1];
            at -= 1;
        }
        list[at] = new;
    }
}

/// Offers the lanes that are nearer than the list's last.
#[inline(always)]
fn offer<S: Simd>(list: &mut [Candidate], distances: S::f32s, first: usize) {
    let mut nearer = distances.simd_lt(list[list.len() - 1].distance).to_bitmask();
    while nearer != 0 {
        let lane = nearer.trailing_zeros() as usize;
        insert(list, Candidate { distance: distances[lane], row: (first + lane) as u32 });
        nearer &= nearer - 1;
    }
}

/// For each query, the `length` references with the least squared distance, less the query's squared length.
pub fn shortlists(tiles: &Tiles, queries: &[f32], length: usize) -> Vec<Candidate> {
    let (width, level) = (tiles.width, Level::new());
    let mut lists = vec![Candidate::NONE; queries.len() / width * length];
    let blocks = queries.par_chunks(PRODUCT_QUERIES * width).zip(lists.par_chunks_mut(PRODUCT_QUERIES * length));
    blocks.for_each(|(queries, lists)| {
        let count = queries.len() / width;
        let mut products = vec![0.0; TILE * count];
        for (tile, (values, norms)) in
            tiles.values.chunks_exact(TILE * width).zip(tiles.norms.as_chunks::<TILE>().0).enumerate()
        {
            let (references, queries) = (
                MatRef::from_column_major_slice(values, TILE, width),
                MatRef::from_column_major_slice(queries, width, count),
            );
            matmul(
                MatMut::from_column_major_slice_mut(&mut products, TILE, count),
                Accum::Replace,
                references,
                queries,
                -2.0,
                Par::Seq,
            );
            dispatch!(level, simd => scan(simd, &products, norms, tile * TILE, lists));
        }
    });
    lists
}

#[simd]
fn scan<S: Simd>(simd: S, products: &[f32], norms: &[f32], first: usize, lists: &mut [Candidate]) {
    let (lanes, length) = (S::f32s::LEN, lists.len() / (products.len() / TILE));
    for (products, list) in products.as_chunks::<TILE>().0.iter().zip(lists.chunks_exact_mut(length)) {
        for (glance, (products, norms)) in
            products.chunks_exact(GLANCE * lanes).zip(norms.chunks_exact(GLANCE * lanes)).enumerate()
        {
            let distances: [_; GLANCE] =
                std::array::from_fn(|at| load(simd, products, at * lanes) + load(simd, norms, at * lanes));
            if distances[0]
                .min(distances[1])
                .min(distances[2].min(distances[3]))
                .simd_lt(list[length - 1].distance)
                .any_true()
            {
                for (at, distances) in distances.into_iter().enumerate() {
                    offer::<S>(list, distances, first + (glance * GLANCE + at) * lanes);
                }
            }
        }
    }
}

/// For each query, feature and repeat, the nearest references once that feature has the donor's value.
///
/// Only one term of each distance changes. Each list starts from the query's `own` nearest rows, and
/// most references are then too far whatever that term is.
pub fn trial_shortlists(
    tiles: &Tiles,
    trials: &Trials,
    queries: std::ops::Range<usize>,
    own: &[u32],
) -> Vec<Candidate> {
    let (width, length, level) = (tiles.width, own.len() / queries.len(), Level::new());
    let per_query = width * trials.repeats * length;
    let mut lists = vec![Candidate::NONE; queries.len() * per_query];
    let blocks = lists.par_chunks_mut(TRIAL_QUERIES * per_query).zip(own.par_chunks(TRIAL_QUERIES * length));
    blocks.enumerate().for_each(|(block, (lists, own))| {
        let first = queries.start + block * TRIAL_QUERIES;
        let donated: Vec<_> = (first..first + own.len() / length).map(|query| trials.donated(query)).collect();
        for (at, (lists, own)) in lists.chunks_exact_mut(per_query).zip(own.chunks_exact(length)).enumerate() {
            own.iter().enumerate().for_each(|own| start_from(tiles, own, trials.row(first + at), &donated[at], lists));
        }
        for (tile, values) in tiles.values.chunks_exact(TILE * width).enumerate() {
            for (at, (lists, own)) in lists.chunks_exact_mut(per_query).zip(own.chunks_exact(length)).enumerate() {
                dispatch!(level, simd => scan_trials(simd, (tile * TILE, values), trials.row(first + at), &donated[at], own, lists));
            }
        }
    });
    lists
}

/// Adds the `row` to lists that hold `rank` rows so far.
fn start_from(tiles: &Tiles, (rank, &row): (usize, &u32), query: &[f32], donated: &[f32], lists: &mut [Candidate]) {
    let (repeats, length) = (donated.len() / query.len(), lists.len() / donated.len());
    let term = |feature: usize, value: f32| (value - tiles.value(row as usize, feature)).powi(2);
    let whole: f32 = query.iter().enumerate().map(|(feature, &value)| term(feature, value)).sum();
    for (feature, (donated, lists)) in
        donated.chunks_exact(repeats).zip(lists.chunks_exact_mut(repeats * length)).enumerate()
    {
        let rest = whole - term(feature, query[feature]);
        for (&value, list) in donated.iter().zip(lists.chunks_exact_mut(length)) {
            insert(&mut list[..=rank], Candidate { distance: rest + term(feature, value), row });
        }
    }
}

#[simd]
fn scan_trials<S: Simd>(
    simd: S,
    (first, values): (usize, &[f32]),
    query: &[f32],
    donated: &[f32],
    own: &[u32],
    lists: &mut [Candidate],
) {
    let (lanes, repeats, length) = (S::f32s::LEN, donated.len() / query.len(), own.len());
    let mut wholes = [0.0; TILE];
    for (column, &value) in values.as_chunks::<TILE>().0.iter().zip(query) {
        for at in (0..TILE).step_by(lanes) {
            let difference = load(simd, column, at) - value;
            store::<S>(difference.mul_add(difference, load(simd, &wholes, at)), &mut wholes, at);
        }
    }
    for place in own.iter().map(|&row| (row as usize).wrapping_sub(first)).filter(|&place| place < TILE) {
        wholes[place] = f32::INFINITY;
    }
    let features = values
        .as_chunks::<TILE>()
        .0
        .iter()
        .zip(query)
        .zip(donated.chunks_exact(repeats))
        .zip(lists.chunks_exact_mut(repeats * length));
    for (((column, &value), donated), lists) in features {
        let loosest = lists.chunks_exact(length).map(|list| list[length - 1].distance).fold(0.0, f32::max);
        for at in (0..TILE).step_by(lanes) {
            let (references, difference) = (load(simd, column, at), load(simd, column, at) - value);
            let rest = (-difference).mul_add(difference, load(simd, &wholes, at));
            if rest.simd_lt(loosest).any_true() {
                for (&value, list) in donated.iter().zip(lists.chunks_exact_mut(length)) {
                    offer::<S>(list, (references - value).mul_add(references - value, rest), first + at);
                }
            }
        }
    }
}
