//! The card on an agent's page in which its widget is set up.

use icondata_lu::LuInfo;
use leptos::prelude::*;
use model::{
    autosend::Limit,
    chat::{ChatFilter, ChatKind},
    urls::ListQuery,
    widget::WidgetPatch,
};

use super::remote::{Opened, change_widget};
use crate::{
    locales::{fill, t},
    ui::{Errand, Modal, browser, button, command_box, hint, icon, inputs},
    urls,
};

pub fn card(opened: RwSignal<Opened>) -> AnyView {
    let (modal, errand, agent) = (Modal::get(), Errand::default(), opened.read_untracked().agent.id);
    let shown = Memo::new(move |_| opened.with(|it| (it.embedding.clone(), it.obstacle.clone())));
    let filter = ChatFilter { agent: Some(agent), kind: Some(ChatKind::Guest), ..ChatFilter::default() };
    let chats = urls().beside_list("/", &ListQuery { filter, ..ListQuery::default() });
    let content = move || {
        let (embedding, obstacle) = shown.get();
        let is_on = embedding.widget.enabled;
        let is_spent = is_on && embedding.widget.daily_budget.is_reached_by(embedding.spent_today);
        let turn_off =
            move || errand.run(change_widget(agent, WidgetPatch { enabled: Some(false), ..Default::default() }));
        let set_up = move || modal.show(t().widget, move || form(modal, opened));
        view! {
            <header>
                <h2>{t().widget}</h2>
                {(is_on && obstacle.is_none()).then(|| view! { <span class="badge" data-status="ready">{t().widget_is_on}</span> })}
                <span class="actions">
                    {(is_on || obstacle.is_none()).then(|| view! { <a class="button quiet" href=chats.clone()>{t().guest_chats}</a> })}
                    {is_on.then(|| button("button quiet", t().turn_off, errand, turn_off))}
                    {obstacle.is_none().then(|| button("button", if is_on { t().edit } else { t().embed }, errand, set_up))}
                </span>
            </header>
            {hint(t().widget_hint)}
            {obstacle.map(|it| view! { <p class="note" class:warning=is_on>{icon(LuInfo)}<span>{t().error(&it)}</span></p> })}
            {is_spent.then(|| view! { <p class="note warning">{icon(LuInfo)}<span>{t().guests_turned_away}</span></p> })}
            {is_on.then(|| (
                command_box(embedding.script_tag),
                hint(format!("{}: {}", t().widget_sites, embedding.widget.origins.join(", "))),
                hint(fill(t().guests_spent, crate::queue::spent(embedding.spent_today))),
            ))}
        }
    };
    view! { <section class="card wrapped" aria-label=t().widget>{content}{errand.problem()}</section> }.into_any()
}

fn form(modal: Modal, opened: RwSignal<Opened>) -> AnyView {
    let (agent, widget) = opened.with_untracked(|it| (it.agent.id, it.embedding.widget.clone()));
    let errand = Errand::default();
    let save = move |event: web_sys::SubmitEvent| {
        let form = browser::submitted(&event);
        let number = |name| inputs::number_in(&form, name);
        let sites = browser::value_of(&form, "origins");
        let patch = WidgetPatch {
            enabled: Some(true),
            origins: Some(sites.split([',', ' ', '\n']).map(str::to_owned).collect()),
            daily_budget: Some(Limit { usd: number("usd"), tokens: number("tokens").map(|it| it as u64) }),
            messages_per_minute: number("messages").map(|it| it as u32),
            new_guests_per_hour: number("guests").map(|it| it as u32),
        };
        modal.close_after(errand, change_widget(agent, patch));
    };
    let (in_money, in_tokens) = t().daily_budget.split_once('|').unwrap_or_default();
    view! {
        <form class="stack" on:submit=save>
            {inputs::lines(t().widget_sites, "origins", widget.origins.join("\n"), "https://shop.example.com", true)}
            <div class="pair">
                {inputs::number(in_money, "usd", widget.daily_budget.usd, t().no_limit)}
                {inputs::number(in_tokens, "tokens", widget.daily_budget.tokens.map(|it| it as f64), t().no_limit)}
            </div>
            <div class="pair">
                {inputs::number(t().messages_per_minute, "messages", Some(widget.messages_per_minute.into()), "")}
                {inputs::number(t().new_guests_per_hour, "guests", Some(widget.new_guests_per_hour.into()), "")}
            </div>
            {hint(t().widget_tools_hint)}
            {modal.footer(errand, view! { <button class="button primary" disabled=errand.busy>{t().save}</button> }.into_any())}
        </form>
    }
    .into_any()
}
