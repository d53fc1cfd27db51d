//! The node's tables.

use migrations::table;

table!(identity = "identity" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
});

table!(agent = "agents" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub id: String,
    pub slug: String,
    /// JSON.
    pub settings: String,
    /// The state folder that the agent was found by. Null for one that a person made.
    pub discovered_in: Option<String>,
    /// JSON.
    pub state: String,
});

table!(rule = "rules" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub agent: String,
    /// JSON.
    pub scope: String,
});

table!(thread = "threads" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub agent: String,
    pub folder: Option<String>,
    pub session: Option<String>,
    pub state_folder: Option<String>,
    /// Until the agent has answered once, its session holds nothing and may be replaced.
    pub answered: bool,
    /// JSON.
    pub state: String,
});

table!(claim = "claims" {
    #[sea_orm(primary_key)]
    pub no: i64,
    /// The id that the transcript would have had if nobody had claimed it.
    pub source: String,
    pub thread: String,
});

table!(turn = "turns" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub id: String,
    pub thread: String,
    pub text: String,
    pub state: String,
    pub stop_asked: bool,
    /// How long the transcript was when the turn began.
    pub first_line: i64,
    pub unattended: bool,
    /// JSON, for a turn that failed.
    pub ending: Option<String>,
    /// JSON.
    pub terms: String,
});

table!(journal = "journal" {
    #[sea_orm(primary_key)]
    pub seq: i64,
    pub thread: String,
    pub turn: String,
    /// What the row is about. A newer row about the same thing replaces it, under a new `seq`.
    pub subject: String,
    pub item: Vec<u8>,
});

table!(attachment = "attachments" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub turn: String,
    pub name: String,
    pub bytes: Vec<u8>,
});

table!(desk = "desks" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub agent: String,
    /// JSON.
    pub state: String,
});

table!(spending = "spending" {
    #[sea_orm(primary_key, auto_increment = false)]
    pub key: String,
    pub agent: String,
    /// The first of the threads that followed one another.
    pub chat: String,
    pub unattended: bool,
    pub time: i64,
    pub tokens: i64,
    /// Billionths of a dollar. Null where no price is known.
    pub cost: Option<i64>,
    /// MessagePack, to be priced again.
    pub call: Vec<u8>,
});

table!(record = "records" {
    #[sea_orm(primary_key)]
    pub no: i64,
    pub id: String,
    pub kind: String,
    /// The agent of a task or a bot, or the task of a run.
    pub parent: String,
    /// JSON.
    pub state: String,
});
