//! The page. The ignored tests open it in Chromium.

use nodeloop::observe::{Site, attribute};
use nodeloop::testing::{Explorer, Log, busy_wait};
use nodeloop::trace::{Trace, note};
use nodeloop::{Builder, immediate, queue_microtask, queue_tick, set_immediate, set_timeout};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::browser::run_in_page;
use crate::unfinished::{held, interrupted, interval_site};
use crate::{AWKWARD, ms, of, program, site, traced};

fn page(keep: usize, main: impl AsyncFnOnce(Log)) -> String {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run.html");
    Log::record_with(traced(Trace::file(&path).unwrap().keep(keep)), main);
    std::fs::read_to_string(path).unwrap()
}

/// Presses `keys` in turn, and returns what the page showed at first and after each.
fn browse(page: &str, keys: &[&str]) -> Vec<Value> {
    browse_at(page, 1280, "", keys)
}

/// As `browse`, in a window of this width, and with this end to the address.
fn browse_at(page: &str, width: u32, hash: &str, keys: &[&str]) -> Vec<Value> {
    let page = format!(r#"{page}<p id="presses" hidden>{}</p>"#, json!(keys));
    serde_json::from_value(run_in_page(&page, include_str!("probe.js"), width, hash)).unwrap()
}

/// What one part of the page showed each time.
fn each<'a>(views: &'a [Value], part: &str) -> Vec<&'a str> {
    views.iter().map(|view| text(view, part)).collect()
}

#[track_caller]
fn assert_has(view: &Value, part: &str, words: &str) {
    assert!(text(view, part).contains(words), "{words:?} is not in {}", view[part]);
}

fn text<'a>(view: &'a Value, part: &str) -> &'a str {
    view[part].as_str().unwrap()
}

