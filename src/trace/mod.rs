//! A record of each turn, phase and callback.
