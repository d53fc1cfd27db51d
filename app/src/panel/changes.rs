//! What changed since the chat began, with Commit, and Merge and Discard for a worktree.

use icondata_lu::{LuGitBranch, LuGitCommitHorizontal};
use leptos::prelude::*;
use model::{
    error::AppError,
    ids::ChatId,
    live::ChatHead,
    workspace::{ChangedFile, Changes, Commit, FileChange, WorktreeState},
};

use super::remote;
use crate::{
    locales::{fill, plural, t},
    remote::Problem,
    ui::{Errand, Modal, browser, button, changed_lines, diff_lines, empty_state, fetched, hint, icon, labelled},
};

const MAX_FILES_SHOWN: usize = 500;

#[derive(Clone, Copy)]
struct Panel {
    chat: ChatId,
    stale: Trigger,
    errand: Errand,
    modal: Modal,
    /// These outlive a refresh.
    message: StoredValue<String>,
    opened: RwSignal<Vec<String>>,
}

pub fn changes(head: Signal<ChatHead>, stale: Trigger) -> AnyView {
    let (chat, message) = head.with(|head| (head.chat.id, StoredValue::new(head.chat.title.clone())));
    let panel =
        Panel { chat, stale, errand: Errand::default(), modal: Modal::get(), message, opened: RwSignal::default() };
    let fetch = move || {
        stale.track();
        async move { Ok(remote::fetch_changes(chat).await) }
    };
    let draw = move |changes: Result<Changes, Problem>| match changes {
        Ok(changes) => panel.view(changes),
        Err(Problem(AppError::NotARepository)) if head.read().chat.worktree.is_none() => {
            empty_state(t().no_repository, t().no_repository_hint, None)
        }
        // A worktree that cannot be read must still be possible to get rid of.
        Err(Problem(error)) => {
            let discard = head.read().chat.worktree.is_some().then(|| panel.discard_button(None));
            view! { <p class="problem" role="alert">{t().error(&error)}</p>{discard} }.into_any()
        }
    };
    view! { {panel.errand.problem()} {fetched(fetch, draw)} }.into_any()
}

impl Panel {
    fn run(self, work: impl Future<Output = Result<(), Problem>> + 'static) {
        self.errand.run(async move {
            let result = work.await;
            self.stale.notify();
            result
        });
    }

    fn view(self, Changes { branch, commits, files, exact, worktree, version }: Changes) -> AnyView {
        let uncommitted = files.iter().filter(|file| file.uncommitted).count();
        let commit = |Commit { id, subject }| view! { <li>{icon(LuGitCommitHorizontal)}<code>{id}</code><span>{subject}</span></li> };
        let hidden = files.len().saturating_sub(MAX_FILES_SHOWN);
        view! {
            {branch.map(|branch| view! { <p class="branch">{icon(LuGitBranch)}<code>{branch}</code></p> })}
            {(!exact).then(|| hint(t().changes_inexact))}
            {(files.is_empty() && commits.is_empty()).then(|| hint(t().no_changes))}
            <div>{files.into_iter().take(MAX_FILES_SHOWN).map(|file| self.file(file)).collect_view()}</div>
            {(hidden > 0).then(|| hint(plural(t().more_files, hidden as u64)))}
            {(uncommitted > 0).then(|| self.commit_form(uncommitted, version))}
            {(!commits.is_empty()).then(|| view! { <h3>{t().commits}</h3><ul class="commits">{commits.into_iter().map(commit).collect_view()}</ul> })}
            {worktree.map(|worktree| self.worktree(worktree))}
        }
        .into_any()
    }

    fn file(
        self,
        ChangedFile { path, change, added, removed, uncommitted, committed, has_earlier_edits }: ChangedFile,
    ) -> AnyView {
        let state = match (uncommitted, committed) {
            (true, _) => None,
            (_, true) => Some(t().committed),
            _ => Some(t().nothing_to_commit),
        };
        let (mark, meaning) = match change {
            FileChange::Added => ("A", t().file_added),
            FileChange::Modified => ("M", t().file_modified),
            FileChange::Deleted => ("D", t().file_deleted),
        };
        let name = StoredValue::new(path.clone());
        let is_open = Memo::new(move |_| self.opened.read().contains(&name.read_value()));
        let toggle = move |_| {
            let name = name.get_value();
            self.opened.update(|opened| {
                if opened.contains(&name) { opened.retain(|other| *other != name) } else { opened.push(name) }
            });
        };
        let fetch = move || {
            self.stale.track();
            remote::fetch_diff(self.chat, name.get_value())
        };
        let draw = |patch: String| {
            if patch.is_empty() {
                hint(t().no_text_diff)
            } else {
                view! { <div class="diff">{diff_lines(&patch)}</div> }.into_any()
            }
        };
        view! {
            <button class="line" aria-expanded=move || is_open.get().to_string() on:click=toggle>
                <abbr data-change=change.as_str() title=meaning>{mark}</abbr>
                <span class="subject" title=path.clone()>{path.clone()}</span>
                {state.map(|state| view! { <small>{state}</small> })}
                {changed_lines(added, removed)}
            </button>
            {has_earlier_edits.then(|| view! { <p class="hint earlier-edits">{t().earlier_edits}</p> })}
            {move || is_open.get().then(|| fetched(fetch, draw))}
        }
        .into_any()
    }

    fn commit_form(self, files: usize, version: String) -> AnyView {
        let commit = move |event: web_sys::SubmitEvent| {
            let message = browser::value_of(&browser::submitted(&event), "message");
            self.run(remote::commit_changes(self.chat, message, Some(version.clone())))
        };
        let keep = move |event| self.message.set_value(event_target_value(&event));
        view! {
            <form class="stack" on:submit=commit>
                {labelled(t().commit_message, view! { <textarea name="message" rows="2" required prop:value=self.message.get_value() on:input=keep></textarea> }.into_any())}
                <button class="button primary" disabled=self.errand.busy>{plural(t().commit_files, files as u64)}</button>
            </form>
        }
        .into_any()
    }

    fn worktree(self, state: WorktreeState) -> AnyView {
        let ignored = state.ignored_names();
        let target = state.merges_into.unwrap_or_else(|| "HEAD".to_owned());
        let errand = self.errand;
        let merge = state
            .unmerged
            .then(|| button("button", t().merge, errand, move || self.run(remote::merge_worktree(self.chat))));
        let remove = match state.unmerged || ignored.is_some() {
            true => self.discard_button(ignored.clone()),
            false => button("button", t().remove_worktree, errand, move || {
                self.run(remote::remove_worktree(self.chat, false))
            }),
        };
        view! {
            <h3>{t().in_worktree}</h3>
            {hint(fill(if state.unmerged { t().worktree_unmerged } else { t().worktree_merged }, target))}
            {ignored.map(|names| hint(fill(t().error_ignored_files, names)))}
            <div class="actions">{merge}{remove}</div>
        }
        .into_any()
    }

    fn discard_button(self, ignored: Option<String>) -> AnyView {
        let Self { modal, chat, .. } = self;
        let also_lost = ignored.map(|names| fill(t().discard_ignored, names)).unwrap_or_default();
        let ask = move || {
            modal.confirm(t().discard_worktree, format!("{} {also_lost}", t().discard_hint), t().discard, move || {
                remote::remove_worktree(chat, true)
            })
        };
        button("button quiet", t().discard, self.errand, ask)
    }
}
