//! Brings one row's edits to the node, one request at a time. It outlives the row on screen until all is saved.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use leptos::{prelude::*, task::spawn_local};
use model::{
    error::AppError,
    ids::{AgentId, RowId},
    queue::{QueueRequest, QueueRow, RowPatch},
};

use super::{
    board::{Board, new_id},
    remote,
};
use crate::{remote::Problem, ui::browser};

/// Between two requests. The first keystroke goes at once, since it holds the row.
const REST: Duration = Duration::from_millis(200);
const RETRY_EVERY: Duration = Duration::from_secs(2);

thread_local! {
    /// The typists whose rows have left the screen, and that may still have something to save.
    static LEFT: RefCell<HashMap<RowId, Arc<Mutex<Pad>>>> = RefCell::default();
}

#[derive(Clone)]
pub struct Typist {
    board: Board,
    id: RowId,
    pad: Arc<Mutex<Pad>>,
    /// Why the last request failed. It is also set when the typist comes to rest.
    pub trouble: RwSignal<Option<AppError>>,
}

#[derive(Default)]
struct Pad {
    editor: String,
    /// The version that the text in the field grew from.
    base: u64,
    is_added: bool,
    unsaved: RowPatch,
    is_writing: bool,
    is_sending: bool,
    /// The node keeps our text beside another.
    has_rival: bool,
    /// What becomes of our text is then the person's choice, even if the row's deletion is undone.
    is_gone: bool,
    /// The node has said no to the text, so sending it again cannot help.
    is_refused: bool,
    /// What to ask once all is saved, given the text's version.
    then: Option<fn(RowId, u64) -> QueueRequest>,
}

impl Pad {
    fn may_yet_save(&self) -> bool {
        self.is_sending || (self.unsaved != RowPatch::default() && !self.is_gone && !self.is_refused)
    }
}

fn storage_prefix(agent: AgentId) -> String {
    format!("multiagent row {agent} ")
}

/// Those whose last edit did not reach the node before the dialog or the page was closed.
pub fn unsaved_rows(agent: AgentId) -> Vec<RowId> {
    let Some(storage) = browser::tab_storage() else { return Vec::new() };
    let keys = (0..storage.length().unwrap_or(0)).filter_map(|index| storage.key(index).ok()?);
    keys.filter_map(|key| key.strip_prefix(&storage_prefix(agent))?.parse().ok()).collect()
}

impl Typist {
    pub fn new(board: Board, id: RowId, row: Option<&QueueRow>) -> Self {
        let (editor, base) = (new_id().to_string(), row.map_or(0, |row| row.version));
        let pad = Arc::new(Mutex::new(Pad { editor, base, is_added: row.is_some(), ..Pad::default() }));
        Self { board, id, pad, trouble: RwSignal::new(None) }
    }

    fn pad(&self) -> MutexGuard<'_, Pad> {
        self.pad.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_writing(&self) -> bool {
        self.pad().is_writing
    }

    /// Gives the text that was left unsaved, and takes up where that edit was.
    pub fn recover(&self) -> Option<String> {
        LEFT.with_borrow_mut(|left| left.remove(&self.id));
        let saved =
            browser::tab_storage()?.get_item(&format!("{}{}", storage_prefix(self.board.agent), self.id)).ok()??;
        let ((editor, base, text), mut pad) = (serde_json::from_slice(saved.as_bytes()).ok()?, self.pad());
        (pad.editor, pad.base) = (editor, base);
        Some(text)
    }

    fn remember(&self, pad: &Pad) {
        let (key, Some(storage)) = (format!("{}{}", storage_prefix(self.board.agent), self.id), browser::tab_storage())
        else {
            return;
        };
        let _ = match &pad.unsaved.text {
            Some(text) => {
                storage.set_item(&key, &serde_json::to_string(&(&pad.editor, pad.base, text)).unwrap_or_default())
            }
            None => storage.remove_item(&key),
        };
    }

    /// Returns whether the field should show the node's row, which it must not while it has more.
    pub fn adopts(&self, row: Option<&QueueRow>) -> bool {
        let mut pad = self.pad();
        if pad.is_sending || pad.unsaved != RowPatch::default() || (pad.has_rival && pad.is_writing) {
            return false;
        }
        match row {
            Some(row) => pad.base = row.version,
            None if pad.is_added => self.board.let_go(self.id),
            None => {}
        }
        true
    }

    /// `usual` is what a draft shows, which its first edit takes along.
    pub fn edit(&self, change: RowPatch, usual: RowPatch) {
        let mut pad = self.pad();
        let (old, usual) =
            (std::mem::take(&mut pad.unsaved), Some(usual).filter(|_| !pad.is_added).unwrap_or_default());
        pad.is_writing = true;
        pad.unsaved = merged(merged(usual, old), RowPatch { hold: Some(true), ..change });
        self.remember(&pad);
        drop(pad);
        self.board.keep(self.id);
        self.save();
    }

    /// Nobody is typing, so the hold lapses and the row waits to be confirmed.
    pub fn stop_renewing(&self) {
        self.pad().is_writing = false;
    }

