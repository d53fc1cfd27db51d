//! What happened to a chat: notices, and failures with the way on.

use icondata_lu::{LuArrowRightLeft, LuCircleAlert, LuShieldAlert};
use leptos::prelude::*;
use model::{
    chat::{ChatKind, Status},
    entry::{Body, EntryKind, Failure, FailureKind, Notice, RecapCause},
    ids::EntryId,
    job::JobState,
    sharing::Access,
};

use super::{continuing, remote, state::ChatState};
use crate::{
    locales::{fill, plural, t},
    ui::{Errand, Modal, age, button, command_box, fetched, icon},
};

pub fn notice(state: ChatState, id: EntryId, notice: &Notice) -> AnyView {
    let text = match notice {
        Notice::Compacted => t().compacted.to_owned(),
        Notice::Stopped => t().stopped.to_owned(),
        Notice::RolledBack => t().rolled_back.to_owned(),
        Notice::NewSession => t().new_session.to_owned(),
        Notice::Retrying(reason) => fill(t().retrying, reason),
        Notice::Skipped(count) => plural(t().skipped, u64::from(*count)),
        Notice::Info(text) => text.clone(),
        Notice::Task { output, exit_code } => {
            let time = state
                .slots
                .read_untracked()
                .iter()
                .find(|slot| slot.place.id == id)
                .and_then(|slot| slot.row.read_untracked().stored.entry.time);
            let code = exit_code.filter(|code| *code != 0).map(|code| format!(" · {}", fill(t().exit_code_is, code)));
            return view! { <div class="task-notice"><small>{t().task_printed}{code}" · "{time.map(age)}</small><pre class="output" tabindex="0"><code>{output.clone()}</code></pre></div> }.into_any();
        }
        Notice::Job { name, state, output } => return job(name, *state, output),
        Notice::OwnTurn(reason) => format!("{} {reason}", t().went_on_by_itself),
        Notice::Untrusted { folder, can_trust } => return untrusted(state, folder, *can_trust),
        Notice::Forked => t().forked_here.to_owned(),
        Notice::Recapped { cause, agent, .. } => return recapped(state, id, *cause, agent),
    };
    view! { <p class="notice" class:long=text.contains('\n')>{text.clone()}</p> }.into_any()
}

fn job(name: &str, state: JobState, output: &str) -> AnyView {
    let lead = match state {
        JobState::Running => t().job_began,
        JobState::Completed => t().job_completed,
        JobState::Failed => t().job_failed,
        JobState::Stopped => t().job_stopped,
        JobState::Ended => t().job_ended,
    };
    let text = fill(lead, name);
    if output.trim().is_empty() {
        return view! { <p class="notice">{text}</p> }.into_any();
    }
    let output = output.to_owned();
    view! { <details class="job-notice"><summary>{text}</summary><pre class="output" tabindex="0"><code>{output}</code></pre></details> }
        .into_any()
}

fn untrusted(state: ChatState, folder: &str, can_trust: bool) -> AnyView {
    let errand = Errand::default();
    let is_trusted = RwSignal::new(false);
    let trust =
        move || errand.run(async move { remote::trust_folder(state.id).await.map(|()| _ = is_trusted.try_set(true)) });
    let offer = move || match is_trusted.get() {
        true => t().folder_is_trusted.into_any(),
        false if can_trust && state.head.read().chat.access == Access::Own => {
            button("link", t().trust_folder, errand, trust)
        }
        false => ().into_any(),
    };
    view! { <p class="note">{icon(LuShieldAlert)}<span>{fill(t().folder_is_untrusted, folder)}" "{offer}</span></p>{errand.problem()} }
        .into_any()
}

pub fn failure(state: ChatState, id: EntryId, failure: &Failure) -> AnyView {
    view! { <div class="failure">{icon(LuCircleAlert)}<div>{told(failure)}{way_on(state, id)}</div></div> }.into_any()
}

