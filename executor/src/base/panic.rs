//! A panic as a value.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Once;

use crate::base::platform::IN_BROWSER;

pub(crate) type Payload = Box<dyn Any + Send>;

/// The code with which a Rust process ends after a panic.
pub(crate) const PANIC_CODE: i32 = 101;

/// Node's code for a main that can never finish.
pub(crate) const STUCK_CODE: i32 = 13;

/// The payload that ends a loop whose main is stuck, with the message.
pub(crate) struct Stuck(pub String);

/// The payload with which `exit` unwinds in a test. It is no failure, so the loop does not report it.
#[doc(hidden)]
#[derive(Debug)]
pub struct Exited;

/// An error that is thrown without a panic, and the receipt of [`uncaught_error_with`].
pub(crate) struct Unprinted(pub String, #[allow(dead_code, reason = "it is only dropped")] Payload);

/// A payload for `host::throw` or `host::fail`, whose message is printed only if it ends the loop.
/// Nothing unwinds, so it reaches `on_uncaught` and `on_exit` under `panic = "abort"` too.
pub fn uncaught_error(message: fmt::Arguments<'_>) -> Box<dyn Any + Send> {
    uncaught_error_with(message, ())
}

/// As [`uncaught_error`]. `receipt` is dropped once a handler has the error, or it has been printed.
#[doc(hidden)]
pub fn uncaught_error_with(message: fmt::Arguments<'_>, receipt: impl Any + Send) -> Payload {
    Box::new(Unprinted(message.to_string(), Box::new(receipt)))
}

/// Prints the message of an [`uncaught_error`], and makes it the payload of an ordinary panic.
pub(crate) fn printed(payload: Payload) -> Payload {
    match payload.downcast::<Unprinted>() {
        Ok(error) if cfg!(panic = "abort") => {
            eprintln!("error: {}", error.0);
            Box::new(error.0)
        }
        // Through the panic hook, which a test harness or a crash reporter may have set.
        Ok(error) => {
            let Err(payload) = catch_unwind(AssertUnwindSafe(|| panic!("{}", error.0)));
            payload
        }
        Err(payload) => payload,
    }
}

/// Goes on with the panic that has ended a loop.
pub(crate) fn raise(payload: Payload) -> ! {
    if IN_BROWSER {
        // A browser has no stderr and no exit code, so the panic hook is the only way to be heard.
        panic!("{}", Uncaught(payload));
    } else if cfg!(panic = "abort") {
        std::process::exit(PANIC_CODE);
    }
    resume_unwind(payload)
}

/// A panic's message, if its payload is text, as that of `panic!` is.
pub fn panic_text(payload: &(dyn Any + Send)) -> Option<&str> {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or_else(|| payload.downcast_ref::<&str>().copied())
}

/// A panic that nobody awaited. It dereferences to the payload, for `downcast_ref`.
pub struct Uncaught(pub(crate) Payload);

impl Uncaught {
    /// The panic's message, if its payload is text, as that of `panic!` is.
    pub fn message(&self) -> Option<&str> {
        panic_text(&*self.0)
    }
}

impl Deref for Uncaught {
    type Target = dyn Any + Send;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl fmt::Display for Uncaught {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.message().unwrap_or("a panic whose payload is not text"))
    }
}

impl fmt::Debug for Uncaught {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Uncaught").field(&self.message()).finish()
    }
}

/// If the panic is tokio's for a missing runtime, says on stderr how to get one. It does so once.
#[cold]
#[doc(hidden)]
pub fn explain_panic(payload: &(dyn Any + Send)) {
    static SAID: Once = Once::new();
    if panic_text(payload).is_some_and(|text| text.contains("no reactor running")) {
        SAID.call_once(|| {
            eprintln!(
                "note: that code needs tokio's runtime. To host one, turn on nodeloop's feature `tokio` \
                 and write `#[nodeloop::main(tokio)]`, `#[nodeloop::test(tokio)]` or \
                 `Builder::tokio(true)`. The explorer hosts none"
            );
        });
    }
}
