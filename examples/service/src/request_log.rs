//! A request's id in every line that its work logs, with no argument to pass along.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use nodeloop::AsyncLocalStorage;

static REQUEST: AsyncLocalStorage<u64> = AsyncLocalStorage::new();

pub fn log(line: impl Display) {
    match REQUEST.get() {
        Some(id) => println!("[request {id}] {line}"),
        None => println!("[main] {line}"),
    }
}

/// The middleware that gives each request an id of its own.
pub async fn with_id(request: Request, next: Next) -> Response {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    REQUEST.scope(NEXT.fetch_add(1, Ordering::Relaxed), next.run(request)).await
}
