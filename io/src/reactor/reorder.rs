//! The order of a poll phase on an explored loop. On a real network it is that in which packets arrive.

use super::table::{Due, Table};
use crate::chance::{Luck, Network, Subject};

/// Lets `luck` rearrange the sockets that have somebody to resume, and the pool's results.
#[cold]
pub fn by_luck(table: &mut Table, luck: &dyn Luck) {
    let Some(network) = Network::current() else { return };
    let mut due: Vec<Due> = table.due_mut().map(|due| *due).collect();
    // The places in `due` that take part, each with its socket, or `None` for the pool's results.
    let mut rivals: Vec<(usize, Option<Subject>)> = Vec::new();
    for (place, due) in due.iter().enumerate() {
        let Due::Half(key, direction) = *due else {
            rivals.push((place, None));
            continue;
        };
        if table.half(key, direction).is_some_and(|half| half.queue.first().is_some()) {
            rivals.extend(network.subject_at(key.index).map(|socket| (place, Some(socket))));
        }
    }
    if rivals.iter().all(|(_, socket)| socket.is_none()) {
        return;
    }
    let has_results = luck.begin_serving();
    rivals.retain(|(_, socket)| socket.is_some() || has_results);

    let (places, mut left): (Vec<_>, Vec<_>) = rivals.into_iter().unzip();
    let mut entries: Vec<Due> = places.iter().map(|place| due[*place]).collect();
    for place in places {
        let next = if left.len() > 1 { luck.served_next(&left) } else { 0 };
        left.remove(next);
        due[place] = entries.remove(next);
    }
    table.due_mut().zip(due).for_each(|(slot, due)| *slot = due);
}
