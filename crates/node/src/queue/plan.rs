//! What the dispatcher does next, and why each row waits. A pure decision over a clock.

use std::collections::HashMap;

use chrono_tz::Tz;
use model::{
    Millis,
    autosend::Spent,
    choice::Choice,
    ids::RowId,
    queue::{PauseCause, Reason, Waiting},
};

use super::{
    calendar::{Window, day_around, month_around, peak_until},
    desk::{Check, Desk},
    model_names::names_of,
    rows::Row,
};

/// What the world is like.
#[derive(Clone)]
pub struct Facts {
    pub now: Millis,
    /// Of the budgets.
    pub zone: Tz,
    pub today: Spent,
    pub this_month: Spent,
    /// By the job's chat, since its cap began to count.
    pub in_chat: Spent,
    /// The job's turn waits for a person's permission or answer.
    pub needs_answer: bool,
    /// Unattended calls of today have no price.
    pub has_unpriced: bool,
    /// The same, of any day. It is looked up only while the queue is paused.
    pub had_unpriced: bool,
    pub folder: Option<String>,
    /// For a row that names none.
    pub usual_model: String,
    /// The runtime's own list, which tells what an alias stands for.
    pub models: Vec<Choice>,
    pub is_tree_busy: bool,
    /// The first check whose chat is not in a turn.
    pub ready_check: Option<Check>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Idle,
    Wait(Waiting),
    Halt(PauseCause),
    /// Gives the job's prompt, or gives it again.
    Prompt,
    Check(Check),
    /// After the commit, if the settings ask for one.
    Send(RowId),
    LastCommit,
}

impl Step {
    pub fn activity(&self) -> Option<Waiting> {
        Some(match self {
            Self::Idle => return None,
            Self::Wait(waiting) => *waiting,
            Self::Halt(_) => Reason::Paused.into(),
            Self::Prompt => Reason::Running.into(),
            Self::Check(_) => Reason::Checking.into(),
            Self::Send(_) => Reason::Starting.into(),
            Self::LastCommit => Reason::Committing.into(),
        })
    }

    pub fn needs_person(&self) -> bool {
        use Reason::{Conflict, DailyBudget, MonthlyBudget, NoFolder, Paused, Unconfirmed};
        let is_stuck =
            |it: Waiting| matches!(it.reason, Paused | NoFolder | Unconfirmed | Conflict | DailyBudget | MonthlyBudget);
        self.activity().is_some_and(is_stuck)
    }
}

/// What keeps all unattended work of the agent from going on, if anything does.
pub fn limit(desk: &Desk, facts: &Facts) -> Option<Step> {
    let (settings, wait) = (&desk.settings, |reason, (_, end)| Some(Step::Wait(Waiting { reason, until: Some(end) })));
    let limits = [settings.daily_budget, settings.monthly_budget, settings.chat_cap];
    if facts.in_chat.tokens > 0 && settings.chat_cap.is_reached_by(facts.in_chat) {
        Some(Step::Halt(PauseCause::ChatCap))
    } else if facts.has_unpriced && limits.iter().any(|limit| limit.is_only_money()) {
        Some(Step::Halt(PauseCause::Unpriced))
    } else if settings.monthly_budget.is_reached_by(facts.this_month) {
        wait(Reason::MonthlyBudget, month_around(facts.now, facts.zone))
    } else if settings.daily_budget.is_reached_by(facts.today) {
        wait(Reason::DailyBudget, day_around(facts.now, facts.zone))
    } else {
        None
    }
}

/// Whether the cause of the queue's pause has gone. `can_start` says whether a row could begin its chat now.
pub fn is_pause_over(desk: &Desk, facts: &Facts, can_start: impl Fn(&Row) -> bool) -> bool {
    let Some(pause) = &desk.pause else { return false };
    match pause.cause {
        PauseCause::ChatCap if desk.job.is_some() => limit(desk, facts) != Some(Step::Halt(PauseCause::ChatCap)),
        // A new day gives the model no price.
        PauseCause::Unpriced => {
            let facts = Facts { has_unpriced: facts.had_unpriced, ..facts.clone() };
            limit(desk, &facts) != Some(Step::Halt(PauseCause::Unpriced))
        }
        PauseCause::Commit => !desk.settings.commit_before_send,
        PauseCause::CannotStart => match plan(&Desk { pause: None, ..desk.clone() }, facts).0 {
            Step::Send(row) => desk.rows.get(row).is_ok_and(can_start),
            _ => true,
        },
        // These need a person, for as long as there is anything to go on with.
        _ => desk.job.is_none() && !desk.settings.enabled,
    }
}

