//! The hub's tables. Rows point at each other by `no`; `id` is the name that the outside knows.

use migrations::table;

/// The kind of a tombstone: a chat with no text, which keeps its transcripts from being listed again.
pub const DELETED: &str = "deleted";

pub const OPEN_TO_ALL: i64 = i64::MAX;

table!(meta = "meta" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub name: String,
    pub value: i64,
});

table!(user = "users" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub name: String,
    pub admin: bool,
    pub password_hash: Option<String>,
    pub disabled: bool,
    /// The issuer and its own id of the person.
    pub oidc_subject: Option<String>,
    /// The revision at which it was made. A share with everyone shows it nothing earlier.
    pub since: i64,
});

table!(credential = "credentials" {
    /// SHA-256 of the secret, which is never stored.
    #[sea_orm(primary_key, auto_increment = false)]
    pub hash: String,
    pub id: String,
    pub user_no: i64,
    pub kind: String,
    pub name: String,
    pub created_at: i64,
    pub expires_at: Option<i64>,
});

table!(node = "nodes" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub name: String,
    pub owner: i64,
    pub local: bool,
    pub journal_seq: i64,
});

table!(agent = "agents" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub node: String,
    pub name: String,
    pub slug: String,
    pub runtime: String,
    /// JSON.
    pub labels: Option<String>,
    pub removed: bool,
});

table!(outbox = "outbox" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub id: String,
    pub node: String,
    /// Null once delivered. The row stays, so that the same id is not taken twice.
    pub command: Option<Vec<u8>>,
});

table!(chat = "chats" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub id: String,
    pub owner: i64,
    /// That of the thread that takes its prompts.
    pub agent: String,
    /// A `ChatKind`, or `DELETED`.
    pub kind: String,
    pub title: String,
    pub title_source: String,
    pub folder: Option<String>,
    pub model: Option<String>,
    pub session: Option<String>,
    pub status: String,
    pub in_terminal: bool,
    pub archived: bool,
    /// These six are sums over the chat's rows in `calls`.
    pub input: i64,
    pub output: i64,
    pub cache_read: i64,
    pub cache_write: i64,
    pub cost: i64,
    pub priced_calls: i64,
    pub skipped_records: i64,
    pub created_at: i64,
    pub updated_at: i64,
    pub first_revision: i64,
    pub revision: i64,
    /// That of the thread that takes its prompts.
    pub leg: i64,
    pub pinned: bool,
    pub unread: bool,
    /// JSON: a copy of what the nodes hold.
    pub labels: Option<String>,
    pub chosen_model: Option<String>,
    pub effort: Option<String>,
    pub mode: Option<String>,
    pub skill: Option<String>,
    pub worktree: Option<String>,
    /// For a fork, the id of the chat that began its workspace.
    pub workspace: Option<String>,
    pub forked_from: Option<String>,
    /// Also true for the sub-agents of a private chat.
    pub private: bool,
    /// Shares that are older than this revision show it: 0 for none, `OPEN_TO_ALL` for any.
    pub open_since: i64,
    /// JSON, for a chat with sub-agents: who has it, and its variables.
    pub control: Option<String>,
    /// For a guest's chat and its Calls, the agent in whose widget it began.
    pub guest_of: Option<String>,
    /// Its threads, with those whose entries a fork inherited, are of more than one agent.
    pub has_several_agents: bool,
});

table!(thread = "threads" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub id: String,
    pub chat: i64,
    pub node: String,
    pub session: Option<String>,
    pub state_folder: Option<String>,
    /// A thread's id. That thread may not have been read yet.
    pub parent: Option<String>,
    pub parent_call: Option<String>,
    pub born: i64,
    pub cursor: Option<Vec<u8>>,
    pub agent: String,
    /// Its place among the chat's threads.
    pub leg: i64,
    pub inherited_lines: i64,
    /// MessagePack, until the node has started the thread.
    pub past: Option<Vec<u8>>,
    /// As the runtime last said, until the transcript tells of a later call.
    pub context_used: Option<i64>,
    pub context_size: Option<i64>,
    /// JSON, for a sub-agent's thread.
    pub part: Option<String>,
    /// JSON: where each of its earlier legs ended, for one that had the chat more than once.
    pub stretches: Option<String>,
    /// The folder that the chat had when it was passed on from this thread's machine, or to another folder on it.
    pub folder: Option<String>,
});

