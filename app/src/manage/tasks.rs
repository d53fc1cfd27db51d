//! The dialog of an agent's scheduled tasks.

use icondata_lu::{LuPencil, LuPlus};
use leptos::prelude::*;
use model::{
    ids::AgentId,
    task::{RunStatus, Task, TaskPatch, TaskRequest},
};

use super::{followed, item_of, remote::use_tasks, remover, runs, task_form};
use crate::{
    locales::{fill, t},
    ui::{Errand, browser, button, hint, icon, icon_button},
};

/// The inner `None` is a new task.
pub type Editing = RwSignal<Option<Option<Task>>>;

pub fn dialog(agent: AgentId) -> AnyView {
    followed(
        move || async move { Ok(use_tasks(agent, TaskRequest::List).await?.tasks) },
        move |all| {
            let editing: Editing = RwSignal::new(None);
            let list = move || {
                view! {
                    {hint(t().tasks_hint)}
                    <For each=move || all.get() key=|task| task.id children=move |first| card(agent, item_of(all, first, |a, b| a.id == b.id), editing) />
                    <div><button class="button primary" on:click=move |_| editing.set(Some(None))>{icon(LuPlus)}{t().new_task}</button></div>
                }
                .into_any()
            };
            (move || {
                editing.get().map_or_else(|| untrack(list), |old| untrack(|| task_form::form(agent, old, editing)))
            })
            .into_any()
        },
    )
}

fn card(agent: AgentId, task: Memo<Task>, editing: Editing) -> AnyView {
    let (errand, id, has_log) = (Errand::default(), task.read_untracked().id, RwSignal::new(false));
    let ask = move |request| errand.run(async move { use_tasks(agent, request).await.map(drop) });
    let is_running = move || task.read().last_run.as_ref().is_some_and(|run| run.status == RunStatus::Running);
    let run = move |_| {
        has_log.set(true);
        ask(if untrack(is_running) { TaskRequest::Stop(id) } else { TaskRequest::Run(id) });
    };
    let pause = move |_| {
        let patch = TaskPatch { paused: Some(!task.read_untracked().settings.paused), ..Default::default() };
        ask(TaskRequest::Save(Some(id), Box::new(patch)));
    };
    let remove = move || {
        // An open log would go on asking for the runs of a task that is gone.
        has_log.set(false);
        ask(TaskRequest::Remove(id));
    };
    let schedule = move || {
        let Task { settings, next_runs, .. } = task.get();
        let next = next_runs.first().map(|time| fill(t().next_run, browser::short_time(*time, browser::now())));
        let parts =
            [task_form::schedule_name(&settings.cron), settings.timezone, next.unwrap_or(t().paused.to_owned())];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
    };
    view! {
        <section class="card" aria-label=move || task.get().settings.name>
            <header>
                <h3>{move || task.get().settings.name}</h3>
                {move || task.read().last_run.as_ref().map(runs::badge)}
                <span class="actions">
                    {icon_button(LuPencil, t().edit, move |_| editing.set(Some(Some(task.get_untracked()))))}
                    {remover(errand, remove)}
                </span>
            </header>
            <p class="hint">{schedule}</p>
            <div class="actions start-aligned">
                <button class="button" disabled=errand.busy on:click=run>{move || if is_running() { t().stop } else { t().run_now }}</button>
                <button class="button quiet" disabled=errand.busy on:click=pause>{move || if task.read().settings.paused { t().resume_queue } else { t().pause }}</button>
                {button("button quiet", t().run_log, Errand::default(), move || has_log.update(|it| *it = !*it))}
            </div>
            {errand.problem()}
            {move || has_log.get().then(|| untrack(|| runs::log(agent, id)))}
        </section>
    }
    .into_any()
}
