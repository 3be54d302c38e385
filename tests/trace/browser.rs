//! Running a script in a page, in Chromium: `$CHROMIUM`, or else `chromium` on the path.

use std::process::Command;

use serde_json::Value;
use tempfile::tempdir;

/// Puts the message from its frame in its title, escaped so that a dump of the page leaves it as it is.
const WINDOW: &str = r"<script>onmessage = ({ data }) => document.title = JSON.stringify(data)
    .replace(/[^!-~]|[<>&]/g, (it) => '\\u' + it.charCodeAt(0).toString(16).padStart(4, '0'))</script>";

/// Adds `script` to `page`, and returns what it gives to `parent.postMessage`. The page is in a frame,
/// since a window cannot be as narrow as a phone.
pub fn run_in_page(page: &str, script: &str, width: u32, hash: &str) -> Value {
    let folder = tempdir().unwrap();
    let page = format!(r#"{page}<script type="module">{script}</script>"#);
    std::fs::write(folder.path().join("run.html"), page).unwrap();
    let path = folder.path().join("window.html");
    let frame = format!(r#"<iframe src="run.html{hash}" width="{width}" height="900"></iframe>"#);
    std::fs::write(&path, [WINDOW, &frame].concat()).unwrap();

    let mut chromium = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
    chromium.args(["--disable-background-networking", "--disable-component-update"]);
    // The budget is spent only once the page is idle, so the dump waits for the message.
    chromium.args(["--disable-sync", "--virtual-time-budget=10000", "--dump-dom"]);
    chromium.arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
    // Chromium's sandbox does not start as root.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&path.metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    let output = chromium.arg(&path).output().expect("Chromium is installed");
    let dom = String::from_utf8(output.stdout).unwrap();
    let report = dom.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    let (report, _) =
        report.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    serde_json::from_str(report).expect(report)
}