table!(turn = "turns" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub id: String,
    pub chat: i64,
    pub sender: i64,
    /// Bytes, because PostgreSQL's text cannot hold NUL. Emptied when the turn is over.
    pub prompt: Vec<u8>,
    pub state: String,
    /// MessagePack: what the chat shows in place of the prompt.
    pub card: Option<Vec<u8>>,
});

table!(entry = "entries" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub chat: i64,
    /// For an entry that a fork inherited, a thread of the original chat.
    pub thread: i64,
    pub id: i64,
    pub position: i64,
    pub tie: i64,
    pub layer: String,
    pub revision: i64,
    /// Null for a removed entry, whose row tells readers and the search index that it has gone.
    pub body: Option<Vec<u8>>,
});

table!(raw_block = "raw_blocks" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub thread: i64,
    pub first_line: i64,
    pub zstd: Vec<u8>,
});

table!(blob = "blobs" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub chat: i64,
    pub id: i64,
    pub media_type: String,
    pub zstd: Vec<u8>,
});

table!(call = "calls" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub owner: i64,
    pub key: i64,
    pub chat: i64,
    pub thread: i64,
    /// When that thread was born. An older thread with the same call takes it over.
    pub born: i64,
    pub model: String,
    pub time: i64,
    pub input: i64,
    pub output: i64,
    pub cache_read: i64,
    pub cache_write: i64,
    pub cache_write_1h: i64,
    pub duration: Option<i64>,
    /// Billionths of a dollar, so that sums are exact. Null where no price is known.
    pub cost: Option<i64>,
});

table!(spending = "spending" {
    #[sea_orm(primary_key)]
    pub no: i64,
    /// The quarter of an hour whose calls are summed here, or `ALL_TIME`.
    pub slot: i64,
    pub chat: i64,
    pub thread: i64,
    pub model: String,
    pub input: i64,
    pub output: i64,
    pub cache_read: i64,
    pub cache_write: i64,
    pub cost: i64,
    pub priced_calls: i64,
    pub cache_write_1h: i64,
    pub unpriced_tokens: i64,
    /// The output of the calls whose duration is known.
    pub timed_output: i64,
    pub duration: i64,
});

table!(price = "prices" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub model: String,
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
});

table!(upload = "uploads" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub owner: i64,
    pub name: String,
    pub created_at: i64,
    pub bytes: Vec<u8>,
});

table!(share = "shares" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub agent: String,
    /// Null is everyone.
    pub user_no: Option<i64>,
    pub level: String,
    /// The revision at which it was made.
    pub since: i64,
});

table!(cutoff = "cutoffs" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub chat: i64,
    /// The agent whose share the chat's owner has lost.
    pub agent: String,
    pub time: i64,
    /// The chat's `updated_at` at that time.
    pub changed_at: i64,
    /// The newest row of `entries` at that time.
    pub last_row: i64,
    /// The row of the prompt whose turn was running.
    pub prompt_row: Option<i64>,
    /// With `tie`, where that prompt stood. It may move when its turn ends. Past every entry if no turn was running.
    pub position: i64,
    pub tie: i64,
    /// That turn was the owner's.
    pub in_own_turn: bool,
});

table!(setting = "settings" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub name: String,
    pub value: String,
});

table!(graph = "graphs" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub agent: String,
    /// 0 is the draft.
    pub version: i64,
    /// A chat keeps the last version that was published before it began.
    pub revision: i64,
    pub time: i64,
    /// JSON.
    pub body: String,
});

table!(widget = "widgets" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub agent: String,
    /// JSON.
    pub body: String,
});

table!(device = "devices" {
    /// Of its Web Push subscription.
    #[sea_orm(primary_key, auto_increment = false)]
    pub endpoint: String,
    /// The hash of the sign-in or token that it ends with.
    pub credential: String,
    pub p256dh: String,
    pub auth: String,
    pub language: String,
});
