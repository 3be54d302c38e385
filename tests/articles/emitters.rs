//! Emitting from a constructor, before anybody can listen.

use nodeloop::{EventEmitter, next_tick, spawn_eager};

use crate::printed;

fn heard_from(construct: fn() -> EventEmitter<()>) -> Vec<String> {
    printed(async |log| _ = construct().on(move |()| log.push("an event occurred!")))
}

#[test]
fn an_event_emitted_in_a_constructor_is_lost() {
    let heard = heard_from(|| {
        let emitter = EventEmitter::new();
        emitter.emit(());
        emitter
    });
    assert_eq!(heard, [""; 0]);
}

#[test]
fn an_event_emitted_a_tick_after_the_constructor_is_heard() {
    let heard = heard_from(|| {
        let emitter = EventEmitter::new();
        let this = emitter.clone();
        spawn_eager(async move {
            next_tick().await;
            this.emit(());
        });
        emitter
    });
    assert_eq!(heard, ["an event occurred!"]);
}
