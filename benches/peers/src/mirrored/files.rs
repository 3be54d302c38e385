//! Files and folders.

use std::path::Path;

use super::fs::{self, File};
use super::{AsyncReadExt, AsyncWriteExt, Positioned, next_entry};
use crate::measure::{Stopwatch, warm_memory};
use crate::mirrored::{MIB, at_both_sizes};

pub async fn run(name: &str) -> Option<Vec<f64>> {
    Some(match name {
        "file_to_end" => file_to_end().await,
        "file_long" => file_long().await,
        "file_at" => [at_positions(173, 2000).await, at_positions(MIB, 32).await].concat(),
        "copy_tree" => copy_tree().await,
        "file_blocks" => write_and_read(MIB, 128).await,
        "file_records" => write_and_read(173, 20_000).await,
        "file_calls" => file_calls().await,
        "read_dir" => read_dir().await,
        _ => return None,
    })
}

async fn file_to_end() -> Vec<f64> {
    let folder = tempfile::tempdir().unwrap();
    let path = |size: usize| folder.path().join(size.to_string());
    for size in [MIB, 256 * MIB] {
        std::fs::write(path(size), vec![7; size]).unwrap();
    }
    at_both_sizes(async |size| {
        let mut bytes = Vec::new();
        File::open(path(size)).await.unwrap().read_to_end(&mut bytes).await.unwrap();
        bytes
    })
    .await
}

/// The microseconds for each block.
async fn write_and_read(size: usize, blocks: usize) -> Vec<f64> {
    let (path, mut block) = (tempfile::NamedTempFile::new().unwrap(), vec![7; size]);
    let (mut file, watch) = (File::create(&path).await.unwrap(), Stopwatch::start());
    for _ in 0..blocks {
        file.write_all(&block).await.unwrap();
    }
    file.flush().await.unwrap();
    let writing = watch.cpu_per(blocks) / 1e3;
    let (mut file, watch) = (File::open(&path).await.unwrap(), Stopwatch::start());
    for _ in 0..blocks {
        file.read_exact(&mut block).await.unwrap();
    }
    vec![writing, watch.cpu_per(blocks) / 1e3]
}

async fn read_dir() -> Vec<f64> {
    const FILES: usize = 3000;
    let folder = tempfile::tempdir().unwrap();
    for number in 0..FILES {
        std::fs::write(folder.path().join(number.to_string()), "").unwrap();
    }
    let (mut files, watch) = (0, Stopwatch::start());
    for _ in 0..30 {
        let mut entries = fs::read_dir(&folder).await.unwrap();
        while let Some(entry) = next_entry(&mut entries).await {
            files += usize::from(entry.file_type().await.unwrap().is_file());
        }
    }
    assert_eq!(files, 30 * FILES);
    vec![watch.cpu_per(files)]
}

async fn file_calls() -> Vec<f64> {
    const CALLS: usize = 5000;
    let folder = tempfile::tempdir().unwrap();
    let (path, watch) =
        (|number: usize| folder.path().join(number.to_string()), Stopwatch::start());
    for number in 0..CALLS {
        fs::write(path(number), vec![7; number]).await.unwrap();
    }
    let (writing, watch) = (watch.cpu_per(CALLS) / 1e3, Stopwatch::start());
    for number in 0..CALLS {
        assert_eq!(fs::metadata(path(number)).await.unwrap().len(), number as u64);
    }
    vec![writing, watch.cpu_per(CALLS) / 1e3]
}

/// The microseconds for each call of `step`, after as many calls that warm the memory and the caches up.
async fn cost_of_each(times: usize, mut step: impl AsyncFnMut(usize)) -> f64 {
    let mut watch = Stopwatch::start();
    for round in 0..2 * times {
        if round == times {
            watch = Stopwatch::start();
        }
        step(round % times).await;
    }
    watch.cpu_per(times) / 1e3
}

async fn file_long() -> Vec<f64> {
    const MIBS: usize = 40;
    let path = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&path, vec![7; MIBS * MIB]).unwrap();
    // Linux keeps hundreds of MiB of freed pages for the core that freed them. The pool reads on another
    // core, and so gets only those beyond that.
    warm_memory(16 * MIBS * MIB);
    let by_path = async |_| assert_eq!(fs::read(&path).await.unwrap().len(), MIBS * MIB);
    let by_handle = async |_| {
        let mut file = File::open(&path).await.unwrap();
        assert_eq!(file.read_to_end(&mut Vec::new()).await.unwrap(), MIBS * MIB);
    };
    let costs = [cost_of_each(2, by_path).await, cost_of_each(2, by_handle).await];
    costs.map(|cost| cost / MIBS as f64).into()
}

/// The microseconds for a write and for a read of `size` bytes, each at a position of its own.
async fn at_positions(size: usize, times: usize) -> [f64; 2] {
    let file = Positioned::from(tempfile::tempfile().unwrap());
    let offset = |round: usize| (round * size) as u64;
    let write = async |round| file.write_all_at(vec![7; size], offset(round)).await.unwrap();
    let read =
        async |round| assert_eq!(file.read_at(offset(round), size).await.unwrap().len(), size);
    [cost_of_each(times, write).await, cost_of_each(times, read).await]
}

async fn copy_tree() -> Vec<f64> {
    /// Gives the number of files.
    async fn copy(from: &Path, to: &Path) -> usize {
        fs::create_dir(to).await.unwrap();
        let (mut entries, mut files) = (fs::read_dir(from).await.unwrap(), 0);
        while let Some(entry) = next_entry(&mut entries).await {
            let (source, target) = (entry.path(), to.join(entry.file_name()));
            files += match entry.file_type().await.unwrap().is_dir() {
                true => Box::pin(copy(&source, &target)).await,
                false => fs::copy(source, target).await.map(|_| 1).unwrap(),
            };
        }
        files
    }

    const FILES: usize = 1000;
    let (folder, mut copies) = (tempfile::tempdir().unwrap(), 0);
    let tree = folder.path().join("tree");
    for number in 0..FILES {
        let branch = tree.join((number % 20).to_string());
        std::fs::create_dir_all(&branch).unwrap();
        std::fs::write(branch.join(number.to_string()), vec![7; number * 4]).unwrap();
    }
    let once = async |_| {
        copies += 1;
        assert_eq!(copy(&tree, &folder.path().join(copies.to_string())).await, FILES);
    };
    vec![cost_of_each(1, once).await / FILES as f64]
}
