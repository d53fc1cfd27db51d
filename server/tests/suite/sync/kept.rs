//! Only Delete removes from the hub's copy, whatever happens to the transcript.

use std::{fs, path::Path, time::Instant};

use serde_json::{Value, json};
use testkit::{
    Chat, Machine, TestApp,
    fuzz::Fuzz,
    real_agents::{self, answering},
    transcripts::{claude, codex, gemini, jsonl, opencode},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Claude,
    Codex,
    Gemini,
    Opencode,
}

/// One session on disk, as an agent in a terminal would write it.
struct Transcript {
    format: Format,
    /// The turns written so far.
    turns: u32,
    /// How often it has gone on in another folder or file.
    moves: u32,
    /// Its files as they were after some earlier turn.
    backup: Vec<(String, Vec<u8>)>,
}

impl Transcript {
    fn session(&self) -> String {
        codex::id(0)
    }

    /// Where the next turn goes, for a format that is a log.
    fn path(&self) -> String {
        let session = self.session();
        match self.format {
            Format::Claude => claude::path(&session).replace("-shop", &format!("-shop-{}", self.moves)),
            Format::Codex => codex::path(&format!("{session}_{}", codex::id(self.moves))),
            Format::Gemini => gemini::path(&session).replace("/shop/", &format!("/shop-{}/", self.moves)),
            Format::Opencode => unreachable!("it is a tree of files"),
        }
    }

    fn files(&self, machine: &Machine) -> Vec<String> {
        let found = walkdir::WalkDir::new(machine.path("home")).sort_by_file_name().into_iter().flatten();
        let paths = found.filter(|entry| entry.file_type().is_file()).map(|entry| entry.path().display().to_string());
        paths.filter(|path| path.contains(&self.session())).collect()
    }

    /// Gives the reply.
    fn append(&mut self, machine: &Machine) -> String {
        self.turns += 1;
        let second = self.turns * 10;
        let prompt = format!("question {}.", self.turns);
        let answer = format!("answer {}.", self.turns);
        let session = self.session();
        let (header, turn) = match self.format {
            Format::Claude => (String::new(), claude::turn(second, &prompt, &answer)),
            Format::Codex => (codex::header(0, json!({})), codex::turn(second, self.turns.into(), &prompt, &answer)),
            Format::Gemini => (jsonl(&[gemini::header(&session)]), gemini::turn(second, &prompt, &answer)),
            Format::Opencode => {
                for (path, content) in opencode::tree(&session, "Shop", 0, &[(second, &prompt, &answer)]) {
                    machine.write(&path, content);
                }
                return answer;
            }
        };
        match machine.path(&self.path()).exists() {
            true => machine.append(&self.path(), turn),
            false => machine.write(&self.path(), header + &turn),
        }
        answer
    }

    /// Gives what it did.
    fn disturb(&mut self, machine: &Machine, fuzz: &mut Fuzz) -> &'static str {
        let files = self.files(machine);
        let file = fuzz.one_of(&files);
        let is_log = self.format != Format::Opencode;
        match fuzz.below(7) {
            0 => {
                files.iter().for_each(|file| fs::remove_file(file).unwrap());
                "deleted all its files"
            }
            1 if is_log => {
                let text = fs::read_to_string(&file).unwrap();
                let kept = 1 + fuzz.below(text.lines().count());
                fs::write(&file, text.split_inclusive('\n').take(kept).collect::<String>()).unwrap();
                "shortened a file"
            }
            1 | 2 => {
                fs::remove_file(file).unwrap();
                "deleted one file"
            }
            3 if is_log => {
                let old = self.path();
                self.moves += 1;
                machine.write(&self.path(), machine.read(&old));
                fs::remove_file(machine.path(&old)).unwrap();
                "moved its file"
            }
            4 if is_log => {
                self.moves += 1;
                "went on in another file"
            }
            5 => {
                self.backup.iter().for_each(|(path, content)| machine.write(path, content));
                "put earlier files back"
            }
            _ => {
                self.backup = files.into_iter().map(|path| (path.clone(), fs::read(path).unwrap())).collect();
                "made a backup"
            }
        }
    }
}

/// Each entry's id, text and raw records.
async fn shown(app: &TestApp, chat: &Chat) -> Vec<[Value; 3]> {
    let mut shown = Vec::new();
    for mut entry in app.entries(chat).await {
        let raw = app.get(&format!("{chat}/entries/{}/raw", entry["id"].as_str().unwrap())).await;
        shown.push([entry["id"].take(), entry["text"].take(), raw]);
    }
    shown
}

async fn nothing_that_was_shown_is_lost(format: Format) {
    let mut fuzz = Fuzz::seeded(format as u64);
    let mut transcript = Transcript { format, turns: 0, moves: 0, backup: Vec::new() };
    let machine = Machine::fresh();
    transcript.append(&machine);
    let mut app = machine.start().await;
    let chat = Chat::of(&app.chat_of_session("main", &transcript.session()).await);
    let mut before = shown(&app, &chat).await;
    let mut spent = 0;
    let mut steps = Vec::new();
    for _ in 0..20 {
        steps.push(transcript.disturb(&app.machine, &mut fuzz));
        // Otherwise the hub may see the change only together with the next turn.
        if fuzz.below(4) == 0 {
            app.restart().await;
            assert_eq!(shown(&app, &chat).await, before, "{format:?}, after {steps:#?}");
        }
        let answer = transcript.append(&app.machine);
        app.entry_with(&chat, "reply", &answer).await;
        let after = shown(&app, &chat).await;
        assert_eq!(after.len(), before.len() + 2, "{format:?}, after {steps:#?}: {:#?}", app.lines(&chat).await);
        assert_eq!(after[..before.len()], before, "{format:?}, after {steps:#?}");
        let [_, text, raw] = after.last().unwrap();
        assert!(*text == answer && raw.to_string().contains(&answer), "{format:?}, after {steps:#?}: {raw}");
        let output = app.get(&chat.to_string()).await["usage"]["output"].as_i64().unwrap();
        assert!(output >= spent, "{format:?}, after {steps:#?}");
        spent = output;
        before = after;
    }
    assert_eq!(app.get("/chats").await["total"], 1);
}

