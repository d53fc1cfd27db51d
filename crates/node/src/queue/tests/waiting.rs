//! What a job waits for when its turn is over, and what ends a pause.

use model::{
    autosend::{AutoSendPatch, Limit},
    chat::TurnState,
    choice::Choice,
    entry::{Failure, FailureKind},
    ids::TurnId,
    queue::{PauseCause, Reason, Resume, RunOutcome, Waiting},
};

use super::*;
use crate::{
    queue::{
        model_names::names_of,
        plan::{Step, is_pause_over, plan},
    },
    store::{Ending, Turn},
};

const DAY: Millis = 86_400_000;

fn turn(no: i64, state: TurnState, ending: Option<Ending>) -> Turn {
    Turn {
        no,
        id: TurnId::derive(&[&no.to_string()]),
        thread: ThreadId(id("a").0),
        text: "work".into(),
        state,
        stop_asked: false,
        first_line: 0,
        unattended: true,
        ending,
        terms: Default::default(),
    }
}

fn limited(no: i64, time: Millis, resets_at: Option<Millis>) -> Turn {
    let failure = Failure { kind: FailureKind::Model, detail: "Limit reached. Try again in 20s.".into() };
    turn(no, TurnState::Failed, Some(Ending { failure, is_outage: true, answered: false, time, resets_at }))
}

/// The row `a` has been sent, and `b` is next.
fn running() -> Desk {
    let mut desk = desk_with(&["a", "b"]);
    begin(&mut desk, id("a"), 0);
    desk
}

fn waits(reason: Reason, until: Millis) -> Step {
    Step::Wait(Waiting { reason, until: Some(until) })
}

#[test]
fn a_reset_that_the_agent_names_is_waited_for_however_far_off_and_often() {
    let mut desk = running();
    let mut now = 0;
    for no in 0..20 {
        desk.observe(&limited(no, now, Some(now + 40 * DAY)), false, now, Tz::UTC);
        now += 40 * DAY;
        assert_eq!(plan(&desk, &facts(now - 1)).0, waits(Reason::Outage, now));
        assert_eq!(plan(&desk, &facts(now)).0, Step::Prompt);
    }
    // Without a reset still to come, the words count, and the queue gives up in the end.
    desk.observe(&limited(20, now, Some(now - 1)), false, now, Tz::UTC);
    assert_eq!(plan(&desk, &facts(now)).0, waits(Reason::Outage, now + 20_000));
    for no in 21..33 {
        assert_eq!(desk.pause, None);
        desk.observe(&limited(no, now, None), false, now, Tz::UTC);
    }
    assert_eq!(desk.pause.unwrap().cause, PauseCause::Failed);
}

#[test]
fn a_row_is_not_done_while_its_background_jobs_run() {
    let done = turn(0, TurnState::Done, None);
    let after = |desk: &mut Desk, runs_jobs, now| {
        desk.observe(&done, runs_jobs, now, Tz::UTC);
        plan(desk, &facts(now)).0
    };
    let mut desk = running();
    assert_eq!(after(&mut desk, true, 1000), waits(Reason::BackgroundJobs, 601_000));
    assert_eq!(desk.run[0].outcome, RunOutcome::Running);

    // The gap before the agent's own follow-up is not the end.
    let mut ending = desk.clone();
    assert_eq!(after(&mut ending, false, 5000), waits(Reason::BackgroundJobs, 7000));
    assert_eq!(after(&mut ending, true, 5100), waits(Reason::BackgroundJobs, 601_000));
    after(&mut ending, false, 9000);
    assert_eq!(after(&mut ending, false, 11_000), Step::Send(id("b")));

    let mut skipped = desk.clone();
    skipped.resume(Resume::Skip, 2000).unwrap();
    assert_eq!(after(&mut desk, true, 601_000), Step::Send(id("b")));
    assert!([ending, skipped, desk].iter().all(|desk| desk.run[0].outcome == RunOutcome::Done));
    assert_eq!(after(&mut running(), false, 0), Step::Send(id("b")));
}

#[test]
fn a_raised_cap_ends_its_pause_unless_autosend_was_turned_off() {
    let mut desk = running();
    desk.job.as_mut().unwrap().due = Some(0);
    desk.halt(PauseCause::ChatCap, None, 0);
    let spent = Facts { in_chat: Spent { cost_usd: Some(30.0), tokens: 1, has_unpriced: false }, ..facts(0) };
    assert!(!is_pause_over(&desk, &spent, |_| true));
    desk.settings.chat_cap = Limit { usd: Some(50.0), tokens: None };
    assert!(is_pause_over(&desk, &spent, |_| true));
    desk.configure(AutoSendPatch { enabled: Some(false), ..Default::default() }, 0).unwrap();
    assert!(!is_pause_over(&desk, &spent, |_| true));
}

#[test]
fn a_price_ends_the_pause_for_it_and_a_new_day_does_not() {
    let mut desk = desk_with(&["a"]);
    desk.settings.daily_budget.usd = Some(1.0);
    desk.refuse(PauseCause::Unpriced, None);
    assert!(!is_pause_over(&desk, &Facts { had_unpriced: true, ..facts(DAY) }, |_| true));
    assert!(is_pause_over(&desk, &facts(DAY), |_| true));
}

#[test]
fn a_model_is_known_by_its_alias_and_by_what_that_stands_for() {
    let listed = [
        ("default", "Default (recommended)", "Opus"),
        ("opus[1m]", "Opus 5.5", "Opus 5.5 with 1M context · For harder work than Sonnet's"),
        ("haiku", "Haiku", "glm-5-air"),
        ("auto-gemini-3", "Auto (Gemini 3)", "Picks one of: gemini-3-pro, gemini-3-flash"),
        ("gpt-6", "GPT-6", "Follows gpt-5.5."),
    ];
    let listed = listed.map(|(id, name, description)| Choice {
        id: id.into(),
        name: name.into(),
        description: description.into(),
    });
    for (model, name, is_known) in [
        ("default", "opus", true),
        ("default", "claude-opus-5-5", true),
        ("opus[1m]", "claude-opus-5-5", true),
        ("opus[1m]", "sonnet", false),
        ("claude-sonnet-4-20250514", "sonnet", true),
        ("haiku", "glm-5-air", true),
        ("auto-gemini-3", "gemini-3-pro", true),
        ("gpt-6", "gpt-5.5", false),
    ] {
        assert_eq!(names_of(model, &listed).iter().any(|known| known == name), is_known, "{model} as {name}");
    }
}
