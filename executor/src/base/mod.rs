//! Values and traits. Nothing here knows of a running loop.

pub mod context;
pub mod event;
pub mod ids;
pub mod kind;
pub mod panic;
pub mod phase;
pub mod platform;
pub mod role;
pub mod serial_map;
pub mod site;
pub mod slots;
pub mod small_fn;
pub mod spin;
pub mod stopwatch;
pub mod traits;
pub mod waker_data;
pub mod waker_id;
