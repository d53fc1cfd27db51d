//! Delivers the hub's notifications to the push services of people's browsers.

mod message;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use app::locales::{Language, Strings};
use axum::http::{StatusCode, header};
use hub::{Device, Hub, Notification};
use message::Signer;
pub use message::encrypt;
use model::{error::AppError, urls::Urls};
use serde_json::json;

/// How long a service keeps a message for a device that is off.
const KEEP_SECONDS: u32 = 24 * 3600;
const REQUEST_LIMIT: Duration = Duration::from_secs(30);
/// Before each further try, unless the service names its own.
const PAUSE_SECONDS: [u64; 3] = [2, 20, 120];
const LONGEST_PAUSE_SECONDS: u64 = 600;

pub struct Pusher {
    hub: Arc<Hub>,
    signer: Signer,
    origin: String,
}

impl Pusher {
    pub async fn start(hub: Arc<Hub>, origin: String) -> Result<Arc<Self>> {
        let signer = Signer::with_key(&hub.push_key(Signer::new_key()?).await.map_err(AppError::from)?)?;
        let (mut notifications, pusher) = (hub.notifications(), Arc::new(Self { hub, signer, origin }));
        let sender = pusher.clone();
        tokio::spawn(async move {
            while let Some(notification) = notifications.recv().await {
                for device in notification.devices.clone() {
                    let (sender, payload) = (sender.clone(), payload(&notification, &device));
                    tokio::spawn(async move {
                        sender
                            .deliver(&device, &payload, &PAUSE_SECONDS)
                            .await
                            .inspect_err(|error| tracing::warn!("a push was not delivered: {error:#}"))
                    });
                }
            }
        });
        Ok(pusher)
    }

    pub fn public_key(&self) -> String {
        self.signer.public_key()
    }

    /// Tries once, since a person waits for the outcome.
    pub async fn send_test(&self, device: &Device, needs_you: u64) -> Result<()> {
        let [title, body] = strings_for(device).test_alert();
        let path = format!("{}/settings", Urls.base());
        let payload = json!({"kind": "test", "title": title, "body": body, "url": path, "needs_you": needs_you});
        self.deliver(device, &payload.to_string(), &[]).await
    }

    /// It is tried again after each of `pauses`, in seconds.
    async fn deliver(&self, device: &Device, payload: &str, pauses: &[u64]) -> Result<()> {
        let body = encrypt(payload, &device.p256dh, &device.auth).ok().context("its keys are unusable")?;
        let http = node::http_client(&device.endpoint)?;
        let mut pauses = pauses.iter().copied();
        loop {
            let request = http.post(&device.endpoint).timeout(REQUEST_LIMIT).body(body.clone());
            let request =
                request.header(header::AUTHORIZATION, self.signer.authorization(&device.endpoint, &self.origin)?);
            let request = request
                .header(header::CONTENT_ENCODING, "aes128gcm")
                .header(header::CONTENT_TYPE, "application/octet-stream");
            let (trouble, asked) = match request.header("ttl", KEEP_SECONDS).header("urgency", "high").send().await {
                Ok(answer) => match answer.status() {
                    status if status.is_success() => return Ok(()),
                    StatusCode::NOT_FOUND | StatusCode::GONE => {
                        self.hub.forget_device(device).await.map_err(AppError::from)?;
                        bail!("the subscription has ended; turn notifications off and on again");
                    }
                    status if status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error() => (
                        status.to_string(),
                        answer.headers().get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok()),
                    ),
                    status => bail!("the service answered {status}"),
                },
                // The address is the subscription's secret.
                Err(error) => (error.without_url().to_string(), None),
            };
            let usual = pauses.next().context(trouble)?;
            tokio::time::sleep(Duration::from_secs(asked.unwrap_or(usual).min(LONGEST_PAUSE_SECONDS))).await;
        }
    }
}

fn strings_for(device: &Device) -> &'static Strings {
    Language::from_tag(&device.language).unwrap_or_default().strings()
}

/// What `sw.js` shows. Its texts are short enough to stay within a message's 3,993 bytes.
fn payload(notification: &Notification, device: &Device) -> String {
    let Notification { kind, subject, text, path, needs_you, .. } = notification;
    let title = strings_for(device).alert(*kind, subject.as_deref());
    json!({"kind": kind, "title": title, "body": text, "url": path, "needs_you": needs_you}).to_string()
}
