//! The scripts in `frontend/public`, for what a browser offers only to JavaScript. None of this runs on the server.

use wasm_bindgen::prelude::*;
use web_sys::HtmlTextAreaElement;

#[wasm_bindgen(raw_module = "./device.js")]
extern "C" {
    pub fn play(name: &str, event: &str);
    #[wasm_bindgen(js_name = setBadge)]
    pub fn set_badge(count: u32);
    #[wasm_bindgen(js_name = isOutdated)]
    pub async fn is_outdated() -> JsValue;
}

#[wasm_bindgen(raw_module = "./alerts.js")]
extern "C" {
    #[wasm_bindgen(js_name = pushState, catch)]
    pub async fn push_state() -> Result<JsValue, JsValue>;
    #[wasm_bindgen(js_name = switchPush)]
    pub async fn switch_push(is_wanted: bool) -> JsValue;
    #[wasm_bindgen(js_name = testPush)]
    pub async fn test_push() -> JsValue;
    #[wasm_bindgen(js_name = forgetNotifications)]
    pub fn forget_notifications();
}

#[wasm_bindgen(raw_module = "./voice.js")]
extern "C" {
    pub fn obstacle(uses_hub: bool) -> Option<String>;
    #[wasm_bindgen(catch)]
    pub async fn record() -> Result<JsValue, JsValue>;
    #[wasm_bindgen(catch)]
    pub async fn recognise(language: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(js_name = stopListening)]
    pub fn stop_listening();
    pub fn insert(field: &HtmlTextAreaElement, text: &str);
}
