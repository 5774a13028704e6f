use std::path::PathBuf;

use clap::Args;

use super::file_options::Ambiguities;
use super::options::Common;
use super::{Done, console};
use crate::io::destination::{self, Kind};
use crate::io::table::write_table;
use crate::prose::count;
use crate::{Data, Model, Result, predict};

#[derive(Args)]
pub struct Arguments {
    /// The `model` that classify, select or regress has saved, or its folder
    model: PathBuf,
    /// Parquet (a file or a folder), CSV, XLSX, MAT or NPY
    table: PathBuf,
    /// A .parquet or .csv file
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Replace that file if it exists
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    conventions: Ambiguities,
}

pub fn run(Arguments { model, table, output, overwrite, conventions }: Arguments, common: &Common) -> Result<Done> {
    destination::check_file(&output, Kind::Predictions, overwrite, &[table.clone(), model.clone()])?;
    let mut data = Data::file(table);
    data.conventions = conventions.into();
    let predictions = predict(&Model::open(model)?, &data, &common.run())?;
    write_table(&output, &predictions, overwrite)?;
    let notes = predictions.schema_ref().metadata().get("notes");
    notes.iter().flat_map(|notes| notes.lines()).for_each(|note| console::warn(format_args!("note: {note}")));
    let (rows, empty) = (predictions.num_rows(), predictions["predicted"].null_count());
    let summary = serde_json::json!({ "output": output.to_string_lossy(), "rows": rows, "rows_without_values": empty });
    console::summary(common, &summary, || {
        let gaps = if empty > 0 { format!("; {empty} had no values to predict from") } else { String::new() };
        format!("Wrote {} to {}{gaps}", count(rows, "row"), output.display())
    });
    Ok(Done::Wholly)
}
