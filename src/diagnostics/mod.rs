//! Asking a running loop about its health.
