//! What WebAssembly lacks: other threads, and in a browser also a process, sleeping and std's clock.

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
/// The type of [`now`](crate::now). It is std's, except in a browser, where std has no clock and it is
/// that of the crate `web-time`.
pub type Instant = std::time::Instant;
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
/// The type of [`now`](crate::now): that of the crate `web-time`, since std has no clock in a browser.
pub type Instant = web_time::Instant;

/// The target is `wasm32-unknown-unknown`, whose thread belongs to a JavaScript host.
pub(crate) const IN_BROWSER: bool = cfg!(all(target_family = "wasm", target_os = "unknown"));

/// Whether the process can have a second thread.
pub(crate) fn can_have_threads() -> bool {
    // Stable Rust has no `cfg` for WASI's threads, so the only way to know is to ask for one.
    static CAN_SPAWN: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| std::thread::Builder::new().spawn(|| {}).is_ok());
    !cfg!(target_family = "wasm") || cfg!(target_feature = "atomics") || *CAN_SPAWN
}

/// The id of this process. std panics where there is none.
pub(crate) fn process_id() -> u32 {
    if cfg!(target_family = "wasm") { 0 } else { std::process::id() }
}
