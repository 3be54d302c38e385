//! Node's `EventEmitter`.
