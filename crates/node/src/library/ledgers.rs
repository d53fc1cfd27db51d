//! The node's own copy of how each transcript's lines are numbered.
//!
//! The hub holds the cursors. A turn that runs before the hub has been reached still needs their line numbers, or its
//! prompt would land in the middle of a chat whose transcript was once shortened.

use std::{fs, path::PathBuf};

use model::{ids::ThreadId, transcript::Cursor};

pub struct Ledgers(pub PathBuf);

impl Ledgers {
    pub fn load(&self, thread: ThreadId) -> Option<Cursor> {
        fs::read(self.path(thread)).ok().map(Cursor)
    }

    /// Without the parser's state, which can hold the chat's text.
    pub fn save(&self, thread: ThreadId, cursor: &Cursor) {
        let Some(cursor) = history::rewound(cursor) else { return };
        let saved = fs::create_dir_all(&self.0).and_then(|()| fs::write(self.path(thread), cursor.0));
        if let Err(error) = saved {
            tracing::warn!("the line numbers of thread {thread} cannot be saved: {error}");
        }
    }

    pub fn remove(&self, thread: ThreadId) {
        // A thread that was never read has none.
        let _ = fs::remove_file(self.path(thread));
    }

    fn path(&self, thread: ThreadId) -> PathBuf {
        self.0.join(thread.to_string())
    }
}

#[test]
fn a_turn_before_the_hub_is_reached_follows_what_the_transcript_lost() {
    use model::{
        agent::Runtime,
        ids::{AgentId, NodeId},
    };
    use testkit::transcripts::claude;

    let folder = tempfile::tempdir().unwrap();
    let id = uuid::Uuid::now_v7();
    let root = super::Root {
        runtime: Runtime::Claude,
        folder: folder.path().join("home/.claude"),
        env: crate::Env([].into()),
        fallback: AgentId(id),
        projects: Vec::new(),
    };
    let start = || super::Library::new(NodeId(id), folder.path().join("data/node"), Vec::new());
    let path = folder.path().join(claude::path("s"));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, claude::turn(0, "one", "1") + &claude::turn(10, "two", "2")).unwrap();
    let library = start();
    library.list(&root);
    let thread = library.key(root.runtime, &root.folder, "s");
    let mut reading = history::Reading::open(library.work_on(thread).unwrap().source, thread, None).unwrap();
    library.keep_line_numbers(thread, &reading.next_batch(None).unwrap().1);

    fs::write(&path, claude::turn(20, "three", "3")).unwrap();
    assert_eq!(start().inspect(thread, &root, None).lines, 6);
}
