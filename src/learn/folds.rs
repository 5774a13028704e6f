//! Which rows are held out together.

use std::collections::BTreeMap;

pub struct Fold {
    pub train: Vec<usize>,
    pub test: Vec<usize>,
}

/// Up to about `most` of the rows, evenly spread within each class. A class keeps at least one.
pub fn thinned(rows: &[usize], labels: &[u32], most: usize) -> Vec<usize> {
    let mut credits = BTreeMap::new();
    let is_kept = |&row: &usize| {
        let credit = credits.entry(labels[row]).or_insert(rows.len());
        let kept = *credit >= rows.len();
        *credit = *credit + most - if kept { rows.len() } else { 0 };
        kept
    };
    rows.iter().copied().filter(is_kept).collect()
}

/// What ties rows to each other.
#[derive(Clone, Copy)]
pub struct Ties<'a> {
    pub labels: &'a [u32],
    /// The recording of each row, or else a number of its own.
    pub groups: &'a [u32],
    /// The source of each window, and its start and end there.
    pub spans: Option<&'a [(u32, [f64; 2])]>,
}

/// Folds that keep recordings whole.
pub struct Split {
    pub folds: Vec<Fold>,
    /// Classes with too few recordings, which are cut into consecutive blocks.
    pub blocked: Vec<u32>,
    /// What stayed whole: for each of the rows, its recording or block.
    pub units: Vec<u32>,
}

impl Ties<'_> {
    /// Up to `count` folds of `rows`. A class with fewer than `least_groups` recordings is cut into blocks.
    /// Within a class, each fold tests consecutive recordings, since neighbours share their weather.
    pub fn split(&self, rows: &[usize], count: usize, least_groups: usize) -> Split {
        let mut cells = BTreeMap::<u32, BTreeMap<u32, Vec<usize>>>::new();
        for (at, &row) in rows.iter().enumerate() {
            cells.entry(self.labels[row]).or_default().entry(self.groups[row]).or_default().push(at);
        }
        let mut rarest_first: Vec<_> = cells.iter().collect();
        rarest_first.sort_by_key(|(_, groups)| groups.len());

        // A recording of several classes is dealt out with its rarest.
        let (mut units, mut unit_of_group, mut strata, mut blocked) =
            (vec![0; rows.len()], BTreeMap::new(), Vec::new(), Vec::new());
        let mut next = 0;
        for (&class, groups) in rarest_first {
            let first = next;
            let members: Vec<_> = groups.values().flatten().copied().collect();
            if groups.len() < least_groups {
                let blocks = count.min(members.len());
                members
                    .iter()
                    .enumerate()
                    .for_each(|(index, &at)| units[at] = first + (index * blocks / members.len()) as u32);
                next += blocks as u32;
                blocked.extend((members.len() > groups.len()).then_some(class));
            } else {
                for (group, members) in groups {
                    let unit = *unit_of_group.entry(group).or_insert(next);
                    next = next.max(unit + 1);
                    members.iter().for_each(|&at| units[at] = unit);
                }
            }
            strata.push((next - first) as usize);
        }

        let count = count.min(strata.iter().copied().max().unwrap_or(0));
        let (mut fold_of_unit, mut turn) = (Vec::new(), 0);
        for size in strata {
            fold_of_unit.extend(
                (0..size).map(|index| if size < count { (turn + index) % count } else { index * count / size }),
            );
            turn += if size < count { size } else { 0 };
        }
        let fold = |number: usize| {
            let (test, train): (Vec<_>, Vec<_>) =
                (0..rows.len()).partition(|&at| fold_of_unit[units[at] as usize] == number);
            let [test, train] = [test, train].map(|places| places.into_iter().map(|at| rows[at]).collect::<Vec<_>>());
            Fold { train: self.without_overlap(train, &test), test }
        };
        blocked.sort_unstable();
        Split { folds: (0..count).map(fold).collect(), blocked, units }
    }

    /// Leaves out the training windows that share samples with a test window.
    fn without_overlap(&self, mut train: Vec<usize>, test: &[usize]) -> Vec<usize> {
        const SLACK: f64 = 1e-7;
        let Some(spans) = self.spans else { return train };
        let mut held: Vec<_> = test.iter().map(|&row| spans[row]).collect();
        held.sort_by(|a, b| a.0.cmp(&b.0).then(a.1[0].total_cmp(&b.1[0])));
        train.retain(|&row| {
            let (source, [start, end]) = spans[row];
            let before = held.partition_point(|&(other, [from, _])| (other, from) < (source, end - SLACK));
            held[..before].last().is_none_or(|&(other, [_, to])| other != source || to <= start + SLACK)
        });
        train
    }
}

/// The folds of scikit-learn's unshuffled `StratifiedKFold`: the classes, in the order in which they first occur,
/// are dealt to the folds in turn, and each then gives its share in consecutive rows.
pub fn stratified(labels: &[u32], rows: &[usize], count: usize) -> Vec<Fold> {
    let mut classes = BTreeMap::<u32, Vec<usize>>::new();
    rows.iter().for_each(|&row| classes.entry(labels[row]).or_default().push(row));
    let mut classes: Vec<_> = classes.into_values().collect();
    classes.sort();
    let (mut fold_of, mut dealt) = (vec![0; labels.len()], 0);
    for members in classes {
        let mut folds: Vec<_> = (dealt..dealt + members.len()).map(|turn| turn % count).collect();
        folds.sort_unstable();
        members.iter().zip(folds).for_each(|(&row, fold)| fold_of[row] = fold);
        dealt += members.len();
    }
    let fold = |number| {
        let (test, train) = rows.iter().partition(|&&row| fold_of[row] == number);
        Fold { train, test }
    };
    (0..count.min(rows.len())).map(fold).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        #[test]
        fn no_recording_or_sample_is_on_both_sides(
            recordings in prop::collection::vec((0..4_u32, 0..4_u32, 1..30_usize), 1..14),
            count in 2..7_usize,
        ) {
            let (mut labels, mut groups, mut spans) = (Vec::new(), Vec::new(), Vec::new());
            for (&(first, second, windows), group) in recordings.iter().zip(0..) {
                for window in 0..windows {
                    labels.push(if window < 20 { first } else { second });
                    groups.push(group);
                    spans.push((group, [window as f64, window as f64 + 3.0]));
                }
            }
            let rows: Vec<_> = (0..labels.len()).collect();
            let split = Ties { labels: &labels, groups: &groups, spans: Some(&spans) }.split(&rows, count, 2);
            let mut tested: Vec<_> = split.folds.iter().flat_map(|fold| fold.test.clone()).collect();
            tested.sort_unstable();
            prop_assert_eq!(tested, rows);
            let is_cut = |row: usize| labels.iter().zip(&groups).all(|(&label, &group)| label != labels[row] || group == groups[row]);
            for fold in &split.folds {
                prop_assert!(!fold.test.is_empty());
                for (&a, &b) in fold.test.iter().flat_map(|a| fold.train.iter().map(move |b| (a, b))) {
                    prop_assert!(groups[a] != groups[b] || ((is_cut(a) || is_cut(b)) && a.abs_diff(b) >= 3));
                }
            }
        }
    }
}
