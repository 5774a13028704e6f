//! The shortcuts against the plain definitions.

use faer::Mat;
use proptest::prelude::*;
use rand::RngExt;

use super::boost::{BoostSetting, Booster};
use super::grid::Grid;
use super::model::{Fitted, Setting, search};
use super::permutation::{donors, run_trials};
use super::*;
use crate::compute::stats::random;
use crate::{Device, adapters};

/// With few `levels`, rows repeat and distances tie.
fn rows(count: usize, width: usize, classes: usize, levels: u32, seed: u64) -> Labelled {
    let mut random = random(seed);
    let labels: Vec<_> = (0..count).map(|_| random.random_range(0..classes as u32)).collect();
    let mut value = |row: usize, column: usize| {
        let shift = if column % classes == labels[row] as usize { levels / 2 } else { 0 };
        f64::from(random.random_range(0..levels) + shift) / f64::from(2 * levels)
    };
    Labelled::new(Mat::from_fn(count, width, &mut value), labels, classes)
}

fn settings(family: Family, fixed: &str) -> Vec<Setting> {
    Grid::new(Protocol::Paper, &fixed.split_whitespace().map(String::from).collect::<Vec<_>>())
        .unwrap()
        .settings(family)
}

fn on(device: Device, check: impl Fn(&Compute) + Send) {
    if device == Device::Gpu && adapters().is_empty() {
        assert!(std::env::var_os("CI").is_none(), "a test may not be skipped in CI");
        _ = std::io::Write::write_all(&mut std::io::stderr(), b"SKIPPED a test of learning: there is no GPU adapter\n");
        return;
    }
    let run = Run { device, ..Run::default() };
    run.install(move |compute| {
        check(compute);
        Ok(())
    })
    .unwrap();
}

/// Among equally near rows, the earlier. The values are multiples of a power of two, so sums are exact in any order.
fn plain_votes(train: &Labelled, query: faer::RowRef<f64>, k: usize) -> Vec<f64> {
    let mut order: Vec<_> = (0..train.labels.len())
        .map(|row| ((train.x.row(row) - query).iter().map(|gap| gap * gap).sum::<f64>(), row))
        .collect();
    order.sort_by(|a, b| a.partial_cmp(b).unwrap());
    let (mut votes, k) = (vec![0.0; train.classes], k.min(order.len()));
    order[..k].iter().for_each(|&(_, row)| votes[train.labels[row] as usize] += 1.0);
    votes.into_iter().map(|votes| votes / k as f64).collect()
}

fn check_neighbours(compute: &Compute, (count, width, levels, k): (usize, usize, u32, usize), queries: usize) {
    let (train, test) = (rows(count, width, 3, levels, 1), rows(queries, width, 3, levels, 2));
    let model = settings(Family::Knn, &format!("k={k} weights=uniform"))[0].fit(&train, compute).unwrap();
    let expected: Vec<_> = test.x.row_iter().flat_map(|query| plain_votes(&train, query, k)).collect();
    assert_eq!(model.predict(&test.x, compute).unwrap().scores, expected);
}

fn check_trials(compute: &Compute, setting: Setting, (count, width, levels): (usize, usize, u32)) {
    let (train, test, repeats) = (rows(count, width, 3, levels, 3), rows(9, width, 3, levels, 4).x, 3);
    let (model, donors) = (setting.fit(&train, compute).unwrap(), donors(9, repeats, 5));
    let mut found = Vec::new();
    run_trials(&model, &test, donors.clone(), compute, |_, classes| found.extend_from_slice(classes)).unwrap();
    let changed = Mat::from_fn(9 * width * repeats, width, |trial, column| {
        let row = trial / (width * repeats);
        test[(
            if column == trial / repeats % width { donors[row * repeats + trial % repeats] as usize } else { row },
            column,
        )]
    });
    assert_eq!(found, model.predict(&changed, compute).unwrap().classes, "{setting}");
}

