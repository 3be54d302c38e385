//! Where a script's output goes.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::rc::Rc;

use nodeloop::testing::Log;

use crate::pace::Pace;

/// What one run of a search has printed.
#[derive(Clone)]
pub struct Capture {
    /// What tells its order from others.
    pub log: Log,
    pub text: Rc<RefCell<String>>,
}

pub struct Output {
    capture: Option<Capture>,
    /// How many callbacks the script has scheduled, and the number of the latest to run.
    callbacks: Cell<u64>,
    pub callback: Cell<u64>,
}

impl Output {
    pub fn new(capture: Option<Capture>) -> Self {
        Output { capture, callbacks: Cell::new(0), callback: Cell::new(0) }
    }

    pub fn number_callback(&self) -> u64 {
        self.callbacks.set(self.callbacks.get() + 1);
        self.callbacks.get()
    }

    pub fn print(&self, text: &str, is_error: bool, pace: &Pace) -> io::Result<()> {
        pace.printed();
        let Some(capture) = &self.capture else {
            let out: &mut dyn Write = if is_error { &mut io::stderr() } else { &mut io::stdout() };
            return out.write_all(text.as_bytes()).and_then(|()| out.flush());
        };
        capture.text.borrow_mut().push_str(text);
        // A time makes no new order. Any number may be one, so the line is known by its callback.
        let words = text.replace(|letter: char| letter.is_ascii_digit() || letter == '.', "");
        if pace.has_read_clock() && text.contains(|letter: char| letter.is_ascii_digit()) {
            capture.log.push(format_args!("{} {words}", self.callback.get()));
        } else {
            capture.log.push(text);
        }
        Ok(())
    }
}
