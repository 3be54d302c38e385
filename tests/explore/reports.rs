//! What a search says about a failure, and about itself.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures::{AsyncReadExt, AsyncWriteExt};
use nodeloop::testing::{Explorer, Faults, Log, Shortfall, explore, hold_clock};
use nodeloop::{Builder, Clock, fs, sleep};

use crate::common::rerun;
use crate::{connection, ms, timeout_and_immediate};

/// Fails only if the last of its five messages is cut.
async fn last_message_in_one_read(_: Log) {
    let (mut client, mut server) = connection().await;
    for _ in 0..4 {
        client.write_all(b"ping").await.unwrap();
        server.read_exact(&mut [0; 4]).await.unwrap();
        fs::metadata(".").await.unwrap();
    }
    client.write_all(b"last").await.unwrap();
    assert!(server.read(&mut [0; 4]).await.unwrap() == 4, "half a message");
}

#[test]
fn a_sampled_failure_is_shrunk_to_its_one_cause() {
    for seed in 0..5 {
        let explorer = Explorer::new().delays(6).sample(seed).stop_at_failure();
        let orders = explorer.explore(last_message_in_one_read);
        let failure = orders.failure().unwrap();
        assert_eq!(failure.causes.len(), 1, "{}", failure.explain());
        assert!(
            failure.causes[0].starts_with("the 5th read of the TcpStream at tests"),
            "{failure:?}"
        );
        assert_eq!(failure.panicked_at.as_ref().unwrap().file, file!());
    }
}

#[test]
fn a_failed_check_gives_a_command_that_replays_it() {
    let check = || Explorer::new().check(async || last_message_in_one_read(Log::new()).await);
    let mut alone = rerun(check);
    let said = |command: &mut std::process::Command| {
        let output = command.output().unwrap();
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    let report = said(alone.env_remove("NODELOOP_REPLAY"));
    assert!(
        report.contains("panic: half a message") && report.contains("cut after 1 of 4"),
        "{report}"
    );
    let command =
        report.lines().find(|line| line.contains("cargo test reports::a_failed")).unwrap();
    let settings = command.split_whitespace().filter_map(|word| word.split_once('='));
    let replay = said(alone.envs(settings));
    assert!(replay.contains("cut after 1 of 4") && !replay.contains("was found in"), "{replay}");
    assert!(replay.contains("TcpStream::read"), "there is no trace in {replay}");
}

#[nodeloop::test(explore = Explorer::new().faults(Faults::all()))]
#[should_panic = "the test returned Err("]
async fn an_error_that_an_explored_test_returns_fails_it() -> std::io::Result<()> {
    fs::metadata(".").await.map(drop)
}

#[nodeloop::test(explore, compat = "node10")]
#[should_panic = "the second run"]
async fn the_attribute_runs_its_body_again_with_its_other_options() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    assert_eq!(nodeloop::source::compat(), nodeloop::Compat::Node10);
    assert!(RUNS.fetch_add(1, Ordering::Relaxed) == 0, "the second run");
}

#[test]
fn a_token_that_does_not_fit_says_so() {
    for (token, fits) in
        [("s5-t1.1", true), ("s5-t99.1", false), ("s5-j0.1", false), ("s5-c0.1", false)]
    {
        let order = Explorer::new().replay(&token.parse().unwrap(), timeout_and_immediate);
        assert_eq!(
            (order.fits, !order.to_string().contains("does not fit")),
            (fits, fits),
            "{order}"
        );
    }
}

#[cfg(unix)]
#[test]
fn a_search_with_a_child_does_not_vouch_for_its_order() {
    let orders = explore(async |_| _ = nodeloop::process::Command::new("true").status().await);
    assert_eq!(orders.stopped_short(), Some(Shortfall::Unvaried));
    let message = crate::common::panic_of(|| orders.assert_fixed());
    assert!(message.contains(&format!("the child process at {}", file!())), "{message}");
}

#[test]
fn a_search_with_another_thread_does_not_vouch_for_its_order() {
    let orders = explore(async |_| {
        let remote = nodeloop::Remote::new();
        std::thread::spawn(move || remote.post(|| {}));
    });
    assert_eq!(orders.stopped_short(), Some(Shortfall::Unvaried), "{orders}");
}

#[test]
fn a_held_clock_that_keeps_a_timer_from_firing_names_both() {
    let line = line!();
    let program = async |_| {
        let _held = hold_clock();
        sleep(ms(1)).await;
    };
    let names = [("hold_clock", 2), ("sleep", 3)];
    let names = names.map(|(kind, after)| format!("{kind} at {}:{}", file!(), line + after));
    let mut alone = rerun(|| Builder::new().clock(Clock::Virtual).block_on(program(Log::new())));
    let mut child = alone.spawn().unwrap();
    let explained = explore(program)[0].explain();
    let lines = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    let notice: String =
        lines.map(Result::unwrap).take_while(|line| !line.starts_with("Drop the")).collect();
    child.kill().and(child.wait()).unwrap();
    for text in [explained, notice] {
        assert!(names.iter().all(|name| text.contains(name)), "{text}");
    }
}
