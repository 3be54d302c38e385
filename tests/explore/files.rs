//! The order in which file operations take effect.

use std::path::{Path, PathBuf};

use futures::{AsyncWriteExt, join};
use nodeloop::testing::{Explorer, Log, busy_wait, explore};
use nodeloop::{Builder, fs, host};

use crate::{all, ms};

/// `program`, with the path of a file that holds "old".
fn with_file(program: impl AsyncFn(Log, &Path)) -> impl AsyncFn(Log) {
    async move |log| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("file"), "old").unwrap();
        program(log, &folder.path().join("file")).await;
    }
}

async fn write_beside_read(log: Log, path: &Path) {
    log.push(join!(fs::write(path, "new"), fs::read_to_string(path)).1.unwrap());
}

#[test]
fn a_read_beside_a_write_sees_the_old_the_new_or_nothing_and_each_replays() {
    let program = with_file(write_beside_read);
    let orders = explore(&program);
    for order in &orders {
        (0..100).for_each(|_| assert_eq!(&Explorer::new().replay(&order.token, &program), order));
    }
    assert_eq!(all(orders), ["", "new", "old"]);
}

#[test]
fn a_file_that_is_being_made_can_be_seen_empty_whichever_call_makes_it() {
    for make in [fs::write, fs::append] as [fn(PathBuf, &'static str) -> fs::Operation<()>; 2] {
        let orders = explore(with_file(async |log, path| {
            let path = path.with_extension("new");
            let (_, read) = join!(make(path.clone(), "new"), fs::read_to_string(path));
            log.push(read.unwrap_or("missing".into()));
        }));
        assert_eq!(all(orders), ["", "missing", "new"]);
    }
}

#[test]
fn one_thread_runs_them_in_call_order() {
    let explorer = Explorer::from(Builder::new().pool_size(1));
    assert_eq!(all(explorer.explore(with_file(write_beside_read))), ["new"]);
}

#[test]
fn two_handles_of_one_file_race() {
    let orders = explore(with_file(async |log, path| {
        let open = || fs::File::from(std::fs::File::options().append(true).open(path).unwrap());
        let (mut one, mut other) = (open(), open());
        futures::try_join!(one.write_all(b" a"), other.write_all(b" b")).unwrap();
        log.push(std::fs::read_to_string(path).unwrap());
    }));
    assert_eq!(all(orders), ["old a b", "old b a"]);
}

#[test]
fn nothing_overtakes_accepted_bytes_or_a_change_from_long_before() {
    let orders = explore(with_file(async |log, path| {
        let mut file = fs::File::create(path).await.unwrap();
        AsyncWriteExt::write_all(&mut file, b"accepted").await.unwrap();
        log.push(fs::read_to_string(path).await.unwrap());
        // On Windows a file that is open can outlast its removal.
        file.destroy().await;
        let removed = fs::remove_file(path);
        busy_wait(ms(50));
        log.push(join!(removed, fs::exists(path)).1.unwrap());
    }));
    assert_eq!(all(orders), ["accepted, false"]);
}

#[test]
fn writes_to_different_files_cost_no_runs_for_their_order() {
    let runs = |delays| {
        let program = with_file(async |_, path| {
            let writes = ["a", "b"].map(|name| fs::write(path.with_extension(name), name));
            futures::future::try_join_all(writes).await.unwrap();
        });
        Explorer::new().delays(delays).explore(program).runs()
    };
    assert_eq!(runs(2), runs(0));
}

#[test]
fn a_change_that_was_kept_back_is_made_however_the_run_ends() {
    let folder = tempfile::tempdir().unwrap();
    let ends: [fn(); 3] = [|| panic!("a fault"), || nodeloop::exit(3), || host::end(0)];
    for (name, end) in ["panic", "exit", "end"].into_iter().zip(ends) {
        let path = folder.path().join(name);
        let orders = explore(async |_| {
            drop(fs::write(&path, "kept"));
            end();
        });
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "kept", "{orders}");
    }
}
