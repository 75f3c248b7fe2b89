//! A program written against the first release's Rust API. Later versions must build and run it unedited.

use std::fmt::Debug;
use std::num::NonZeroUsize;
use std::sync::Arc;

use futures::TryStreamExt;
use nilas::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use nilas::{Description, Error, ErrorKind, Options, Result, Rows, Session, StatementKind};

fn shareable<T: Debug + Send + Sync + 'static>(value: T) -> T {
    value
}

#[test]
fn options_are_chained_and_show_no_secret() {
    let options = Options::default()
        .catalog("lake", [("token", "hunter2")])
        .warehouse("tables")
        .storage([("s3.secret-access-key", "hunter2")])
        .workers(["127.0.0.1:7001"])
        .worker_token("hunter2")
        .worker_ca(b"hunter2".to_vec());
    let shown = format!("{:?}", shareable(options.clone()));
    assert!(shown.contains("lake") && !shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_session_is_used_from_a_spawned_task() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("n.parquet").to_str().unwrap().to_owned();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    runtime.block_on(runtime.spawn(use_a_session(path))).unwrap().unwrap();
}

async fn use_a_session(path: String) -> Result<()> {
    let options = Options::default().threads(NonZeroUsize::MIN).memory_limit(256 << 20).configured_catalogs(false);
    let session: Session = shareable(Session::new(options)?);
    let numbers = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
    let batch = RecordBatch::try_from_iter([("n", numbers(vec![1, 2, 3]))]).unwrap();
    session.register_batches("given", batch.schema(), vec![batch])?;
    assert_eq!(session.copy_to("FROM given", &path, &[]).await?, 3u64);
    session.register("stored", &path).await?;
    session.register_with("again", &path, [("s3.region", "eu-west-1")]).await?;
    assert!(session.unregister("again"));

    let query = "SELECT sum(n) AS total FROM stored WHERE n > $1";
    let Description { kind, schema, parameters, .. } = shareable(session.describe(query).await?);
    assert_eq!((kind, schema.field(0).name().as_str(), parameters.fields().len()), (StatementKind::Query, "total", 1));
    let mut rows: Rows = session.sql_with(query, &[numbers(vec![1])]).await?;
    assert_eq!((rows.kind(), rows.schema().fields().len()), (StatementKind::Query, 1));
    assert_eq!(rows.next_batch().await?.unwrap().columns(), [numbers(vec![5])]);

    let statements: Vec<&str> = nilas::split("FROM stored; FROM absent").collect();
    let batches: Vec<RecordBatch> = session.sql(statements[0]).await?.try_collect().await?;
    assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 3);
    let error: Error = shareable(session.sql(statements[1]).await.unwrap_err());
    assert_eq!(error.clone().kind(), ErrorKind::Invalid);
    assert!(Box::<dyn std::error::Error>::from(error).to_string().contains("absent"));
    assert_eq!(session.take_notices(), Vec::<String>::new());
    Ok(())
}
