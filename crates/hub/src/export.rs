//! A whole chat, to take away. It is read an entry at a time, so that its size does not matter.

use std::sync::Arc;

use model::{
    chat::{Chat, StoredEntry, SubagentChat},
    entry::{Body, Entry, Notice, Role, TodoStatus, Tool},
    ids::{AgentId, ChatId},
    transcript::Order,
};
use sea_orm::QuerySelect;

use crate::{Hub, Result, Viewer, entries::after, render::escaped};

const ROWS_AT_ONCE: u64 = 64;

pub struct Export {
    pub chat: Chat,
    pub subagents: Vec<SubagentChat>,
    hub: Arc<Hub>,
    viewer: Viewer,
    chat_no: i64,
    /// That of the last entry that was given.
    place: Order,
    page: std::vec::IntoIter<(StoredEntry, AgentId)>,
}

impl Hub {
    pub async fn export(self: &Arc<Self>, viewer: &Viewer, id: ChatId) -> Result<Export> {
        let chat = self.visible_chat(viewer, id).await?;
        Ok(Export {
            subagents: self.subagents(viewer, chat.no).await?,
            hub: self.clone(),
            viewer: viewer.clone(),
            chat_no: chat.no,
            chat: self.present(viewer, chat).await?,
            place: Order { position: i64::MIN, tie: 0 },
            page: Vec::new().into_iter(),
        })
    }
}

impl Export {
    /// The entries in order, each with no text cut, and with the agent whose thread it is of.
    pub async fn next_entry(&mut self) -> Result<Option<(StoredEntry, AgentId)>> {
        if self.page.len() == 0 {
            self.page = self.next_page().await?.into_iter();
        }
        let Some((mut stored, agent)) = self.page.next() else { return Ok(None) };
        self.place = stored.order;
        for text in stored.entry.body.texts_mut() {
            self.hub.restore(self.chat_no, text).await?;
        }
        Ok(Some((stored, agent)))
    }

    /// A download can be kept waiting while access ends and the chat goes on, so access is decided for each page.
    async fn next_page(&self) -> Result<Vec<(StoredEntry, AgentId)>> {
        let viewer = self.hub.confirm(&self.viewer).await?;
        let chat = self.hub.visible_chat(&viewer, self.chat.id).await?;
        let later = self.hub.sight(&viewer, &chat).await?.filter(after(chat.no, self.place));
        self.hub.with_agents(&chat, &later.limit(ROWS_AT_ONCE).all(&self.hub.db.pool).await?).await
    }

    /// What a Markdown file begins with.
    pub fn markdown_heading(&self) -> String {
        let about = [Some(&self.chat.agent_name), self.chat.model.as_ref(), self.chat.folder.as_ref()];
        let about = about.into_iter().flatten().map(|part| inline(part)).collect::<Vec<_>>().join(" · ");
        format!("# {}\n\n{about}\n", inline(&self.chat.title))
    }
}

/// One entry of a Markdown file, under a heading unless the entry before it had the same role.
/// Replies are Markdown already. All else is fenced or escaped, so that it stays text.
pub fn markdown(entry: &Entry, role_before: Option<Role>) -> String {
    let heading = match entry.role {
        role if role_before == Some(role) => "",
        Role::User => "\n## User\n",
        Role::Agent => "\n## Agent\n",
        Role::Subagent => "\n## Sub-agent\n",
    };
    let text = match &entry.body {
        Body::Prompt(prompt) => prompt.files.iter().fold(fenced("text", &prompt.text.shown), |text, file| {
            format!("{text}\n\nAttached: {}", inline(&file.name))
        }),
        Body::Reply(reply) => closed(reply.text.shown.trim_end()),
        Body::Thinking(thought) => folded("Thinking", &fenced("text", &thought.text.shown)),
        Body::Tool(tool) => tool_call(tool),
        Body::Todos(todos) => {
            let mark = |status| if status == TodoStatus::Completed { 'x' } else { ' ' };
            todos
                .iter()
                .map(|todo| format!("- [{}] {}", mark(todo.status), inline(&todo.text)))
                .collect::<Vec<_>>()
                .join("\n")
        }
        Body::Permission(permission) => {
            let decision = permission.decision.map_or("not answered", |decision| decision.as_str()).replace('_', " ");
            format!("> Permission, {decision}: {}", inline(&entry.body.plain()))
        }
        Body::Notice(Notice::Recapped { .. }) => {
            folded("A new session, and the recap that it was given", &fenced("text", &entry.body.plain()))
        }
        Body::Card(card) => folded(&format!("{} → {}", card.from, card.to), &fenced("text", &card.told())),
        Body::Question(_) | Body::Notice(_) | Body::Error(_) => format!("> {}", inline(&entry.body.plain())),
    };
    format!("{heading}\n{text}\n")
}

fn tool_call(tool: &Tool) -> String {
    let patches = tool.diffs.iter().map(|diff| ("diff", format!("--- {}\n{}", diff.path, diff.patch.shown)));
    let texts = [("text", tool.input.shown.clone())]
        .into_iter()
        .chain(patches)
        .chain([("text", tool.result.output.shown.clone())]);
    let blocks: Vec<_> =
        texts.filter(|(_, text)| !text.is_empty()).map(|(language, text)| fenced(language, &text)).collect();
    folded(&format!("{} {}", tool.name, tool.subject), &blocks.join("\n\n"))
}

fn folded(summary: &str, content: &str) -> String {
    format!("<details><summary>{}</summary>\n\n{content}\n\n</details>", escaped(&model::text::one_line(summary, 300)))
}

fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// A reply that was stopped inside a code block would take the rest of the chat into it.
fn closed(reply: &str) -> String {
    let mut open: Option<&str> = None;
    for line in reply.lines().map(str::trim) {
        let fence = &line[..line.len() - line.trim_start_matches('`').len()];
        match open {
            None if fence.len() >= 3 && !line[fence.len()..].contains('`') => open = Some(fence),
            Some(opening) if fence == line && fence.len() >= opening.len() => open = None,
            _ => {}
        }
    }
    open.map_or(reply.to_owned(), |fence| format!("{reply}\n{fence}"))
}

fn inline(text: &str) -> String {
    let escape = |c: char| "\\`*_[]<>#&|~".contains(c).then_some('\\').into_iter().chain([c]);
    model::text::one_line(text, usize::MAX).chars().flat_map(escape).collect()
}
