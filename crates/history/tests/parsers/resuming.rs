//! However a transcript's bytes arrive, reading on from the cursor gives what one reading of the whole gives.

use std::io::Write;

use model::agent::Runtime;
use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};
use testkit::transcripts::{claude, codex, gemini, jsonl};

use crate::{Copy, Home};

fn check(runtime: Runtime, session: &str, path: &str, content: &str, cuts: &[prop::sample::Index]) {
    let (home, mut copy) = (Home::new(runtime), Copy::default());
    let mut file = std::fs::OpenOptions::new().append(true).open(home.write(path, "")).unwrap();
    let mut ends: Vec<_> = cuts.iter().map(|cut| cut.index(content.len())).chain([0, content.len()]).collect();
    ends.sort_unstable();
    for piece in ends.windows(2) {
        file.write_all(&content.as_bytes()[piece[0]..piece[1]]).unwrap();
        home.read_on(session, &mut copy);
    }
    let whole = home.read(session);
    assert!(whole.entries.len() > 2);
    assert_eq!(
        (copy.entries, copy.calls, copy.facts, copy.title),
        (whole.entries, whole.calls, whole.facts, whole.title)
    );
    assert_eq!(copy.restarts, 1, "an append must not make the file be read again");
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn appends_cut_anywhere_read_the_same(cuts in vec(any::<prop::sample::Index>(), 1..12)) {
        check(Runtime::Claude, "s", &claude::path("s"), &jsonl(&crate::claude::sample()), &cuts);
        check(Runtime::Codex, &codex::id(0), &codex::path(&codex::id(0)), &crate::codex::sample(), &cuts);
        let log = jsonl(&[gemini::header("s")]) + &jsonl(&crate::gemini::sample());
        check(Runtime::Gemini, "s", &gemini::path("s"), &log, &cuts);
    }
}
