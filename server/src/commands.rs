//! What each command does.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use clap::CommandFactory;
use hub::{Hub, OWNER};
use indicatif::{ProgressBar, ProgressStyle};
use migrations::Schema;
use model::{error::AppError, urls::Urls};
use node::{Node, Verdict};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use crate::{
    backup,
    cli::{Cli, Command, Serve, TokenCommand, UserCommand},
    data_folder::DataFolder,
    databases::Databases,
    health::DatabaseLock,
    link,
    web::{self, Site},
};

const SECOND_ACCOUNT: &str = "With a second account, this machine's agents run in a sandbox, which keeps them from \
    other people's private chats: they can write only their project, their own state and the usual caches, and turns that run \
    now are stopped. It needs bubblewrap; `multiagent doctor` checks that. Instead, you may run the node as another user of \
    the machine, or turn private chats off in Settings.";

pub async fn run(cli: Cli) -> Result<()> {
    if let Some(Command::Completions { shell }) = cli.command {
        clap_complete::generate(shell, &mut Cli::command(), "multiagent", &mut std::io::stdout());
        return Ok(());
    }
    let folder = DataFolder::open(cli.data_dir)?;
    let command = cli.command.unwrap_or(Command::Serve);
    let holds_database =
        matches!(command, Command::Serve | Command::Index | Command::Restore { .. } | Command::Recover);
    if holds_database || matches!(command, Command::Node(_)) {
        // Until the process has gone, and its other files and locks with it.
        std::mem::forget(folder.lock()?);
    }
    let lock = DatabaseLock::take(cli.database_url.as_deref().filter(|_| holds_database)).await?;
    let databases = Databases { folder: &folder, hub_url: cli.database_url.as_deref() };
    let node = node_config(&folder, &cli.serve, cli.database_url.as_deref());
    let config = hub::Config { folder: folder.0.clone(), database_url: cli.database_url.clone() };
    if let Some(url) = &cli.serve.public_url {
        Urls::set_base(url.path());
    }
    let open_hub = async || anyhow::Ok(Hub::open(config.clone()).await.map_err(AppError::from)?);
    let running = OnceLock::new();
    match command {
        Command::Completions { .. } => {}
        Command::Serve => {
            databases
                .prepare(if cli.serve.no_local_node { &[Schema::Hub] } else { &[Schema::Hub, Schema::Node] })
                .await?;
            let serving = serve(open_hub().await?, &folder, cli.serve, node, &running, lock.clone());
            while_locked(&lock, until_signal(&running, serving)).await?
        }
        Command::Index => {
            databases.prepare(&[Schema::Hub, Schema::Node]).await?;
            while_locked(&lock, index(open_hub().await?, node)).await?
        }
        Command::Node(dial) => {
            databases.prepare(&[Schema::Node]).await?;
            until_signal(&running, link::run_node(dial, &folder, &cli.serve, node, &running)).await?
        }
        Command::Doctor => doctor(databases, node).await?,
        Command::Backup { file } => backup::back_up(databases, &file).await?,
        Command::Restore { file } => backup::restore(databases, &config, &file).await?,
        Command::Recover => databases.recover(&config).await?,
        Command::Token(TokenCommand::Create(whose)) => {
            let creating = async { Ok(open_hub().await?.operator_token(&whose.user).await.map_err(AppError::from)?) };
            println!("{}", databases.use_as_it_is(Schema::Hub, creating).await?)
        }
        Command::User(UserCommand::Add { name, admin, .. }) => {
            let line = std::io::stdin().lines().next().context("no password was given on standard input")??;
            let adding = async { add_user(&*open_hub().await?, &name, admin, &line).await };
            databases.use_as_it_is(Schema::Hub, adding).await?
        }
        Command::LoginLink(whose) => {
            let last = folder.last_address().filter(|_| cli.serve.public_url.is_none());
            let origin = last.unwrap_or(Site::new(cli.serve.listen, &cli.serve).origin);
            let linking = async { Ok(login_link(&*open_hub().await?, &origin, &whose.user).await?) };
            println!("{}", databases.use_as_it_is(Schema::Hub, linking).await?);
        }
    }
    Ok(())
}

/// Two hubs on one database would deliver each prompt twice, so the work ends at once if the lock is lost.
async fn while_locked(lock: &DatabaseLock, work: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::select! {
        result = work => result,
        lost = lock.watch() => Err(lost),
    }
}

async fn add_user(hub: &Hub, name: &str, admin: bool, password: &str) -> Result<()> {
    let team = hub.team().await.map_err(AppError::from)?;
    if team.private_chats && !team.has_others {
        eprintln!("{SECOND_ACCOUNT}");
    }
    hub.add_user(name, admin, password.trim_start_matches('\u{feff}')).await.map_err(AppError::from)?;
    Ok(())
}

async fn login_link(hub: &Hub, origin: &str, user: &str) -> Result<String, AppError> {
    Ok(format!("{origin}{}", Urls.login_link(&hub.operator_link(user).await?)))
}

