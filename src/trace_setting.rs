//! `NODELOOP_TRACE`. It is read even without the feature `trace`, in order to say that it is ignored.

/// The environment variable that turns the trace on.
pub(crate) const TRACE_VARIABLE: &str = "NODELOOP_TRACE";

/// The value of the variable, unless it asks for no trace.
pub(crate) fn trace_setting() -> Option<std::ffi::OsString> {
    std::env::var_os(TRACE_VARIABLE).filter(|value| !value.is_empty() && value != "0")
}