    /// Also tries again what has failed.
    pub fn renew(&self) {
        let mut pad = self.pad();
        pad.unsaved.hold = pad.is_writing.then_some(true).or(pad.unsaved.hold);
        drop(pad);
        self.save();
    }

    pub fn release(&self) {
        let mut pad = self.pad();
        pad.unsaved.hold = std::mem::take(&mut pad.is_writing).then_some(false).or(pad.unsaved.hold);
        drop(pad);
        self.save();
    }

    /// The row has left the screen. Saving goes on until it works, or the row is back with another typist.
    pub fn leave(self) {
        self.release();
        LEFT.with_borrow_mut(|left| left.insert(self.id, self.pad.clone()));
        spawn_local(async move {
            loop {
                browser::pause(RETRY_EVERY).await;
                if !LEFT.with_borrow(|left| left.get(&self.id).is_some_and(|pad| Arc::ptr_eq(pad, &self.pad))) {
                    return;
                }
                if !self.pad().may_yet_save() {
                    return LEFT.with_borrow_mut(|left| _ = left.remove(&self.id));
                }
                self.save();
            }
        });
    }

    /// The hold stays meanwhile, so that AutoSend does not take a row that is about to be deleted.
    pub fn save_and_ask(&self, request: fn(RowId, u64) -> QueueRequest) {
        self.pad().then = Some(request);
        self.save();
    }

    /// Forgets what was typed.
    pub fn abandon(&self) {
        let mut pad = self.pad();
        (pad.unsaved, pad.is_writing, pad.is_gone, pad.then) = Default::default();
        self.remember(&pad);
        drop(pad);
        self.trouble.try_set(None);
        self.board.let_go(self.id);
    }

    fn save(&self) {
        let mut pad = self.pad();
        let has_work = !pad.is_gone && (pad.unsaved != RowPatch::default() || pad.then.is_some());
        if has_work && !std::mem::replace(&mut pad.is_sending, true) {
            self.board.closing.save(self.clone().send_all());
        }
    }

    async fn send_all(self) {
        let mut trouble = None;
        while trouble.is_none() && self.pad().unsaved != RowPatch::default() {
            trouble = self.send().await.err();
            if self.pad().then.is_none() {
                browser::pause(REST).await;
            }
        }
        let is_refused = trouble.as_ref().is_some_and(|error| {
            matches!(error, AppError::LongPrompt | AppError::QueueFull | AppError::NoSuchSkill(_))
        });
        if is_refused {
            self.hold_old_text().await;
        }
        let mut pad = self.pad();
        pad.is_refused = is_refused;
        let (then, base, is_over) = (pad.then.take(), pad.base, !pad.is_writing);
        pad.is_sending = false;
        drop(pad);
        if trouble.is_none() {
            then.inspect(|request| self.board.ask(request(self.id, base)));
            is_over.then(|| self.board.let_go(self.id));
        }
        self.trouble.try_set(trouble);
    }

    /// The hold was refused with the edit, and without it AutoSend would take the text that the person has changed.
    async fn hold_old_text(&self) {
        let hold = RowPatch { editor: self.pad().editor.clone(), hold: Some(true), ..RowPatch::default() };
        if let Ok(queue) = remote::edit_queue(self.board.agent, QueueRequest::Change(self.id, hold)).await {
            self.board.take(queue);
        }
    }

    async fn send(&self) -> Result<(), AppError> {
        let (sent, request) = {
            let mut pad = self.pad();
            let sent = std::mem::take(&mut pad.unsaved);
            let patch = RowPatch { editor: pad.editor.clone(), version: Some(pad.base), ..sent.clone() };
            (sent, if pad.is_added { QueueRequest::Change(self.id, patch) } else { QueueRequest::Add(self.id, patch) })
        };
        let answer = remote::edit_queue(self.board.agent, request).await;
        let mut pad = self.pad();
        match answer {
            Ok(queue) => {
                if let Some((row, text)) = queue.rows.iter().find(|row| row.id == self.id).zip(sent.text) {
                    pad.has_rival = row.text != text;
                    pad.base = if pad.has_rival { pad.base } else { row.version };
                }
                pad.is_added = true;
                self.remember(&pad);
                drop(pad);
                self.board.take(queue);
                Ok(())
            }
            Err(Problem(error)) => {
                pad.unsaved = merged(sent, std::mem::take(&mut pad.unsaved));
                // Only text is worth keeping of a row that has gone.
                if error == AppError::RowGone && pad.unsaved.text.is_none() {
                    (pad.unsaved, pad.is_writing, pad.then) = Default::default();
                    return Ok(());
                }
                pad.is_gone = error == AppError::RowGone;
                Err(error)
            }
        }
    }
}

fn merged(old: RowPatch, new: RowPatch) -> RowPatch {
    let (text, model, skill) = (new.text.or(old.text), new.model.or(old.model), new.skill.or(old.skill));
    RowPatch { text, model, skill, hold: new.hold.or(old.hold), ..RowPatch::default() }
}
