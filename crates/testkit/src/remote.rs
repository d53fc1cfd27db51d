//! A node in a process of its own, and a cable to its hub that a test can cut.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    process::Child,
    sync::watch,
    task::JoinHandle,
};

use crate::{Api, Machine, python};

pub struct RemoteNode {
    pub process: Child,
    pub machine: Machine,
    pub hub_url: String,
    pub id: String,
}

impl RemoteNode {
    /// Waits until it is online.
    pub async fn join(machine: Machine, owner: &Api, hub_url: &str) -> Self {
        let (known, key) =
            (owner.list("/nodes").await, owner.post("/nodes/join-keys", Value::Null).await["key"].clone());
        let arguments = ["node", "--hub", hub_url, "--join", key.as_str().unwrap()];
        let process = machine.multiagent(&arguments).stdout(Stdio::null()).spawn().unwrap();
        let is_new = |node: &&Value| node["online"] == true && known.iter().all(|old| old["id"] != node["id"]);
        let new_in =
            |nodes: &Value| nodes["items"].as_array().unwrap().iter().find(is_new).map(|node| node["id"].clone());
        let id = new_in(&owner.until("/nodes", |nodes| new_in(nodes).is_some()).await).unwrap();
        Self { process, machine, hub_url: hub_url.to_owned(), id: id.as_str().unwrap().to_owned() }
    }

    pub async fn kill(&mut self) {
        self.process.kill().await.unwrap();
    }

    /// With its own credential.
    pub fn start(&mut self) {
        self.process =
            self.machine.multiagent(&["node", "--hub", &self.hub_url]).stdout(Stdio::null()).spawn().unwrap();
    }

    /// Starts it, and waits for a line of its log that holds `text`.
    pub async fn start_until_it_logs(&mut self, text: &str) {
        let mut command = self.machine.multiagent(&["node", "--hub", &self.hub_url]);
        self.process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(self.process.stderr.take().unwrap()).lines();
        while !lines.next_line().await.unwrap().expect("the node has exited").contains(text) {}
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
    }

    pub async fn until_online(&self, api: &Api, online: bool) {
        let is_it = |node: &Value| node["id"] == self.id && node["online"] == online;
        api.until("/nodes", |nodes| nodes["items"].as_array().unwrap().iter().any(is_it)).await;
    }

    pub async fn fake_agent(&self, api: &Api) -> String {
        let (command, folder) = (python("fake_agent.py"), self.machine.path("project"));
        let agent = json!({"name": "Far", "runtime": "acp", "node_id": self.id, "command": command, "folder": folder});
        api.post("/agents", agent).await["id"].as_str().unwrap().to_owned()
    }
}

pub struct Cable {
    pub url: String,
    /// True leaves the hub's end open, as a NAT that has forgotten the connection does.
    cuts: watch::Sender<bool>,
    /// Counts the hub's ends that were left open, and that the hub has closed since.
    pub stale_ends_closed: watch::Receiver<usize>,
    accepting: JoinHandle<()>,
}

impl Cable {
    pub async fn to(origin: &str) -> Self {
        let (listener, hub) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), origin.replace("http://", ""));
        let (url, cuts) = (format!("http://{}", listener.local_addr().unwrap()), watch::Sender::new(false));
        let ((closed, stale_ends_closed), cut_source) = (watch::channel(0), cuts.clone());
        let accepting = tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let Ok(mut far) = TcpStream::connect(&hub).await else { continue };
                let (mut cuts, closed) = (cut_source.subscribe(), closed.clone());
                tokio::spawn(async move {
                    tokio::select! {
                        _ = copy_bidirectional(&mut near, &mut far) => return,
                        _ = cuts.changed() => drop(near),
                    }
                    if *cuts.borrow() {
                        let _ = tokio::io::copy(&mut far, &mut tokio::io::sink()).await;
                        closed.send_modify(|count| *count += 1);
                    }
                });
            }
        });
        Self { url, cuts, stale_ends_closed, accepting }
    }

    pub fn cut(&self, hub_notices: bool) {
        self.cuts.send_replace(!hub_notices);
    }
}

impl Drop for Cable {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}
