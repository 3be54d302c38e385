//! The service as a process, from its first request to `SIGTERM`.

use std::sync::Arc;

use axum::{Router, routing::post};
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, io::BufReader};
use nodeloop::process::{Command, Stdio};
use nodeloop::signal::Signal;
use tokio::sync::Semaphore;

#[nodeloop::test(tokio)]
async fn it_serves_batches_logs_by_request_and_finishes_its_jobs()
-> Result<(), Box<dyn std::error::Error>> {
    // A webhook that answers only when the test lets it.
    let gate = Arc::new(Semaphore::new(0));
    let held_back = gate.clone();
    let hook =
        Router::new().route("/", post(async move || held_back.acquire().await.unwrap().forget()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let (webhook, folder) = (format!("http://{}/", listener.local_addr()?), tempfile::tempdir()?);
    tokio::spawn(axum::serve(listener, hook).into_future());

    let database = folder.path().join("notes.db");
    let mut command = Command::new(env!("CARGO_BIN_EXE_nodeloop-example-service"));
    command.env_clear().env("WEBHOOK", webhook).env("DATABASE", &database);
    let mut service = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let mut lines = BufReader::new(service.stdout.take().unwrap()).lines();
    let address = lines.next().await.unwrap()?.rsplit(' ').next().unwrap().to_owned();

    let (mut live, _) = tokio_tungstenite::connect_async(format!("ws://{address}/live")).await?;
    let (client, notes) =
        (reqwest::Client::builder().no_proxy().build()?, format!("http://{address}/notes"));
    for text in ["milk", "eggs"] {
        client.post(&notes).body(text).send().await?.error_for_status()?;
        assert_eq!(live.next().await.unwrap()?.to_text()?, text);
    }
    assert_eq!(
        client.get(format!("{notes}/2,1,2")).send().await?.text().await?,
        "eggs\nmilk\neggs"
    );

    service.signal(Signal::TERMINATE)?;
    let expected = [
        "[request 1] went live",
        "[request 2] stored note 1",
        "[request 3] stored note 2",
        "[request 4] one query for 3 notes",
        "[main] no longer listening",
    ];
    assert_eq!(lines.by_ref().take(5).try_collect::<Vec<_>>().await?, expected);
    gate.add_permits(2);
    let mut rest: Vec<String> = lines.try_collect().await?;
    rest.sort();
    assert_eq!(rest, ["[request 2] announced note 1", "[request 3] announced note 2"]);
    assert!(service.wait().await?.success());

    let stored = sqlx::SqlitePool::connect(&format!("sqlite:{}", database.display())).await?;
    let sent: i64 =
        sqlx::query_scalar("SELECT count(*) FROM notes WHERE sent").fetch_one(&stored).await?;
    assert_eq!(sent, 2);
    Ok(())
}
