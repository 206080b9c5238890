//! The fields of a form or of a query string. A blank one counts as absent.

use std::collections::BTreeMap;
use std::fmt::Display;

use actix_multipart::Multipart;
use actix_web::web::{Bytes, Payload};
use actix_web::{HttpMessage, HttpRequest};
use futures::TryStreamExt;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::form_urlencoded;

use crate::domain::{Error, Result, Revision, Time};
use crate::fleet::upload_queue::{UploadQueue, UploadedFile};

/// The one field that may hold a file.
const FILE: &str = "file";
const MOST_PARTS: usize = 100;

#[derive(Default)]
pub struct Fields {
    pairs: Vec<(String, String)>,
    pub file: Bytes,
    /// In place of `file`, on a route that takes one too large for memory.
    pub upload: Option<UploadedFile>,
}

fn unreadable(cause: impl Display) -> Error {
    Error::Invalid { field: None, message: format!("the form could not be read: {cause}") }
}

impl Fields {
    pub(super) fn decode(encoded: &[u8]) -> Self {
        Self { pairs: form_urlencoded::parse(encoded).into_owned().collect(), ..Self::default() }
    }

    pub(super) fn is_upload(request: &HttpRequest) -> bool {
        request.content_type() == "multipart/form-data"
    }

    /// With a queue the file goes there, and does not count against `largest`.
    pub async fn read(
        request: &HttpRequest,
        body: Payload,
        largest: usize,
        queue: Option<&UploadQueue>,
    ) -> Result<Self> {
        let too_large = || Error::TooLarge(format!("the form is over the limit of {} MiB", largest >> 20));
        if !Self::is_upload(request) {
            let body = body.to_bytes_limited(largest).await.map_err(|_| too_large())?;
            return Ok(Self::decode(&body.map_err(unreadable)?));
        }
        let (mut fields, mut room) = (Self::default(), largest);
        let mut parts = Multipart::new(request.headers(), body);
        for _ in 0..MOST_PARTS {
            let Some(mut part) = parts.try_next().await.map_err(unreadable)? else { return Ok(fields) };
            if let Some(queue) = queue.filter(|_| part.name() == Some(FILE) && fields.upload.is_none()) {
                fields.upload = Some(queue.receive(part).await?);
                continue;
            }
            let bytes = part.bytes(room).await.map_err(|_| too_large())?.map_err(unreadable)?;
            room = room.saturating_sub(bytes.len());
            match part.name().unwrap_or_default() {
                FILE => fields.file = bytes,
                name => fields.pairs.push((name.to_owned(), String::from_utf8_lossy(&bytes).into_owned())),
            }
        }
        Err(unreadable("it has too many fields"))
    }

    /// Whether it was sent at all, even blank.
    pub fn has(&self, name: &str) -> bool {
        self.pairs.iter().any(|(key, _)| key == name)
    }

    /// How many numbered rows were sent, going by their fields `{name}0`, `{name}1` and so on.
    pub fn rows(&self, name: &str) -> usize {
        (0..self.pairs.len()).take_while(|row| self.has(&format!("{name}{row}"))).count()
    }

    /// The revision that the form was made from.
    pub fn revision(&self) -> Option<Revision> {
        self.optional("revision").map(Revision)
    }

    pub fn all(&self, name: &str) -> Vec<&str> {
        self.filled().filter(|(key, _)| *key == name).map(|(_, value)| value).collect()
    }

    pub fn holds(&self, name: &str, value: impl Display) -> bool {
        self.all(name).contains(&&*value.to_string())
    }

    pub fn text(&self, name: &str) -> &str {
        self.filled().find(|(key, _)| *key == name).map_or("", |(_, value)| value)
    }

    pub fn optional(&self, name: &str) -> Option<String> {
        Some(self.text(name).trim()).filter(|text| !text.is_empty()).map(str::to_owned)
    }

    pub fn flag(&self, name: &str) -> bool {
        !self.text(name).is_empty()
    }

    pub fn secret(&self, name: &str) -> SecretString {
        self.text(name).into()
    }

    /// An id, or a variant by its name in the API.
    pub fn parse<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.parse_all(name)?.into_iter().next())
    }

    pub fn parse_all<T: DeserializeOwned>(&self, name: &str) -> Result<Vec<T>> {
        let parse = |text: &str| T::deserialize(Value::from(text));
        let parsed: Result<_, _> = self.all(name).into_iter().map(parse).collect();
        parsed.map_err(|error| Error::invalid(name, format!("{name} is not valid: {error}")))
    }

    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.parse(name)?.ok_or_else(|| Error::invalid(name, format!("{name} must be chosen")))
    }

    pub fn number(&self, name: &str) -> Result<Option<u32>> {
        let number = self.optional(name).map(|text| text.parse()).transpose();
        number.map_err(|_| Error::invalid(name, format!("{name} must be a whole number")))
    }

    /// A length of time such as `90s` or `2d`.
    pub fn seconds(&self, name: &str) -> Result<Option<u32>> {
        let parse = |text: &str| {
            let duration = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
            u32::try_from(duration.as_secs()).ok()
        };
        let mistake = || Error::invalid(name, format!("{name} must be a length of time such as 90s, 15m, 4h or 2d"));
        self.optional(name).map(|text| parse(&text).ok_or_else(mistake)).transpose()
    }

    /// The value of a `datetime-local` input, taken as UTC.
    pub fn time(&self, name: &str) -> Result<Option<Time>> {
        let parse = |text: String| TimeZone::UTC.to_timestamp(text.parse().ok()?).ok().map(Time);
        let mistake = || Error::invalid(name, format!("{name} must be a date and a time"));
        self.optional(name).map(|text| parse(text).ok_or_else(mistake)).transpose()
    }

    /// Written as `key=value`, with commas between them.
    pub fn labels(&self, name: &str) -> Result<BTreeMap<String, String>> {
        let pairs = self.text(name).split(',').map(str::trim).filter(|pair| !pair.is_empty());
        let labels =
            pairs.map(|pair| pair.split_once('=').map(|(key, value)| (key.trim().into(), value.trim().into())));
        labels
            .collect::<Option<_>>()
            .ok_or_else(|| Error::invalid(name, "write labels as `key=value`, with commas between them"))
    }

    /// The end of a length of time that starts now.
    pub fn expiry(&self, name: &str, now: Time) -> Result<Time> {
        let seconds = self.seconds(name)?.ok_or_else(|| Error::invalid(name, format!("{name} must be chosen")))?;
        Ok(now.plus(SignedDuration::from_secs(seconds.into())))
    }

    /// A link to `path` that keeps the filters, and sets one. A blank value removes it.
    pub fn link(&self, path: &str, name: &str, value: &str) -> String {
        let kept = self.filled().filter(|(key, _)| ![name, "cursor", "notice", "unsent"].contains(key));
        let pairs = kept.chain(Some((name, value)).filter(|_| !value.is_empty()));
        match form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish() {
            query if query.is_empty() => path.to_owned(),
            query => format!("{path}?{query}"),
        }
    }

    /// A link to `path` with the same filters, on the same page of the list.
    pub fn carry(&self, path: &str) -> String {
        self.link(path, "cursor", self.text("cursor"))
    }

    fn filled(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs.iter().filter(|(_, value)| !value.trim().is_empty()).map(|(key, value)| (&**key, &**value))
    }
}
