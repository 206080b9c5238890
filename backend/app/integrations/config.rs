//! A destination's settings: changing them, sealing them, and keeping their secrets out of everything else.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};
use url::Url;

use super::kinds::{Field, FieldInput};
use crate::domain::input::{line, paragraph};
use crate::domain::{DestinationKind, Error, Result};
use crate::store::vault::{self, Vault};

const LONGEST_LINE: usize = 4096;
const LONGEST_BLOCK: usize = 65_536;
/// A shorter piece of a secret gives little away, and would blank out ordinary words.
const SHORTEST_SECRET_PIECE: usize = 6;

#[derive(Clone, PartialEq)]
pub struct Config {
    pub kind: DestinationKind,
    values: BTreeMap<String, String>,
}

/// An error about one setting.
pub fn invalid(name: &str, problem: impl std::fmt::Display) -> Error {
    Error::invalid(&format!("config.{name}"), format!("config.{name} {problem}"))
}

impl Config {
    pub fn empty(kind: DestinationKind) -> Self {
        Self { kind, values: BTreeMap::new() }
    }

    pub fn unseal(vault: &Vault, kind: DestinationKind, sealed: &[u8]) -> Result<Self> {
        let plain = vault.unseal(vault::DESTINATION, sealed)?;
        let values =
            serde_json::from_slice(&plain).map_err(|_| anyhow::anyhow!("a destination's settings are damaged"))?;
        Ok(Self { kind, values })
    }

    pub fn seal(&self, vault: &Vault) -> Result<Vec<u8>> {
        vault.seal(vault::DESTINATION, serde_json::json!(self.values).to_string().as_bytes())
    }

    /// With `changes` merged in. Null removes a setting; so does an empty string, except that it keeps a secret.
    pub fn changed(&self, changes: &BTreeMap<String, Value>) -> Result<Self> {
        let mut changed = self.clone();
        let mut kept_secrets = self.secret_names();
        for (name, value) in changes {
            let field = self.field(name).ok_or_else(|| {
                let names: Vec<_> = self.fields().map(|field| field.name).collect();
                invalid(name, format!("is not a setting of this kind, which has {}", names.join(", ")))
            })?;
            match value {
                Value::String(text) if text.trim().is_empty() && field.secret => continue,
                Value::String(text) if text.trim().is_empty() => changed.values.remove(name),
                Value::Null => changed.values.remove(name),
                value => changed.values.insert(name.clone(), parse(field, value)?),
            };
            kept_secrets.retain(|kept| kept != name);
        }
        if let Some(missing) = self.fields().find(|field| field.required && changed.get(field.name).is_none()) {
            return Err(invalid(missing.name, "is required"));
        }
        match kept_secrets.first() {
            Some(kept) if changed.peer() != self.peer() => {
                Err(invalid(kept, "must be given again, because it would go to another server or by another way"))
            }
            _ => Ok(changed),
        }
    }

