//! The programs as a WASI command.

fn main() {
    println!("{}", nodeloop_wasm_tests::run(&std::env::args().nth(1).unwrap()));
}
