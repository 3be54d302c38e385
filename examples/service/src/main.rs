//! A board of notes, as one would write it for tokio, with three things that the loop adds: a request
//! id that follows all the work of a request, reads that batch themselves, and background jobs that a
//! shutdown waits for without being told to.
//!
//! | Request | Does |
//! |---|---|
//! | `POST /notes` | Stores the body and answers with its id. A background job then posts it to `WEBHOOK` |
//! | `GET /notes/1,2,3` | Those notes, one on each line, from one query |
//! | `GET /live` | A WebSocket that gets each new note |
//!
//! It listens on `PORT`, or any free one, and keeps its notes in the file `DATABASE`, or in memory.

mod loader;
mod request_log;

use std::env;
use std::error::Error;
use std::time::Duration;

use axum::Router;
use axum::extract::ws::WebSocket;
use axum::extract::{Path, State, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use nodeloop::net::TcpListener;
use nodeloop::signal::{self, Signal};
use nodeloop::{set_exit_code, spawn};
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use tokio::sync::broadcast;

use request_log::log;

#[derive(Clone)]
struct App {
    database: SqlitePool,
    client: reqwest::Client,
    webhook: Option<String>,
    new_notes: broadcast::Sender<String>,
}

#[nodeloop::main(tokio)]
async fn main() -> Result<(), Box<dyn Error>> {
    let app = App {
        database: open_database().await?,
        client: reqwest::Client::builder().timeout(Duration::from_secs(10)).build()?,
        webhook: env::var("WEBHOOK").ok(),
        new_notes: broadcast::Sender::new(256),
    };
    let router = Router::new()
        .route("/notes", post(add_note))
        .route("/notes/{ids}", get(read_notes))
        .route("/live", get(go_live))
        .layer(axum::middleware::from_fn(request_log::with_id))
        .with_state(app);

    let port: u16 = env::var("PORT").map_or(Ok(0), |port| port.parse())?;
    let (listener, terminate) =
        (TcpListener::bind(([127, 0, 0, 1], port).into())?, signal::listen(Signal::TERMINATE)?);
    log(format_args!("listening on {}", listener.local_addr()?));
    let stop = async move { terminate.recv().await };
    nodeloop::hyper::serve(listener, router).with_graceful_shutdown(stop).await;
    // The jobs that are still running hold the loop, so there is nothing to wait for here.
    log("no longer listening");
    Ok(())
}

async fn open_database() -> sqlx::Result<SqlitePool> {
    let options = match env::var_os("DATABASE") {
        Some(path) => SqliteConnectOptions::new().filename(path).create_if_missing(true),
        None => "sqlite::memory:".parse()?,
    };
    // A database in memory lasts as long as its connection.
    let pool = SqlitePoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None);
    let database = pool.connect_with(options).await?;
    let schema =
        "CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT, sent BOOLEAN)";
    sqlx::query(schema).execute(&database).await?;
    Ok(database)
}

fn server_error(error: impl std::fmt::Display) -> StatusCode {
    log(format_args!("failed: {error}"));
    StatusCode::INTERNAL_SERVER_ERROR
}

async fn add_note(State(app): State<App>, text: String) -> Result<String, StatusCode> {
    let insert = sqlx::query("INSERT INTO notes (text, sent) VALUES (?, FALSE)").bind(&text);
    let id = insert.execute(&app.database).await.map_err(server_error)?.last_insert_rowid();
    log(format_args!("stored note {id}"));
    let _nobody_is_live = app.new_notes.send(text.clone());
    spawn(async move {
        if let Err(error) = announce(app, id, text).await {
            log(format_args!("could not announce note {id}: {error}"));
            set_exit_code(1);
        }
    });
    Ok(id.to_string())
}

/// The background job.
async fn announce(app: App, id: i64, text: String) -> Result<(), Box<dyn Error>> {
    let Some(webhook) = &app.webhook else { return Ok(()) };
    app.client.post(webhook).body(text).send().await?.error_for_status()?;
    sqlx::query("UPDATE notes SET sent = TRUE WHERE id = ?")
        .bind(id)
        .execute(&app.database)
        .await?;
    log(format_args!("announced note {id}"));
    Ok(())
}

async fn read_notes(State(app): State<App>, Path(ids): Path<String>) -> Result<String, StatusCode> {
    let ids: Result<Vec<i64>, _> = ids.split(',').map(str::parse).collect();
    let ids = ids.map_err(|_| StatusCode::BAD_REQUEST)?;
    let notes =
        futures::future::try_join_all(ids.into_iter().map(|id| loader::load(&app.database, id)));
    let notes: Option<Vec<String>> = notes.await.map_err(server_error)?.into_iter().collect();
    Ok(notes.ok_or(StatusCode::NOT_FOUND)?.join("\n"))
}

async fn go_live(State(app): State<App>, upgrade: WebSocketUpgrade) -> Response {
    log("went live");
    let mut notes = app.new_notes.subscribe();
    // axum runs this as a task of tokio's, so an open socket does not hold up the shutdown.
    upgrade.on_upgrade(async move |mut socket: WebSocket| {
        while let Ok(note) = notes.recv().await {
            if socket.send(note.into()).await.is_err() {
                break;
            }
        }
    })
}
