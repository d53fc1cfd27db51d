//! `multiagent doctor`: what on this machine would keep an agent from working, or its chats from being read.

use std::{cmp::Reverse, path::Path};

use anyhow::Result;
use history::{Reading, Source};
use model::{
    agent::{Readiness, Runtime},
    error::AppError,
    ids::ThreadId,
};

use crate::{
    Config, Node,
    agents::Profile,
    library::Root,
    private::PRIVATE,
    runtimes::quirks,
    sandbox::{can_nest, needs, prove_sandbox},
};

/// An agent's new records show in its newest transcripts.
const TRANSCRIPTS_READ: usize = 50;
const LITTLE_MB: u64 = 1000;
const TOO_LITTLE_MB: u64 = 50;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Fine,
    /// It holds up one agent, or may be no fault at all.
    Doubt,
    Fault,
}

type Finding = (Verdict, String);

/// It starts no agent, and is safe beside a running hub or node.
pub async fn examine(config: Config) -> Result<Vec<Finding>> {
    let sandbox = match prove_sandbox(&config).await {
        Ok(trials) => trials
            .into_iter()
            .map(|(claim, holds)| (if holds { Verdict::Fine } else { Verdict::Fault }, format!("Sandbox: {claim}")))
            .collect(),
        Err(error) => vec![(Verdict::Fault, format!("Sandbox: {error:#}"))],
    };
    let node = Node::open(config).await?;
    let mut findings = Vec::new();
    for profile in node.agents.all() {
        let about = [Some(node.can_start(&profile).await), node.has_login(&profile), node.in_sandbox(&profile).await]
            .into_iter()
            .flatten();
        findings.extend(about.map(|(verdict, text)| (verdict, format!("{}: {text}", profile.settings.name))));
    }
    if findings.is_empty() {
        findings.push((
            Verdict::Doubt,
            "Agents: none was found on PATH or by its history; the built-in one needs no program".into(),
        ));
    }
    for root in node.roots().iter().filter(|root| !root.folder.starts_with(node.folder.join(PRIVATE))) {
        findings.extend(transcripts(root));
    }
    findings.push(disk(&node.folder)?);
    findings.extend(sandbox);
    Ok(findings)
}

impl Node {
    async fn can_start(&self, profile: &Profile) -> Finding {
        let trouble = match self.adapters.command(&profile.settings, &self.env_of(profile), &self.guard).await {
            Ok(_) if let Err(error) = self.folder_for(profile, None) => error.to_string(),
            Ok(_) if profile.settings.provider.is_some() => return (Verdict::Fine, "is built in".into()),
            Ok(command) => return (Verdict::Fine, format!("starts with {}", command[0])),
            Err(Readiness::AdapterMissing { package, .. }) => {
                format!("its adapter {package} is missing; press Install on the Agents page")
            }
            Err(Readiness::NodeJsMissing { version, run }) => format!("needs Node.js {version} or newer; run `{run}`"),
            Err(Readiness::CommandMissing { program }) => format!("`{program}` is not on PATH"),
            Err(Readiness::NoSandbox { reason }) => AppError::NoSandbox(reason).to_string(),
            Err(Readiness::Ready | Readiness::Installing { .. } | Readiness::Offline) => "cannot start yet".into(),
        };
        (Verdict::Doubt, trouble)
    }

    /// What a second account, which brings the sandbox, would stop.
    async fn in_sandbox(&self, profile: &Profile) -> Option<Finding> {
        if let Some(trouble) = self.keyring_login(profile) {
            return Some((Verdict::Doubt, format!("with a second account it would not be signed in: {trouble}")));
        }
        let nests = profile.settings.runtime == Runtime::Codex && self.guard.fault().is_none();
        let trouble = "with a second account it could run no command, since bubblewrap cannot start within bubblewrap \
                       here: see docs/sandbox.md";
        (nests && !can_nest(&self.guard, &self.env).await).then(|| (Verdict::Doubt, trouble.to_owned()))
    }

    /// Only that one is there. Whether it is still good, the provider alone knows.
    fn has_login(&self, profile: &Profile) -> Option<Finding> {
        let quirks = quirks(profile.settings.runtime);
        let env = self.env_of(profile);
        let state = self.state_folder_of(profile, None)?;
        let needs = needs(profile.settings.runtime);
        let adapter = quirks.adapter()?;
        let login_file = needs.login_file.or(needs.plain_files.first().copied()).map(|name| state.join(name));
        // The sandbox leaves an empty object where it found no file.
        let filled = login_file.filter(|file| file.metadata().is_ok_and(|file| file.len() > 3));
        let file = filled.map(|file| file.display().to_string());
        Some(
            match file.or(quirks
                .key_variables()
                .iter()
                .find(|name| env.get(name).is_some())
                .map(|name| (*name).to_owned()))
            {
                Some(place) => (Verdict::Fine, format!("has a login in {place}")),
                None => (
                    Verdict::Doubt,
                    format!("no login was found; unless a keyring or its settings hold one, run `{}`", adapter.login),
                ),
            },
        )
    }
}

fn transcripts(root: &Root) -> Vec<Finding> {
    let mut listing = history::list(root.runtime, &root.folder, &|name| root.env.get(name));
    let unread = listing
        .unread
        .into_iter()
        .map(|file| format!("{}: {}", file.path, file.error.as_deref().unwrap_or("its format is unknown")));
    listing.sources.sort_by_key(|source| Reverse(source.modified()));
    let skipping = listing.sources.iter().take(TRANSCRIPTS_READ).filter_map(|source| match skipped_records(source) {
        Ok(0) => None,
        Ok(count) => Some(format!(
            "{}: corrupt or unknown records: {count}; they are kept, but not shown",
            source.main_path().display()
        )),
        Err(error) => Some(format!("{}: {error}", source.main_path().display())),
    });
    let doubts: Vec<_> = unread.chain(skipping).map(|text| (Verdict::Doubt, format!("Transcripts: {text}"))).collect();
    let (found, folder) = (listing.sources.len(), root.folder.display());
    let fine = format!(
        "Transcripts: {found} in {folder}; every record of the newest {} is known",
        found.min(TRANSCRIPTS_READ)
    );
    if doubts.is_empty() && found > 0 { vec![(Verdict::Fine, fine)] } else { doubts }
}

fn skipped_records(source: &Source) -> Result<u32, history::Error> {
    let (mut reading, mut skipped) = (Reading::open(source.clone(), ThreadId::derive(&[]), None)?, 0);
    while !reading.is_done() {
        skipped = reading.next_batch(None)?.0.facts.skipped_records;
    }
    Ok(skipped)
}

fn disk(folder: &Path) -> Result<Finding> {
    let disk = nix::sys::statvfs::statvfs(folder)?;
    // Their types differ between systems.
    let free = (u128::from(disk.blocks_available()) * u128::from(disk.fragment_size()) / 1_000_000) as u64;
    let verdict = match free {
        ..TOO_LITTLE_MB => Verdict::Fault,
        TOO_LITTLE_MB..LITTLE_MB => Verdict::Doubt,
        _ => Verdict::Fine,
    };
    Ok((verdict, format!("Disk: {free} MB are free for the data folder")))
}
