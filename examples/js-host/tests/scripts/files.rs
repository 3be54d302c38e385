//! The user's files: the overlay of `--explore` and `--replay`, and the options of each call.

use std::fs;

use crate::{assert_prints, run, run_again, run_in};

const FILES: [(&str, &str); 3] = [("old/1", "one"), ("old/2", "two"), ("log", "first ")];

/// Changes files in every way, and prints what it then sees.
const HOUSEKEEPING: &str = "const fs = require('fs');
    const attempt = (f) => { try { return f() ?? 'done' } catch (error) { return error.code } };
    const show = (...steps) => console.log(steps.map(attempt).join(' '));
    fs.unlinkSync(`old/${fs.readdirSync('old')[0]}`);
    fs.appendFileSync('old/../log', 'second');
    fs.mkdirSync('new/deep', { recursive: true });
    fs.writeFileSync('new/deep/a.js', 'module.exports = __filename === require(`path`).resolve(`new/deep/a.js`)');
    show(() => fs.readdirSync('old'), () => fs.readdirSync('.'), () => fs.readFileSync('log'), () => require('./new/deep/a'));
    show(() => fs.statSync('old/1'), () => fs.unlinkSync('old/1'), () => fs.mkdirSync('old'), () => fs.writeFileSync('old', ''));
    show(() => fs.writeFileSync('no/a', ''), () => fs.writeFileSync('log/a', ''), () => fs.writeFileSync('old/2', '', { flag: 'wx' }));
    fs.writeFile('old/2', 'changed', () => fs.createReadStream('old/2', 'utf8').on('data', console.log));";

#[test]
fn explored_and_replayed_runs_see_what_a_plain_one_sees_and_change_nothing() {
    let files = [&FILES[..], &[("main.js", HOUSEKEEPING)]].concat();
    let plain = run_in(&files, &["main.js"]);
    assert!(plain.out.starts_with("2 log,main.js,new,old first second true, "), "{}", plain.err);
    assert!(plain.out.ends_with("ENOENT ENOTDIR EEXIST, changed"), "{}", plain.out);
    assert!(!plain.folder.path().join("old/1").exists());

    for (options, head) in [(&["--explore"][..], "order 1 of 1 "), (&["--replay", "s5"], "")] {
        let outcome = run_in(&files, &[options, &["main.js"]].concat());
        let out = outcome.out.replace(",   ", ", ");
        assert!(out.starts_with(head) && out.ends_with(&plain.out), "{out} {}", outcome.err);
        for (name, text) in FILES {
            assert_eq!(fs::read_to_string(outcome.folder.path().join(name)).unwrap(), text);
        }
        assert!(!outcome.folder.path().join("new").exists());
    }
}

#[cfg(unix)]
#[test]
fn no_symbolic_link_leads_out_of_the_overlay() {
    let script = "const fs = require('fs');
        fs.writeFileSync('to-folder/1', 'changed');
        fs.appendFileSync('to-file', 'second');
        fs.unlinkSync('to-file');
        console.log(fs.readFileSync('old/1') + '', fs.readFileSync('log') + '', fs.existsSync('to-file'));";
    let folder = run_in(&[&FILES[..], &[("main.js", script)]].concat(), &["--help"]).folder;
    std::os::unix::fs::symlink(folder.path().join("old"), folder.path().join("to-folder")).unwrap();
    std::os::unix::fs::symlink("log", folder.path().join("to-file")).unwrap();
    let outcome = run_again(folder, &["--replay", "s5", "main.js"], "");
    assert_eq!(outcome.out, "changed first second false", "{}", outcome.err);
    for (name, text) in [("old/1", "one"), ("to-file", "first ")] {
        assert_eq!(fs::read_to_string(outcome.folder.path().join(name)).unwrap(), text);
    }
}

#[test]
fn flags_encodings_and_ranges_are_honoured() {
    assert_prints(
        "const fs = require('fs');
        fs.writeFileSync('a', '6162', 'hex');
        fs.writeFileSync('a', 'é', { flag: 'a' });
        fs.appendFileSync('a', new Uint16Array([0x6463]));
        for (const data of [undefined, 3, {}]) try { fs.writeFileSync('a', data) } catch (e) { log(e.name) }
        log(fs.readFileSync('a').toString('utf8', 1, 5));
        fs.createReadStream('a', { start: 1, end: 4, highWaterMark: 2, encoding: 'utf8' }).on('data', log);",
        "TypeError, TypeError, TypeError, béc, b, éc",
    );
}

#[test]
fn any_other_option_is_refused_by_name_before_anything_is_done() {
    let calls = [
        ("fs.writeFileSync('a', '', { mode: 0o600 })", "option 'mode' of fs.writeFile"),
        ("fs.writeFile('a', '', { flag: 'r+' }, log)", "flag 'r+' of fs.writeFile"),
        ("fs.writeFileSync('a', '', 'utf16le')", "encoding 'utf16le'"),
        ("fs.appendFileSync('a', 'x', { flush: true })", "option 'flush' of fs.appendFile"),
        ("fs.readFileSync('a', { flag: 'w+' })", "option 'flag' of fs.readFile"),
        ("fs.readdirSync('.', { withFileTypes: true })", "option 'withFileTypes' of fs.readdir"),
        ("fs.statSync('a', { bigint: true })", "option 'bigint' of fs.stat"),
        ("fs.accessSync('a', fs.constants.W_OK)", "option 'mode' of fs.access"),
        ("fs.mkdirSync('b', 0o700)", "option 'mode' of fs.mkdir"),
        ("fs.open('a', 'w', log)", "flag 'w' of fs.open"),
        ("fs.createReadStream('a', { autoClose: false })", "option 'autoClose' of fs.createRead"),
        ("fs.writeSync(1, Buffer.from('ab'), 1)", "option 'offset' of fs.writeSync"),
        ("net.createServer({ allowHalfOpen: true })", "option 'allowHalfOpen' of net.Server"),
        ("net.createServer().listen(0, 7)", "option 'backlog' of server.listen"),
        ("new net.Socket({ fd: 9 })", "option 'fd' of net.Socket"),
        ("require('util').inspect(1, { colors: true })", "option 'colors' of util.inspect"),
    ];
    let tries = calls.map(|(call, _)| format!("try {{ {call}; log('ignored') }} catch {{}}"));
    let script = format!(
        "const fs = require('fs'), net = require('net'); fs.writeFileSync('a', 'kept');
        {} log(fs.readFileSync('a', 'utf8'));",
        tries.join("\n")
    );
    let outcome = run(&[], &script);
    assert_eq!(outcome.out, "kept", "{}", outcome.err);
    for (_, name) in calls {
        assert!(outcome.err.contains(name), "{name}: {}", outcome.err);
    }
}
