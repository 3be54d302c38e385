//! The manual. Begin with [`first_steps`], and then read [`order`].

#![cfg_attr(docsrs, doc(auto_cfg = false))]

/// Makes a module of each page. The tests run the page itself, and the reference shows the copy that
/// `build.rs` has made.
macro_rules! pages {
    ($($(#[$condition:meta])? $name:ident: $file:literal,)*) => {$(
        $(#[$condition])?
        #[cfg_attr(doctest, doc = include_str!(concat!("../docs/", $file)))]
        #[cfg_attr(not(doctest), doc = include_str!(concat!(env!("OUT_DIR"), "/", $file)))]
        pub mod $name {}
    )*};
}

pages! {
    context: "context.md",
    debugging: "debugging.md",
    embedding: "embedding.md",
    ending: "ending.md",
    explorer: "explorer.md",
    first_steps: "first-steps.md",
    js_host: "js-host.md",
    order: "order.md",
    performance: "performance.md",
    porting: "porting.md",
    process: "process.md",
    tasks: "tasks.md",
    testing: "testing.md",
    // The examples of these two need other crates, so `tests/interop` and `tests/tokio` run them.
    #[cfg(not(doctest))]
    servers: "servers.md",
    #[cfg(not(doctest))]
    tokio: "tokio.md",
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../docs/package/README.md")]
mod package {}
