//! The editor of one file of a skill. What is not saved stays in the tab, with the version that it was made from.

use std::time::Duration;

use icondata_lu::{LuDownload, LuTriangleAlert};
use leptos::{prelude::*, task::spawn_local};
use model::{
    error::AppError,
    ids::{AgentId, BlobId},
    skill::{Expected, SkillAnswer, SkillFault, SkillFile, SkillPath, SkillRequest},
};

use super::{
    followed_unless,
    remote::{preview_skill, use_skills},
};
use crate::{
    locales::{fill, t},
    remote::Problem,
    ui::{Errand, browser, button, icon},
    urls,
};

const TYPING_PAUSE: Duration = Duration::from_millis(250);

type Draft = Option<(BlobId, String)>;

fn draft_key(agent: AgentId, at: &SkillPath) -> String {
    format!("multiagent skill {agent} {}:{}/", at.place, at.path)
}

/// They are copied, since the move may yet be refused.
pub fn move_drafts(agent: AgentId, from: &SkillPath, to: &SkillPath) -> Option<()> {
    let (storage, from) = (browser::tab_storage()?, draft_key(agent, from));
    for key in (0..storage.length().ok()?).filter_map(|index| storage.key(index).ok()?).collect::<Vec<_>>() {
        if let Some(moved) = key.strip_prefix(&from).map(|rest| draft_key(agent, to) + rest)
            && storage.get_item(&moved).ok()?.is_none()
        {
            storage.set_item(&moved, &storage.get_item(&key).ok()??).ok()?;
        }
    }
    Some(())
}

async fn file_from(agent: AgentId, request: SkillRequest) -> Result<SkillFile, Problem> {
    match use_skills(agent, request).await? {
        SkillAnswer::File(file) => Ok(file),
        _ => Err(Problem(AppError::Internal)),
    }
}

/// While `is_changing`, the file may be moved or gone, so it is not asked for.
pub fn editor(agent: AgentId, at: SkillPath, is_changing: Signal<bool>) -> AnyView {
    let at = StoredValue::new(at);
    followed_unless(
        is_changing,
        move || file_from(agent, SkillRequest::Open(at.get_value())),
        move |file| {
            match file.read_untracked().text {
            Some(_) => text_editor(agent, at, file),
            None => view! { <p class="hint">{t().not_editable}" "<a class="download" href=urls().skill_file(agent, &at.read_value()) download="">{icon(LuDownload)}{t().download}</a></p> }.into_any(),
        }
        },
    )
}

fn text_editor(agent: AgentId, at: StoredValue<SkillPath>, file: RwSignal<SkillFile>) -> AnyView {
    let key = draft_key(agent, &at.read_value());
    let kept = browser::tab_storage()
        .and_then(|storage| serde_json::from_slice(storage.get_item(&key).ok()??.as_bytes()).ok());
    let (draft, errand, is_previewing) = (RwSignal::<Draft>::new(kept), Errand::default(), RwSignal::new(false));
    Effect::new(move |_| {
        browser::tab_storage().map(|storage| match &*draft.read() {
            Some(draft) => storage.set_item(&key, &serde_json::to_string(draft).unwrap_or_default()),
            None => storage.remove_item(&key),
        })
    });
    let text = Memo::new(move |_| draft.get().map(|(_, text)| text).or(file.get().text).unwrap_or_default());
    let on_input = move |event| {
        let base = draft.read_untracked().as_ref().map_or(file.read_untracked().version, |(base, _)| *base);
        draft.set(Some((base, event_target_value(&event))));
    };
    let is_markdown = at.read_value().path.to_lowercase().ends_with(".md");
    let preview = RwSignal::new((String::new(), None));
    Effect::new(move || {
        let (typed, at) = (text.get(), at.get_value());
        spawn_local(async move {
            let is_current = || is_markdown && text.try_get_untracked().as_ref() == Some(&typed);
            browser::pause(TYPING_PAUSE).await;
            if is_current()
                && let Ok(shown) = preview_skill(at, typed.clone()).await
                && is_current()
            {
                preview.set(shown);
            }
        });
    });
    let has_conflict = RwSignal::new(false);
    let save = move |replaces: bool| {
        let (Some((base, sent)), at) = (draft.get_untracked(), at.get_value()) else { return };
        errand.run(async move {
            let expected = if replaces { Expected::Anything } else { Expected::Version(base) };
            let saved = file_from(agent, SkillRequest::Save(at, sent.clone(), expected)).await;
            has_conflict.try_set(saved == Err(Problem(AppError::FileChanged)));
            let saved = saved?;
            // What was typed meanwhile goes on from this version.
            let rest = draft
                .try_get_untracked()
                .flatten()
                .filter(|(_, text)| *text != sent)
                .map(|(_, text)| (saved.version, text));
            file.try_set(saved);
            draft.try_set(rest);
            Ok(())
        });
    };
    let discard = move || {
        let at = at.get_value();
        errand.run(async move {
            file.try_set(file_from(agent, SkillRequest::Open(at)).await?);
            draft.try_set(None);
            has_conflict.try_set(false);
            Ok(())
        });
    };
    let on_key = move |event: web_sys::KeyboardEvent| {
        if (event.ctrl_key() || event.meta_key()) && event.code() == "KeyS" {
            event.prevent_default();
            save(false);
        }
    };
    let view_of = move |label: &'static str, previews: bool| {
        view! { <button aria-pressed=move || (is_previewing.get() == previews).to_string() on:click=move |_| is_previewing.set(previews)>{label}</button> }
    };
    let fault = move || {
        preview.get().1.map(|(line, fault)| {
            view! { <p class="note warning" role="status">{icon(LuTriangleAlert)}<span>{fill(t().at_line, line)}" "{told(fault)}</span></p> }
        })
    };
    view! {
        {is_markdown.then(|| view! { <div class="switch">{view_of(t().source_text, false)}{view_of(t().preview, true)}</div> })}
        <div class="field source tall" hidden=is_previewing>
            <textarea aria-label=at.get_value().path prop:value=text on:input=on_input on:keydown=on_key autocapitalize="off" spellcheck="false"></textarea>
        </div>
        <div class="markdown preview" tabindex="0" hidden=move || !is_previewing.get() inner_html=move || preview.get().0></div>
        {fault}
        {errand.problem()}
        <div class="actions">
            {move || draft.read().is_some().then(|| button("button quiet", t().discard_edits, errand, discard))}
            {move || has_conflict.get().then(|| button("button danger", t().overwrite, errand, move || save(true)))}
            <button class="button primary" disabled=move || errand.busy.get() || draft.read().is_none() on:click=move |_| save(false)>
                {move || if draft.read().is_some() { t().save } else { t().saved }}
            </button>
        </div>
    }
    .into_any()
}

fn told(fault: SkillFault) -> String {
    match fault {
        SkillFault::NoFrontMatter => t().no_front_matter.to_owned(),
        SkillFault::Unclosed => t().front_matter_unclosed.to_owned(),
        SkillFault::Yaml(words) => fill(t().front_matter_yaml, words),
        SkillFault::Lacks(field) => fill(t().front_matter_lacks, field),
        SkillFault::OtherName(slug) => fill(t().front_matter_name, slug),
    }
}
