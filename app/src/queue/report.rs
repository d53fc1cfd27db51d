//! What the dispatcher is doing: why it waits or has paused, and what became of the prompts that it sent.

use icondata_lu::{LuCirclePause, LuClock};
use leptos::prelude::*;
use model::{
    autosend::Spent,
    queue::{Pause, PauseCause, QueueRequest, Reason, Resume, RunItem, RunOutcome, Waiting},
};

use super::board::Board;
use crate::{
    chat::notice,
    list::use_list_query,
    locales::{fill, t},
    ui::{button, format, icon, until},
    urls,
};

pub fn waiting(Waiting { reason, until: time }: Waiting) -> AnyView {
    let words = match reason {
        Reason::Empty => t().waits_empty,
        Reason::Writing => t().waits_writing,
        Reason::Unconfirmed => t().waits_unconfirmed,
        Reason::Conflict => t().waits_conflict,
        Reason::AutoSendOff => t().waits_off,
        Reason::Paused => t().waits_paused,
        Reason::NoFolder => t().waits_folder,
        Reason::EarlierRows => t().waits_earlier,
        Reason::PeakHours => t().waits_peak,
        Reason::DailyBudget => t().waits_daily,
        Reason::MonthlyBudget => t().waits_monthly,
        Reason::Running => t().waits_running,
        Reason::NeedsAnswer => t().waits_answer,
        Reason::BackgroundJobs => t().waits_background,
        Reason::Outage => t().waits_outage,
        Reason::Checking => t().waits_check,
        Reason::TreeBusy => t().waits_tree,
        Reason::Committing => t().waits_commit,
        Reason::Starting => t().waits_starting,
    };
    view! { {words}{time.map(|time| view! { ", "{until(time)} })} }.into_any()
}

pub fn spent(Spent { cost_usd, tokens, has_unpriced }: Spent) -> String {
    let tokens = fill(t().tokens, format::count(tokens.cast_signed()));
    match cost_usd {
        Some(usd) if has_unpriced => format!("{}+ · {tokens}", format::dollars(usd)),
        Some(usd) => format!("{} · {tokens}", format::dollars(usd)),
        None => tokens,
    }
}

fn way_on(board: Board, label: &'static str, way: Resume) -> AnyView {
    button("button", label, board.errand, move || board.ask(QueueRequest::Resume(way)))
}

pub fn state(board: Board) -> AnyView {
    let state = Memo::new(move |_| board.queue.with(|queue| (queue.state.paused.clone(), queue.state.activity)));
    let has_open_chat =
        Memo::new(move |_| board.queue.read().state.run.last().is_some_and(|it| it.outcome == RunOutcome::Running));
    let drawn = move || match state.get() {
        (Some(pause), _) => Some(paused(board, pause)),
        (None, Some(activity)) if activity.reason == Reason::BackgroundJobs => {
            let skip = way_on(board, t().stop_waiting, Resume::Skip);
            Some(view! { <div class="note" role="status">{icon(LuClock)}<div><p>{waiting(activity)}</p>{skip}</div></div> }.into_any())
        }
        (None, Some(activity)) => {
            use Reason::{Checking, Committing, DailyBudget, MonthlyBudget, Outage, TreeBusy};
            let is_parked = matches!(activity.reason, Outage | DailyBudget | MonthlyBudget) && has_open_chat.get();
            let ways = (is_parked || activity.reason == Outage).then(|| {
                let retry = (activity.reason == Outage).then(|| way_on(board, t().retry_now, Resume::Retry));
                let put_back = is_parked.then(|| way_on(board, t().put_back, Resume::PutBack));
                view! { <div class="actions">{retry}{way_on(board, t().skip, Resume::Skip)}{put_back}</div> }
            });
            let note = view! { <div class="note" role="status">{icon(LuClock)}<div><p>{waiting(activity)}</p>{ways}</div></div> };
            matches!(activity.reason, Outage | DailyBudget | MonthlyBudget | Checking | TreeBusy | Committing)
                .then(|| note.into_any())
        }
        (None, None) => None,
    };
    drawn.into_any()
}

