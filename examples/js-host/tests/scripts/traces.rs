//! What a trace says of a script's jobs, of its output, and of the script itself.

use serde_json::Value;

use crate::run;

fn trace(options: &[&str], script: &str) -> Value {
    let outcome = run(&[options, &["--trace", "out.json"]].concat(), script);
    serde_json::from_slice(&std::fs::read(outcome.folder.path().join("out.json")).unwrap()).unwrap()
}

/// The events of a category, each as its first line and the line of the script that it names.
fn rows<'a>(trace: &'a Value, category: &'a str) -> impl Iterator<Item = (String, &'a Value)> {
    let events = trace["traceEvents"].as_array().unwrap().iter();
    events.filter(move |it| it["cat"] == category).map(|it| {
        let [name, site] = [&it["name"], &it["args"]["site"]].map(|it| it.as_str().unwrap());
        let line = site.split_once("main.js:").map_or(site, |(_, line)| line);
        (format!("{} at {line}", name.lines().next().unwrap()), &it["args"])
    })
}

#[test]
fn each_hop_is_named_and_has_the_line_that_led_to_it() {
    let kinds = |script| {
        let trace = trace(&[], script);
        let jobs = rows(&trace, "callback").filter(|(_, args)| args["inDrain"] == true);
        Vec::from_iter(jobs.map(|(row, _)| row))
    };
    assert_eq!(
        kinds("Promise.resolve()\n.then(() => Promise.resolve())\n.catch(log)"),
        ["then at 2", "adopt at 2", "adopted at 2", "catch at 3"]
    );
    assert_eq!(
        kinds("Promise.resolve()\n.finally(() => {})\n.then(log)"),
        ["finally at 2", "finally hop at 2", "adopt at 2", "adopted at 2", "then at 3"]
    );
    assert_eq!(
        kinds(
            "async function* one() { yield 1 }\n(async () => {\nfor await (const it of one());\n})()"
        ),
        ["job at 1", "for await at 3", "for await at 3"]
    );
    assert_eq!(kinds("\nPromise.race([1])"), ["Promise.race at 2"]);
}

#[test]
fn output_has_its_own_line_and_an_error_belongs_to_the_callback_that_threw() {
    let script = "\nlog('top');
        Promise.resolve().then(() => {
          throw new Error('broken');
        });
        Promise.resolve().then(() => {}).then(() => {});";
    let trace = trace(&["--replay", "n-s5"], script);
    assert_eq!(rows(&trace, "callback").next().unwrap().0, "main at 1");
    let notes = rows(&trace, "note").map(|(row, args)| format!("{row} in {}", args["callback"]));
    assert_eq!(Vec::from_iter(notes), ["top at 2 in 1", "Uncaught Error: broken at 4 in 2"]);
    let about = &trace["otherData"];
    assert_eq!([&about["program"], &about["token"]], ["main.js", "n-s5"]);
}

#[test]
fn what_holds_the_loop_has_the_scripts_line() {
    // The script ends itself once the file has its server, which by then has accepted a client.
    let script = "const fs = require('fs'), net = require('net');
        const server = net.createServer((socket) => {
          socket.destroy();
          setInterval(() => {
            const text = fs.readFileSync('out.json', 'utf8');
            if (/holding.*setInterval/.test(text)) fs.writeFileSync('seen.json', text), process.exit();
          }, 20);
        });
        server.listen(0, () => net.connect(server.address().port, '127.0.0.1'));
        setTimeout(process.exit, 60000, 1).unref();";
    let outcome = run(&["--trace", "out.json"], script);
    let seen = std::fs::read(outcome.folder.path().join("seen.json")).unwrap();
    let trace = serde_json::from_slice(&seen).unwrap();
    let holders = Vec::from_iter(rows(&trace, "holding").map(|(row, _)| row));
    assert!(holders.contains(&"server.listen at 9".into()), "{holders:?}");
    assert!(holders.contains(&"setInterval at 4".into()), "{holders:?}");
}
