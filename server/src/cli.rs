//! The command line. Each option also has a `MULTIAGENT_…` variable.

use std::{net::SocketAddr, path::PathBuf};

use clap::{Args, Parser, Subcommand, builder::BoolishValueParser};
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
    #[command(flatten)]
    pub serve: Serve,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the hub and this machine's node (also what a bare `multiagent` does)
    Serve,
    /// Index this machine's histories, search included, and exit
    Index,
    /// Manage API tokens
    #[command(subcommand)]
    Token(TokenCommand),
    /// Manage accounts
    #[command(subcommand)]
    User(UserCommand),
    /// Print a link that signs in once
    LoginLink(Whose),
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
        /// Let it set prices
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
    if url.path() == "/" { Ok(url) } else { Err("MultiAgent cannot be served under a sub-path") }
}
