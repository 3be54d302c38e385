//! Checking that a mistake gets our own words from the compiler, however that lays them out.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Compiles each of `programs` against the checkout at `root`, and requires it to fail with its words.
///
/// `options` are those of the dependency on nodeloop, and `others` are further dependencies.
pub fn assert_refused(root: &Path, options: &str, others: &str, programs: &[(&str, &[&str])]) {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let package = tempfile::tempdir_in(scratch).unwrap();
    let manifest = format!(
        "[package]\nname = \"refused\"\nedition = \"2024\"\n[workspace]\n[dependencies]\n\
         nodeloop = {{ path = {root:?}, {options} }}\n{others}"
    );
    fs::write(package.path().join("Cargo.toml"), manifest).unwrap();
    fs::copy(root.join("Cargo.lock"), package.path().join("Cargo.lock")).unwrap();
    fs::create_dir(package.path().join("src")).unwrap();

    for (source, words) in programs {
        fs::write(package.path().join("src/main.rs"), source).unwrap();
        // JSON has each message, note and line of source whole.
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["check", "--offline", "--message-format=json", "--target-dir"]);
        let output = cargo.arg(scratch.join("refused")).current_dir(&package).output().unwrap();
        let [said, log] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        let errors: String =
            said.lines().filter(|line| line.contains("compiler-message")).collect();
        assert!(!output.status.success(), "it compiles: {source}");
        for words in *words {
            assert!(errors.contains(words), "{source}\nwas not told {words:?}:\n{errors}\n{log}");
        }
    }
}