    /// The setting, or its default.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).or_else(|| self.field(name)?.default)
    }

    pub fn require(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| invalid(name, "is required"))
    }

    pub fn url(&self) -> Result<Url> {
        self.require("url")?.parse().map_err(|error| invalid("url", error))
    }

    /// The user name and the password, if it has them.
    pub fn login(&self) -> Result<Option<(&str, &str)>> {
        match (self.get("username"), self.get("password")) {
            // With OAuth, the name says whose mailbox sends.
            (Some(_), None) if self.get("tokenUrl").is_some() => Ok(None),
            (Some(_), None) => Err(invalid("password", "is required with a user name")),
            (None, Some(_)) => Err(invalid("username", "is required with a password")),
            (username, password) => Ok(username.zip(password)),
        }
    }

    /// A setting that is a JSON object, such as the fields to set on a ticket. Empty if it is not set.
    pub fn object(&self, name: &str) -> Map<String, Value> {
        self.get(name).and_then(|fields| serde_json::from_str(fields).ok()).unwrap_or_default()
    }

    /// The server that messages go to, with nothing secret.
    pub fn target(&self) -> String {
        let origin = self.url().map(|url| url.origin().ascii_serialization());
        origin.unwrap_or_else(|_| self.get("host").unwrap_or_default().to_owned())
    }

    pub fn public(&self) -> BTreeMap<String, String> {
        let public = self.fields().filter(|field| !field.secret);
        public.filter_map(|field| Some((field.name.to_owned(), self.get(field.name)?.to_owned()))).collect()
    }

    /// The names of the settings whose values differ.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        self.fields().map(|field| field.name).filter(|name| self.get(name) != other.get(name)).collect()
    }

    /// Of the secrets that are set.
    pub fn secret_names(&self) -> Vec<String> {
        let set = self.fields().filter(|field| field.secret && self.values.contains_key(field.name));
        set.map(|field| field.name.to_owned()).collect()
    }

    /// Takes secrets out of what a server answered. Pieces go too, since it may have quoted them in another encoding.
    pub fn redact(&self, text: &str) -> String {
        let mut secrets = Vec::new();
        for name in self.secret_names() {
            secrets.push(match self.url() {
                Ok(url) if name == "url" => url[url::Position::BeforePath..].trim_start_matches('/').to_owned(),
                _ => self.get(&name).unwrap_or_default().to_owned(),
            });
        }
        if let Ok(Some((username, password))) = self.login() {
            secrets.push(STANDARD.encode(format!("{username}:{password}")));
        }
        let pieces = secrets.iter().flat_map(|secret| secret.split(|c: char| !c.is_alphanumeric()));
        let pieces = pieces.filter(|piece| piece.len() >= SHORTEST_SECRET_PIECE);
        let whole = secrets.iter().map(String::as_str).filter(|secret| !secret.is_empty());
        whole.chain(pieces).fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    /// All that decides who can read a secret once it is sent.
    fn peer(&self) -> (String, [Option<&str>; 3]) {
        (self.target(), ["port", "security", "tokenUrl"].map(|name| self.get(name)))
    }

    fn fields(&self) -> impl Iterator<Item = &'static Field> + use<> {
        self.kind.info().fields.iter()
    }

    fn field(&self, name: &str) -> Option<&'static Field> {
        self.fields().find(|field| field.name == name)
    }
}

/// The value as it is stored. No error quotes it.
fn parse(field: &Field, value: &Value) -> Result<String> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(_) if field.input == FieldInput::Port => value.to_string(),
        Value::Object(_) if field.input == FieldInput::Json => value.to_string(),
        _ => return Err(invalid(field.name, "must be a string")),
    };
    let path = format!("config.{}", field.name);
    let text =
        if field.is_multiline() { paragraph(&path, &text, LONGEST_BLOCK) } else { line(&path, &text, LONGEST_LINE) }?;
    let problem = match field.input {
        FieldInput::Url => url_problem(&text, field.secret).map(str::to_owned),
        FieldInput::Port if text.parse::<std::num::NonZeroU16>().is_err() => Some("must be from 1 to 65535".to_owned()),
        FieldInput::Choice if !field.choices.contains(&text.as_str()) => {
            Some(format!("must be one of {}", field.choices.join(", ")))
        }
        FieldInput::Json => {
            serde_json::from_str::<Map<_, _>>(&text).err().map(|error| format!("must be a JSON object: {error}"))
        }
        FieldInput::Pem if text.contains("PRIVATE KEY") => Some("must not hold a private key".to_owned()),
        FieldInput::Pem if !text.contains("-----BEGIN CERTIFICATE-----") => Some("must be PEM certificates".to_owned()),
        _ => None,
    };
    problem.map_or(Ok(text), |problem| Err(invalid(field.name, problem)))
}

fn url_problem(text: &str, is_secret: bool) -> Option<&'static str> {
    match Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
        None => Some("must be a URL that starts with https:// or http://"),
        Some(url) if !url.username().is_empty() || url.password().is_some() => {
            Some("must not hold a user name or password")
        }
        Some(url) if !is_secret && (url.query().is_some() || url.fragment().is_some()) => {
            Some("must not have a query or a fragment")
        }
        Some(_) => None,
    }
}