pub fn told(Failure { kind, detail }: &Failure) -> AnyView {
    let lead = match kind {
        FailureKind::Model => t().failure_model,
        FailureKind::Launch => t().failure_launch,
        FailureKind::Exited => t().failure_exited,
        FailureKind::Resume => t().failure_resume,
        FailureKind::SignedOut => t().failure_signed_out,
        FailureKind::AdapterMissing => t().failure_adapter,
        FailureKind::NodeJsMissing => t().failure_node_js,
        FailureKind::FolderMissing => t().failure_folder,
        FailureKind::SkillMissing => t().failure_skill,
        FailureKind::Choice => t().failure_choice,
        FailureKind::Interrupted => t().failure_interrupted,
        FailureKind::Limit => t().failure_limit,
        FailureKind::Silent => t().failure_silent,
        FailureKind::Undelivered => t().failure_undelivered,
    };
    let detail = match kind {
        FailureKind::SignedOut | FailureKind::NodeJsMissing => Some(command_box(detail.clone())),
        _ => (!detail.is_empty()).then(|| view! { <pre><code>{detail.clone()}</code></pre> }.into_any()),
    };
    view! { <p>{lead}</p>{detail} }.into_any()
}

fn recapped(state: ChatState, id: EntryId, cause: RecapCause, agent: &str) -> AnyView {
    let lead = match cause {
        RecapCause::CannotResume => t().recap_cannot_resume,
        RecapCause::Rejected => t().recap_rejected,
        RecapCause::CannotFork => t().recap_cannot_fork,
        RecapCause::NewAgent => t().recap_new_agent,
        RecapCause::WorktreeRemoved => t().recap_worktree,
        RecapCause::Member => t().recap_member,
    };
    let (modal, chat) = (Modal::get(), state.id);
    let told = |entry: model::entry::Entry| match entry.body {
        Body::Notice(Notice::Recapped { text, .. }) => continuing::recap(text),
        _ => ().into_any(),
    };
    // A fork at the entry before this one goes on in a copy of the earlier session, if that can be had again.
    let earlier = Memo::new(move |_| {
        let slots = state.slots.read();
        let before = slots.iter().take_while(|slot| slot.place.id != id);
        let last = before
            .filter(|slot| matches!(slot.place.kind, EntryKind::Prompt | EntryKind::Reply | EntryKind::Tool))
            .last();
        let may_fork = state.head.read().chat.access >= Access::Prompt && cause != RecapCause::CannotFork;
        last.filter(|_| may_fork).map(|slot| slot.place.id)
    });
    let go_back = move || {
        let entry = earlier.get()?;
        Some(
            view! { " · "<button class="link" on:click=move |_| crate::secondary::open(move |views| (views.fork)(modal, chat, entry))>{t().try_earlier_session}</button> },
        )
    };
    let show = move |_| modal.show(t().recap, move || fetched(move || remote::whole_entry(chat, id), told));
    view! { <p class="note">{icon(LuArrowRightLeft)}<span>{fill(lead, agent)}" "<button class="link" on:click=show>{t().show_recap}</button>{go_back}</span></p> }.into_any()
}

/// Only while the failure is the last thing that happened.
fn way_on(state: ChatState, id: EntryId) -> AnyView {
    let (modal, errand) = (Modal::get(), Errand::default());
    let is_last = Memo::new(move |_| {
        let (chat, slots) = (&state.head.read().chat, state.slots.read());
        let last = slots.iter().rfind(|slot| slot.place.kind != EntryKind::Notice);
        matches!(chat.status, Status::Idle | Status::Failed)
            && !matches!(chat.kind, ChatKind::Subagent | ChatKind::Guest)
            && last.is_some_and(|slot| slot.place.id == id)
    });
    let buttons = move || {
        view! {
            <div class="actions">
                {button("button", t().retry, errand, move || errand.run(remote::retry_turn(state.id)))}
                {button("button quiet", t().pass_chat, errand, move || continuing::pass(modal, &state.head.read_untracked().chat))}
            </div>
            {errand.problem()}
        }
    };
    (move || is_last.get().then(buttons)).into_any()
}
