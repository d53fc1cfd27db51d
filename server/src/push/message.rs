//! A Web Push message: encrypted for one browser (RFC 8291), and signed as this hub's (RFC 8292).

use anyhow::{Context, Result, anyhow};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use ring::{
    aead, agreement,
    error::Unspecified,
    hkdf,
    rand::{SecureRandom, SystemRandom},
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair},
};
use serde_json::json;
use url::Url;

const RECORD_BYTES: u32 = 4096;
/// A push service refuses a token that lasts over a day.
const TOKEN_SECONDS: i64 = 12 * 3600;
/// Endings of names that exist only inside one network.
const LOCAL_ENDINGS: [&str; 9] =
    ["localhost", "local", "lan", "home", "internal", "arpa", "test", "example", "invalid"];
/// It belongs to nobody, and tells the service nothing about the hub.
const NO_CONTACT: &str = "mailto:multiagent@example.com";

pub struct Signer(EcdsaKeyPair);

impl Signer {
    pub fn new_key() -> Result<String> {
        let key =
            EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new()).map_err(|_| anyhow!("no key can be made"))?;
        Ok(URL_SAFE_NO_PAD.encode(key))
    }

    pub fn with_key(key: &str) -> Result<Self> {
        let key = EcdsaKeyPair::from_pkcs8(&ES256, &URL_SAFE_NO_PAD.decode(key)?, &SystemRandom::new());
        key.ok().map(Self).context("the stored push key is damaged")
    }

    pub fn public_key(&self) -> String {
        URL_SAFE_NO_PAD.encode(self.0.public_key())
    }

    /// `origin` is the hub's.
    pub fn authorization(&self, endpoint: &str, origin: &str) -> Result<String> {
        let audience = Url::parse(endpoint)?.origin().ascii_serialization();
        let claims = json!({"aud": audience, "exp": hub::now() / 1000 + TOKEN_SECONDS, "sub": contact(origin)});
        let signed = [json!({"typ": "JWT", "alg": "ES256"}), claims]
            .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let signature = self.0.sign(&SystemRandom::new(), signed.as_bytes()).ok().context("signing failed")?;
        Ok(format!("vapid t={signed}.{}, k={}", URL_SAFE_NO_PAD.encode(signature), self.public_key()))
    }
}

/// Apple's service refuses a token whose contact is missing, is not HTTPS or mail, or is under a local name.
fn contact(origin: &str) -> &str {
    let url = Url::parse(origin).ok().filter(|url| url.scheme() == "https");
    let ending = url.as_ref().and_then(|url| url.domain()?.rsplit_once('.')).map(|(_, ending)| ending);
    if ending.is_some_and(|ending| !LOCAL_ENDINGS.contains(&ending)) { origin } else { NO_CONTACT }
}

/// Fails if the keys are not a browser's.
pub fn encrypt(plain: &str, p256dh: &str, auth: &str) -> Result<Vec<u8>, Unspecified> {
    let decode = |text: &str| URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).map_err(|_| Unspecified);
    let (theirs, auth) = (decode(p256dh)?, <[u8; 16]>::try_from(decode(auth)?).map_err(|_| Unspecified)?);
    let (random, mut salt) = (SystemRandom::new(), [0; 16]);
    random.fill(&mut salt)?;
    let private = agreement::EphemeralPrivateKey::generate(&agreement::ECDH_P256, &random)?;
    let ours = private.compute_public_key()?;
    let peer = agreement::UnparsedPublicKey::new(&agreement::ECDH_P256, &theirs);
    let info: [&[u8]; 3] = [b"WebPush: info\0", &theirs, ours.as_ref()];
    let material: [u8; 32] = agreement::agree_ephemeral(private, &peer, |shared| derive(&auth, shared, &info))??;
    let key: [u8; 16] = derive(&salt, &material, &[b"Content-Encoding: aes128gcm\0"])?;
    let nonce = aead::Nonce::assume_unique_for_key(derive(&salt, &material, &[b"Content-Encoding: nonce\0"])?);

    // The 2 marks the last record.
    let mut record = [plain.as_bytes(), &[2]].concat();
    let key = aead::LessSafeKey::new(aead::UnboundKey::new(&aead::AES_128_GCM, &key)?);
    key.seal_in_place_append_tag(nonce, aead::Aad::empty(), &mut record)?;
    Ok([&salt[..], &RECORD_BYTES.to_be_bytes(), &[ours.as_ref().len() as u8], ours.as_ref(), &record].concat())
}

fn derive<const BYTES: usize>(salt: &[u8], secret: &[u8], info: &[&[u8]]) -> Result<[u8; BYTES], Unspecified> {
    // A shorter output is the start of a longer one.
    let mut whole = [0; 32];
    hkdf::Salt::new(hkdf::HKDF_SHA256, salt).extract(secret).expand(info, hkdf::HKDF_SHA256)?.fill(&mut whole)?;
    whole.first_chunk().copied().ok_or(Unspecified)
}

#[test]
fn the_contact_is_never_a_local_address() {
    assert_eq!(contact("https://hub.example.org:8443"), "https://hub.example.org:8443");
    for origin in ["http://hub.example.org", "https://localhost:7777", "https://mac.local", "https://192.168.1.5"] {
        assert_eq!(contact(origin), NO_CONTACT, "{origin}");
    }
}
