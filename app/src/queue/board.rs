//! What the open dialog knows: the node's queue, and the rows that this tab keeps on top of it.

use std::cell::Cell;

use futures::channel::oneshot;
use leptos::{prelude::*, task::spawn_local};
use model::{
    autosend::AutoSendPatch,
    choice::Offer,
    error::AppError,
    ids::{AgentId, ChatId, RowId},
    queue::{Queue, QueueRequest, UNDOABLE_ROWS},
};

use super::{
    closing::Closing,
    remote::{self, Opened},
    typing,
};
use crate::{
    remote::Problem,
    ui::{Errand, browser},
};

thread_local! {
    /// Ends when the last change of a setting has been answered.
    static LAST_SETTING: Cell<Option<oneshot::Receiver<()>>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
pub struct Board {
    pub agent: AgentId,
    pub queue: RwSignal<Queue>,
    pub offer: Memo<Offer>,
    /// A row that nobody has touched yet. The node does not know it.
    pub draft: RwSignal<Option<RowId>>,
    /// Rows that are being typed. They stay on screen whatever the node says.
    pub kept: RwSignal<Vec<RowId>>,
    /// From the top down. A draft keeps its id when it becomes real, and so its field and the focus.
    pub shown: Memo<Vec<RowId>>,
    pub wants_focus: RwSignal<Option<RowId>>,
    /// The chat that the last request began.
    pub sent: RwSignal<Option<ChatId>>,
    /// The rows that were deleted here and can be brought back, the latest last.
    pub deleted: RwSignal<Vec<RowId>>,
    pub closing: Closing,
    pub errand: Errand,
}

/// The server's drafts are never sent, and their ids are not in the page.
pub fn new_id() -> RowId {
    RowId::derive(&[&if cfg!(feature = "ssr") { String::new() } else { browser::request_id() }])
}

impl Board {
    pub fn new(agent: AgentId, opened: RwSignal<Opened>, closing: Closing) -> Self {
        let (queue, kept) = (RwSignal::new(opened.read_untracked().queue.clone()), RwSignal::new(Vec::new()));
        let draft = RwSignal::new(queue.read_untracked().rows.is_empty().then(new_id));
        let shown = Memo::new(move |_| {
            let known: Vec<_> = queue.read().rows.iter().map(|row| row.id).collect();
            let unknown = kept.get().into_iter().chain(draft.get()).filter(|id| !known.contains(id));
            known.iter().copied().chain(unknown).rev().collect::<Vec<_>>()
        });
        let (offer, wants_focus) =
            (Memo::new(move |_| opened.read().offer.clone()), RwSignal::new(draft.get_untracked()));
        let board = Self {
            agent,
            queue,
            offer,
            draft,
            kept,
            shown,
            wants_focus,
            sent: RwSignal::new(None),
            deleted: RwSignal::default(),
            closing,
            errand: Errand::default(),
        };
        Effect::new(move || board.take(opened.read().queue.clone()));
        Effect::new(move || kept.update(|kept| kept.extend(typing::unsaved_rows(agent))));
        Effect::new(move |_| shown.with(Vec::is_empty).then(|| draft.set(Some(new_id()))));
        board
    }

    /// Answers may come out of order.
    pub fn take(self, new: Queue) {
        let focused = browser::focused();
        let was_empty = self.queue.try_maybe_update(|known| {
            let (is_newer, was_empty) = (new.version >= known.version && *known != new, known.rows.is_empty());
            if is_newer {
                *known = new;
            }
            (is_newer, was_empty && !known.rows.is_empty())
        });
        if was_empty == Some(true) && focused.as_ref().is_none_or(|it| it.tag_name() != "TEXTAREA") {
            self.draft.set(None);
        }
        // A row that moves in the page loses the focus. It must be back before the next key, which a frame is too late for.
        // The rows are redrawn by tasks that have just been woken, so this microtask follows them.
        spawn_local(async move {
            queue_microtask(move || _ = focused.filter(|_| browser::focused().is_none()).map(|it| it.focus()));
        });
    }

    pub fn ask(self, request: QueueRequest) {
        self.ask_as(self.errand, request);
    }

    /// The request is also made if the dialog has just gone, as when a field is left by its closing.
    pub fn ask_as(self, errand: Errand, request: QueueRequest) {
        if !errand.busy.is_disposed() {
            errand.busy.set(true);
            errand.clear();
        }
        // Two changes of one setting must not overtake each other. This one's end drops `under_way`.
        let (under_way, ended) = oneshot::channel::<()>();
        let earlier =
            matches!(request, QueueRequest::Configure(_)).then(|| LAST_SETTING.replace(Some(ended))).flatten();
        self.closing.save(async move {
            let _under_way = under_way;
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            match remote::edit_queue(self.agent, request.clone()).await {
                Ok(queue) => {
                    self.deleted.try_update(|deleted| note_deletion(deleted, &request));
                    self.sent.try_set(queue.started);
                    self.take(Queue { started: None, ..queue });
                }
                Err(Problem(error)) => {
                    // Another tab has brought it back.
                    if error == AppError::RowGone && matches!(request, QueueRequest::Undo(_)) {
                        self.deleted.try_update(|deleted| note_deletion(deleted, &request));
                    }
                    errand.fail(error);
                }
            }
            errand.busy.try_set(false);
        });
    }

    pub fn configure(self, change: impl FnOnce(&mut AutoSendPatch)) {
        let mut patch = Box::default();
        change(&mut patch);
        self.ask(QueueRequest::Configure(patch));
    }

    pub fn write_new(self) {
        let id = self.draft.get_untracked().unwrap_or_else(new_id);
        self.draft.set(Some(id));
        self.wants_focus.set(Some(id));
    }

    pub fn keep(self, id: RowId) {
        self.kept.try_maybe_update(|kept| ((!kept.contains(&id)).then(|| kept.push(id)).is_some(), ()));
        self.draft.try_maybe_update(|draft| (draft.take_if(|draft| *draft == id).is_some(), ()));
    }

    pub fn let_go(self, id: RowId) {
        self.kept.try_maybe_update(|kept| (kept.extract_if(.., |other| *other == id).count() > 0, ()));
        self.draft.try_maybe_update(|draft| (draft.take_if(|draft| *draft == id).is_some(), ()));
    }
}

fn note_deletion(deleted: &mut Vec<RowId>, request: &QueueRequest) {
    match request {
        QueueRequest::Delete(row) => deleted.push(*row),
        QueueRequest::Undo(row) => deleted.retain(|other| other != row),
        _ => {}
    }
    deleted.drain(..deleted.len().saturating_sub(UNDOABLE_ROWS));
}
