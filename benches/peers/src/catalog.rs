//! The runtimes and the workloads.

pub struct Peer {
    pub name: &'static str,
    /// Its idiomatic forms. The best of them counts.
    pub variants: &'static [&'static str],
    /// For a JavaScript runtime, the variable that may hold its path.
    pub path_variable: Option<&'static str>,
}

pub const PEERS: [Peer; 6] = [
    Peer { name: "nodeloop", variants: &["nodeloop"], path_variable: None },
    Peer { name: "tokio", variants: &["tokio", "tokio-local-set"], path_variable: None },
    Peer { name: "smol", variants: &["smol"], path_variable: None },
    Peer { name: "compio", variants: &["compio"], path_variable: None },
    Peer { name: "node", variants: &["node"], path_variable: Some("NODE") },
    Peer { name: "bun", variants: &["bun"], path_variable: Some("BUN") },
];

impl Peer {
    pub fn program(&self) -> Option<String> {
        Some(std::env::var(self.path_variable?).unwrap_or_else(|_| self.name.to_owned()))
    }
}

pub struct Workload {
    pub name: &'static str,
    /// A label and a unit for each figure that a sample gives.
    pub rows: &'static [(&'static str, &'static str)],
    /// The peers that have such an operation.
    peers: &'static [&'static str],
}

impl Workload {
    pub fn runs_on(&self, peer: &Peer) -> bool {
        peer.name == "nodeloop" || self.peers.contains(&peer.name)
    }
}

const ALL: &[&str] = &["tokio", "smol", "compio", "node", "bun"];
const RUST: &[&str] = &["tokio", "smol", "compio"];
const TOKIO: &[&str] = &["tokio"];
const JS: &[&str] = &["node", "bun"];
const TOKIO_AND_JS: &[&str] = &["tokio", "node", "bun"];
/// smol's reactor has a thread of its own, so it has no turn to wait for.
const TURNING: &[&str] = &["tokio", "compio", "node", "bun"];

/// The rows that the manual always shows. It shows any other only if we lose it.
pub const HEADLINES: &[&str] = &[
    "spawn",
    "microtask",
    "tick",
    "channel",
    "turn",
    "timeout",
    "timers",
    "memory",
    "blocking, CPU",
    "file, CPU",
    "echo1",
    "echo100",
    "http",
    "socket_pipelined",
    "socket_burst",
    "socket_proxy, bulk",
    "socket_file, 16 MiB",
    "file_long, by path",
    "copy_tree",
    "file_to_end, 256 MiB",
    "promise_await",
    "context",
    "doxbee_then",
    "context_handlers",
    "bridged_client",
    "bridged_http",
    "traced, untraced",
    "traced, with its file",
];

macro_rules! workloads {
    ($($name:literal on $peers:expr => $rows:expr;)*) => {
        pub const WORKLOADS: &[Workload] = &[$(Workload { name: $name, rows: &$rows, peers: $peers }),*];
    };
}

