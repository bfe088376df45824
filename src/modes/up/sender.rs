//! How each kind of sender signs a delivery, and what tells one of its events from another.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use http::HeaderMap;
use serde_json::{Value, json};

use crate::data::digest::Digest;
use crate::data::message::JsonMap;
use crate::system::content::hex;

/// How many seconds a signed time may be from ours. It is what the senders' own packages allow.
const TOLERANCE: u64 = 300;

#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    Standard,
    Github,
    Slack,
    Stripe,
    Token,
}

/// Checks the deliveries of one sender.
pub struct Verifier {
    sender: Sender,
    key: hmac::Key,
    /// Hashes are compared, here and for signatures, so that the time taken says nothing of a secret.
    token: Digest,
}

/// What a delivery's headers say.
pub struct Claim<'a> {
    /// It is signed together with the body that follows it.
    prefix: String,
    /// One must be right. There are several while a secret is being changed.
    signatures: Vec<&'a str>,
    id: Option<&'a str>,
}

/// What a genuine delivery is.
pub enum Delivery {
    /// It is a repeat if an earlier one had any of these keys.
    Event(Vec<Digest>),
    /// Slack asks for this text back, to see that the address is ours.
    Challenge(String),
}

impl Sender {
    pub fn named(name: &str) -> Result<Self, String> {
        match name {
            "standard" => Ok(Self::Standard),
            "github" => Ok(Self::Github),
            "slack" => Ok(Self::Slack),
            "stripe" => Ok(Self::Stripe),
            "token" => Ok(Self::Token),
            _ => Err(format!(
                "{name:?} is no kind of webhook; the kinds are standard, github, slack, stripe and token"
            )),
        }
    }
}

impl Verifier {
    /// `None` if a secret of Standard Webhooks is not in base64.
    pub fn new(sender: Sender, secret: &str) -> Option<Self> {
        let key = match sender {
            Sender::Standard => {
                let encoded = secret.strip_prefix("whsec_").unwrap_or(secret);
                let key = STANDARD_NO_PAD.decode(encoded.trim_end_matches('='));
                key.ok().filter(|key| !key.is_empty())?
            }
            _ => secret.as_bytes().to_vec(),
        };
        Some(Self {
            sender,
            key: hmac::Key::new(hmac::HMAC_SHA256, &key),
            token: Digest::of(secret.as_bytes()),
        })
    }

