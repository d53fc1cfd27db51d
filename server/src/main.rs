//! The `multiagent` binary.

#![recursion_limit = "256"]

mod api;
mod backup;
mod cli;
mod commands;
mod data_folder;
mod databases;
mod health;
mod link;
mod push;
mod web;

use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

/// Indexing allocates on one thread and frees on another, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default freed memory is kept for a second, which adds half to an import's peak.
#[expect(unsafe_code, reason = "the allocator has no safe way to set an option")]
fn return_freed_memory_at_once() {
    // The crate has no name for it. In `mimalloc.h` it stands before this one.
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = libmimalloc_sys::mi_option_use_numa_nodes - 1;
    // SAFETY: it stores an integer, and no other thread has started.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, 0) };
}

fn main() -> ExitCode {
    return_freed_memory_at_once();
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    if arguments.first().is_some_and(|first| first == "app-server")
        && let Some(failure) = node::run_as_codex(&arguments)
    {
        return failure;
    }
    match arguments.split_first().and_then(|(first, rest)| Some((first.to_str()?, rest))) {
        Some((node::SUPERVISE_ARGUMENT, rest)) => return node::supervise(rest),
        Some((node::INSIDE_ARGUMENT, rest)) => return node::run_inside(rest),
        Some((node::WORKSPACE_ARGUMENT, rest)) => return node::serve_workspace_info(rest),
        Some((node::CREW_ARGUMENT, _)) => return node::relay_crew(),
        Some((node::AGENT_ARGUMENT, _)) => return node::run_builtin_agent(),
        _ => {}
    }
    #[expect(deprecated, reason = "the database driver brings this provider, and the other is a long C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let cli = cli::Cli::parse();
    start_log(&cli);
    let result = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let result = runtime.block_on(commands::run(cli));
        // All that matters is in a committed transaction, so nothing is waited for.
        runtime.shutdown_background();
        result
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("multiagent: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn start_log(cli: &cli::Cli) {
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).with_ansi(false);
    let log = match cli.log_format {
        cli::LogFormat::Text => log.boxed(),
        cli::LogFormat::Json => log.json().flatten_event(true).boxed(),
    };
    // Libraries would log the text of chats. genai also warns of every stream chunk that has no text.
    let others = Targets::new()
        .with_default(cli.log_level.min(tracing::Level::WARN))
        .with_target("genai", tracing::Level::ERROR);
    let levels = others.with_targets(["multiagent", "hub", "node"].map(|own| (own, cli.log_level)));
    tracing_subscriber::registry().with(log).with(levels).init();
}
