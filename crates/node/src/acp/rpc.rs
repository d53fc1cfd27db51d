//! JSON-RPC, one message to a line. Responses come through the same queue as all else, so their order holds.

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
    sync::mpsc,
};

/// The rest of a longer line is dropped as noise.
const MAX_MESSAGE_BYTES: u64 = 256 << 20;

#[derive(Debug)]
pub enum Incoming {
    Response { id: u64, result: Result<Value, Value> },
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Closed,
}

pub struct Rpc {
    outgoing: mpsc::UnboundedSender<String>,
    incoming: mpsc::Receiver<Incoming>,
    last_id: u64,
}

/// Sends requests from outside the task that reads the answers. Their answers are dropped.
#[derive(Clone)]
pub struct Sender(mpsc::WeakUnboundedSender<String>);

impl Sender {
    pub fn request(&self, method: &str, params: &Value) {
        let id = uuid::Uuid::new_v4().to_string();
        let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        if let Some(outgoing) = self.0.upgrade() {
            // An agent that has gone has nothing left to be asked.
            let _ = outgoing.send(format!("{message}\n"));
        }
    }
}

impl Rpc {
    pub fn sender(&self) -> Sender {
        Sender(self.outgoing.downgrade())
    }

    pub fn new(mut stdin: ChildStdin, stdout: ChildStdout) -> Self {
        // Writing never waits, so an agent that has stopped reading cannot block Stop.
        let (outgoing, mut lines) = mpsc::unbounded_channel::<String>();
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await
                && stdin.write_all(line.as_bytes()).await.is_ok()
            {}
        });
        let (messages, incoming) = mpsc::channel(64);
        tokio::spawn(async move {
            let (mut stdout, mut line) = (BufReader::new(stdout), Vec::new());
            while (&mut stdout).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0) {
                if let Some(message) = history::json::parse(&std::mem::take(&mut line)).ok().and_then(classify)
                    && messages.send(message).await.is_err()
                {
                    break;
                }
            }
        });
        Self { outgoing, incoming, last_id: 0 }
    }

    pub async fn next(&mut self) -> Incoming {
        self.incoming.recv().await.unwrap_or(Incoming::Closed)
    }

    pub fn request(&mut self, method: &str, params: &Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    pub fn notify(&self, method: &str, params: &Value) {
        self.send(json!({"method": method, "params": params}));
    }

    pub fn respond(&self, id: &Value, result: &Value) {
        self.send(json!({"id": id, "result": result}));
    }

    pub fn refuse(&self, id: &Value) {
        self.send(json!({"id": id, "error": {"code": -32601, "message": "Method not found"}}));
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        // If the agent has gone, `next` says so.
        let _ = self.outgoing.send(format!("{message}\n"));
    }
}

fn classify(message: Value) -> Option<Incoming> {
    let Value::Object(mut fields) = message else { return None };
    let mut take = |name: &str| fields.remove(name).filter(|value| !value.is_null());
    let params = take("params").unwrap_or_default();
    Some(match (take("method"), take("id")) {
        (Some(Value::String(method)), Some(id)) => Incoming::Request { id, method, params },
        (Some(Value::String(method)), None) => Incoming::Notification { method, params },
        (_, id) => {
            let result = take("error").map_or_else(|| Ok(take("result").unwrap_or_default()), Err);
            Incoming::Response { id: id?.as_u64()?, result }
        }
    })
}
