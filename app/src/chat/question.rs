//! An agent's question: a form while it waits, and the answer once it has one.

use icondata_lu::LuCircleHelp;
use leptos::prelude::*;
use model::{
    chat::{NewPrompt, Status},
    entry::{Answer, Body, EntryKind},
    ids::EntryId,
    live::Row,
    question::{Field, FieldKind, Question, Reply},
};

use super::{remote, state::ChatState};
use crate::{
    locales::t,
    remote::Problem,
    ui::{Errand, browser, button, hint, icon},
};

pub fn question(state: ChatState, row: RwSignal<Row>) -> AnyView {
    let id = row.read_untracked().stored.entry.id;
    let asked = Memo::new(move |_| match &row.read().stored.entry.body {
        Body::Question(question) => Some((**question).clone()),
        _ => None,
    });
    // Codex ends its turn without waiting for the answer, which can then go as a message.
    let is_late = Memo::new(move |_| {
        let (chat, slots) = (&state.head.read().chat, state.slots.read());
        let last = slots.iter().rfind(|slot| matches!(slot.place.kind, EntryKind::Prompt | EntryKind::Question));
        let can_be_said = |asked: &Question| {
            asked.outcome == Some(Reply::Expired) && asked.fields.iter().all(|field| field.kind != FieldKind::Secret)
        };
        matches!(chat.status, Status::Idle | Status::Failed)
            && last.is_some_and(|slot| slot.place.id == id)
            && asked.read().as_ref().is_some_and(can_be_said)
    });
    // The form stays as it is when the turn ends under the person's hands.
    let closed = Memo::new(move |_| asked.get().filter(|asked| asked.outcome.is_some() && !is_late.get()));
    (move || match closed.get() {
        Some(asked) => Some(answered(&asked)),
        None => untrack(|| Some(form(state, id, asked.get()?, is_late))),
    })
    .into_any()
}

fn form(state: ChatState, id: EntryId, asked: Question, is_late: Memo<bool>) -> AnyView {
    let (errand, question) = (Errand::default(), asked.clone());
    let send = move |event: web_sys::SubmitEvent| {
        let (form, question) = (browser::submitted(&event), question.clone());
        let values = question.fields.iter().map(|it| (it.key.clone(), browser::values_of(&form, &it.key))).collect();
        if is_late.get_untracked() {
            errand.run(async move {
                let text = question.answer_as_message(values).map_err(Problem)?;
                remote::send_prompt(state.id, NewPrompt { text, ..NewPrompt::default() }).await
            });
        } else {
            errand.run(remote::answer_question(state.id, id, values));
        }
    };
    let skip = move || errand.run(remote::answer_permission(state.id, id, Answer::Deny));
    view! {
        <form class="permission question" method="dialog" aria-label=t().agent_asks on:submit=send>
            <h2>{icon(LuCircleHelp)}{t().agent_asks}</h2>
            {(!asked.message.is_empty()).then(|| view! { <p>{asked.message.clone()}</p> })}
            {asked.fields.into_iter().map(field).collect_view()}
            <div class="actions">
                <button class="button primary" disabled=errand.busy>{t().answer}</button>
                {move || (!is_late.get()).then(|| button("button", t().skip, errand, skip))}
            </div>
            {errand.problem()}
        </form>
    }
    .into_any()
}

fn field(Field { key, title, description, kind, options, .. }: Field) -> AnyView {
    let about = (!description.is_empty()).then(|| hint(description.clone()));
    let option = |input: &'static str, value: String, name: String, about: String| {
        view! { <label class="option"><input type=input name=key.clone() value=value /><span>{name}<small>{about}</small></span></label> }
    };
    match kind {
        FieldKind::Flag => option("checkbox", "true".into(), title, description).into_any(),
        FieldKind::OneOf | FieldKind::AnyOf => {
            let input = if kind == FieldKind::OneOf { "radio" } else { "checkbox" };
            let options = options.into_iter().map(|it| option(input, it.id, it.name, it.description)).collect_view();
            view! { <fieldset><legend>{title}</legend>{about}{options}</fieldset> }.into_any()
        }
        FieldKind::Text | FieldKind::Secret | FieldKind::Number => {
            let title = if title.is_empty() { t().own_answer.to_owned() } else { title };
            let input = match kind {
                FieldKind::Secret => "password",
                FieldKind::Number => "number",
                _ => "text",
            };
            view! { <label class="field"><span>{title}</span><input type=input name=key step="any" autocomplete="off" />{about}</label> }.into_any()
        }
    }
}

fn answered(asked: &Question) -> AnyView {
    let line = |(title, answer): (&str, String)| view! { <p>{(!title.is_empty()).then(|| format!("{title}: "))}<b>{answer}</b></p> };
    let (answers, first_title) = (asked.answers(), asked.fields.first().map(|field| field.title.clone()));
    let message = Some(asked.message.clone())
        .filter(|message| !message.is_empty())
        .or(first_title.filter(|_| answers.is_empty()));
    let unanswered = answers
        .is_empty()
        .then(|| hint(if asked.outcome == Some(Reply::Expired) { t().expired } else { t().skipped_question }));
    view! { <div class="note">{icon(LuCircleHelp)}<div>{message}{answers.into_iter().map(line).collect_view()}{unanswered}</div></div> }.into_any()
}