workloads! {
    "spawn" on ALL => [("", "ns")];
    "microtask" on ALL => [("", "ns")];
    "tick" on ALL => [("", "ns")];
    "tick_callback" on JS => [("", "ns")];
    "channel" on RUST => [("", "ns")];
    "turn" on TURNING => [("", "ns")];
    "turn_socket" on TURNING => [("", "ns")];
    "timeout" on ALL => [("", "ns")];
    "timers" on ALL => [("", "ns")];
    "late" on ALL => [("median", "µs wall"), ("99th percentile", "µs wall"), ("CPU", "µs")];
    "memory" on RUST => [("", "bytes")];
    "wake" on RUST => [("", "µs wall"), ("CPU", "µs")];
    "blocking" on RUST => [("", "µs wall"), ("CPU", "µs")];
    "blocking64" on RUST => [("", "µs wall"), ("CPU", "µs")];
    "file" on ALL => [("", "µs wall"), ("CPU", "µs")];
    "echo1" on ALL => [("", "µs")];
    "echo100" on ALL => [("", "µs")];
    "http" on &["tokio", "node"] => [("", "µs")];
    "queue_tick" on JS => [("", "ns")];
    "set_timeout" on JS => [("", "ns")];
    "promise_then" on JS => [("", "ns")];
    "promise_await" on JS => [("", "ns")];
    "promise_all" on JS => [("", "ns")];
    "from_async" on JS => [("", "ns")];
    "promise_pending" on JS => [("", "ns")];
    "promise_and_then" on JS => [("", "ns")];
    "promise_catch" on JS => [("", "ns")];
    "promise_race" on JS => [("", "ns")];
    "generator" on JS => [("", "ns")];
    "emit" on JS => [("", "ns")];
    "next_event" on JS => [("", "ns")];
    "context" on JS => [("", "ns")];
    "set_immediate" on JS => [("", "ns")];
    "refresh" on JS => [("", "ns")];
    "doxbee_async" on JS => [("", "ns")];
    "doxbee_then" on JS => [("", "ns")];
    "context_handlers" on JS => [("", "ns")];
    "context_awaits" on JS => [("", "ns")];
    "generator_stages" on JS => [("", "ns")];
    "loader" on JS => [("", "ns")];
    "axum" on TOKIO => [("", "µs"), ("99th percentile", "µs wall")];
    "join_set" on TOKIO => [("10", "ns"), ("100,000", "ns")];
    "aborting" on TOKIO => [("race", "ns"), ("10", "ns"), ("100,000", "ns")];
    "sleep_reset" on TOKIO => [("10", "ns"), ("100,000", "ns")];
    "traced" on &[] => [("untraced", "ns"), ("with its file", "ns")];
    "random_durations" on TOKIO => [("10,000", "ns"), ("1,000,000", "ns")];
    "random_deadlines" on TOKIO => [("10,000", "ns"), ("1,000,000", "ns")];
    "child_output" on TOKIO => [("1 MiB", "µs/MiB"), ("256 MiB", "µs/MiB")];
    "socket_to_end" on TOKIO => [("1 MiB", "µs/MiB"), ("256 MiB", "µs/MiB")];
    "file_to_end" on TOKIO => [("1 MiB", "µs/MiB"), ("256 MiB", "µs/MiB")];
    "stdin_to_end" on TOKIO => [("", "µs/MiB")];
    "file_blocks" on TOKIO => [("write", "µs/MiB"), ("read", "µs/MiB")];
    "file_records" on TOKIO => [("write", "µs"), ("read", "µs")];
    "file_calls" on TOKIO => [("write", "µs"), ("metadata", "µs")];
    "stdout_lines" on TOKIO => [("", "µs")];
    "socket_stream" on TOKIO => [("173 bytes", "µs/MiB"), ("70,001 bytes", "µs/MiB")];
    "socket_connect" on TOKIO => [("", "µs")];
    "socket_udp" on TOKIO => [("", "µs")];
    "socket_pipelined" on TOKIO_AND_JS => [("", "µs")];
    "socket_burst" on TOKIO_AND_JS => [("", "µs")];
    "socket_proxy" on TOKIO_AND_JS => [("bulk", "µs/MiB"), ("64 bytes", "µs")];
    "socket_file" on TOKIO_AND_JS => [("16 MiB", "µs/MiB"), ("4 KiB", "µs")];
    "socket_halves" on TOKIO => [("64 bytes", "µs"), ("64 KiB", "µs")];
    "socket_limited" on TOKIO => [("1 MiB", "µs/MiB"), ("32 MiB", "µs/MiB")];
    "file_long" on TOKIO_AND_JS => [("by path", "µs/MiB"), ("by handle", "µs/MiB")];
    "file_at" on TOKIO_AND_JS => [("small write", "µs"), ("small read", "µs"), ("large write", "µs"), ("large read", "µs")];
    "copy_tree" on TOKIO_AND_JS => [("", "µs")];
    "child_pipeline" on TOKIO => [("100 bytes", "µs"), ("16 MiB", "µs")];
    "child_relay" on TOKIO => [("", "µs/MiB")];
    "signals" on TOKIO => [("", "µs")];
    "abort" on TOKIO => [("", "ns")];
    "post" on TOKIO => [("", "ns")];
    "read_dir" on TOKIO => [("", "ns")];
    "children" on TOKIO => [("", "µs")];
    "short_loops" on TOKIO => [("", "µs")];
    "select" on TOKIO => [("", "ns")];
    "unordered" on TOKIO => [("", "ns")];
    "bridged_client" on TOKIO => [("", "µs")];
    "bridged_echo1" on TOKIO => [("", "µs")];
    "bridged_echo100" on TOKIO => [("", "µs")];
    "bridged_http" on TOKIO => [("", "µs")];
    "many_tasks" on TOKIO => [("10,000", "ns"), ("100,000", "ns"), ("1,000,000", "ns")];
    "many_timers" on TOKIO => [("10,000", "ns"), ("100,000", "ns"), ("1,000,000", "ns")];
    "many_durations" on TOKIO => [("10,000", "ns"), ("100,000", "ns"), ("1,000,000", "ns")];
    "hello" on TOKIO => [("cold build", "s"), ("size", "KiB")];
}
