use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    ops::Deref,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::{Api, Chat, ordinary_user, python, tool, transcripts::with};

/// A home folder, a project and a data folder that nobody else uses.
pub struct Machine {
    folder: TempDir,
    pub env: BTreeMap<String, String>,
    has_ordinary_user: bool,
}

impl Machine {
    pub fn fresh() -> Self {
        let mut machine = Self { folder: tempfile::tempdir().unwrap(), env: BTreeMap::new(), has_ordinary_user: false };
        for name in ["home", "project", "tmp", "bin"] {
            fs::create_dir(machine.path(name)).unwrap();
        }
        for (variable, name) in [("HOME", "home"), ("TMPDIR", "tmp"), ("PATH", "bin")] {
            machine.set(variable, machine.path(name).display());
        }
        machine
    }

    /// The hub's database is a new one on the PostgreSQL server that `scripts/test` started.
    pub fn on_postgres() -> Self {
        let (mut machine, socket) = (Self::fresh(), tool("TEST_POSTGRES_SOCKET"));
        let name = format!("test_{}", machine.folder.path().file_name().unwrap().to_string_lossy().replace('.', ""));
        let mut create = std::process::Command::new(tool("TEST_POSTGRES_PROGRAMS").join("createdb"));
        assert!(create.args(["-U", "tester", &name, "-h"]).arg(&socket).status().unwrap().success());
        machine.set("MULTIAGENT_DATABASE_URL", format!("postgres://tester@localhost/{name}?host={}", socket.display()));
        machine
    }

    /// With git and bubblewrap.
    pub fn with_system(mut self) -> Self {
        self.set("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display()));
        self
    }

    /// From here on, its programs run as a user without privileges, who owns its files. The tests themselves are root.
    pub fn with_ordinary_user(mut self) -> Self {
        self.has_ordinary_user = true;
        for entry in walkdir::WalkDir::new(self.folder.path()) {
            ordinary_user::give(entry.unwrap().path());
        }
        self
    }

    /// What a command complains of. It must fail.
    pub async fn complaint(&self, arguments: &[&str]) -> String {
        let output = self.multiagent(arguments).output().await.unwrap();
        assert!(!output.status.success(), "{arguments:?} succeeded");
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn set(&mut self, variable: &str, value: impl ToString) {
        self.env.insert(variable.to_owned(), value.to_string());
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        if self.has_ordinary_user {
            Path::new(path).ancestors().for_each(|part| ordinary_user::give(&self.folder.path().join(part)));
        }
    }

    /// A shell script that can be run.
    pub fn write_program(&self, path: &str, script: &str) {
        self.write(path, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn append(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::OpenOptions::new().append(true).open(self.path(path)).unwrap().write_all(content.as_ref()).unwrap();
    }

    pub fn copy_into_home(&self, from: &Path) {
        for file in
            walkdir::WalkDir::new(from).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file())
        {
            self.write(
                &format!("home/{}", file.path().strip_prefix(from).unwrap().display()),
                fs::read(file.path()).unwrap(),
            );
        }
    }

    /// A program as a person would run it on this machine, in the project.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = if self.has_ordinary_user { ordinary_user::command(program) } else { Command::new(program) };
        command.env_clear().envs(&self.env).current_dir(self.path("project")).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// Starts one of the project's Python servers, and gives the address that it prints.
    pub async fn serve_tool(&self, script: &str, arguments: &[&str]) -> (Child, String) {
        let script = python(script);
        let mut process =
            self.command(&script[0]).arg(&script[1]).args(arguments).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
        (process, url)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn multiagent(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(tool("TEST_BINARY"));
        command.args(arguments).arg("--data-dir").arg(self.path("data"));
        command
    }

    /// What a command prints. It must succeed.
    pub async fn output(&self, arguments: &[&str]) -> String {
        let output = self.multiagent(arguments).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Serves, and waits until the history is indexed.
    pub async fn start(self) -> TestApp {
        let token = self.output(&["token", "create"]).await;
        let (hub, api) = self.serve(token, "127.0.0.1:0").await;
        TestApp { machine: self, hub, api }
    }

    async fn serve(&self, token: String, address: &str) -> (Child, Api) {
        let mut hub = self.multiagent(&["serve", "--listen", address]).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(hub.stdout.take().unwrap()).lines();
        let first = lines.next_line().await.unwrap().expect("the hub did not start");
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        let api = Api::new(first.rsplit(' ').next().unwrap(), token);
        api.until("/status", |status| status["indexing"] == false).await;
        (hub, api)
    }
}

pub struct TestApp {
    hub: Child,
    pub api: Api,
    pub machine: Machine,
}

impl Deref for TestApp {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl TestApp {
    /// With SIGKILL, so nothing can be tidied up.
    pub async fn kill(&mut self) {
        self.hub.kill().await.unwrap();
    }

    pub fn process_id(&self) -> u32 {
        self.hub.id().unwrap()
    }

    /// With SIGTERM. It must end well.
    pub async fn shut_down(&mut self) {
        assert!(Command::new("/bin/kill").arg(self.process_id().to_string()).status().await.unwrap().success());
        assert!(self.hub.wait().await.unwrap().success());
    }

    /// On the same port.
    pub async fn restart(&mut self) {
        if self.hub.id().is_some() {
            self.kill().await;
        }
        (self.hub, self.api) =
            self.machine.serve(self.api.token.clone(), self.api.origin.trim_start_matches("http://")).await;
    }

    /// A new account, as its own scripts see the hub.
    pub async fn add_person(&self, name: &str, admin: bool) -> Api {
        let key = self.post("/invitations", json!({"admin": admin, "anyway": true})).await["key"].clone();
        let form = [("token", key.as_str().unwrap()), ("name", name), ("password", "a long password")];
        self.http.post(format!("{}/auth/invitation", self.origin)).form(&form).send().await.unwrap();
        Api::new(&self.origin, self.machine.output(&["token", "create", "--user", name]).await)
    }

    /// Gives the id of a new agent that runs `tools/fake_agent.py`. `settings` replace the usual ones.
    pub async fn fake_agent(&self, settings: Value) -> String {
        self.add_agent(json!({"name": "Fake", "runtime": "acp", "command": python("fake_agent.py")}), settings).await
    }

    pub async fn builtin_agent(&self, provider: Value, settings: Value) -> String {
        self.add_agent(
            json!({"name": "Helper", "runtime": "builtin", "provider": provider, "model": "model-a"}),
            settings,
        )
        .await
    }

    async fn add_agent(&self, usual: Value, settings: Value) -> String {
        let agent = with(with(usual, json!({"folder": self.machine.path("project")})), settings);
        self.post("/agents", agent).await["id"].as_str().unwrap().to_owned()
    }

    pub async fn start_chat(&self, agent: &str, text: &str) -> Chat {
        self.start_chat_with(agent, text, json!({})).await
    }

    pub async fn start_chat_with(&self, agent: &str, text: &str, more: Value) -> Chat {
        Chat::of(
            &self
                .post(
                    "/chats",
                    with(json!({"agent_id": agent, "text": text, "folder": self.machine.path("project")}), more),
                )
                .await,
        )
    }
}
