//! The four dialogs of an agent's page. Their data is on the agent's machine, and they follow it live.

mod bots;
mod mcp;
mod remote;
mod runs;
mod skill_editor;
mod skills;
mod task_form;
mod tasks;

use futures::{FutureExt, future::LocalBoxFuture};
use icondata_lu::{LuBookOpen, LuCalendarClock, LuPlug, LuSend, LuTrash2, LuWifiOff};
use leptos::{prelude::*, task::spawn_local};
use model::{agent::Runtime, error::AppError, ids::AgentId};

use crate::{
    live::Live,
    locales::t,
    remote::Problem,
    ui::{Errand, Modal, button, icon, icon_button, inputs},
};

pub fn buttons(agent: AgentId, runtime: Runtime) -> AnyView {
    let modal = Modal::get();
    let opener = move |glyph, title: &'static str, content: fn(AgentId, Runtime) -> AnyView| {
        let open = move |_| {
            modal.show(title, move || view! { <div class="manage stack">{content(agent, runtime)}</div> }.into_any())
        };
        view! { <button class="button" on:click=open>{icon(glyph)}{title}</button> }
    };
    view! {
        <div class="actions">
            {opener(LuBookOpen, t().manage_skills, |agent, _| skills::dialog(agent))}
            {opener(LuPlug, t().mcp_servers, mcp::dialog)}
            {opener(LuCalendarClock, t().tasks, |agent, _| tasks::dialog(agent))}
            {opener(LuSend, t().bots, |agent, _| bots::dialog(agent))}
        </div>
    }
    .into_any()
}

/// Draws once, and from then on only changes the signal. So a machine that goes offline takes nothing that was typed.
fn followed<T, Fetch>(
    fetch: impl Fn() -> Fetch + 'static,
    draw: impl Fn(RwSignal<T>) -> AnyView + Send + Sync + 'static,
) -> AnyView
where
    T: PartialEq + Send + Sync + 'static,
    Fetch: Future<Output = Result<T, Problem>> + 'static,
{
    followed_unless(Signal::stored(false), fetch, draw)
}

/// Like `followed`, but fetches nothing while `is_paused`, and catches up afterwards.
fn followed_unless<T, Fetch>(
    is_paused: Signal<bool>,
    fetch: impl Fn() -> Fetch + 'static,
    draw: impl Fn(RwSignal<T>) -> AnyView + Send + Sync + 'static,
) -> AnyView
where
    T: PartialEq + Send + Sync + 'static,
    Fetch: Future<Output = Result<T, Problem>> + 'static,
{
    let (data, owner) = (RwSignal::new(None::<RwSignal<T>>), Owner::current().unwrap_or_default());
    let take = move |value: T| match data.get_untracked() {
        Some(known) => _ = known.try_maybe_update(|known| (std::mem::replace(known, value) != *known, ())),
        None => data.set(Some(owner.with(|| RwSignal::new(value)))),
    };
    let fetch = move || {
        let take = take.clone();
        fetch().map(|result| result.map(|value| Box::new(move || take(value)) as Arrival)).boxed_local()
    };
    following(is_paused, Box::new(fetch), Box::new(move || data.get().map(|data| untrack(|| draw(data)))))
}

type Arrival = Box<dyn FnOnce()>;
type Fetching = LocalBoxFuture<'static, Result<Arrival, Problem>>;

/// Not generic, so that the WASM has it once.
fn following(
    is_paused: Signal<bool>,
    fetch: Box<dyn Fn() -> Fetching>,
    drawn: Box<dyn Fn() -> Option<AnyView> + Send + Sync>,
) -> AnyView {
    let (live, trouble, round) = (expect_context::<Live>(), RwSignal::new(None), StoredValue::new((0, 0)));
    Effect::new(move || {
        if is_paused.get() {
            return;
        }
        live.agents.track();
        live.queues.track();
        round.write_value().0 += 1;
        let (asked, fetching) = (round.get_value().0, untrack(&fetch));
        spawn_local(async move {
            let result = fetching.await;
            if round.try_get_value().is_some_and(|(_, shown)| shown < asked) {
                round.write_value().1 = asked;
                trouble.set(result.map(|arrive| arrive()).err());
            }
        });
    });
    let told = move || {
        trouble.get().map(|Problem(error)| {
            let words = if error == AppError::NodeOffline { t().dialog_offline.to_owned() } else { t().error(&error) };
            view! { <p class="note warning trouble" role="status">{icon(LuWifiOff)}<span>{words}</span></p> }
        })
    };
    let loading =
        move || view! { <p class="loading" hidden=move || trouble.read().is_some()>{t().loading}</p> }.into_any();
    view! { {told}{move || drawn().unwrap_or_else(loading)} }.into_any()
}

/// It asks in place, since a second dialog would replace this one.
fn remover(errand: Errand, remove: impl Fn() + Copy + Send + Sync + 'static) -> AnyView {
    let is_asking = RwSignal::new(false);
    (move || match is_asking.get() {
        true => (
            inputs::delete_button(errand, remove),
            button("button quiet", t().cancel, errand, move || is_asking.set(false)),
        )
            .into_any(),
        false => icon_button(LuTrash2, t().delete, move |_| is_asking.set(true)),
    })
    .into_any()
}

/// A form's last line.
fn form_end(errand: Errand, verb: &'static str, cancel: Box<dyn Fn()>) -> AnyView {
    view! {
        {errand.problem()}
        <div class="actions">{button("button", t().cancel, Errand::default(), cancel)}<button class="button primary" disabled=errand.busy>{verb}</button></div>
    }
    .into_any()
}

/// The item of a followed list. One that has gone stays as it was until its row is taken away.
fn item_of<T: Clone + PartialEq + Send + Sync + 'static>(
    all: RwSignal<Vec<T>>,
    first: T,
    is_same: fn(&T, &T) -> bool,
) -> Memo<T> {
    Memo::new(move |last: Option<&T>| {
        all.read().iter().find(|it| is_same(it, &first)).or(last).unwrap_or(&first).clone()
    })
}
