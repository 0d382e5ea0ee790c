//! The CSV tables of a rank folder.
//!
//! Columns are found by their headings. A table that went through a spreadsheet reads like the
//! original: another separator or encoding, decimal commas, title rows and blank rows are fine.

mod header;
mod kernels;
mod operators;
pub(crate) mod rows;
mod steps;

use std::io::{self, Write};
use std::path::Path;

pub use self::kernels::Kernel;
pub use self::operators::OperatorTimes;
pub use self::rows::Rows;
pub use self::steps::StepTimes;
use crate::{Result, write_file};

fn write_table(
    path: &Path,
    header: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> Result<()> {
    write_file(path, |out: &mut dyn Write| {
        let mut table = csv::Writer::from_writer(out);
        table.write_record(header)?;
        for row in rows {
            table.write_record(row).map_err(io::Error::from)?;
        }
        table.flush()
    })
}
