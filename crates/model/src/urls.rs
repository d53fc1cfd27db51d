//! Every address of the app is made here, so that serving it under a sub-path changes one place.

use std::sync::OnceLock;

use crate::{
    chat::{ChatFilter, ChatKind},
    ids::{AgentId, BlobId, ChatId, EntryId},
};

/// Empty, or a path that starts with `/` and does not end with one. A process serves, or shows, one hub.
static BASE: OnceLock<String> = OnceLock::new();

#[derive(Clone, Copy, Debug)]
pub struct Urls;

/// What the list beside a chat shows. It lives in the query string.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct ListQuery {
    pub filter: ChatFilter,
    pub search: Option<String>,
    /// The cursors of the pages that led here, joined by dots. A cursor only leads forward, so they are the way back.
    pub cursor: Option<String>,
}

impl ListQuery {
    pub fn parse(get: impl Fn(&str) -> Option<String>) -> Self {
        let get = |name| get(name).filter(|value| !value.trim().is_empty());
        let filter = ChatFilter {
            agent: get("agent").and_then(|id| id.parse().ok()),
            project: get("project"),
            status: get("status").and_then(|status| status.parse().ok()),
            archived: (get("status").as_deref() == Some("archived")).then_some(true),
            kind: match (get("kind").as_deref(), get("status").as_deref()) {
                (_, Some("guests")) => Some(ChatKind::Guest),
                (Some("private"), _) => Some(ChatKind::Private),
                _ => None,
            },
            label: get("label"),
            unread: (get("status").as_deref() == Some("unread")).then_some(true),
        };
        Self { filter, search: get("q"), cursor: get("cursor") }
    }

    /// The same list, main or private, without its filters.
    pub fn cleared(&self) -> Self {
        let kind = self.is_private().then_some(ChatKind::Private);
        Self { filter: ChatFilter { kind, ..ChatFilter::default() }, ..Self::default() }
    }

    /// Where the page that is shown begins.
    pub fn page_cursor(&self) -> Option<&str> {
        self.cursor.as_deref()?.rsplit('.').next()
    }

    pub fn next_page(&self, cursor: &str) -> Self {
        let trail = self.cursor.as_ref().map_or(cursor.to_owned(), |trail| format!("{trail}.{cursor}"));
        Self { cursor: Some(trail), ..self.clone() }
    }

    /// `None` on the first page.
    pub fn previous_page(&self) -> Option<Self> {
        let trail = self.cursor.as_ref()?.rsplit_once('.').map(|(earlier, _)| earlier.to_owned());
        Some(Self { cursor: trail, ..self.clone() })
    }

    pub fn is_private(&self) -> bool {
        self.filter.kind == Some(ChatKind::Private)
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.pairs().into_iter().find(|(known, _)| *known == name)?.1
    }

    fn pairs(&self) -> Vec<(&'static str, Option<String>)> {
        let archived = self.filter.archived.filter(|archived| *archived).map(|_| "archived");
        let unread = self.filter.unread.filter(|unread| *unread).map(|_| "unread");
        let guests = (self.filter.kind == Some(ChatKind::Guest)).then_some("guests");
        vec![
            ("kind", self.is_private().then(|| "private".to_owned())),
            ("q", self.search.clone()),
            ("agent", self.filter.agent.map(|id| id.to_string())),
            ("project", self.filter.project.clone()),
            (
                "status",
                self.filter.status.map(|status| status.as_str()).or(archived).or(unread).or(guests).map(str::to_owned),
            ),
            ("label", self.filter.label.clone()),
            ("cursor", self.cursor.clone()),
        ]
    }
}

impl Urls {
    pub fn set_base(base: &str) {
        BASE.get_or_init(|| base.trim_end_matches('/').to_owned());
    }

    pub fn base(&self) -> &'static str {
        BASE.get().map_or("", String::as_str)
    }

    pub fn path(&self, path: &str) -> String {
        format!("{}{path}", self.base())
    }

    /// The opposite of `path`. A path that lacks the base is given back as it is.
    pub fn inner<'a>(&self, path: &'a str) -> &'a str {
        match path.strip_prefix(self.base()) {
            Some("") => "/",
            Some(rest) if rest.starts_with('/') => rest,
            _ => path,
        }
    }

    pub fn invitation(&self, secret: &str, problem: Option<&str>) -> String {
        self.with_query("/join", &[("token", Some(secret.to_owned())), ("problem", problem.map(str::to_owned))])
    }

    pub fn with_query(&self, path: &str, pairs: &[(&str, Option<String>)]) -> String {
        let given = pairs.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
        self.path(path) + if query.is_empty() { "" } else { "?" } + &query
    }

    /// A page that has the list beside it.
    pub fn beside_list(&self, path: &str, list: &ListQuery) -> String {
        self.with_query(path, &list.pairs())
    }

    pub fn chat(&self, chat: ChatId, list: &ListQuery, entry: Option<EntryId>) -> String {
        let mut pairs = list.pairs();
        pairs.push(("entry", entry.map(|id| id.to_string())));
        self.with_query(&format!("/chats/{chat}"), &pairs)
    }

    /// A hit of a search that is not the list's. The words are marked in the entry.
    pub fn hit(&self, chat: ChatId, list: &ListQuery, entry: Option<EntryId>, words: &str) -> String {
        let mut pairs = list.pairs();
        pairs.push(("entry", entry.map(|id| id.to_string())));
        pairs.push(("find", entry.map(|_| words.to_owned())));
        self.with_query(&format!("/chats/{chat}"), &pairs)
    }

    /// The queue's dialog over a page.
    pub fn queue(&self, agent: AgentId, path: &str, list: &ListQuery) -> String {
        let mut pairs = list.pairs();
        pairs.push(("queue", Some(agent.to_string())));
        self.with_query(path, &pairs)
    }

    pub fn login(&self, problem: Option<&str>) -> String {
        self.with_query("/login", &[("problem", problem.map(str::to_owned))])
    }

    pub fn login_link(&self, secret: &str) -> String {
        self.with_query("/auth/link", &[("token", Some(secret.to_owned()))])
    }

    pub fn blob(&self, chat: ChatId, blob: BlobId) -> String {
        self.path(&format!("/api/v1/chats/{chat}/blobs/{blob}"))
    }

    pub fn upload(&self, name: &str) -> String {
        self.with_query("/api/v1/attachments", &[("name", Some(name.to_owned()))])
    }

    pub fn skill_file(&self, agent: AgentId, at: &crate::skill::SkillPath) -> String {
        let path = url::form_urlencoded::byte_serialize(at.path.as_bytes()).collect::<String>().replace('+', "%20");
        self.with_query(&format!("/api/v1/agents/{agent}/skills/files/{path}"), &[("place", Some(at.place.clone()))])
    }

    pub fn export(&self, chat: ChatId, format: &str) -> String {
        self.path(&format!("/api/v1/chats/{chat}/export?format={format}"))
    }

    pub fn file(&self, chat: ChatId, path: &str) -> String {
        self.with_query(&format!("/api/v1/chats/{chat}/file"), &[("path", Some(path.to_owned()))])
    }

    pub fn raw_entry(&self, chat: ChatId, entry: EntryId) -> String {
        self.path(&format!("/api/v1/chats/{chat}/entries/{entry}/raw"))
    }
}
