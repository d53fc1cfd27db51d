//! A tool call: one line that opens. Its input, diffs and output are fetched when it does.

mod hit;

use hit::{Hit, use_hit};
use icondata_core::Icon;
use icondata_lu as icons;
use leptos::prelude::*;
use model::{
    entry::{Body, Diff, Tool, ToolKind, ToolStatus},
    ids::ChatId,
    live::Row,
};

use super::{
    entry::{download, footer, images, text_block},
    remote,
    state::ChatState,
};
use crate::{
    list::use_list_query,
    locales::t,
    ui::{Errand, changed_lines, diff_lines, icon},
    urls,
};

pub fn tool(state: ChatState, row: RwSignal<Row>) -> AnyView {
    let summary = Memo::new(move |_| match &row.read().stored.entry.body {
        Body::Tool(tool) => (**tool).clone(),
        _ => Tool::default(),
    });
    let line = move || {
        let (tool, (added, removed)) = (summary.read(), row.read().changed_lines);
        let outcome = match tool.result.status {
            ToolStatus::Failed => Some(t().status_failed),
            ToolStatus::Cancelled => Some(t().tool_cancelled),
            ToolStatus::Running | ToolStatus::Done => None,
        };
        view! {
            {heading(state, &tool)}
            {changed_lines(added, removed)}
            <span class="outcome" data-status=tool.result.status.as_str()>{outcome}</span>
        }
    };
    let query = use_list_query();
    let child = Memo::new(move |_| {
        state.head.read().subagents.iter().find(|it| it.was_started_by(&row.read().stored.entry)).map(|it| it.id)
    });
    let live_output = move || Some(summary.read().result.output.shown.clone()).filter(|output| !output.is_empty());
    let pictures = Memo::new(move |_| summary.read().result.images.clone());
    view! {
        {step(state, row, line.into_any())}
        {move || live_output().map(|output| view! { <pre class="live-output"><code>{output}</code></pre> })}
        {move || images(state.id, &pictures.read())}
        {move || child.get().map(|id| view! { <a class="child" href=urls().chat(id, &query.read(), None)>{t().open_subagent}{icon(icons::LuChevronRight)}</a> })}
    }
    .into_any()
}

/// A line that opens to the entry's tool call.
pub fn step(state: ChatState, row: RwSignal<Row>, line: AnyView) -> AnyView {
    let (is_open, errand, whole) = (RwSignal::new(false), Errand::default(), RwSignal::new(None::<Tool>));
    let (id, fetched) = (row.read_untracked().stored.entry.id, StoredValue::new(None));
    let element = NodeRef::<leptos::html::Details>::new();
    let sync = move || is_open.set(element.get_untracked().is_some_and(|details| details.open()));
    // It may have been opened before hydration.
    Effect::new(move |_| element.read().is_some().then(sync));
    Effect::new(move || {
        if !is_open.get() {
            return fetched.set_value(None);
        }
        let revision = Some(row.read().stored.revision);
        if !errand.busy.get() && fetched.get_value() != revision {
            fetched.set_value(revision);
            errand.run(async move {
                whole.try_set(match remote::whole_entry(state.id, id).await?.body {
                    Body::Tool(tool) => Some(*tool),
                    Body::Permission(permission) => Some(permission.tool),
                    _ => None,
                });
                Ok(())
            });
        }
    });
    let hit = use_hit(state.id, id);
    let body = move || match whole.read().as_ref() {
        Some(tool) => view! { {request(state.id, tool)} {result_with_hit(state.id, tool, hit.get())} }.into_any(),
        None => view! { <p class="hint">{t().loading}</p> }.into_any(),
    };
    let on_toggle = move |_| {
        sync();
        state.unfolded.update(|unfolded| _ = unfolded.insert(id));
    };
    view! {
        <details class="step" open=state.opened.read_value().contains(&id) node_ref=element on:toggle=on_toggle>
            <summary>{line}</summary>
            {move || is_open.get().then(|| view! { <div class="step-body">{body}{errand.problem()}{footer(state, row)}</div> })}
        </details>
    }
    .into_any()
}