    /// The answer to a Standard Webhooks sender that asks whether we have its secret.
    pub fn answer_challenge(&self, headers: &HeaderMap) -> Option<String> {
        let challenge =
            (headers.get("webhook-challenge")).filter(|_| self.sender == Sender::Standard)?;
        let key = hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&self.key, b"wev-v1").as_ref());
        Some(format!(
            "v1,{}",
            STANDARD.encode(hmac::sign(&key, challenge.as_bytes()))
        ))
    }

    /// Refuses all that can be refused before a body is read. `now` is in seconds.
    pub fn read_claim<'a>(&self, headers: &'a HeaderMap, now: i64) -> Result<Claim<'a>, String> {
        let optional = |name: &str| {
            let value = str::from_utf8(headers.get(name)?.as_bytes());
            value.ok().filter(|value| !value.is_empty())
        };
        let header = |name: &str| optional(name).ok_or_else(|| format!("it has no {name} header"));
        let recent = |time: &'a str| match time.parse::<i64>() {
            Ok(then) if then.abs_diff(now) <= TOLERANCE => Ok(time),
            _ => {
                Err("its signed time is not within five minutes of this machine's clock".to_owned())
            }
        };
        let marked = |list: &'a str, separator: char, mark: &str| {
            Vec::from_iter(
                list.split(separator)
                    .filter_map(|it| it.trim().strip_prefix(mark)),
            )
        };
        let (prefix, signatures, id) = match self.sender {
            Sender::Standard => {
                // Svix sends the same headers under its own name.
                let own = |name| {
                    optional(&format!("svix-{name}"))
                        .map_or_else(|| header(&format!("webhook-{name}")), Ok)
                };
                let id = own("id")?;
                let prefix = format!("{id}.{}.", recent(own("timestamp")?)?);
                (prefix, marked(own("signature")?, ' ', "v1,"), Some(id))
            }
            Sender::Github => {
                let signatures = marked(header("x-hub-signature-256")?, ' ', "sha256=");
                (String::new(), signatures, optional("x-github-delivery"))
            }
            Sender::Slack => {
                let prefix = format!("v0:{}:", recent(header("x-slack-request-timestamp")?)?);
                (
                    prefix,
                    marked(header("x-slack-signature")?, ' ', "v0="),
                    None,
                )
            }
            Sender::Stripe => {
                let list = header("stripe-signature")?;
                let time = recent(marked(list, ',', "t=").first().copied().unwrap_or_default())?;
                (format!("{time}."), marked(list, ',', "v1="), None)
            }
            Sender::Token => {
                let (scheme, token) = header("authorization")?.split_once(' ').unwrap_or_default();
                if !scheme.eq_ignore_ascii_case("bearer")
                    || Digest::of(token.trim().as_bytes()) != self.token
                {
                    return Err("its bearer token is wrong".to_owned());
                }
                (String::new(), Vec::new(), optional("idempotency-key"))
            }
        };
        Ok(Claim {
            prefix,
            signatures,
            id,
        })
    }

    pub fn is_genuine(&self, claim: &Claim, body: &[u8]) -> bool {
        if self.sender == Sender::Token {
            return true;
        }
        let mut signer = hmac::Context::with_key(&self.key);
        signer.update(claim.prefix.as_bytes());
        signer.update(body);
        let right = match self.sender {
            Sender::Standard => STANDARD.encode(signer.sign()),
            _ => hex(signer.sign().as_ref()),
        };
        let right = Digest::of(right.as_bytes());
        (claim.signatures.iter()).any(|offered| Digest::of(offered.as_bytes()) == right)
    }

    pub fn identify(&self, claim: &Claim, body: &str) -> Delivery {
        let of_id = |id: &str| Digest::of(id.as_bytes()).and(b"id");
        let of_body = || Digest::of(body.as_bytes());
        let field = match self.sender {
            Sender::Standard | Sender::Token => {
                return Delivery::Event(Vec::from_iter(claim.id.map(of_id)));
            }
            // Its id is not signed, so whoever has seen a delivery could send it again under another.
            Sender::Github => {
                return Delivery::Event(Vec::from_iter(
                    claim.id.map(of_id).into_iter().chain([of_body()]),
                ));
            }
            Sender::Slack => "event_id",
            Sender::Stripe => "id",
        };
        let data: Value = serde_json::from_str(body).unwrap_or_default();
        match data["challenge"].as_str() {
            Some(challenge) if data["type"] == "url_verification" => {
                Delivery::Challenge(challenge.to_owned())
            }
            // A slash command has no id, and no two have the same body.
            _ => Delivery::Event(vec![data[field].as_str().map_or_else(of_body, of_id)]),
        }
    }
}

/// A delivery as it is stored. Headers that carry a credential or a signature are left out.
pub fn input(headers: &HeaderMap, text: &str) -> Value {
    let is_private = |name: &str| {
        ([
            "authorization",
            "cookie",
            "signature",
            "token",
            "secret",
            "api-key",
        ]
        .iter())
        .any(|word| name.contains(word))
    };
    let names = headers.keys().filter(|name| !is_private(name.as_str()));
    let headers = JsonMap::from_iter(names.map(|name| {
        let values = headers.get_all(name).iter();
        let values = Vec::from_iter(values.map(|it| String::from_utf8_lossy(it.as_bytes())));
        (name.to_string(), values.join(", ").into())
    }));
    Value::from_iter([
        ("data", Value::Null),
        ("text", text.into()),
        ("headers", headers.into()),
    ])
}

/// Fills in the `data` of a stored delivery, from JSON or a form. Any other input stays as it is.
pub fn add_data(input: &mut Value) {
    let (Some(text), Some(headers)) = (input["text"].as_str(), input.get("headers")) else {
        return;
    };
    let json = |text: &str| serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok();
    let form = || {
        let kind = headers["content-type"].as_str()?.to_ascii_lowercase();
        let pairs = url::form_urlencoded::parse(text.as_bytes()).into_owned();
        let fields =
            (kind.starts_with("application/x-www-form-urlencoded")).then(|| form_fields(pairs))?;
        // GitHub's forms and Slack's have their JSON in this one field.
        let payload = fields.get("payload").filter(|_| fields.len() == 1);
        Some(
            payload
                .and_then(Value::as_str)
                .and_then(json)
                .unwrap_or(fields.into()),
        )
    };
    let data = json(text).or_else(form).unwrap_or_default();
    input["data"] = data;
}

/// A name that comes several times has an array.
fn form_fields(pairs: impl Iterator<Item = (String, String)>) -> JsonMap {
    let mut fields = JsonMap::new();
    for (name, value) in pairs {
        match fields.get_mut(&name) {
            Some(Value::Array(values)) => values.push(value.into()),
            Some(first) => *first = json!([first.take(), value]),
            None => drop(fields.insert(name, value.into())),
        }
    }
    fields
}
