use std::{fmt, time::Duration};

use futures::{SinkExt, StreamExt};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, tungstenite::client::IntoClientRequest};

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// A chat's id. It prints as the chat's path in the API.
#[derive(Clone, Debug, PartialEq)]
pub struct Chat(pub String);

impl Chat {
    pub fn of(chat: &Value) -> Self {
        Self(chat["id"].as_str().unwrap().to_owned())
    }
}

impl fmt::Display for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/chats/{}", self.0)
    }
}

pub struct Api {
    pub origin: String,
    pub token: String,
    /// It carries no credentials and follows no redirects.
    pub http: reqwest::Client,
}

impl Api {
    pub fn new(origin: &str, token: String) -> Self {
        // It fails only if one is installed already.
        #[expect(deprecated, reason = "no test uses TLS through this client")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .unwrap();
        Self { origin: origin.to_owned(), token, http }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/api/v1{path}", self.origin)).bearer_auth(&self.token)
    }

    /// The status and the body.
    pub async fn call(&self, method: Method, path: &str, body: Value) -> (u16, Value) {
        let request = self.request(method, path);
        let response = if body.is_null() { request } else { request.json(&body) }.send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap_or_default())
    }

    pub async fn ok(&self, method: Method, path: &str, body: Value) -> Value {
        let (status, body) = self.call(method, path, body).await;
        assert!(status < 300, "{path}: {status} {body}");
        body
    }

    pub async fn get(&self, path: &str) -> Value {
        self.ok(Method::GET, path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.ok(Method::POST, path, body).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Value {
        self.ok(Method::PATCH, path, body).await
    }

    /// The status, and the problem's `detail` if there is one.
    pub async fn outcome(&self, method: Method, path: &str, body: Value) -> (u16, String) {
        let (status, body) = self.call(method, path, body).await;
        (status, body["detail"].as_str().unwrap_or_default().to_owned())
    }

    /// Calls a server function, as a page does.
    pub async fn function(&self, name: &str, arguments: Value) -> Result<Value, Value> {
        let request = self.http.post(format!("{}/ui/{name}", self.origin)).bearer_auth(&self.token);
        let response = request.json(&arguments).send().await.unwrap();
        let (is_ok, body) = (response.status().is_success(), response.json().await.unwrap());
        if is_ok { Ok(body) } else { Err(body) }
    }

    pub async fn delete(&self, path: &str) -> u16 {
        self.call(Method::DELETE, path, Value::Null).await.0
    }

    pub async fn download(&self, path: &str) -> reqwest::Response {
        self.request(Method::GET, path).send().await.unwrap()
    }

    /// Presses the button on the page that a sign-in link opens.
    pub async fn click_link(&self, link: &str) -> reqwest::Response {
        let (address, token) = link.split_once("?token=").unwrap();
        self.http.post(address).form(&[("token", token)]).send().await.unwrap()
    }

    /// Gives the upload's id.
    pub async fn upload(&self, name: &str, bytes: impl Into<Vec<u8>>) -> Value {
        let request = self.request(Method::POST, "/attachments").query(&[("name", name)]).body(bytes.into());
        request.send().await.unwrap().error_for_status().unwrap().json::<Value>().await.unwrap()["id"].take()
    }

    pub async fn save_skill(&self, agent: &str, slug: &str, content: &str) {
        let request = self.request(Method::PUT, &format!("/agents/{agent}/skills/files/{slug}/SKILL.md"));
        request.body(content.to_owned()).send().await.unwrap().error_for_status().unwrap();
    }

    /// Every page of a list, in the order served.
    pub async fn pages(&self, path: &str) -> Vec<Vec<Value>> {
        let (mut pages, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(next) = cursor {
            let page = self.get(&format!("{path}{}cursor={next}", if path.contains('?') { '&' } else { '?' })).await;
            pages.push(page["items"].as_array().unwrap().clone());
            cursor = page["next_cursor"].as_str().map(str::to_owned);
        }
        pages
    }

    pub async fn list(&self, path: &str) -> Vec<Value> {
        self.pages(path).await.concat()
    }

    /// The socket that a tab opens.
    pub async fn socket(&self) -> WebSocketStream<MaybeTlsStream<TcpStream>> {
        let mut request = format!("{}/socket", self.origin.replace("http", "ws")).into_client_request().unwrap();
        request.headers_mut().insert("authorization", format!("Bearer {}", self.token).parse().unwrap());
        tokio_tungstenite::connect_async(request).await.unwrap().0
    }

    /// Asks again whenever the hub pushes a change, until the answer is the wanted one.
    pub async fn until(&self, path: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let (mut socket, deadline) = (self.socket().await, tokio::time::Instant::now() + PATIENCE);
        if let Some(chat) = path.strip_prefix("/chats/").and_then(|rest| rest.split(['/', '?']).next()) {
            socket.send(json!({"chat": chat, "after": {"epoch": 0, "number": 0}}).to_string().into()).await.unwrap();
        }
        loop {
            let answer = self.get(path).await;
            if is_wanted(&answer) {
                return answer;
            }
            // A ping is no event: waking for it would hide a push that was never sent.
            let pushed = async { while !socket.next().await.expect("the socket closed").unwrap().is_text() {} };
            assert!(tokio::time::timeout_at(deadline, pushed).await.is_ok(), "{path} stayed {answer:#}");
        }
    }

    pub async fn start_private_chat(&self, agent: &str, text: &str) -> Chat {
        Chat::of(&self.post("/chats", json!({"agent_id": agent, "text": text, "private": true})).await)
    }

    pub async fn chat_of_session(&self, kind: &str, session: &str) -> Value {
        let find = |page: &Value| {
            page["items"].as_array().unwrap().iter().find(|chat| chat["provider_session_id"] == session).cloned()
        };
        find(&self.until(&format!("/chats?limit=200&kind={kind}"), |page| find(page).is_some()).await).unwrap()
    }

    pub async fn entries(&self, chat: &Chat) -> Vec<Value> {
        self.pages(&format!("{chat}/entries?limit=200")).await.into_iter().rev().flatten().collect()
    }

    /// Each entry as `kind: text`.
    pub async fn lines(&self, chat: &Chat) -> Vec<String> {
        self.entries(chat).await.iter().map(line).collect()
    }

    /// The first entry whose line holds `text`.
    pub async fn entry_with(&self, chat: &Chat, kind: &str, text: &str) -> Value {
        self.entry_where(chat, |entry| entry["kind"] == kind && line(entry).contains(text)).await
    }

    pub async fn entry_where(&self, chat: &Chat, is_it: impl Fn(&Value) -> bool) -> Value {
        let find = |page: &Value| page["items"].as_array().unwrap().iter().find(|entry| is_it(entry)).cloned();
        find(&self.until(&format!("{chat}/entries"), |page| find(page).is_some()).await).unwrap()
    }

    pub async fn prompt(&self, chat: &Chat, text: &str) -> Value {
        self.post(&format!("{chat}/prompts"), json!({"text": text})).await
    }

    /// The chat, once it is neither running nor waiting.
    pub async fn ended(&self, chat: &Chat) -> Value {
        self.until(&chat.to_string(), |chat| chat["status"] == "idle" || chat["status"] == "failed").await
    }

    /// Waits for a chat's turns, which must not fail.
    pub async fn done(&self, chat: &Chat) -> Value {
        let ended = self.ended(chat).await;
        assert_eq!(ended["status"], "idle", "{:#?}", self.lines(chat).await);
        ended
    }

    pub async fn turn(&self, chat: &Chat, text: &str) -> Value {
        self.prompt(chat, text).await;
        self.done(chat).await
    }

    /// The texts of the entries of one kind.
    pub async fn texts(&self, chat: &Chat, kind: &str) -> Vec<String> {
        let prefix = format!("{kind}: ");
        self.lines(chat).await.iter().filter_map(|line| line.strip_prefix(&prefix).map(str::to_owned)).collect()
    }

    pub async fn fork(&self, chat: &Chat, entry: &Value) -> Chat {
        Chat::of(&self.post(&format!("{chat}/fork"), json!({"entry_id": entry["id"]})).await)
    }

    pub async fn open_question(&self, chat: &Chat) -> Value {
        self.entry_where(chat, |entry| entry["kind"] == "question" && entry["question"]["outcome"].is_null()).await
    }

    pub async fn reply(&self, chat: &Chat, question: &Value, values: Value) -> (u16, String) {
        let path = format!("{chat}/entries/{}/answer", question["id"].as_str().unwrap());
        self.outcome(Method::POST, &path, json!({"values": values})).await
    }

    pub async fn permission_request(&self, chat: &Chat) -> Value {
        let request = self
            .entry_where(chat, |entry| entry["kind"] == "permission" && entry["permission"]["decision"].is_null())
            .await;
        assert_eq!(self.get(&chat.to_string()).await["status"], "waiting");
        request
    }

    /// The HTTP status of the answer.
    pub async fn answer(&self, chat: &Chat, request: &Value, answer: &str) -> u16 {
        let path = format!("{chat}/entries/{}/answer", request["id"].as_str().unwrap());
        self.call(Method::POST, &path, json!({"answer": answer})).await.0
    }
}

fn line(entry: &Value) -> String {
    format!("{}: {}", entry["kind"].as_str().unwrap(), entry["text"].as_str().unwrap().trim())
}
