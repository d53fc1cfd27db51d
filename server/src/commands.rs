//! What each command does.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use hub::{Hub, OWNER};
use indicatif::{ProgressBar, ProgressStyle};
use model::{error::AppError, urls::Urls};
use node::Node;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::mpsc,
};

use crate::{
    cli::{Cli, Command, Serve, TokenCommand, UserCommand},
    data_folder::DataFolder,
    web::{self, Site},
};

pub async fn run(cli: Cli) -> Result<()> {
    let (folder, command) = (DataFolder::open(cli.data_dir)?, cli.command.unwrap_or(Command::Serve));
    let _lock = matches!(command, Command::Serve | Command::Index).then(|| folder.lock()).transpose()?;
    let hub = Hub::open(hub::Config { folder: folder.0.clone(), database_url: cli.database_url })
        .await
        .map_err(AppError::from)?;
    match command {
        Command::Serve => serve(hub, &folder, cli.serve).await?,
        Command::Index => index(hub, &folder, &cli.serve).await?,
        Command::Token(TokenCommand::Create(whose)) => {
            println!("{}", hub.operator_token(&whose.user).await.map_err(AppError::from)?)
        }
        Command::User(UserCommand::Add { name, admin, .. }) => {
            let line = std::io::stdin().lines().next().context("no password was given on standard input")??;
            hub.add_user(&name, admin, line.trim_start_matches('\u{feff}')).await.map_err(AppError::from)?;
        }
        Command::LoginLink(whose) => {
            let given = Site::new(cli.serve.listen, cli.serve.public_url.as_ref());
            let origin = folder.last_address().filter(|_| cli.serve.public_url.is_none()).unwrap_or(given.origin);
            println!("{}", login_link(&hub, &origin, &whose.user).await?);
        }
    }
    Ok(())
}

async fn login_link(hub: &Hub, origin: &str, user: &str) -> Result<String, AppError> {
    Ok(format!("{origin}{}", Urls::default().login_link(&hub.operator_link(user).await?)))
}

async fn serve(hub: Arc<Hub>, folder: &DataFolder, options: Serve) -> Result<()> {
    let listener = TcpListener::bind(options.listen).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {}; choose another address with --listen", options.listen))?;
    let site = Site::new(listener.local_addr()?, options.public_url.as_ref());
    folder.remember_address(&site.origin)?;
    hub.start(!options.no_local_node).await.map_err(AppError::from)?;
    if !options.no_local_node {
        let node = open_node(folder, &options).await?;
        node.resume_turns().await?;
        let linked = hub.clone();
        tokio::spawn(async move {
            loop {
                link(&linked, &node).await;
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
        });
        hub.local_node_online().await;
    }
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    println!("MultiAgent is running at {}", site.origin);
    if !hub.has_password(OWNER).await.map_err(AppError::from)? {
        println!("Sign in with this one-time link:\n\n  {}\n", login_link(&hub, &site.origin, OWNER).await?);
    }
    tokio::select! {
        result = web::serve(listener, hub, site) => result,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}

async fn index(hub: Arc<Hub>, folder: &DataFolder, options: &Serve) -> Result<()> {
    hub.start(true).await.map_err(AppError::from)?;
    let node = open_node(folder, options).await?;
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
        () = link(&hub, &node) => bail!("indexing stopped; what was read so far is kept"),
    };
    bar.finish_and_clear();
    println!("Transcripts found: {}. Files not read: {}.", status.total, status.unread.len());
    for file in status.unread {
        println!("  {}: {}", file.path, file.error.as_deref().unwrap_or("unknown format"));
    }
    Ok(())
}

async fn open_node(folder: &DataFolder, options: &Serve) -> Result<Arc<Node>> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let max_processes = options.max_processes.into();
    Node::open(node::Config { folder: folder.0.join("node"), env: node::Env(variables.collect()), max_processes }).await
}

/// Joins the embedded node to the hub by the same serialised frames that a remote node would send.
async fn link(hub: &Arc<Hub>, node: &Arc<Node>) {
    let ((to_hub, from_node), (to_node, from_hub)) = (mpsc::channel(16), mpsc::channel(16));
    let (hub, node) = (hub.clone(), node.clone());
    let hub_end = tokio::spawn(async move { hub.serve_local_node(to_node, from_node).await });
    if let Err(error) = node.serve(to_hub, from_hub).await {
        tracing::error!("the node's link broke: {error:#}");
    }
    // The hub's end logs its own failure.
    let _ = hub_end.await;
}
