//! The queue's decisions, on a clock that the tests set.

mod clock;
mod fuzzing;
mod merging;
mod waiting;

use chrono::DateTime;
use chrono_tz::Tz;
use model::{
    Millis,
    autosend::Spent,
    ids::{RowId, ThreadId},
    queue::RowPatch,
};

use super::{Desk, desk::Job, plan::Facts};

fn at(time: &str) -> Millis {
    DateTime::parse_from_rfc3339(time).unwrap().timestamp_millis()
}

fn id(name: &str) -> RowId {
    RowId::derive(&[name])
}

fn facts(now: Millis) -> Facts {
    let ([today, this_month, in_chat], folder) = ([Spent::default(); 3], Some("/project".into()));
    let (zone, usual_model) = (Tz::Europe__Berlin, "vendor/Usual-1".into());
    Facts {
        now,
        zone,
        today,
        this_month,
        in_chat,
        needs_answer: false,
        has_unpriced: false,
        had_unpriced: false,
        folder,
        usual_model,
        models: Vec::new(),
        is_tree_busy: false,
        ready_check: None,
    }
}

/// With AutoSend on, and a row for each model, named after it.
fn desk_with(models: &[&str]) -> Desk {
    let mut desk = Desk::default();
    for model in models {
        let patch = RowPatch { text: Some("work".into()), model: Some((*model).into()), ..RowPatch::default() };
        desk.rows.add(id(model), patch, 0).unwrap();
    }
    desk.settings.enabled = true;
    desk
}

fn begin(desk: &mut Desk, row: RowId, now: Millis) {
    desk.begin(row, Job::new(ThreadId(row.0), "work".into(), None, now), "title".into()).unwrap();
}
