//! The background jobs that run in a chat, above its composer.

use std::time::Duration;

use icondata_lu::LuActivity;
use leptos::{prelude::*, task::spawn_local};
use model::{entry::EntryKind, job::Job};

use super::{remote, state::ChatState};
use crate::{
    locales::t,
    ui::{Errand, browser, button, icon},
};

/// Output is not pushed, so it is fetched this often while a job runs.
const REFRESH_EVERY: Duration = Duration::from_secs(2);

pub fn jobs(state: ChatState) -> AnyView {
    let running = RwSignal::new(Vec::<Job>::new());
    let round = StoredValue::new(0);
    // A job's start and its end each put a notice in the chat.
    let last_notice = Memo::new(move |_| {
        let notice = state.slots.read().iter().rfind(|slot| slot.place.kind == EntryKind::Notice).map(|it| it.place.id);
        (notice, state.head.read().chat.online)
    });
    Effect::new(move || {
        last_notice.track();
        round.update_value(|round| *round += 1);
        let own_round = Some(round.get_value());
        spawn_local(async move {
            while round.try_get_value() == own_round {
                let listed = remote::list_jobs(state.id).await;
                if let Some(jobs) = listed.ok().filter(|_| round.try_get_value() == own_round) {
                    running.set(jobs);
                }
                if running.try_with_untracked(Vec::is_empty) != Some(false) {
                    break;
                }
                browser::pause(REFRESH_EVERY).await;
            }
        });
    });
    let row = move |job: Job| {
        let errand = Errand::default();
        let id = StoredValue::new(job.id);
        let output = Memo::new(move |_| {
            let output = running.read().iter().find(|job| job.id == *id.read_value()).map(|job| job.output.clone());
            output.filter(|it| !it.is_empty()).unwrap_or_else(|| t().job_is_silent.to_owned())
        });
        let stop = move || errand.run(remote::stop_job(state.id, id.get_value()));
        view! {
            <li>
                <details>
                    <summary>{icon(LuActivity)}<b>{job.name}</b><small>{t().job_runs}</small></summary>
                    <pre class="output" tabindex="0"><code>{output}</code></pre>
                </details>
                {job.can_stop.then(|| button("button quiet", t().stop_job, errand, stop))}
                {errand.problem()}
            </li>
        }
    };
    view! { <ul class="jobs"><For each=move || running.get() key=|job| job.id.clone() children=row /></ul> }.into_any()
}
