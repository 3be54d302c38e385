//! `nodeloop::hyper::cluster`.

use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use futures::channel::{mpsc, oneshot};
use futures::{FutureExt, StreamExt};
use nodeloop::hyper::{Worker, cluster, serve};
use nodeloop::{sleep, spawn, timeout};
use tokio::sync::Semaphore;

use crate::routes::SECOND;
use crate::support::*;

/// Serves one connection at a time, and answers with the worker's index. `/slow` first sends on
/// `began`, and waits for a permit.
async fn serve_one(worker: Worker, began: mpsc::UnboundedSender<()>, permits: Arc<Semaphore>) {
    let index = worker.index().to_string();
    let slow = async move || {
        began.unbounded_send(()).unwrap();
        permits.acquire().await.unwrap().forget();
        index
    };
    serve(worker, Router::new().route("/slow", get(slow))).max_connections(1).await;
}

#[nodeloop::test]
async fn a_full_worker_is_passed_over_and_one_shutdown_finishes_the_requests_of_all() -> Result {
    let ((listener, address), (stop, stopped)) = (listen(), oneshot::channel::<()>());
    let ((began, beginnings), permits) = (mpsc::unbounded(), Arc::new(Semaphore::new(0)));
    let shared = Arc::clone(&permits);
    let workers = cluster(listener, async move |worker| {
        serve_one(worker, began.clone(), Arc::clone(&shared)).await;
        Ok(())
    });
    let workers = spawn(workers.workers(3).with_graceful_shutdown(stopped));
    let ask =
        |version| spawn(async move { Client::connect(address, version).await?.get("/slow").await });
    let answers = [Version::Http1, Version::Http2, Version::Http1].map(ask);
    assert_eq!(beginnings.take(3).count().await, 3);

    drop(stop);
    sleep(50 * MS).await;
    assert!(!workers.is_finished());
    permits.add_permits(3);
    let mut answers = futures::future::try_join_all(answers).await?;
    answers.sort();
    assert_eq!(answers, ["200 0", "200 1", "200 2"]);
    Ok(workers.await?)
}

#[cfg(unix)]
#[nodeloop::test]
async fn a_unix_listener_is_shared_out_and_a_worker_that_does_not_serve_gets_nothing() -> Result {
    use nodeloop::net::{UnixListener, UnixStream};
    let (folder, (stop, stopped)) = (tempfile::tempdir()?, oneshot::channel::<()>());
    let path = folder.path().join("s");
    let workers = cluster(UnixListener::bind(&path)?, async |worker| {
        if worker.index() == 1 {
            serve(worker, app()).await;
        }
        Ok(())
    });
    let workers = spawn(workers.workers(2).with_graceful_shutdown(stopped));
    for version in VERSIONS {
        Client::over(UnixStream::connect(&path).await?, version).await?.echo().await?;
    }
    drop(stop);
    Ok(workers.await?)
}

#[nodeloop::test]
async fn an_error_of_one_worker_ends_the_rest_and_is_returned() {
    let ended = Arc::new(Semaphore::new(0));
    let count = Arc::clone(&ended);
    let workers = cluster(listen().0, async move |worker| {
        if worker.index() == 1 {
            // A failure does not wait for what holds its loop.
            spawn(sleep(3600 * SECOND));
            return Err(io::Error::other("no database"));
        }
        serve(worker, app()).await;
        count.add_permits(1);
        Ok(())
    });
    assert_eq!(workers.workers(3).await.unwrap_err().to_string(), "no database");
    assert_eq!(ended.available_permits(), 2);
}

#[nodeloop::test]
async fn a_panic_in_a_workers_main_or_in_its_callback_reaches_the_clusters_caller() {
    for in_callback in [false, true] {
        let workers = cluster(listen().0, async move |worker| {
            match worker.index() {
                0 if in_callback => _ = nodeloop::set_immediate(|| panic!("a deliberate panic")),
                0 => panic!("a deliberate panic"),
                _ => {}
            }
            serve(worker, app()).await;
            Ok(())
        });
        let payload = AssertUnwindSafe(workers.workers(2).into_future()).catch_unwind().await;
        assert_eq!(payload.unwrap_err().downcast_ref(), Some(&"a deliberate panic"));
    }
}

#[nodeloop::test]
async fn dropping_a_cluster_stops_workers_that_would_never_end() -> Result {
    let (alive, mut workers_alive) = mpsc::unbounded();
    let workers = cluster(listen().0, async move |_| {
        alive.unbounded_send(()).unwrap();
        sleep(3600 * SECOND).await;
        Ok(())
    });
    let workers = spawn(workers.workers(2));
    workers_alive.by_ref().take(2).count().await;
    workers.abort();
    // The sender goes with the last thread.
    assert_eq!(timeout(60 * SECOND, workers_alive.next()).await?, None);
    Ok(())
}
