//! Tokens that users have stored go on replaying.
//!
//! Each row of `stored.tsv` has the version of the token, a program of `stored_programs.rs`, the token,
//! and its lines. The rows were printed by the explorers of commits e787f9f (version 1) and 9f43f6c
//! (version 2), so neither they nor those programs may change.

#[path = "stored_programs.rs"]
mod programs;

use nodeloop::testing::Explorer;

#[test]
fn tokens_of_earlier_releases_give_the_lines_that_they_gave() {
    let rows: Vec<Vec<_>> =
        include_str!("stored.tsv").lines().map(|row| row.split('\t').collect()).collect();
    for version in ["1", "2"] {
        assert!(rows.iter().filter(|row| row[0] == version).count() > 20);
    }
    for row in rows {
        let token = row[2].parse().unwrap();
        let order = Explorer::new().replay(&token, async |log| programs::run(row[1], log).await);
        assert_eq!(
            (order.lines.join(", "), token.to_string()),
            (row[3].into(), row[2].into()),
            "{row:?}"
        );
        assert!(!order.is_failure(), "{order}");
    }
}
