//! The Trace Event file.

use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};

use nodeloop::testing::{Explorer, Log, busy_wait};
use nodeloop::trace::{Trace, note};
use nodeloop::{Builder, host, immediate, set_immediate};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::unfinished::{held, interrupted, interval_site};
use crate::{AWKWARD, ms, names, of, parse, program, read_json, site, traced};

fn record(run: impl FnOnce(Trace)) -> Value {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run.json");
    run(Trace::file(&path).unwrap());
    read_json(path)
}

#[test]
fn each_callback_has_its_line_its_scheduler_its_wait_and_its_length() {
    let trace = record(|trace| _ = Log::record_with(traced(trace), program));
    let row = |event: &&Value| {
        let args = &event["args"];
        json!([
            event["name"],
            args["site"],
            args["parent"],
            args["phase"],
            args["waitedUs"],
            event["dur"]
        ])
    };
    let expected = [
        json!(["tick", site(1), 1, "main", 0.0, 0.0]),
        json!(["spawn", site(2), 1, "main", 0.0, 0.0]),
        json!(["set_immediate", site(0), 1, "check", 0.0, 0.0]),
        json!(["sleep", site(3), 1, "timers", 10_000.0, 3000.0]),
        json!(["set_immediate", site(5), 5, "check", 0.0, 0.0]),
    ];
    assert_eq!(of(&trace, "callback")[1..].iter().map(row).collect::<Vec<_>>(), expected);
    assert_eq!(of(&trace, "flow").len(), 2 * expected.len());
    assert_eq!(names(&trace, "note"), ["tick", "immediate", AWKWARD]);
    assert_eq!(of(&trace, "dropped")[0]["args"]["site"], site(2));
}

#[test]
fn every_turn_lists_its_phases() {
    let trace = record(|trace| _ = Log::record_with(traced(trace), program));
    let turn = ["pending", "idle", "prepare", "poll", "check", "close", "timers"];
    assert_eq!(of(&trace, "turn").len(), 3);
    assert_eq!(names(&trace, "phase"), [&["main", "timers"][..], &turn, &turn, &turn].concat());
}

#[test]
fn slices_nest_on_either_clock_as_perfetto_requires() {
    assert_nested(&record(|trace| _ = Log::record_with(Builder::new().trace(trace), program)));
    assert_nested(&record(|trace| _ = Log::record_with(traced(trace), program)));
}

fn assert_nested(trace: &Value) {
    let nanos = |value: &Value| (value.as_f64().unwrap() * 1e3).round() as u64;
    let mut ends: Vec<u64> = Vec::new();
    let mut deepest = 0;
    for slice in trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X")
    {
        let (began, ended) = (nanos(&slice["ts"]), nanos(&slice["ts"]) + nanos(&slice["dur"]));
        ends.retain(|end| *end > began);
        assert!(ends.iter().all(|end| ended <= *end), "{slice} outlasts the slice around it");
        ends.push(ended);
        deepest = deepest.max(ends.len());
    }
    assert_eq!(deepest, 3, "a turn, a phase and a callback");
}

#[test]
fn the_trace_survives_a_panic_and_marks_the_callback() {
    let trace = record(|trace| {
        let main = async { _ = set_immediate(|| panic!("broken")) };
        catch_unwind(AssertUnwindSafe(|| traced(trace).block_on(main))).unwrap_err();
    });
    let panicked: Vec<_> =
        of(&trace, "callback").iter().map(|it| &it["args"]["panicked"]).collect();
    assert_eq!(panicked, [false, true]);
    assert_eq!(trace["otherData"]["exitCode"], 101);
}

#[test]
fn a_panic_in_main_is_marked_too() {
    let trace = record(|trace| {
        let main = async { panic!("broken") };
        catch_unwind(AssertUnwindSafe(|| traced(trace).block_on(main))).unwrap_err();
    });
    assert_eq!(of(&trace, "callback")[0]["args"]["panicked"], true);
}

#[test]
fn a_loop_that_a_host_drives_and_ends_is_traced() {
    let trace = record(|trace| {
        let event_loop = traced(trace).build();
        event_loop.enter(|| set_immediate(|| host::end(7)));
        event_loop.run();
    });
    assert_eq!(names(&trace, "callback"), ["main", "set_immediate"]);
    assert_eq!(trace["otherData"]["exitCode"], 7);
}

#[test]
fn only_the_latest_events_are_kept() {
    let trace = record(|trace| {
        traced(trace.keep(50)).block_on(async {
            for _ in 0..1000 {
                immediate().await;
            }
            note("é".repeat(5000));
        });
    });
    let kept = ["turn", "phase", "callback", "note"].map(|category| of(&trace, category).len());
    assert_eq!(kept.iter().sum::<usize>(), 50);
    assert_eq!(trace["otherData"]["droppedEvents"], 3 + 9 * 1000 + 1 - 50);
    assert_eq!(of(&trace, "callback").last().unwrap()["args"]["number"], 1001);
    assert_eq!(names(&trace, "note"), ["é".repeat(1000)]);
    assert_eq!(of(&trace, "note")[0]["args"]["cut"], 4000);
}

#[test]
fn later_loops_get_files_of_their_own() {
    let folder = tempdir().unwrap();
    for line in ["first", "second"] {
        let trace = Trace::file(folder.path().join("run.json")).unwrap();
        traced(trace).block_on(async { note(line) });
    }
    assert_eq!(names(&read_json(folder.path().join("run.json")), "note"), ["first"]);
    assert_eq!(names(&read_json(folder.path().join("run.2.json")), "note"), ["second"]);
}

