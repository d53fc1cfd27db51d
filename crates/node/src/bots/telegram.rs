//! Telegram's Bot API, by long polling.

use std::time::Duration;

use history::json::Loose;
use model::{bot::Paired, error::MAX_ATTACHED_MB};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::{
    messenger::{Event, EventKind, Fault, Message, Messenger, Outgoing, Update},
    rich::{RichText, Style},
};

const POLL_SECONDS: u64 = 25;
const CALL_LIMIT: Duration = Duration::from_secs(POLL_SECONDS + 20);
const DOWNLOAD_LIMIT: Duration = Duration::from_secs(300);
/// The fields of a message that hold a file, each with a name for one that has none.
const FILE_FIELDS: [(&str, &str); 5] = [
    ("document", "file"),
    ("audio", "audio.mp3"),
    ("voice", "voice.ogg"),
    ("video", "video.mp4"),
    ("video_note", "video.mp4"),
];

pub struct Telegram {
    http: Client,
    api_url: String,
    token: String,
}

impl Telegram {
    pub fn new(api_url: &str, token: &str) -> reqwest::Result<Self> {
        Ok(Self { http: builtin::http_client(api_url)?, api_url: api_url.to_owned(), token: token.to_owned() })
    }

    /// The token is in every address, which errors like to repeat.
    fn fault(&self, words: &str, is_final: bool) -> Fault {
        Fault { words: words.replace(&self.token, model::mcp::MASK), is_final, wait: None }
    }

    fn broken(&self, error: reqwest::Error) -> Fault {
        self.fault(&format!("{:#}", anyhow::Error::from(error.without_url())), false)
    }

    async fn fetch(&self, request: RequestBuilder) -> Result<(u16, Vec<u8>), Fault> {
        let (mut response, mut bytes) = (request.send().await.map_err(|error| self.broken(error))?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(error))? {
            bytes.extend(chunk);
            if bytes.len() > MAX_ATTACHED_MB << 20 {
                return Err(self.fault("file is too big", true));
            }
        }
        Ok((response.status().as_u16(), bytes))
    }

    /// Fails with the whole answer too.
    async fn try_call(&self, method: &str, arguments: &Value) -> Result<Value, (Fault, Value)> {
        let request = self.http.post(format!("{}/bot{}/{method}", self.api_url, self.token)).json(arguments);
        let (status, bytes) = self.fetch(request.timeout(CALL_LIMIT)).await.map_err(|fault| (fault, Value::Null))?;
        let mut answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if answer["ok"] == true {
            return Ok(answer["result"].take());
        }
        // A proxy's refusal, or a token that is being replaced, says nothing about this message.
        let is_final = matches!(status, 400 | 403) && answer["ok"] == false;
        let words = answer["description"].owned_text().unwrap_or(format!("HTTP {status}"));
        let wait = answer["parameters"]["retry_after"].as_u64().map(Duration::from_secs);
        Err((Fault { wait, ..self.fault(&words, is_final) }, answer))
    }

    async fn call(&self, method: &str, arguments: Value) -> Result<Value, Fault> {
        self.try_call(method, &arguments).await.map_err(|(fault, _)| fault)
    }
}

impl Messenger for Telegram {
    const MAX_LENGTH: usize = 4096;

    async fn username(&self) -> Result<String, Fault> {
        Ok(self.call("getMe", json!({})).await?["username"].text().to_owned())
    }

    async fn receive(&self, cursor: Option<&str>) -> Result<Vec<Update>, Fault> {
        let mut arguments = json!({"timeout": POLL_SECONDS, "allowed_updates": ["message", "callback_query"]});
        if let Some(offset) = cursor.and_then(|cursor| cursor.parse::<i64>().ok()) {
            arguments["offset"] = offset.into();
        }
        let update = |it: &Value| Update { cursor: (it["update_id"].count() + 1).to_string(), event: event(it) };
        Ok(self.call("getUpdates", arguments).await?.items().iter().map(update).collect())
    }

    async fn download(&self, file: &str) -> Result<Vec<u8>, Fault> {
        let about = self.call("getFile", json!({"file_id": file})).await?;
        let url = format!("{}/file/bot{}/{}", self.api_url, self.token, about["file_path"].text());
        match self.fetch(self.http.get(url).timeout(DOWNLOAD_LIMIT)).await? {
            (200, bytes) => Ok(bytes),
            (status, _) => Err(self.fault(&format!("HTTP {status}"), status < 500 && status != 429)),
        }
    }

