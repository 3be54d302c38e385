//! The cold build and the size of a program that sleeps once and prints a line.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::measure::cpu_time_of_children;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// What it takes for tokio to have all that nodeloop has by default.
const TOKIO_FEATURES: [&str; 9] =
    ["rt", "macros", "time", "fs", "net", "signal", "process", "io-std", "io-util"];

/// The CPU seconds of a first `cargo build`, and the KiB of a release build without symbols.
pub fn build(runtime: &str) -> Result<Vec<f64>> {
    let (source, attribute, sleep) = match runtime {
        "nodeloop" => (format!("path = {ROOT:?}"), "nodeloop::main", "nodeloop::sleep"),
        _ => (
            format!("version = \"1\", features = {TOKIO_FEATURES:?}"),
            r#"tokio::main(flavor = "current_thread")"#,
            "tokio::time::sleep",
        ),
    };
    let manifest = format!(
        "[workspace]\n[package]\nname = \"hello\"\nedition = \"2024\"\n\
         [dependencies]\n{runtime} = {{ {source} }}\n[profile.release]\nstrip = true\n"
    );
    let program = format!(
        "#[{attribute}]\nasync fn main() {{\n\
         {sleep}(std::time::Duration::from_millis(1)).await;\nprintln!(\"hello\");\n}}\n"
    );
    // It is kept between samples, so that the release build is made once.
    let package = std::env::current_exe()?.with_file_name("hello").join(runtime);
    fs::create_dir_all(package.join("src"))?;
    fs::write(package.join("Cargo.toml"), manifest)?;
    fs::write(package.join("Cargo.lock"), include_str!("../Cargo.lock"))?;
    fs::write(package.join("src/main.rs"), program)?;

    assert_eq!(cargo(&package, &["run", "--release"])?, b"hello\n");
    let bytes = package.join("target/release/hello").metadata()?.len();
    cargo(&package, &["clean", "--profile", "dev"])?;
    let before = cpu_time_of_children()?;
    cargo(&package, &["build"])?;
    Ok(vec![cpu_time_of_children()? - before, bytes as f64 / 1024.0])
}

/// Runs cargo, and gives its output. A crate from a registry is never built incrementally, so neither is ours.
fn cargo(package: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments).args(["--target-dir", "target"]).env("CARGO_INCREMENTAL", "0");
    let output = cargo.current_dir(package).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(output.stdout)
}
