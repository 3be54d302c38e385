//! A list that drops its dead entries as it grows.

/// Pushes `item`. If the list is full, the entries that are no longer wanted are dropped first.
pub fn push_sweeping<T>(list: &mut Vec<T>, item: T, is_wanted: impl Fn(&T) -> bool) {
    if list.len() == list.capacity() {
        list.retain(is_wanted);
        // With half of the list free, the sweeps cost a constant for each push.
        list.reserve(list.len());
    }
    list.push(item);
}
