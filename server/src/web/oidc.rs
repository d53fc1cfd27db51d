//! Signing in through an OpenID Connect provider: the authorization code flow, with PKCE.
//!
//! The ID token comes straight from the provider over TLS, which stands in for its signature (OIDC Core 3.1.3.7).

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::{
    extract::{Query, State},
    http::{HeaderMap, header},
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::CookieJar;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use hub::Outsider;
use model::{error::AppError, fleet::AddressFault, urls::Urls};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded::byte_serialize};

use super::{
    App, SignedIn,
    forms::{cookie, signed_in},
    guard::text,
};
use crate::cli::Serve;

const COOKIE: &str = "multiagent_oidc";
const REQUEST_LIMIT: Duration = Duration::from_secs(15);

pub struct Oidc {
    issuer: String,
    client: String,
    secret: Option<String>,
    anyone_may_join: bool,
}

#[derive(Deserialize)]
struct Provider {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

/// Kept in the browser that began the sign-in, so that no other can finish it.
#[derive(Serialize, Deserialize)]
struct Attempt {
    state: String,
    nonce: String,
    verifier: String,
    invitation: Option<String>,
    links: bool,
    /// The page to open once signed in.
    #[serde(default)]
    next: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Given {
    token: Option<String>,
    link: bool,
    next: String,
    code: String,
    state: String,
}

pub async fn begin(State(app): State<App>, headers: HeaderMap, Query(given): Query<Given>) -> Response {
    // Another site must not be able to tie an identity to a signed-in account.
    let host = text(&headers, header::REFERER).and_then(|it| Url::parse(it).ok());
    let links = given.link && host.is_some_and(|url| url.origin().ascii_serialization() == app.site.origin);
    let beginning = async {
        let oidc = app.oidc.as_ref().context("no provider is set up")?;
        let attempt = Attempt {
            state: random()?,
            nonce: random()?,
            verifier: random()?,
            invitation: given.token,
            links,
            next: given.next,
        };
        let mut url = Url::parse(&oidc.provider().await?.authorization_endpoint)?;
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("scope", "openid profile email"),
            ("client_id", &oidc.client),
            ("redirect_uri", &callback(&app)),
            ("state", &attempt.state),
            ("nonce", &attempt.nonce),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(&attempt.verifier))),
            ("code_challenge_method", "S256"),
        ]);
        let kept = cookie(&app, COOKIE, &URL_SAFE_NO_PAD.encode(serde_json::to_vec(&attempt)?), 600);
        Ok(([kept], Redirect::to(url.as_str())).into_response())
    };
    beginning.await.unwrap_or_else(failed)
}

pub async fn finish(
    State(app): State<App>,
    viewer: Option<SignedIn>,
    headers: HeaderMap,
    jar: CookieJar,
    Query(given): Query<Given>,
) -> Response {
    let finishing = async {
        let oidc = app.oidc.as_ref().context("no provider is set up")?;
        let kept = jar.get(COOKIE).context("it did not begin in this browser, at the hub's public address")?;
        let attempt: Attempt = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(kept.value())?)?;
        ensure!(attempt.state == given.state && !given.code.is_empty(), "the provider sent no code for this attempt");
        let person = oidc.identify(&given.code, &attempt, &callback(&app)).await?;
        if let Some(viewer) = viewer.filter(|_| attempt.links) {
            app.hub.link_outsider(&viewer, person).await.map_err(AppError::from)?;
            return Ok(Redirect::to(&Urls.path("/settings")).into_response());
        }
        Ok(match app.hub.sign_in_outsider(person, attempt.invitation.as_deref(), oidc.anyone_may_join).await {
            Ok(session) => signed_in(&app, &headers, &session, &attempt.next).await,
            Err(error) => {
                Redirect::to(&Urls.login(Some(if error.0 == AppError::SignedOut { "link" } else { "stranger" })))
                    .into_response()
            }
        })
    };
    finishing.await.unwrap_or_else(failed)
}

fn failed(error: anyhow::Error) -> Response {
    tracing::warn!("single sign-on failed: {error:#}");
    Redirect::to(&Urls.login(Some("provider"))).into_response()
}

fn callback(app: &App) -> String {
    format!("{}{}", app.site.origin, Urls.path("/auth/oidc/callback"))
}

fn random() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

fn secure_client(address: &str) -> Result<reqwest::Client> {
    ensure!(AddressFault::of(&address.parse()?) != Some(AddressFault::PlainHttp), "{address} must use https://");
    Ok(node::http_client(address)?)
}

impl Oidc {
    pub fn of(options: &Serve) -> Result<Option<Self>> {
        let (issuer, client) = match (options.oidc_issuer.clone(), options.oidc_client_id.clone()) {
            (Some(issuer), Some(client)) => (issuer.trim().trim_end_matches('/').to_owned(), client),
            (None, None) => return Ok(None),
            _ => bail!("--oidc-issuer and --oidc-client-id go together"),
        };
        secure_client(&issuer).context("--oidc-issuer")?;
        Ok(Some(Self {
            issuer,
            client,
            secret: options.oidc_client_secret.clone(),
            anyone_may_join: options.oidc_sign_up,
        }))
    }

    async fn provider(&self) -> Result<Provider> {
        let request = secure_client(&self.issuer)?.get(format!("{}/.well-known/openid-configuration", self.issuer));
        let provider: Provider = request.timeout(REQUEST_LIMIT).send().await?.error_for_status()?.json().await?;
        ensure!(provider.issuer.trim_end_matches('/') == self.issuer, "the provider calls itself {}", provider.issuer);
        Ok(provider)
    }

    async fn identify(&self, code: &str, attempt: &Attempt, callback: &str) -> Result<Outsider> {
        let provider = self.provider().await?;
        let mut request =
            secure_client(&provider.token_endpoint)?.post(&provider.token_endpoint).timeout(REQUEST_LIMIT);
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", callback),
            ("code_verifier", &attempt.verifier),
        ];
        let takes_basic = provider
            .token_endpoint_auth_methods_supported
            .is_none_or(|all| all.iter().any(|it| it == "client_secret_basic"));
        let escaped = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        match &self.secret {
            Some(secret) if takes_basic => request = request.basic_auth(escaped(&self.client), Some(escaped(secret))),
            secret => form.extend(
                [("client_id", self.client.as_str())]
                    .into_iter()
                    .chain(secret.as_deref().map(|it| ("client_secret", it))),
            ),
        }
        let tokens: Value = request.form(&form).send().await?.error_for_status()?.json().await?;
        let payload =
            tokens["id_token"].as_str().and_then(|token| token.split('.').nth(1)).context("it gave no ID token")?;
        let claims: Value = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload)?)?;
        let is_for_us = claims["aud"] == self.client
            || claims["aud"].as_array().is_some_and(|all| all.iter().any(|it| *it == self.client));
        ensure!(claims["iss"] == provider.issuer, "the ID token is another issuer's");
        ensure!(
            is_for_us && (claims["azp"].is_null() || claims["azp"] == self.client),
            "the ID token is for another client"
        );
        ensure!(claims["nonce"] == attempt.nonce, "the ID token is of another attempt");
        ensure!(
            claims["exp"].as_f64().is_some_and(|expiry| expiry * 1000.0 > hub::now() as f64),
            "the ID token has expired"
        );
        let subject = claims["sub"].as_str().filter(|it| !it.is_empty()).context("the ID token names nobody")?;
        let name =
            ["preferred_username", "email", "name"].iter().find_map(|claim| claims[claim].as_str()).unwrap_or("user");
        Ok(Outsider { subject: format!("{} {subject}", self.issuer), name: name.to_owned() })
    }
}
