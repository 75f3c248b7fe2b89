//! Sums the example Iceberg table by status. Run it with `cargo run --example orders`.

use nilas::arrow::util::pretty::pretty_format_batches;
use nilas::{Options, Session};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let session = Session::new(Options::default().memory_limit(256 << 20))?;
    session.register("orders", concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/orders")).await?;

    let sql = "SELECT status, count(*) AS orders, sum(cents) AS cents FROM orders GROUP BY status ORDER BY status";
    let mut rows = session.sql(sql).await?;
    while let Some(batch) = rows.next_batch().await? {
        println!("{}", pretty_format_batches(&[batch])?);
    }
    Ok(())
}
