//! The cheapest way to pair rows with columns, by shortest augmenting paths (the Hungarian method).

/// A row, a column, and what it costs to pair them.
pub type Offer = (usize, usize, f64);

/// The offers that are taken, at most one for each row and column. A row that stays alone costs `alone`.
pub fn assign(offers: &[Offer], alone: f64) -> Vec<Offer> {
    let offers: Vec<_> = offers.iter().copied().filter(|offer| offer.2 < alone).collect();
    let competes = |a: &Offer, b: &Offer| (a.0 == b.0) != (a.1 == b.1);
    let (contested, mut taken): (Vec<_>, Vec<_>) =
        offers.iter().partition(|offer| offers.iter().any(|other| competes(offer, other)));
    let distinct = |side: fn(&Offer) -> usize| {
        let mut places: Vec<_> = contested.iter().map(side).collect();
        places.sort_unstable();
        places.dedup();
        places
    };
    let (rows, columns) = (distinct(|offer| offer.0), distinct(|offer| offer.1));
    let place = |offer: &Offer| {
        (rows.partition_point(|&row| row < offer.0), columns.partition_point(|&column| column < offer.1))
    };
    // A pair that was not offered stands for a row on its own.
    let width = columns.len().max(rows.len());
    let mut costs = vec![alone; rows.len() * width];
    for offer in &contested {
        let (row, column) = place(offer);
        costs[row * width + column] = offer.2;
    }
    let owners = solve(&costs, rows.len(), width);
    taken.extend(contested.iter().filter(|offer| owners[place(offer).1] == Some(place(offer).0)));
    taken
}

/// The row that each column gets. There are at least as many columns as rows.
fn solve(costs: &[f64], rows: usize, columns: usize) -> Vec<Option<usize>> {
    // The search for each row starts from an extra column.
    let mut owners = vec![None; columns + 1];
    let (mut row_prices, mut column_prices) = (vec![0.0; rows], vec![0.0; columns + 1]);
    for new in 0..rows {
        let (mut slack, mut before) = (vec![f64::INFINITY; columns], vec![columns; columns]);
        let (mut visited, mut at) = (vec![false; columns + 1], columns);
        owners[at] = Some(new);
        while let Some(row) = owners[at] {
            visited[at] = true;
            let mut nearest = (f64::INFINITY, at);
            for column in (0..columns).filter(|&column| !visited[column]) {
                let reduced = costs[row * columns + column] - row_prices[row] - column_prices[column];
                if reduced < slack[column] {
                    (slack[column], before[column]) = (reduced, at);
                }
                if slack[column] < nearest.0 {
                    nearest = (slack[column], column);
                }
            }
            for column in 0..=columns {
                match owners[column].filter(|_| visited[column]) {
                    Some(owner) => {
                        row_prices[owner] += nearest.0;
                        column_prices[column] -= nearest.0;
                    }
                    None => slack[column] -= nearest.0,
                }
            }
            at = nearest.1;
        }
        while at != columns {
            owners[at] = owners[before[at]];
            at = before[at];
        }
    }
    owners
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ROWS: usize = 5;
    const ALONE: f64 = 3.0;

    fn cheapest(offers: &[Offer], row: usize, used: u32) -> f64 {
        if row == ROWS {
            return 0.0;
        }
        let open = offers.iter().filter(|offer| offer.0 == row && used >> offer.1 & 1 == 0);
        open.map(|offer| offer.2 + cheapest(offers, row + 1, used | 1 << offer.1))
            .fold(ALONE + cheapest(offers, row + 1, used), f64::min)
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(300))]
        #[test]
        fn no_pairing_is_cheaper(costs in proptest::collection::btree_map((0..ROWS, 0..4_usize), 0.0..4.0, 0..16)) {
            let offers: Vec<_> = costs.into_iter().map(|((row, column), cost)| (row, column, cost)).collect();
            let taken = assign(&offers, ALONE);
            let total = taken.iter().map(|offer| offer.2).sum::<f64>() + ALONE * (ROWS - taken.len()) as f64;
            prop_assert!((total - cheapest(&offers, 0, 0)).abs() < 1e-9);
            for (at, a) in taken.iter().enumerate() {
                prop_assert!(taken[..at].iter().all(|b| a.0 != b.0 && a.1 != b.1));
            }
        }
    }
}
