//! `cargo bench`: builds and runs `peers`, which is a workspace of its own so that the other
//! runtimes stay out of this one.

use std::process::{Command, ExitCode};

fn main() -> std::io::Result<ExitCode> {
    let mut args: Vec<String> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, but without `--bench`.
    let Some(flag) = args.iter().position(|arg| arg == "--bench") else {
        return Ok(ExitCode::SUCCESS);
    };
    args.remove(flag);
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/Cargo.toml");
    let status = Command::new(env!("CARGO"))
        .args(["run", "--release", "--manifest-path", manifest, "--"])
        .args(args)
        .status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