#[test]
fn the_page_refers_to_no_other_file_and_text_cannot_end_its_script() {
    let page = page(1000, program);
    assert_eq!(page.matches("</script>").count(), 2);
    for reference in ["src=", "href=", "url(", "import ", "<!--"] {
        assert!(!page.contains(reference), "{reference}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_steps_through_callbacks_and_follows_their_links() {
    let keys = ["ArrowLeft", "ArrowRight", "End", "ArrowRight", "ArrowUp", "ArrowDown", "Home"];
    let views = browse(&page(1000, program), &keys);
    let selected: Vec<_> = views.iter().map(|view| text(view, "selected")).collect();
    let last = "6 set_immediate";
    assert_eq!(selected, ["1 main", "1 main", "2 tick", last, last, "5 sleep", last, "1 main"]);

    let lanes = json!(["main", "main", "main", "check", "timers", "check"]);
    assert_eq!((&views[0]["lanes"], &views[0]["links"]), (&lanes, &json!(5)));
    assert_eq!(
        views[0]["waiting"],
        "ticks2 tickmicrotasks3 spawncheck4 set_immediatetimers5 sleep\
         Only what went on to run is listed."
    );
    assert_eq!((text(&views[0], "output"), text(&views[2], "output")), ("", "tick"));
    let running = text(&views[5], "running");
    assert!(running.contains(&format!("{}\nsleep(ms(10)).await;", site(3))), "{running}");
    assert!(running.contains("1 main10 ms earlier. It ran for 3 ms."), "{running}");
    assert!(
        running.contains("delay was 10 ms, so it came due at 10 ms. It ran on time"),
        "{running}"
    );
    assert_has(&views[0], "end", &format!("unfinished:task {}", site(2)));
    assert_eq!(each(&views, "hash"), ["#1", "#1", "#2", "#6", "#6", "#5", "#6", "#1"]);
}

#[test]
#[ignore = "needs Chromium"]
fn names_files_and_output_stay_text() {
    let page = page(1000, async |log| {
        let site = || Site::new(AWKWARD, 1);
        attribute(AWKWARD, site, || set_immediate(log.later(AWKWARD)));
    });
    let view = &browse(&page, &["End"])[1];
    assert_eq!(view["output"], AWKWARD);
    assert_eq!(text(view, "running").matches(AWKWARD).count(), 2);
    assert_eq!(view["markup"], false);
}

#[test]
#[ignore = "needs Chromium"]
fn a_long_trace_is_drawn_a_part_at_a_time_and_says_what_it_lost() {
    let page = page(100_000, async |_| {
        for _ in 0..12_000 {
            immediate().await;
        }
    });
    let views = browse(&page, &["ArrowUp", "End"]);
    assert_eq!(views[1]["selected"], views[0]["selected"], "its scheduler was not kept");
    assert_eq!(views[2]["selected"], "12001 immediate");
    assert!(views[2]["lanes"].as_array().unwrap().len() < 1000);
    assert!(text(&views[0], "summary").ends_with("8,003 earlier events not kept"));
}

#[test]
#[ignore = "needs Chromium"]
fn search_and_a_line_of_output_lead_to_callbacks_and_zoom_narrows_them() {
    let page = page(100_000, async |log| {
        for number in 1..=500 {
            immediate().await;
            log.push(format!("line {number}."));
        }
    });
    let views = browse(&page, &["find:00.", "Enter", "click:#later .line", "-"]);
    let selected: Vec<_> = views[..4].iter().map(|view| text(view, "selected")).collect();
    assert_eq!(selected, ["1 main", "101 immediate", "201 immediate", "202 immediate"]);
    assert_eq!(views[1]["matches"], "1 of 5");
    assert!(views[4]["width"].as_f64().unwrap() * 3.0 < views[3]["width"].as_f64().unwrap());
}

#[test]
#[ignore = "needs Chromium"]
fn a_callback_that_blocked_long_ago_is_marked_and_one_action_away() {
    let page = page(100_000, async |_| {
        for turn in 0..20_000 {
            immediate().await;
            busy_wait(ms(if turn == 5 { 80 } else { 0 }));
        }
    });
    let views = browse(&page, &["End", "s", "End", "click:#slowest button", "ArrowRight"]);
    assert_has(&views[0], "slowest", "80 ms · 7 immediate page.rs:");
    for view in [&views[2], &views[4]] {
        assert_eq!(view["selected"], "7 immediate · 80 ms");
        assert_has(view, "running", "It blocked the loop for 80 ms.");
    }
    assert_eq!(views[5]["selected"], "8891 immediate");
}

#[test]
#[ignore = "needs Chromium"]
fn an_interrupted_trace_names_what_holds_the_loop_or_opens_on_what_blocks_it() {
    let view = &browse(&held("html", false), &[])[0];
    assert_has(view, "end", "the loop was held by:");
    assert_has(view, "end", &format!("set_interval {}\nlet interval = ", interval_site()));

    let page = interrupted("html", |file| {
        Builder::new().trace(file.trace()).block_on(async {
            immediate().await;
            file.wait_for(|now| {
                of(now, "callback").iter().skip(1).any(|it| it["dur"].as_f64() > Some(1e6))
            });
        });
    });
    let view = &browse(&page, &[])[0];
    assert!(text(view, "selected").starts_with("2 immediate · "), "{view}");
    assert_has(view, "running", " s, and had not returned.");
}

#[test]
#[ignore = "needs Chromium"]
fn the_reason_follows_what_was_waiting_and_any_two_callbacks_can_be_compared() {
    let page = page(1000, async |_| {
        set_timeout(ms(1340), || {});
        set_timeout(ms(1250), || {});
        set_immediate(|| {});
        queue_microtask(|| queue_tick(|| _ = set_immediate(|| {})));
        queue_microtask(|| {});
    });
    let views = browse_at(&page, 1280, "#3", &["p", "End", "ArrowLeft", "ArrowLeft"]);
    assert_has(&views[0], "why", "Ahead of 4 tickOnce microtasks have begun they all run");
    assert_has(&views[2], "running", "delay was 1.34 s");
    assert_has(&views[3], "running", "delay was 1.25 s");
    assert_has(&views[3], "why", "Ahead of 8 set_timeoutIt came due first.");
    assert_has(&views[4], "why", "ran before 6 set_immediate6 set_immediatecame of 4 tick. Once");
}

#[test]
#[ignore = "needs Chromium"]
fn every_line_of_output_can_be_reached_and_a_cut_is_marked() {
    let page = page(10_000, async |_| {
        note("x".repeat(5000));
        (1..=1000).for_each(|number| note(format_args!("line {number}.")));
        set_timeout(ms(1), || { /* a needle */ });
    });
    let keys = [
        "click:#output .more",
        "find:line 7.",
        "]",
        "[",
        "[",
        "find:xx",
        "find:NEEDLE",
        "Home",
        "find:timers",
    ];
    let views = browse(&page, &keys);
    assert_eq!(
        each(&views[1..6], "line"),
        ["line 800.", "line 7.", "line 8.", "line 7.", "line 6."]
    );
    assert!(views[1..7].iter().all(|view| view["isLineVisible"] == true));
    assert_has(&views[2], "running", "note(format_args!");
    assert_has(&views[6], "line", "x … 4,000 more characters not kept");
    assert_eq!(each(&views[7..], "selected"), ["2 set_timeout", "1 main", "2 set_timeout"]);
    assert_eq!(browse_at(&page, 1280, text(&views[2], "hash"), &[])[0]["line"], "line 7.");
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_names_its_token_fits_each_screen_and_has_enough_contrast() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run.html");
    let explorer = Explorer::from(Builder::new().trace(Trace::file(&path).unwrap()));
    explorer.replay(&"s5".parse().unwrap(), async |log| {
        program(log.clone()).await;
        log.push("long".repeat(100));
        set_immediate(|| busy_wait(ms(20)));
    });
    let page = std::fs::read_to_string(path).unwrap();
    for width in [320, 390, 820, 1440] {
        for view in browse_at(&page, width, "#2", &["End", "dark", "Home", "ArrowRight"]) {
            assert_has(&view, "summary", "replay of s5");
            assert_eq!(view["offScreen"], json!([]), "at {width}");
            assert_eq!(view["faint"], json!([]), "at {width}");
        }
    }
}
