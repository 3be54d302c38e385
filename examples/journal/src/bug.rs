//! The mistakes that can be planted. Each is one `if` in the server or the client.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// The server takes one read for a whole request.
    OneRead,
    /// The server reads the total, waits for the journal, and then stores the sum, with no lock.
    LostUpdate,
    /// The server renames its report without waiting for the write before it.
    EarlyRename,
    /// The server applies a request again when the client repeats it.
    NoDeduplication,
    /// The server acknowledges a deposit that the journal has failed to take.
    IgnoredError,
    /// The server leaves half a record in the journal, and appends behind it.
    TornRecord,
    /// The server fails in silence, and the client waits with no time limit.
    LostReply,
    /// The client takes one write for a whole request.
    OneWrite,
    /// The client keeps a connection that has timed out, and so takes a late reply for the next one.
    StaleReply,
    /// The client retries a request, but not a connection.
    NoReconnect,
}

impl Bug {
    pub const ALL: [Bug; 10] = [
        Bug::OneRead,
        Bug::LostUpdate,
        Bug::EarlyRename,
        Bug::NoDeduplication,
        Bug::IgnoredError,
        Bug::TornRecord,
        Bug::LostReply,
        Bug::OneWrite,
        Bug::StaleReply,
        Bug::NoReconnect,
    ];
}
