//! What a release stored opens, whole, in every later one. `tests/stored` holds the data of earlier releases, and
//! what their API answered about it.

use std::{fs, io::Read, path::Path};

use serde_json::Value;
use testkit::{Api, Chat, Machine, transcripts::jsonl};

/// These depend on the day, or on where the hub runs.
const PASSING_FIELDS: [&str; 5] = ["spent_today", "spent_this_month", "next_runs", "machine_timezone", "script_tag"];

fn stored(name: &str) -> impl Read {
    zstd::Decoder::new(fs::File::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name)).unwrap())
        .unwrap()
}

/// The data folder of the release with format 2, without its search index, and `answers.json` beside it.
pub fn machine_with_released_data() -> Machine {
    let machine = Machine::fresh().with_system();
    tar::Archive::new(stored("format-2.tar.zst")).unpack(machine.path("")).unwrap();
    machine
}

pub fn machine_with_databases_of(release: &str) -> Machine {
    let machine = Machine::fresh();
    for (name, place) in [("hub.db", "data/hub.db"), ("node.db", "data/node/node.db")] {
        let mut bytes = Vec::new();
        stored(&format!("{release}/{name}.zst")).read_to_end(&mut bytes).unwrap();
        machine.write(place, bytes);
    }
    machine
}

/// A later release may add fields.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(name, value)| PASSING_FIELDS.contains(&name.as_str()) || holds(&now[name], value))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(a, b)| holds(a, b))
        }
        _ => now == then,
    }
}

async fn assert_answers_hold(api: &Api, answers: &Value) {
    for (path, then) in answers.as_object().unwrap() {
        let now = api.get(path).await;
        assert!(holds(&now, then), "{path} now gives {now}\n\nand gave {then}");
    }
}

#[tokio::test]
async fn the_databases_of_the_first_release_open() {
    let machine = machine_with_databases_of("0.1");
    machine.output(&["index"]).await;
    let app = machine.start().await;
    assert_answers_hold(&app, &serde_json::from_reader(stored("0.1/answers.json.zst")).unwrap()).await;
    assert_eq!(app.list("/search?q=cart").await.len(), 1);
    // The sums that were made from the stored calls, for all time and by slot, against the calls themselves.
    let of_calls = app.get("/usage?from=1970-01-01T00:00:01Z").await;
    assert!(of_calls["total"]["usage"]["output"].as_i64() > Some(0));
    assert_eq!((app.get("/usage").await, app.get("/usage?from=1970-01-01").await), (of_calls.clone(), of_calls));
}

#[tokio::test]
async fn the_data_folder_of_format_2_gives_the_answers_that_it_gave() {
    let app = machine_with_released_data().start().await;
    let released: Value = serde_json::from_str(&app.machine.read("answers.json")).unwrap();
    let with_its_token = Api::new(&app.origin, released["token"].as_str().unwrap().to_owned());
    assert_answers_hold(&with_its_token, &released["answers"]).await;

    // That release did not note which records it had read, and they must outlive their file all the same.
    let chat = Chat(released["chats"]["plain"].as_str().unwrap().to_owned());
    let before = app.lines(&chat).await;
    let session = app.get(&chat.to_string()).await["provider_session_id"].clone();
    let path = format!("data/node/transcripts/{}.jsonl", session.as_str().unwrap());
    let start: String = app.machine.read(&path).split_inclusive('\n').take(2).collect();
    let reply =
        serde_json::json!({"id": "new", "time": 1, "type": "reply", "parts": [{"text": "later"}], "spend": null});
    app.machine.write(&path, start + &jsonl(&[reply]));
    app.entry_with(&chat, "reply", "later").await;
    assert_eq!(app.lines(&chat).await, [before, vec!["reply: later".to_owned()]].concat());
}