/// The next step, and for each row why it waits.
pub fn plan(desk: &Desk, facts: &Facts) -> (Step, Vec<Waiting>) {
    let own = own_reasons(desk, facts);
    // A row that is being written keeps its place, since later ones may build on it.
    let is_passed_over = |it: &Waiting| matches!(it.reason, Reason::Empty | Reason::PeakHours);
    let head = own.iter().position(|reason| !reason.as_ref().is_some_and(is_passed_over));
    let step = next_step(desk, facts, &own, head);
    let common =
        step.activity().filter(|it| matches!(it.reason, Reason::Paused | Reason::DailyBudget | Reason::MonthlyBudget));
    let reason = |(place, own): (usize, &Option<Waiting>)| match own {
        Some(own) if desk.settings.enabled || own.reason != Reason::PeakHours => *own,
        _ if !desk.settings.enabled => Reason::AutoSendOff.into(),
        _ => (if head == Some(place) { step.activity() } else { common }).unwrap_or(Reason::EarlierRows.into()),
    };
    let reasons = own.iter().enumerate().map(reason).collect();
    (step, reasons)
}

fn next_step(desk: &Desk, facts: &Facts, own: &[Option<Waiting>], head: Option<usize>) -> Step {
    let (settings, wait) = (&desk.settings, |reason: Reason| Step::Wait(reason.into()));
    if desk.pause.is_some() {
        return wait(Reason::Paused);
    }
    if let Some(job) = &desk.job {
        if let Some(background) = job.background {
            return Step::Wait(Waiting { reason: Reason::BackgroundJobs, until: Some(background.until(settings)) });
        }
        let Some(due) = job.due else {
            return wait(if facts.needs_answer { Reason::NeedsAnswer } else { Reason::Running });
        };
        let outage = (due > facts.now).then_some(Step::Wait(Waiting { reason: Reason::Outage, until: Some(due) }));
        return limit(desk, facts).or(outage).unwrap_or(Step::Prompt);
    }
    let has_rows = settings.enabled && desk.rows.have_work(facts.now);
    if let Some(check) = facts.ready_check.clone().filter(|_| !(settings.hold_autofix && has_rows)) {
        return Step::Check(check);
    }
    let when_tree_is_free =
        |step| if settings.commit_before_send && facts.is_tree_busy { wait(Reason::TreeBusy) } else { step };
    if !has_rows {
        return if desk.owes_commit && desk.is_run_over { when_tree_is_free(Step::LastCommit) } else { Step::Idle };
    }
    let Some(head) = head else {
        let peaks = own.iter().flatten().filter(|it| it.reason == Reason::PeakHours);
        return Step::Wait(Waiting { reason: Reason::PeakHours, until: peaks.filter_map(|it| it.until).min() });
    };
    let obstacle = own[head].map(Step::Wait).or(facts.folder.is_none().then(|| wait(Reason::NoFolder)));
    obstacle.or_else(|| limit(desk, facts)).unwrap_or_else(|| when_tree_is_free(Step::Send(desk.rows.all[head].id)))
}

fn own_reasons(desk: &Desk, facts: &Facts) -> Vec<Option<Waiting>> {
    let heeded = desk.settings.peak_windows.iter().filter(|_| !desk.settings.send_in_peak_hours);
    let (windows, mut peaks): (Vec<_>, _) = (heeded.flat_map(Window::of).collect(), HashMap::new());
    let reason = |row: &Row| {
        let model = row.model.clone().unwrap_or(facts.usual_model.clone());
        let peak = peaks.entry(model).or_insert_with_key(|model| {
            let names = names_of(model, &facts.models);
            let covering = windows.iter().filter(|window| names.iter().any(|name| window.covers(name)));
            peak_until(&covering.collect::<Vec<_>>(), facts.now)
        });
        row.unfinished(facts.now).map(Waiting::from).or(peak.map(|until| Waiting { reason: Reason::PeakHours, until }))
    };
    desk.rows.all.iter().map(reason).collect()
}
