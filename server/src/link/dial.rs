//! `multiagent node`: it dials the hub, so it works behind NAT, and dials again for as long as it runs.

use std::{
    fs,
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use futures::{SinkExt, StreamExt, future::ready};
use model::fleet::AddressFault;
use node::Node;
use tokio::{net::TcpStream, sync::mpsc, time::Instant};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream,
    tungstenite::{Error, Message, client::IntoClientRequest, http::StatusCode},
};

use super::{CREDENTIAL_HEADER, NODE_HEADER, PATH, VERSION_HEADER, carry, service, version};
use crate::{
    cli::{Dial, Serve},
    data_folder::DataFolder,
};

const CONNECT_LIMIT: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

enum Fault {
    /// The hub does not know the key or the credential.
    Unknown,
    /// Its owner's account is disabled, and may be enabled again.
    Suspended,
    /// The hub's own words.
    Refused(String),
    Unreachable(anyhow::Error),
}

pub async fn run_node(
    dial: Dial,
    folder: &DataFolder,
    options: &Serve,
    config: node::Config,
    running: &OnceLock<Arc<Node>>,
) -> Result<()> {
    if AddressFault::of(&dial.hub) == Some(AddressFault::PlainHttp) && !dial.allow_plain_http {
        bail!(
            "{} is plain HTTP, so the key and all chats would travel in clear. Use https://, or within a VPN add --allow-plain-http",
            dial.hub
        );
    }
    let saved = config.folder.join("credential");
    if dial.join.is_none() && !saved.exists() {
        bail!("this machine has not joined a hub; give --join with a key from \"Add machine\"");
    }
    let node = Node::open(config).await?;
    let mut socket = None;
    if let Some(key) = &dial.join {
        match connect(&dial, &node, key.trim(), &saved).await {
            Ok(opened) => socket = Some(opened),
            // The same command is run again.
            Err(Fault::Unknown | Fault::Suspended) if saved.exists() => {}
            Err(Fault::Unknown | Fault::Suspended) => {
                bail!("the join key has been used, has expired or is mistyped; make a new one with \"Add machine\"")
            }
            Err(Fault::Refused(reason)) => bail!(reason),
            Err(Fault::Unreachable(error)) => return Err(error.context(format!("{} cannot be reached", dial.hub))),
        }
    }
    if dial.install_service {
        return service::install(&dial, folder, options);
    }
    running.get_or_init(|| node.clone()).resume_turns().await?;
    let (mut pause, mut said, mut was_linked) = (FIRST_PAUSE, String::new(), false);
    loop {
        let opened = match socket.take() {
            Some(socket) => Ok(socket),
            None => connect(&dial, &node, &fs::read_to_string(&saved)?, &saved).await,
        };
        let trouble = match opened {
            Ok(socket) => {
                println!("Connected to {}", dial.hub);
                let since = Instant::now();
                let trouble = talk(&node, socket).await.err().map(|error| format!(": {error:#}"));
                (was_linked, said) = (true, String::new());
                if since.elapsed() > LONGEST_PAUSE || trouble.is_none() {
                    pause = FIRST_PAUSE;
                }
                format!("The link to the hub was lost{}", trouble.unwrap_or_default())
            }
            Err(Fault::Unknown) => {
                bail!("the hub has revoked this machine, or does not know it; join with a new key from \"Add machine\"")
            }
            Err(Fault::Suspended) => "The account that this machine belongs to is disabled".to_owned(),
            // Once it has been linked, ending would end its turns too.
            Err(Fault::Refused(reason)) if !was_linked => bail!(reason),
            Err(Fault::Refused(reason)) => reason,
            Err(Fault::Unreachable(error)) => format!("The hub cannot be reached: {error}"),
        };
        if trouble != said {
            tracing::warn!("{trouble}. Turns go on, and this node keeps trying.");
            said = trouble;
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

async fn connect(dial: &Dial, node: &Node, secret: &str, saved: &Path) -> Result<Socket, Fault> {
    let connecting = async {
        let address = format!("{}{PATH}", dial.hub.as_str().trim_end_matches('/').replacen("http", "ws", 1));
        let mut request = address.into_client_request()?;
        for (name, value) in [
            ("authorization", format!("Bearer {secret}")),
            (NODE_HEADER, node.id.to_string()),
            (VERSION_HEADER, version()),
        ] {
            request.headers_mut().insert(name, value.parse()?);
        }
        tokio_tungstenite::connect_async_with_config(request, None, true).await
    };
    match tokio::time::timeout(CONNECT_LIMIT, connecting)
        .await
        .context("it did not answer")
        .map_err(Fault::Unreachable)?
    {
        Ok((socket, response)) => {
            if let Some(credential) = response.headers().get(CREDENTIAL_HEADER) {
                let save = fs::write(saved, credential).and_then(|()| fs::File::open(saved)?.sync_all());
                save.map_err(|error| Fault::Refused(format!("the credential cannot be saved: {error}")))?;
            }
            Ok(socket)
        }
        Err(Error::Http(response)) => {
            // A proxy that cannot reach the hub gives statuses of its own, without this header.
            let hubs =
                response.headers().get(VERSION_HEADER).map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned());
            Err(match (response.status(), hubs) {
                (_, Some(hubs)) if hubs != version() => Fault::Refused(format!(
                    "the hub is MultiAgent {hubs} and this node is {}; install the same version on both",
                    version()
                )),
                (StatusCode::UNAUTHORIZED, Some(_)) => Fault::Unknown,
                (StatusCode::LOCKED, Some(_)) => Fault::Suspended,
                (StatusCode::FORBIDDEN, Some(_)) => Fault::Refused(
                    "this data folder has joined for another account, or is the hub's own; give another --data-dir"
                        .into(),
                ),
                (StatusCode::FORBIDDEN, None) => {
                    Fault::Unreachable(anyhow!("it refuses this host name; start the hub with --public-url"))
                }
                (status, _) => Fault::Unreachable(anyhow!(
                    "it answered {status}; check the address, and that a proxy passes WebSockets"
                )),
            })
        }
        Err(error) => Err(Fault::Unreachable(error.into())),
    }
}

async fn talk(node: &Arc<Node>, socket: Socket) -> Result<()> {
    let ((to_hub, outgoing), (incoming, from_hub)) = (mpsc::channel(16), mpsc::channel(16));
    let (sink, stream) = socket.split();
    let sink = sink.with(|piece: Vec<u8>| ready(Ok::<_, Error>(Message::binary(piece))));
    let pieces =
        stream.map(|message| message.ok().map(|it| if it.is_binary() { it.into_data().into() } else { Vec::new() }));
    // Apart, so that heartbeats go on however busy the node is.
    let carrying = tokio::spawn(carry((sink, pieces), outgoing, incoming));
    let result = node.clone().serve(to_hub, from_hub).await;
    carrying.abort();
    result
}
