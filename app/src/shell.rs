//! The document around the app, and what the server knows of the request that it is rendered for.

use std::sync::Arc;

use axum::http::{HeaderValue, header::CONTENT_SECURITY_POLICY};
use hub::{Hub, Viewer};
use leptos::{nonce::use_nonce, prelude::*};
use leptos_axum::ResponseOptions;

use crate::{App, locales::Language, urls};

/// Provided as context to every page and server function.
#[derive(Clone)]
pub struct Visit {
    pub hub: Arc<Hub>,
    pub viewer: Option<Viewer>,
    /// The language that the person chose, if they did, and the one to use.
    pub chosen_language: Option<Language>,
    pub language: Language,
    /// `light` or `dark`; the system decides otherwise.
    pub theme: Option<&'static str>,
    /// As the browser last told it.
    pub timezone: Option<String>,
    /// Part of every asset's path, so that assets can be cached for good.
    pub build: &'static str,
    pub has_single_sign_on: bool,
    /// For a widget, the sites that may show it.
    pub framed_by: Option<String>,
    /// Dictation goes to the hub, and not to the browser's own recognition.
    pub transcribes: bool,
    /// The page that the service worker keeps. It holds nothing of anyone's, and the browser draws it.
    pub is_blank: bool,
    /// The account's name that this browser last signed in with.
    pub last_name: Option<String>,
}

pub fn shell() -> impl IntoView {
    let visit = expect_context::<Visit>();
    let asset = |name: &str| urls().path(&format!("/assets/{}/{name}", visit.build));
    // Leptos hands a page its data in inline scripts, which carry this nonce.
    let nonce = use_nonce().map(|nonce| nonce.to_string()).unwrap_or_default();
    let account = visit.viewer.as_ref().map(|viewer| viewer.account().name);
    let ancestors = visit.framed_by.as_deref().unwrap_or("'none'");
    let policy = format!(
        "default-src 'none'; script-src 'self' 'nonce-{nonce}' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; manifest-src 'self'; worker-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors {ancestors}"
    );
    if let Ok(policy) = HeaderValue::from_str(&policy) {
        expect_context::<ResponseOptions>().insert_header(CONTENT_SECURITY_POLICY, policy);
    }
    view! {
        <!DOCTYPE html>
        <html lang=visit.language.code() data-theme=visit.theme data-base=urls().base() data-account=account data-transcribes=visit.transcribes data-blank=visit.is_blank>
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1, interactive-widget=resizes-content" />
                <title>"MultiAgent"</title>
                <link rel="icon" href=asset("icon.svg") />
                <link rel="apple-touch-icon" href=asset("maskable-192.png") />
                <link rel="manifest" href=urls().path("/manifest.webmanifest") />
                <link rel="stylesheet" href=asset("app.css") />
                <script type="module" src=asset("boot.js")></script>
            </head>
            <body>{if visit.is_blank { None } else { Some(App()) }}</body>
        </html>
    }
}