async fn serve(
    hub: Arc<Hub>,
    folder: &DataFolder,
    options: Serve,
    node: node::Config,
    running: &OnceLock<Arc<Node>>,
    lock: DatabaseLock,
) -> Result<()> {
    let (tls, oidc) = (web::Tls::of(&options)?, web::Oidc::of(&options)?);
    let listener = TcpListener::bind(options.listen).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {}; choose another address with --listen", options.listen))?;
    let site = Site::new(listener.local_addr()?, &options);
    let address = format!("{}{}", site.origin, Urls.base());
    folder.remember_address(&address)?;
    hub.set_origin(&site.origin);
    hub.start(!options.no_local_node).await.map_err(AppError::from)?;
    if !options.no_local_node {
        let node = Node::open(node).await?;
        running.get_or_init(|| node.clone()).resume_turns().await?;
        let linked = hub.clone();
        tokio::spawn(async move {
            loop {
                link::embedded(&linked, &node).await;
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
        });
        hub.local_node_online().await;
    }
    println!("MultiAgent is running at {address}");
    // Other people's agents may be able to read what is printed here.
    if !hub.has_password(OWNER).await.map_err(AppError::from)? && !hub.team().await.map_err(AppError::from)?.has_others
    {
        println!("Sign in with this one-time link:\n\n  {}\n", login_link(&hub, &site.origin, OWNER).await?);
    }
    tracing::info!(address, version = env!("CARGO_PKG_VERSION"), "the hub is running");
    web::serve(listener, tls, oidc, crate::api::Transcriber::of(&options), hub, site, lock).await
}

/// The work goes on while the node ends its turns, so that the hub learns how they ended. A second signal does not wait.
async fn until_signal(running: &OnceLock<Arc<Node>>, work: impl Future<Output = Result<()>>) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut signalled = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let stopping = async {
        signalled().await;
        tracing::info!("shutting down");
        if let Some(node) = running.get() {
            tokio::select! { () = node.shut_down() => {}, () = signalled() => {} }
        }
    };
    tokio::select! {
        result = work => result,
        () = stopping => Ok(()),
    }
}

async fn doctor(databases: Databases<'_>, node: node::Config) -> Result<()> {
    let mut findings = Vec::new();
    for schema in [Schema::Hub, Schema::Node] {
        findings.extend(databases.verdict(schema).await);
    }
    // The other checks write to the node's database, and would make a new one in place of a lost one.
    if findings.iter().all(|(verdict, _)| *verdict != Verdict::Fault) {
        findings.extend(databases.use_as_it_is(Schema::Node, node::examine(node)).await?);
    }
    for (verdict, text) in &findings {
        let mark = match verdict {
            Verdict::Fine => "ok     ",
            Verdict::Doubt => "warning",
            Verdict::Fault => "FAILED ",
        };
        println!("{mark} {text}");
    }
    match findings.into_iter().find(|(verdict, _)| *verdict == Verdict::Fault) {
        Some((_, first)) => bail!("a check failed: {first}"),
        None => Ok(()),
    }
}

async fn index(hub: Arc<Hub>, node: node::Config) -> Result<()> {
    hub.start(true).await.map_err(AppError::from)?;
    let node = Node::open(node).await?;
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("Indexing {wide_bar} {pos}/{len}")?);
    let indexed = async {
        loop {
            let status = hub.operator_status();
            if !status.indexing {
                return status;
            }
            bar.set_length(status.total);
            bar.set_position(status.read);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let status = tokio::select! {
        status = indexed => status,
        () = link::embedded(&hub, &node) => bail!("indexing stopped; what was read so far is kept"),
    };
    bar.finish_and_clear();
    println!("Transcripts found: {}. Files not read: {}.", status.total, status.unread.len());
    for file in status.unread {
        println!("  {}: {}", file.path, file.error.as_deref().unwrap_or("unknown format"));
    }
    Ok(())
}

fn node_config(folder: &DataFolder, options: &Serve, database_url: Option<&str>) -> node::Config {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    // A database that is reached by a socket or a file may trust whoever can open that.
    let database = database_url.and_then(|url| url::Url::parse(url).ok()).into_iter().flat_map(|url| {
        let socket = url.query_pairs().find(|(name, _)| name == "host").map(|(_, folder)| folder.into_owned());
        let file = ["", "-wal"].map(|end| (url.scheme() == "sqlite").then(|| format!("{}{end}", url.path())));
        file.into_iter().chain([socket]).flatten().filter(|path| path.starts_with('/')).map(Into::into)
    });
    let mut env = node::Env(variables.collect());
    let mut password_file = None;
    if database_url.is_some_and(|url| url.starts_with("postgres")) {
        env.0.remove("PGPASSWORD");
        password_file =
            env.0.remove("PGPASSFILE").map(Into::into).or(dirs::home_dir().map(|home| home.join(".pgpass")));
    }
    let absolute = |path: &std::path::PathBuf| std::path::absolute(path).ok();
    node::Config {
        folder: folder.0.join("node"),
        env,
        max_processes: options.max_processes.into(),
        hidden: [folder.0.clone()]
            .into_iter()
            .chain(options.tls_key.as_ref().and_then(absolute))
            .chain(database)
            .chain(password_file)
            .collect(),
        writable: options.sandbox_writable.iter().filter_map(absolute).collect(),
    }
}
