//! The command line. Each option also has a `MULTIAGENT_…` variable.

use std::{net::SocketAddr, path::PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum, builder::BoolishValueParser};
use url::Url;

/// Every AI agent's chats in one list, and a live conversation in any of them.
#[derive(Parser)]
#[command(name = "multiagent", version)]
pub struct Cli {
    /// Where MultiAgent keeps its data [default: the platform's data folder]
    #[arg(long, global = true, env = "MULTIAGENT_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The hub's database, such as postgres://user@host/name [default: SQLite in the data folder]
    #[arg(long, global = true, env = "MULTIAGENT_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    pub database_url: Option<String>,
    /// The least important messages that are logged: error, warn, info or debug
    #[arg(long, global = true, env = "MULTIAGENT_LOG_LEVEL", default_value = "warn", value_name = "LEVEL")]
    pub log_level: tracing::Level,

    /// How messages are written to standard error
    #[arg(
        long,
        global = true,
        env = "MULTIAGENT_LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT",
        ignore_case = true
    )]
    pub log_format: LogFormat,

    #[command(flatten)]
    pub serve: Serve,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    /// One object a line
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the hub and this machine's node (also what a bare `multiagent` does)
    Serve,
    /// Index this machine's histories, search included, and exit
    Index,
    /// Run a node alone, for a hub on another machine
    Node(Dial),
    /// Check this machine: databases, agents, adapters, logins, transcripts, disk and sandbox
    Doctor,
    /// Write all that is in the data folder and the database to one file, also while running
    Backup { file: PathBuf },
    /// Fill an empty data folder and database from a backup
    Restore { file: PathBuf },
    /// Go on without a database that is lost or damaged; what is left of it is kept
    Recover,
    /// Manage API tokens
    #[command(subcommand)]
    Token(TokenCommand),
    /// Manage accounts
    #[command(subcommand)]
    User(UserCommand),
    /// Print a link that signs in once
    LoginLink(Whose),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

/// These are global, so that they work both before and after `serve`.
#[derive(Args)]
#[command(next_help_heading = "Serving")]
pub struct Serve {
    /// The address to listen on
    #[arg(long, global = true, env = "MULTIAGENT_LISTEN", default_value = "127.0.0.1:7777", value_name = "IP:PORT", value_parser = listen_address)]
    pub listen: SocketAddr,
    /// The address that people open, if it is not the one listened on
    #[arg(long, global = true, env = "MULTIAGENT_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    pub public_url: Option<Url>,
    /// Run the hub without reading or running this machine's agents
    #[arg(long, global = true, env = "MULTIAGENT_NO_LOCAL_NODE", value_parser = BoolishValueParser::new())]
    pub no_local_node: bool,
    /// Agent processes that may run at once; further prompts wait
    #[arg(long, global = true, env = "MULTIAGENT_MAX_PROCESSES", default_value = "8", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub max_processes: u16,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, global = true, env = "MULTIAGENT_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, global = true, env = "MULTIAGENT_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// Further paths that sandboxed agents may write, with `:` between them
    #[arg(long, global = true, env = "MULTIAGENT_SANDBOX_WRITABLE", value_name = "PATHS", value_delimiter = ':')]
    pub sandbox_writable: Vec<PathBuf>,
    /// Offer sign-in through this OpenID Connect provider
    #[arg(long, global = true, env = "MULTIAGENT_OIDC_ISSUER", value_name = "URL")]
    pub oidc_issuer: Option<String>,
    #[arg(long, global = true, env = "MULTIAGENT_OIDC_CLIENT_ID", value_name = "ID")]
    pub oidc_client_id: Option<String>,
    /// Give it as the variable: other users of the machine can read arguments
    #[arg(long, global = true, env = "MULTIAGENT_OIDC_CLIENT_SECRET", value_name = "SECRET", hide_env_values = true)]
    pub oidc_client_secret: Option<String>,
    /// Make an account for anyone whom the provider knows, without an invitation
    #[arg(long, global = true, env = "MULTIAGENT_OIDC_SIGN_UP", value_parser = BoolishValueParser::new())]
    pub oidc_sign_up: bool,

    /// Send dictation to this OpenAI-compatible API, such as https://api.openai.com/v1
    #[arg(long, global = true, env = "MULTIAGENT_TRANSCRIPTION_URL", value_name = "URL", value_parser = public_url)]
    pub transcription_url: Option<Url>,

    #[arg(
        long,
        global = true,
        env = "MULTIAGENT_TRANSCRIPTION_MODEL",
        default_value = "whisper-1",
        value_name = "NAME"
    )]
    pub transcription_model: String,

    /// Give it as the variable: other users of the machine can read arguments
    #[arg(long, global = true, env = "MULTIAGENT_TRANSCRIPTION_KEY", value_name = "KEY", hide_env_values = true)]
    pub transcription_key: Option<String>,
}

#[derive(Args)]
pub struct Dial {
    /// The hub's address
    #[arg(long, env = "MULTIAGENT_HUB", value_name = "URL", value_parser = public_url)]
    pub hub: Url,
    /// The key from "Add machine", which is needed once
    #[arg(long, env = "MULTIAGENT_JOIN", value_name = "KEY", hide_env_values = true)]
    pub join: Option<String>,
    /// Send the key and the chats unencrypted to another machine, as within a VPN
    #[arg(long, env = "MULTIAGENT_ALLOW_PLAIN_HTTP", value_parser = BoolishValueParser::new())]
    pub allow_plain_http: bool,
    /// Join, and then run as a user service that keeps the present PATH, proxies and certificates
    #[arg(long, env = "MULTIAGENT_INSTALL_SERVICE", value_parser = BoolishValueParser::new())]
    pub install_service: bool,
}

#[derive(Args)]
pub struct Whose {
    /// The account
    #[arg(long, env = "MULTIAGENT_USER", default_value = hub::OWNER, value_name = "NAME")]
    pub user: String,
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Print a new API token
    Create(Whose),
}

#[derive(Subcommand)]
pub enum UserCommand {
    /// Add an account
    Add {
        name: String,
        /// Let it manage accounts, machines and prices
        #[arg(long, env = "MULTIAGENT_ADMIN", value_parser = BoolishValueParser::new())]
        admin: bool,
        /// Read the password from the first line of standard input
        #[arg(long, env = "MULTIAGENT_PASSWORD_STDIN", required = true, value_parser = BoolishValueParser::new())]
        password_stdin: bool,
    },
}

fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replace("localhost:", "127.0.0.1:").parse().map_err(|_| "give an address and a port, such as 127.0.0.1:7777")
}

fn public_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("give an address that starts with http:// or https://")?;
    let is_plain = url.path().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte));
    if is_plain { Ok(url) } else { Err("its path may have only Latin letters, digits, and - _ . ~") }
}
