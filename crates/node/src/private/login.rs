//! Lends the owner's login. A subscription's refresh token works once, so the chat gets only the access token.
//! When that runs out, the runtime's own program renews it on the owner's side, and the chat gets the new one.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::Weak,
    time::Duration,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use history::json::Loose;
use model::{Millis, agent::Runtime};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::{
    home::Home,
    settings::{Format, Settings},
};
use crate::{acp::Session, now, process, runtimes::Launch};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Claude Code and Codex renew a token that has five minutes left, and no sooner.
const RENEWED_WITHIN: Millis = 5 * 60_000;
/// How long a renewal may still take once the program has started.
const RENEWAL_LIMIT: Duration = Duration::from_secs(10);
const OPENCODE_RUN_LIMIT: Duration = Duration::from_secs(60);

/// Two renewals at once would spend one refresh token twice.
static RENEWING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

pub struct Loan {
    /// The owner's file.
    pub source: PathBuf,
    pub home: Home,
    /// The copy, in `home`.
    pub copy: PathBuf,
    /// Of OpenCode: the providers whose logins are lent, and models of theirs.
    pub providers: BTreeSet<String>,
    pub models: Vec<String>,
    /// Starts the runtime as its owner would.
    pub owners_launch: Launch,
}

/// A token that has to be renewed now.
#[derive(PartialEq)]
struct Due {
    expiry: Millis,
    /// Of OpenCode.
    provider: Option<String>,
}

impl Loan {
    /// Renews the login if that is due, and writes the copy. Gives whether there is one.
    pub async fn begin(&self) -> std::io::Result<bool> {
        self.renew().await;
        self.write_copy()
    }

    /// Keeps the copy fresh for as long as a process may be using it.
    pub async fn keep_fresh(self, in_use: Weak<()>) {
        let mut tried = self.due();
        loop {
            sleep(LOOK_EVERY).await;
            if in_use.strong_count() == 0 {
                return;
            }
            let due = self.due();
            if due.is_some() && due != tried {
                tried = due;
                self.renew().await;
            }
            // A file that cannot be read just now is being written.
            if self.read().is_some()
                && let Err(error) = self.write_copy()
            {
                return tracing::warn!("{} is no longer lent: {error}", self.source.display());
            }
        }
    }

    /// Another chat could have made the login a link to any file of the owner's.
    fn read(&self) -> Option<Settings> {
        self.source.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
        serde_json::from_slice(&fs::read(&self.source).ok()?).ok()
    }

    fn write_copy(&self) -> std::io::Result<bool> {
        let login = self.read().map(|login| lendable(self.owners_launch.runtime, login, &self.providers));
        match &login {
            Some(login) => self.home.write(&self.copy, Format::Json.print(login).as_bytes())?,
            None => self.home.remove(&self.copy),
        }
        Ok(login.is_some())
    }

    fn due(&self) -> Option<Due> {
        due(self.owners_launch.runtime, &self.read()?.into(), &self.providers, now())
    }

    /// If it fails, the chat's agent says that it is not signed in.
    async fn renew(&self) {
        if self.due().is_none() {
            return;
        }
        let _alone = RENEWING.lock().await;
        let Some(due) = self.due() else { return };
        let renewed = async {
            while self.read().is_none() || self.due().as_ref() == Some(&due) {
                sleep(LOOK_EVERY / 20).await;
            }
        };
        if let Some(provider) = &due.provider {
            tokio::select! {
                () = self.run_opencode(provider) => {}
                () = renewed => {}
            }
        } else if let Ok(mut session) = open_session(self.owners_launch.clone()).await {
            let _ = timeout(RENEWAL_LIMIT, renewed).await;
            session.end().await;
        }
    }

    /// OpenCode renews a token only on its way to the model. The run keeps no session and has no tools.
    async fn run_opencode(&self, provider: &str) {
        let launch = &self.owners_launch;
        let model = self.models.iter().find(|model| super::settings::provider_of(model) == Some(provider));
        let Some(model) = model else { return };
        let mut command: Vec<_> = launch.command.iter().take_while(|word| *word != "acp").cloned().collect();
        command.extend(["run", "--title", "Login", "--model", model, "Reply with OK."].map(str::to_owned));
        let mut env = launch.env.clone();
        env.set("OPENCODE_DB", ":memory:");
        env.set("OPENCODE_PERMISSION", r#"{"*": "deny"}"#);
        let surroundings = (&env, launch.sandbox.as_ref());
        let _ = process::run(&command, Path::new(&launch.folder), surroundings, &[], OPENCODE_RUN_LIMIT).await;
    }
}

/// A session that is never prompted, and so calls no model.
pub async fn open_session(launch: Launch) -> Result<Session, model::entry::Failure> {
    let mut session = Session::launch(launch, Default::default(), Default::default()).await?;
    session.open_new().await?;
    Ok(session)
}

/// The login without its refresh tokens, and without the tokens of connectors and other providers.
fn lendable(runtime: Runtime, mut login: Settings, providers: &BTreeSet<String>) -> Settings {
    match runtime {
        Runtime::Claude => {
            login.retain(|key, _| key == "claudeAiOauth");
            login
                .values_mut()
                .filter_map(Value::as_object_mut)
                .for_each(|it| it.retain(|key, _| key != "refreshToken"));
        }
        Runtime::Codex => {
            if let Some(token) = login.get_mut("tokens").and_then(|tokens| tokens.get_mut("refresh_token")) {
                *token = "".into();
            }
        }
        Runtime::Opencode => {
            login.retain(|provider, _| providers.contains(provider));
            // GitHub Copilot's token never expires, and is the one that requests carry.
            for entry in login.values_mut().filter(|entry| entry["expires"].as_i64().is_some_and(|time| time > 0)) {
                entry["refresh"] = "".into();
            }
        }
        Runtime::Gemini | Runtime::Acp | Runtime::Builtin => login.clear(),
    }
    login
}

fn due(runtime: Runtime, login: &Value, providers: &BTreeSet<String>, now: Millis) -> Option<Due> {
    let expiry = match runtime {
        Runtime::Claude => {
            let tokens = &login["claudeAiOauth"];
            tokens["expiresAt"].as_i64().filter(|_| !tokens["refreshToken"].text().is_empty())?
        }
        Runtime::Codex => {
            let claims = URL_SAFE_NO_PAD.decode(login["tokens"]["access_token"].text().split('.').nth(1)?).ok()?;
            serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()?.saturating_mul(1000)
        }
        Runtime::Opencode => {
            return providers.iter().find_map(|provider| {
                let expiry = login[provider]["expires"].as_i64().filter(|expiry| (1..now).contains(expiry))?;
                Some(Due { expiry, provider: Some(provider.clone()) })
            });
        }
        Runtime::Gemini | Runtime::Acp | Runtime::Builtin => return None,
    };
    (expiry < now + RENEWED_WITHIN).then_some(Due { expiry, provider: None })
}