#[test]
fn an_explorer_traces_a_replay_but_not_its_search() {
    let trace = record(|trace| {
        let explorer = Explorer::from(Builder::new().trace(trace));
        let race = async |log: Log| {
            nodeloop::set_timeout(ms(0), log.later("timeout"));
            set_immediate(log.later("immediate"));
        };
        explorer.replay(&explorer.explore(race)[1].token, race);
    });
    assert_eq!(names(&trace, "note"), ["timeout", "immediate"]);
}

#[test]
fn a_path_that_will_not_do_is_refused_by_name_and_left_alone() {
    let folder = tempdir().unwrap();
    let error = Trace::file(folder.path().join("missing/run.html")).unwrap_err();
    assert!(error.kind() == ErrorKind::NotFound && error.to_string().contains("run.html"));

    let notes = folder.path().join("notes.txt");
    std::fs::write(&notes, "mine").unwrap();
    assert!(Trace::file(&notes).unwrap_err().to_string().contains(".html or .json"));
    assert_eq!(std::fs::read_to_string(notes).unwrap(), "mine");
}

#[test]
fn callbacks_of_one_virtual_instant_begin_one_after_another() {
    let trace = record(|trace| _ = Log::record_with(traced(trace), program));
    let times: Vec<_> =
        of(&trace, "callback").iter().map(|it| it["ts"].as_f64().unwrap()).collect();
    assert!(times.len() == 6 && times.is_sorted_by(|a, b| a < b), "{times:?}");
    let sleep = &of(&trace, "callback")[4]["args"];
    assert_eq!((&sleep["delayUs"], &sleep["dueUs"]), (&json!(10_000.0), &json!(10_000.0)));
}

#[test]
fn unfinished_tasks_are_counted_by_line_and_push_nothing_out() {
    let trace = record(|trace| {
        traced(trace.keep(50)).block_on(async {
            (0..1000).for_each(|_| drop(nodeloop::spawn(std::future::pending::<()>())));
            set_immediate(|| note("last"));
        });
    });
    assert_eq!(names(&trace, "note"), ["last"]);
    assert_eq!(of(&trace, "dropped")[0]["args"]["count"], 1000);
}

#[test]
fn the_file_is_kept_up_to_date_while_a_callback_hangs() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run.json");
    traced(Trace::file(&path).unwrap()).block_on(async {
        note("so far");
        let has_note = (0..3000).any(|_| {
            std::thread::sleep(ms(10));
            names(&read_json(&path), "note") == ["so far"]
        });
        assert!(has_note && names(&read_json(&path), "exit") == ["still running"]);
    });
}

#[test]
fn main_lies_inside_its_phase_though_it_takes_no_time() {
    let trace = record(|trace| traced(trace).block_on(async {}));
    let [phase, main] = ["phase", "callback"].map(|category| {
        let [began, length] = ["ts", "dur"].map(|it| of(&trace, category)[0][it].as_f64().unwrap());
        (began, began + length)
    });
    assert!(phase.0 < main.0 && main.1 < phase.1, "{main:?} in {phase:?}");
}

#[test]
fn the_slowest_callbacks_outlast_the_others() {
    let trace = record(|trace| {
        traced(trace.keep(8)).block_on(async {
            // The lengths from 1 to 100, shuffled, and then some that fill the trace.
            for length in (1..=100).map(|it| it * 37 % 101).chain([0; 5]) {
                immediate().await;
                busy_wait(ms(length));
            }
        });
    });
    let lengths =
        of(&trace, "callback").into_iter().map(|it| it["dur"].as_f64().unwrap() as u64 / 1000);
    let mut lengths: Vec<_> = lengths.filter(|length| *length > 0).collect();
    lengths.sort();
    assert_eq!(lengths, Vec::from_iter(81..=100));
}

#[test]
fn a_callback_that_has_not_returned_is_kept_with_its_time_however_much_it_prints() {
    let trace = interrupted("json", |trace| {
        Builder::new().trace(trace.trace().keep(10)).block_on(async {
            immediate().await;
            (0..100).for_each(note);
            trace.wait_for(|now| {
                of(now, "callback")
                    .iter()
                    .any(|it| it["args"]["number"] == 2 && it["dur"].as_f64() > Some(3e5))
            });
        });
    });
    let trace = parse(&trace);
    assert_eq!(names(&trace, "callback").last(), Some(&"immediate"));
    assert_eq!(of(&trace, "exit")[0]["args"]["callback"], 2);
}

#[test]
fn what_holds_the_loop_is_listed_whether_it_sleeps_or_never_does() {
    for is_busy in [false, true] {
        let trace = parse(&held("json", is_busy));
        let holders = of(&trace, "holding");
        let interval = holders.iter().find(|it| it["name"] == "set_interval").unwrap();
        assert_eq!(interval["args"]["site"], interval_site());
    }
}

#[test]
fn an_unhandled_rejection_is_put_down_to_the_callback_that_rejected() {
    let trace = record(|trace| {
        traced(trace).block_on(async {
            nodeloop::on_uncaught(|_| {});
            nodeloop::queue_tick(|| drop(nodeloop::Promise::<(), _>::reject("no")));
            nodeloop::queue_microtask(|| {});
        });
    });
    assert!(names(&trace, "note")[0].starts_with("unhandled rejection at "));
    assert_eq!(of(&trace, "note")[0]["args"]["callback"], 2);
}