#[tokio::test]
async fn nothing_of_claudes_is_lost() {
    nothing_that_was_shown_is_lost(Format::Claude).await;
}

#[tokio::test]
async fn nothing_of_codexs_is_lost() {
    nothing_that_was_shown_is_lost(Format::Codex).await;
}

#[tokio::test]
async fn nothing_of_geminis_is_lost() {
    nothing_that_was_shown_is_lost(Format::Gemini).await;
}

#[tokio::test]
async fn nothing_of_opencodes_is_lost() {
    nothing_that_was_shown_is_lost(Format::Opencode).await;
}

#[tokio::test]
async fn a_result_that_is_cut_from_the_file_stays() {
    let call = jsonl(&[claude::user(0, "build"), claude::tool(1, "Bash", json!({"command": "make"}))]);
    let (app, chat, path) = super::start_with(call.clone() + &jsonl(&[claude::result(2, "built")])).await;
    app.machine.write(&path, call + &claude::turn(10, "next", "done"));
    app.entry_with(&chat, "reply", "done").await;
    assert_eq!(app.lines(&chat).await, ["prompt: build", "tool: Bash make\nbuilt", "prompt: next", "reply: done"]);
}

#[tokio::test]
async fn a_long_transcript_is_never_shown_cut_while_it_is_read_again() {
    const TURNS: u32 = 30;
    let mut fuzz = Fuzz::seeded(0);
    let mut content = String::new();
    for turn in 0..TURNS {
        // It must not compress well, so that the transcript takes several frames.
        let filler: String = (0..20_000).map(|_| format!("{:010x}", fuzz.below(1 << 40))).collect();
        content +=
            &(claude::turn(turn * 2, "question", "answer") + &jsonl(&[json!({"type": "progress", "data": filler})]));
    }
    let (app, chat, path) = super::start_with(&content).await;
    app.machine.write("home/copy", content + &claude::turn(100, "question", "the last"));
    fs::rename(app.machine.path("home/copy"), app.machine.path(&path)).unwrap();
    loop {
        let replies = app.texts(&chat, "reply").await;
        assert!(replies.len() >= TURNS as usize, "only {} replies are shown", replies.len());
        if replies.last().unwrap() == "the last" {
            break;
        }
    }
}

fn copy_folder(from: &Path, to: &Path) {
    assert!(std::process::Command::new("/bin/cp").arg("-a").arg(from).arg(to).status().unwrap().success());
}

#[tokio::test]
async fn a_history_folder_that_is_swapped_for_a_copy_is_followed_at_once() {
    let (app, chat, path) = super::start_with(claude::turn(0, "one", "1")).await;
    let folder = app.machine.path("home/.claude");
    copy_folder(&folder, &app.machine.path("home/copy"));
    fs::rename(&folder, app.machine.path("home/original")).unwrap();
    fs::rename(app.machine.path("home/copy"), &folder).unwrap();
    let swapped = Instant::now();
    for (second, answer) in [(10, "2"), (20, "3")] {
        app.machine.append(&path, claude::turn(second, "more", answer));
        app.entry_with(&chat, "reply", answer).await;
    }
    // Without file events, the folder is listed once a minute.
    assert!(swapped.elapsed().as_secs() < 30);
}

/// The agent's whole history is set back by a turn, as by a restore from a backup.
async fn a_turn_from_the_web_follows_what_the_transcript_lost(runtime: &str, history: &str) {
    let (mut app, model, agent) = real_agents::start(runtime).await;
    let history = app.machine.path(history);
    let chat = app.start_chat(&agent, &answering("one")).await;
    app.done(&chat).await;
    app.shut_down().await;
    copy_folder(&history, &app.machine.path("backup"));
    app.restart().await;
    app.turn(&chat, &answering("two")).await;
    app.shut_down().await;
    fs::remove_dir_all(&history).unwrap();
    fs::rename(app.machine.path("backup"), &history).unwrap();
    app.restart().await;
    app.turn(&chat, &answering("three")).await;
    app.turn(&chat, &answering("four")).await;

    let turn = |word| [format!("prompt: {}", answering(word)), format!("reply: answer-{word}")];
    assert_eq!(app.lines(&chat).await, ["one", "two", "three", "four"].map(turn).concat());
    let fork = app.fork(&chat, &app.entry_with(&chat, "reply", "answer-three").await).await;
    app.turn(&fork, &answering("five")).await;
    let told = model.last();
    assert!(told.contains("answer-three") && !told.contains("answer-four") && !told.contains("<recap>"), "{told}");
}

macro_rules! after_a_loss {
    ($($runtime:ident: $history:literal),+) => {$(
        #[tokio::test]
        async fn $runtime() {
            super::a_turn_from_the_web_follows_what_the_transcript_lost(stringify!($runtime), $history).await;
        }
    )+};
}

mod a_later_turn_lands_last {
    after_a_loss!(
        claude: "home/.claude",
        codex: "home/.codex",
        gemini: "home/.gemini",
        opencode: "home/.local/share/opencode",
        builtin: "data/node/transcripts"
    );
}
