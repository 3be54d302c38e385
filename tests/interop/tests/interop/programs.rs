//! curl and Node as peers.

use futures::io::BufReader;
use futures::{AsyncBufReadExt, StreamExt};
use nodeloop::process::{Command, Stdio};

use crate::support::*;

fn node(script: &str) -> Command {
    let mut command = Command::new(std::env::var_os("NODE").unwrap_or("node".into()));
    command.arg(format!("peers/{script}"));
    command
}

async fn printed_by(command: &mut Command) -> Result<String> {
    let output = command.output().await?;
    assert!(output.status.success(), "{output:?}");
    Ok(String::from_utf8(output.stdout)?)
}

#[nodeloop::test]
#[ignore = "needs curl"]
async fn curl_is_served_over_both_versions() -> Result {
    let server = Server::start(app());
    for (flag, version) in [("--http1.1", "1.1"), ("--http2-prior-knowledge", "2")] {
        for (path, data, body) in
            [("", &[][..], "hello from poll"), ("echo", &["-d", "posted"], "posted")]
        {
            let mut curl = Command::new("curl");
            curl.args(["--disable", "--silent", "--noproxy", "*", flag]).args(data);
            curl.args(["--write-out", " %{http_code} %{http_version}"]);
            curl.arg(format!("http://{}/{path}", server.address));
            assert_eq!(printed_by(&mut curl).await?, format!("{body} 200 {version}"));
        }
    }
    Ok(())
}

#[nodeloop::test]
#[ignore = "needs Node 22 or later"]
async fn node_is_served_over_both_versions_and_a_websocket() -> Result {
    let server = Server::start(app());
    let printed = printed_by(node("client.mjs").arg(server.address.to_string())).await?;
    let expected =
        ["fetch: hello from poll", "echo: true", "http2: hello from poll", "socket: ping"];
    assert_eq!(printed.lines().collect::<Vec<_>>(), expected);
    Ok(())
}

#[nodeloop::test]
#[ignore = "needs Node 22 or later"]
async fn hypers_client_talks_to_a_node_server() -> Result {
    for (version, name) in [(Version::Http1, "1.1"), (Version::Http2, "2.0")] {
        let mut child =
            node("server.mjs").arg(name).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().await.unwrap()?;
        let mut client = Client::connect(([127, 0, 0, 1], port.parse()?).into(), version).await?;
        assert_eq!(client.get("/").await?, format!("200 Node over {name}"));
        client.echo().await?;
        assert!(child.wait().await?.success());
    }
    Ok(())
}
