//! A user does all that people do to a batch that writes, at random, and the server's own log is
//! checked after each command. With every third seed, the user plans before anything is sent.
//! `SEEDS=0..500` or `SEEDS=17` chooses other seeds.

mod audit;
mod plans;
mod user;

use std::panic::catch_unwind;

use user::User;

const STEPS: usize = 9;

#[test]
fn no_write_goes_twice_unannounced_no_row_is_lost_and_no_result_changes() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..9".into());
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is N or N..M");
    let seeds = match seeds.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&seeds)..number(&seeds) + 1,
    };
    let fails = |seed: &u64| {
        let played = catch_unwind(|| {
            let mut user = User::new(*seed);
            (0..STEPS).for_each(|_| user.step());
            user.finish();
        });
        played.is_err()
    };
    let failed = Vec::from_iter(seeds.filter(fails));
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