proptest! {
    #![proptest_config(crate::seeded_cases(40))]

    #[test]
    fn neighbours_are_those_of_a_plain_search(count in 1..700_usize, width in 1..40_usize, power in 1..20_u32, k in 1..60_usize) {
        on(Device::Cpu, |compute| check_neighbours(compute, (count, width, 1 << power, k), 20));
    }

    #[test]
    fn a_k_d_tree_or_a_longer_list_finds_them_too(width in 1..10_usize, power in 0..12_u32, k in 1..80_usize) {
        on(Device::Cpu, |compute| check_neighbours(compute, ((128 << width).min(33_000) + k, width, 1 << power, k), 4));
    }

    #[test]
    fn trials_are_predictions_of_the_changed_rows(count in 2..600_usize, width in 1..20_usize, levels in 2..2000_u32, k in 1..12_usize) {
        let others = [(Family::Forest, "trees=9 depth=none criterion=gini"), (Family::Svm, "kernel=rbf c=1 gamma=1"), (Family::Bayes, ""), (Family::Lda, "")].map(|(family, fixed)| settings(family, fixed)[0]);
        let all = [settings(Family::Knn, &format!("k={k}")), others.into()].concat();
        on(Device::Cpu, |compute| all.iter().for_each(|&setting| check_trials(compute, setting, (count, width, if levels % 2 == 0 { 3 } else { levels }))));
    }

    #[test]
    fn a_full_tree_has_pure_leaves_unless_rows_are_equal(count in 2..900_usize, classes in 2..9_usize, entropy: bool) {
        let train = rows(count, 12, classes, 200, count as u64);
        let fixed = format!("trees=1 depth=none criterion={}", if entropy { "entropy" } else { "gini" });
        on(Device::Cpu, |compute| {
            let scores = settings(Family::Bagging, &fixed)[0].fit(&train, compute).unwrap().predict(&train.x, compute).unwrap().scores;
            assert!(scores.iter().all(|&share| share == 0.0 || share == 1.0));
        });
    }
}

#[test]
fn the_gpu_finds_the_same_neighbours_and_trials() {
    on(Device::Gpu, |compute| {
        // The last has several blocks of references.
        for shape in [(3, 2, 4, 5), (700, 37, 1 << 16, 5), (300, 3, 4, 5), (31_000, 5, 1 << 16, 5)] {
            check_neighbours(compute, shape, 140);
        }
        let all = [settings(Family::Knn, "k=4"), settings(Family::Forest, "trees=30 depth=12 criterion=gini")].concat();
        for shape in [(3, 2, 9), (500, 90, 999), (400, 4, 3), (31_000, 2, 9999)] {
            all.iter().for_each(|&setting| check_trials(compute, setting, shape));
        }
    });
}

#[test]
fn a_grid_predicts_as_its_settings_do_alone() {
    let (train, test) = (rows(400, 9, 4, 1000, 6), rows(150, 9, 4, 1000, 7));
    on(Device::Cpu, |compute| {
        for grid in [
            settings(Family::Knn, ""),
            settings(Family::Forest, "criterion=gini"),
            settings(Family::Bagging, "trees=20"),
            settings(Family::Svm, "gamma=1"),
            settings(Family::Lda, ""),
        ] {
            for (setting, together) in
                grid.iter().zip(search(&grid, (&train, &test.x), compute, |found| found).unwrap())
            {
                let alone = setting.fit(&train, compute).unwrap().predict(&test.x, compute).unwrap();
                // A warm start ends elsewhere within the tolerance.
                let slack = if matches!(setting, Setting::Svm(_)) { 0.05 } else { 0.0 };
                let far = alone.scores.iter().zip(&together.scores).filter(|(a, b)| (*a - *b).abs() > slack).count();
                assert!(far <= if slack > 0.0 { 6 } else { 0 }, "{setting}: {far}");
            }
        }
    });
}

/// The widest margin between the lines x = 0.4 and x = 0.6 has the weight 10, however many rows lie beyond them.
#[test]
fn an_svm_finds_the_widest_margin_with_and_without_kept_kernel_values() {
    for count in [40, 3000, 6000] {
        let labels: Vec<_> = (0..count).map(|row| row as u32 % 2).collect();
        let place = |row: usize, column: usize| match (column, row < 20) {
            (0, near) => 0.5 + (f64::from(labels[row]) - 0.5) * if near { 0.2 } else { 0.21 + (row % 7) as f64 / 10.0 },
            _ => (row / 2 % 10) as f64 / 10.0,
        };
        let train = Labelled::new(Mat::from_fn(count, 2, place), labels.clone(), 2);
        on(Device::Cpu, |compute| {
            let Fitted::Svm(svm) = settings(Family::Svm, "kernel=linear c=1000")[0].fit(&train, compute).unwrap()
            else {
                unreachable!()
            };
            let weights = svm.squared_weights();
            assert!((weights[0] - 100.0).abs() < 0.3 && weights[1] < 1e-3, "{weights:?}");
        });
    }
}

/// Each stump of a step function takes the same share of what is left.
#[test]
fn boosting_approaches_a_step_geometrically() {
    let x = Mat::from_fn(40_000, 9, |row, column| (row * (column + 1) % 100) as f64);
    let targets: Vec<_> = (0..40_000).map(|row| if row % 100 < 25 { 8.0 } else { 0.0 }).collect();
    on(Device::Cpu, |compute| {
        let booster = Booster::fit(
            BoostSetting { trees: 5, rate: 0.5, depth: 1, leaf: 5, subsample: 1.0 },
            &x,
            &targets,
            compute,
        )
        .unwrap();
        for (predicted, target) in booster.predict(&x).iter().zip(&targets) {
            assert!((predicted - (target + (2.0 - target) / 32.0)).abs() < 1e-6);
        }
        assert_eq!(booster.influences[0], 1.0);
    });
}
