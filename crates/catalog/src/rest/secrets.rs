//! Keeps secrets out of the text that a server sends back, which may repeat what it was sent.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::Properties;

/// Parts of the names of properties whose values are secret.
const SECRET_NAMES: [&str; 6] = ["secret", "password", "token", "credential", "key", "authorization"];

/// Hiding anything shorter would garble messages, and give the secret away by its gaps.
const MIN_SECRET_BYTES: usize = 4;

/// Tokens are renewed for as long as a server runs. Only the latest can be in a request that is under way.
const MAX_TOKENS: usize = 64;

/// Enough for any explanation, and too little for a stack trace.
const MAX_MESSAGE_CHARS: usize = 500;

#[derive(Default)]
pub(super) struct Secrets {
    configured: Mutex<Vec<String>>,
    tokens: Mutex<VecDeque<String>>,
}

impl Secrets {
    pub(super) fn add_properties(&self, properties: &Properties) {
        for (key, value) in properties {
            let key = key.to_lowercase();
            let is_header = key.starts_with("header.") && key != "header.x-iceberg-access-delegation";
            if is_header || SECRET_NAMES.iter().any(|name| key.contains(name)) && !key.ends_with("url") {
                // Also what follows the client's id in `ID:SECRET`, and the scheme in `Bearer TOKEN`.
                let tail = value.split_once([':', ' ']).map(|(_, tail)| tail);
                [value.as_str()].into_iter().chain(tail).for_each(|secret| self.add(secret));
            }
        }
    }

    pub(super) fn add(&self, secret: &str) {
        let as_form = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        self.configured.lock().extend([secret.to_owned(), as_form]);
    }

    pub(super) fn add_token(&self, token: &str) {
        let mut tokens = self.tokens.lock();
        tokens.push_front(token.to_owned());
        tokens.truncate(MAX_TOKENS);
    }

    /// `text` without secrets, on one line of bounded length.
    pub(super) fn hide(&self, text: &str) -> String {
        let mut secrets: Vec<String> = self.configured.lock().iter().chain(&*self.tokens.lock()).cloned().collect();
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        // One secret may hold another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let hidden = secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
        // AWS explains a wrong signature with the whole request, whose session token only the signer knows.
        let hidden = hidden.split("x-amz-security-token").next().unwrap_or_default();
        hidden.chars().take(MAX_MESSAGE_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
    }
}