/// The tool's label in the reader's language, and what it works on.
pub fn heading(state: ChatState, tool: &Tool) -> AnyView {
    if let Some(slug) = tool.name.strip_prefix("mcp__crew__call_") {
        let head = state.head.read();
        let called = head.subagents.iter().find(|it| Some(it.id.to_string()) == tool.result.child_session);
        let name = called.map_or(slug, |it| &it.agent_name).to_owned();
        return view! { {icon(icons::LuWorkflow)}<b>{t().tool_call_agent.to_owned()}</b><span class="subject">{name}</span> }.into_any();
    }
    let (glyph, label) = label(tool);
    view! { {icon(glyph)}<b>{label}</b><span class="subject">{subject(state, tool)}</span> }.into_any()
}

pub fn subject(state: ChatState, tool: &Tool) -> String {
    let is_paths = matches!(tool.kind, ToolKind::Read | ToolKind::Edit | ToolKind::Write);
    let chat = &state.head.read_untracked().chat;
    match chat.worktree.as_ref().or(chat.folder.as_ref()).filter(|_| is_paths) {
        Some(folder) => {
            let prefix = format!("{folder}/");
            tool.subject
                .split(", ")
                .map(|path| path.strip_prefix(&prefix).unwrap_or(path))
                .collect::<Vec<_>>()
                .join(", ")
        }
        None => tool.subject.clone(),
    }
}

fn label(tool: &Tool) -> (Icon, String) {
    let (glyph, label) = match tool.kind {
        ToolKind::Read => (icons::LuFileText, t().tool_read),
        ToolKind::Edit => (icons::LuFilePen, t().tool_edit),
        ToolKind::Write => (icons::LuFilePlus, t().tool_write),
        ToolKind::Shell => (icons::LuTerminal, t().tool_shell),
        ToolKind::Grep => (icons::LuTextSearch, t().tool_grep),
        ToolKind::Glob => (icons::LuFolderSearch, t().tool_glob),
        ToolKind::Fetch => (icons::LuGlobe, t().tool_fetch),
        ToolKind::WebSearch => (icons::LuGlobe, t().tool_web_search),
        ToolKind::Task => (icons::LuWorkflow, t().tool_task),
        ToolKind::Skill => (icons::LuSparkles, t().tool_skill),
        ToolKind::Plan => (icons::LuListChecks, t().tool_plan),
        ToolKind::Question => (icons::LuCircleHelp, t().tool_question),
        ToolKind::ToolSearch => (icons::LuSearch, t().tool_tool_search),
        ToolKind::Script => (icons::LuCode, t().tool_script),
        ToolKind::Mcp => return (icons::LuPlug, tool.name.trim_start_matches("mcp__").replace("__", " · ")),
        ToolKind::Other => (icons::LuWrench, tool.name.as_str()),
    };
    (glyph, label.to_owned())
}

/// All that the agent asked for: the input, or the edits as diffs.
pub fn request(chat: ChatId, tool: &Tool) -> AnyView {
    view! { {text_block(chat, &tool.input, "input")} {tool.diffs.iter().map(|it| diff(chat, it)).collect_view()} }
        .into_any()
}

fn result_with_hit(chat: ChatId, tool: &Tool, hit: Option<Hit>) -> AnyView {
    let Some(hit) = hit else { return result(chat, tool).into_any() };
    let output = &tool.result.output;
    match hit.in_output(&output.shown) {
        Some(marked) => view! { {marked}{output.whole.map(|whole| download(chat, whole))} }.into_any(),
        None => view! { {result(chat, tool)}{hit.passage()} }.into_any(),
    }
}

fn result(chat: ChatId, tool: &Tool) -> Option<AnyView> {
    // After an edit that worked, the output only repeats the diff.
    if tool.result.status == ToolStatus::Done && !tool.diffs.is_empty() {
        return None;
    }
    let is_silent = tool.result.status == ToolStatus::Done && tool.result.images.is_empty();
    text_block(chat, &tool.result.output, "output")
        .or_else(|| is_silent.then(|| view! { <p class="hint">{t().no_output}</p> }.into_any()))
}

fn diff(chat: ChatId, diff: &Diff) -> AnyView {
    view! {
        <div class="diff">
            <p>{diff.path.clone()}</p>
            {diff_lines(&diff.patch.shown)}
        </div>
        {diff.patch.whole.map(|whole| download(chat, whole))}
    }
    .into_any()
}
