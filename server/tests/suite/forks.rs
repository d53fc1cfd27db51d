//! A call is credited once, to its original thread, in whatever order a fork and its parent are read.

use serde_json::json;
use testkit::{
    Machine,
    transcripts::{claude, codex, gemini, jsonl, opencode, usage, with},
};

/// A session's id and its files.
type Thread = (String, Vec<(String, String)>);

/// The parent has made two calls, and the fork one more. `says_so` is whether the fork marks what it inherited.
async fn check(parent: Thread, fork: Thread, says_so: bool) {
    for order in [vec![&parent, &fork], vec![&fork, &parent], vec![&fork]] {
        let machine = Machine::fresh();
        for (_, files) in &order {
            files.iter().for_each(|(path, content)| machine.write(path, content));
            machine.output(&["index"]).await;
        }
        let (app, alone) = (machine.start().await, order.len() == 1);
        let fork_calls = if alone && !says_so { 3 } else { 1 };
        assert_eq!(
            app.chat_of_session("main", &fork.0).await["usage"],
            usage(fork_calls),
            "first read: {}",
            order[0].0
        );
        if !alone {
            assert_eq!(app.chat_of_session("main", &parent.0).await["usage"], usage(2), "first read: {}", order[0].0);
        }
        for grouping in ["agent", "model"] {
            let total = app.get(&format!("/usage?group_by={grouping}")).await["total"]["usage"].clone();
            assert_eq!(total, usage(if alone { fork_calls } else { 3 }));
        }
    }
}

fn file(session: &str, path: fn(&str) -> String, content: String) -> Thread {
    (session.to_owned(), vec![(path(session), content)])
}

fn claude_history() -> [serde_json::Value; 4] {
    [claude::user(0, "one"), claude::reply(1, "1"), claude::user(10, "two"), claude::reply(11, "2")]
}

#[tokio::test]
async fn claude_copy_without_a_pointer() {
    let history = jsonl(&claude_history());
    check(
        file("p", claude::path, history.clone()),
        file("f", claude::path, history + &claude::turn(20, "three", "3")),
        false,
    )
    .await;
}

#[tokio::test]
async fn claude_copy_with_a_pointer() {
    let copy = claude_history()
        .map(|it| with(it.clone(), json!({"uuid": format!("new-{}", it["uuid"]), "forkedFrom": {"sessionId": "p"}})));
    check(
        file("p", claude::path, jsonl(&claude_history())),
        file("f", claude::path, jsonl(&copy) + &claude::turn(20, "three", "3")),
        true,
    )
    .await;
}

fn codex_history() -> String {
    codex::header(0, json!({})) + &codex::turn(1, 1, "one", "1") + &codex::turn(10, 2, "two", "2")
}

#[tokio::test]
async fn codex_copy() {
    let fork = codex::header(19, json!({"forked_from_id": codex::id(0)}))
        + &codex_history()
        + &codex::turn(20, 3, "three", "3");
    check(file(&codex::id(0), codex::path, codex_history()), file(&codex::id(19), codex::path, fork), true).await;
}

#[tokio::test]
async fn codex_copy_without_turn_ids() {
    let fork = codex::header(19, json!({"forked_from_id": codex::id(0)}))
        + &codex_history()
        + &codex::turn(20, 3, "three", "3");
    let old = |content: String| content.replace("turn_id", "unused");
    check(file(&codex::id(0), codex::path, old(codex_history())), file(&codex::id(19), codex::path, old(fork)), false)
        .await;
}

#[tokio::test]
async fn codex_pointer_into_the_parents_file() {
    let header =
        codex::header(19, json!({"forked_from_id": codex::id(0), "history_base": {"thread_id": codex::id(0)}}));
    let fork = header + &jsonl(&[codex::token_count(19, 2)]) + &codex::turn(20, 3, "three", "3");
    check(file(&codex::id(0), codex::path, codex_history()), file(&codex::id(19), codex::path, fork), true).await;
}

#[tokio::test]
async fn gemini_copy() {
    let history =
        |session| jsonl(&[gemini::header(session)]) + &gemini::turn(0, "one", "1") + &gemini::turn(10, "two", "2");
    check(
        file("p", gemini::path, history("p")),
        file("f", gemini::path, history("f") + &gemini::turn(20, "three", "3")),
        false,
    )
    .await;
}

#[tokio::test]
async fn opencode_clone_under_new_ids() {
    let turns = [(0, "one", "1"), (10, "two", "2"), (20, "three", "3")];
    for (title, says_so) in [("Shop (fork #1)", true), ("Renamed", false)] {
        let parent = ("ses_p".to_owned(), opencode::tree("ses_p", "Shop", 0, &turns[..2]));
        check(parent, ("ses_f".to_owned(), opencode::tree("ses_f", title, 19, &turns)), says_so).await;
    }
}
