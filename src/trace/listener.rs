//! How the texts that a program gives its trace reach that loop's observer.

use std::cell::OnceCell;
use std::fmt::Display;
use std::rc::Rc;

use crate::observe::{Moment, Observer, Site, add_observer};
use crate::source::{self, LoopId};

/// What a text is that the program gives its trace.
pub(super) enum Fact {
    /// A line that it has printed itself: where, and as part of which callback.
    Printed(Option<Site>, Moment),
    /// A line that nobody has printed.
    Logged,
    Program,
    Token,
}

/// An observer that also takes texts from the program.
pub(super) trait Listener: Observer {
    fn hear(&self, fact: Fact, text: &dyn Display);
}

/// The loop's trace, if it has one.
#[derive(Default)]
struct Listening(OnceCell<Rc<dyn Listener>>);

pub(super) fn listen(listener: impl Listener + 'static) {
    let listener = Rc::new(listener);
    add_observer(listener.clone());
    source::local::<Listening>(Rc::default).0.get_or_init(|| listener);
}

pub(super) fn tell(fact: Fact, text: &dyn Display) {
    if LoopId::current().is_some() {
        source::local::<Listening>(Rc::default).0.get().inspect(|trace| trace.hear(fact, text));
    }
}