    async fn send(&self, Outgoing { place, body, buttons }: &Outgoing) -> Result<(), Fault> {
        let mut message = addressed_to(place);
        // Telegram would fetch a link that a model wrote, with whatever the model put in it.
        message["link_preview_options"] = json!({"is_disabled": true});
        (message["text"], message["entities"]) = (body.text.as_str().into(), entities(body));
        if let Some((request, [allow, deny])) = buttons {
            let button = |label, mark| json!({"text": label, "callback_data": format!("{mark}{request}")});
            message["reply_markup"] = json!({"inline_keyboard": [[button(allow, '+'), button(deny, '-')]]});
        }
        let Err((fault, answer)) = self.try_call("sendMessage", &message).await else { return Ok(()) };
        match &answer["parameters"]["migrate_to_chat_id"] {
            // It refuses a whole message for one link that it does not like.
            Value::Null if answer["error_code"] == 400 && !body.spans.is_empty() => message["entities"] = json!([]),
            Value::Null => return Err(fault),
            supergroup => message["chat_id"] = supergroup.clone(),
        }
        self.call("sendMessage", message).await.map(drop)
    }

    async fn show_typing(&self, place: &str) {
        let mut action = addressed_to(place);
        action["action"] = "typing".into();
        let _ = self.call("sendChatAction", action).await;
    }

    async fn acknowledge(&self, press: &str, words: &str) {
        let [query, chat, message] = press.split(' ').collect::<Vec<_>>()[..] else { return };
        let _ = self.call("answerCallbackQuery", json!({"callback_query_id": query, "text": words})).await;
        let bare = json!({"chat_id": chat.parse::<i64>().ok(), "message_id": message.parse::<i64>().ok()});
        let _ = self.call("editMessageReplyMarkup", bare).await;
    }
}

fn addressed_to(place: &str) -> Value {
    let mut numbers = place.split('/').flat_map(str::parse::<i64>);
    let mut message = json!({"chat_id": numbers.next()});
    numbers.for_each(|topic| message["message_thread_id"] = topic.into());
    message
}

fn entities(body: &RichText) -> Value {
    let units = |text: &str| text.encode_utf16().count();
    let entity = |(at, style): &(std::ops::Range<usize>, Style)| {
        let mut entity = match style {
            Style::Bold => json!({"type": "bold"}),
            Style::Italic => json!({"type": "italic"}),
            Style::Struck => json!({"type": "strikethrough"}),
            Style::Code => json!({"type": "code"}),
            Style::Block(language) => json!({"type": "pre", "language": language}),
            Style::Link(url) => json!({"type": "text_link", "url": url}),
        };
        (entity["offset"], entity["length"]) =
            (units(&body.text[..at.start]).into(), units(&body.text[at.clone()]).into());
        entity
    };
    body.spans.iter().map(entity).collect()
}

fn event(update: &Value) -> Option<Event> {
    let press = update.get("callback_query");
    let message = press.unwrap_or(update).get("message")?;
    // One that is sent in a channel's or a group's name has a made-up sender, the same for everyone.
    let from = press.or(Some(message).filter(|it| it["sender_chat"].is_null()))?.get("from")?;
    let (chat, topic) =
        (&message["chat"]["id"], message.get("message_thread_id").filter(|_| message["is_topic_message"] == true));
    let name = [&from["first_name"], &from["last_name"]].map(Loose::text).join(" ").trim().to_owned();
    let kind = match press {
        Some(press) => {
            let (mark, request) = press["data"].text().split_at_checked(1)?;
            let id = format!("{} {chat} {}", press["id"].text(), message["message_id"]);
            EventKind::Press { id, request: request.parse().ok()?, allow: mark == "+" }
        }
        None => {
            // A photo's sizes go from the smallest up.
            let photo = message["photo"].items().last().map(|largest| (largest, "photo.jpg"));
            let files = photo
                .into_iter()
                .chain(FILE_FIELDS.iter().filter_map(|(field, name)| Some((message.get(field)?, *name))));
            let file = |(it, name): (&Value, &str)| {
                (it["file_id"].text().to_owned(), it["file_name"].some_text().unwrap_or(name).to_owned())
            };
            let text = message.first_text(&["text", "caption"]).unwrap_or_default().to_owned();
            EventKind::Message(Message {
                id: format!("{chat} {}", message["message_id"]),
                text,
                files: files.map(file).collect(),
                sent_at: message["date"].count().saturating_mul(1000),
                album: message["media_group_id"].owned_text(),
            })
        }
    };
    Some(Event {
        place: topic.map_or(chat.to_string(), |topic| format!("{chat}/{topic}")),
        is_group: message["chat"]["type"] != "private",
        person: Paired { id: from["id"].to_string(), name },
        kind,
    })
}