fn paused(board: Board, Pause { cause, chat, can_put_back, failure, error }: Pause) -> AnyView {
    let why = match cause {
        PauseCause::Failed => t().paused_failed,
        PauseCause::Stopped => t().paused_stopped,
        PauseCause::ChatCap => t().paused_cap,
        PauseCause::Unpriced => t().paused_unpriced,
        PauseCause::Commit => t().paused_commit,
        PauseCause::CannotStart => t().paused_start,
        PauseCause::Restored => t().paused_restored,
    };
    let retry = if cause == PauseCause::Restored { t().resume_queue } else { t().retry };
    view! {
        <div class="note warning paused" role="alert">
            {icon(LuCirclePause)}
            <div>
                <p><b>{t().queue_is_paused}</b>" "{why}" "{chat.map(|chat| view! { <a href=urls().chat(chat, &Default::default(), None)>{t().open_chat}</a> })}</p>
                {failure.as_ref().map(notice::told)}
                {error.map(|error| view! { <pre tabindex="0"><code>{t().error(&error)}</code></pre> })}
                <div class="actions">
                    {way_on(board, retry, Resume::Retry)}
                    {(chat.is_some() || (cause == PauseCause::Commit && !board.queue.read().autosend.enabled)).then(|| way_on(board, t().skip, Resume::Skip))}
                    {can_put_back.then(|| way_on(board, t().put_back, Resume::PutBack))}
                </div>
            </div>
        </div>
    }
    .into_any()
}

pub fn summary(board: Board) -> AnyView {
    let (query, run) = (use_list_query(), Memo::new(move |_| board.queue.read().state.run.clone()));
    let needs_answer =
        Memo::new(move |_| board.queue.read().state.activity.is_some_and(|it| it.reason == Reason::NeedsAnswer));
    let item = move |RunItem { chat_id, title, outcome, spent: cost, commit, check_passed }| {
        let (status, name) = match outcome {
            RunOutcome::Running if needs_answer.get() => ("waiting", t().status_waiting),
            RunOutcome::Running => ("running", t().status_running),
            RunOutcome::Done if check_passed == Some(false) => ("waiting", t().outcome_done),
            RunOutcome::Done => ("ready", t().outcome_done),
            RunOutcome::Failed => ("failed", t().status_failed),
            RunOutcome::Stopped => ("waiting", t().outcome_stopped),
            RunOutcome::Skipped => ("offline", t().outcome_skipped),
            RunOutcome::PutBack => ("offline", t().outcome_put_back),
        };
        let commit = commit.map(|id| fill(t().in_commit, id.get(..7).unwrap_or_default()));
        let check = check_passed.map(|passed| if passed { t().check_passed } else { t().check_failed }.to_owned());
        let about: Vec<_> = [Some(spent(cost)), commit, check].into_iter().flatten().collect();
        view! {
            <li>
                <span><a href=urls().chat(chat_id, &query.read().cleared(), None)>{title}</a><small>{about.join(" · ")}</small></span>
                <b class="badge" data-status=status>{name}</b>
            </li>
        }
    };
    let failed_check = Memo::new(move |_| board.queue.read().state.last_check.clone().filter(|check| !check.passed));
    let check = move || {
        let output = failed_check.get()?.output;
        Some(
            view! { <details class="note"><summary>{t().last_check_failed}</summary><pre tabindex="0"><code>{output}</code></pre></details> },
        )
    };
    view! {
        <section class="run" aria-label=t().run_summary hidden=move || run.read().is_empty()>
            <h3>{t().run_summary}</h3>
            <ul class="items">{move || run.get().into_iter().map(item).collect_view()}</ul>
        </section>
        {check}
    }
    .into_any()
}
