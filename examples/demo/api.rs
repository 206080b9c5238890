//! A client of the demo's own server.

use reqwest::{Client, RequestBuilder, Result};
use serde_json::Value;

pub struct Api {
    http: Client,
    base: String,
    token: String,
}

impl Api {
    pub fn new(url: &str, token: &str) -> Result<Self> {
        let http = Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok(Self { http, base: format!("{url}/api/v1"), token: token.to_owned() })
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(self.http.get(format!("{}{path}", self.base))).await
    }

    /// Gives the path of what it made, among the `collection`.
    pub async fn create(&self, path: &str, body: &Value, collection: &str) -> Result<String> {
        let made = self.call(self.http.post(format!("{}{path}", self.base)).json(body)).await?;
        Ok(format!("/{collection}/{}", made["id"].as_str().unwrap_or_default()))
    }

    async fn call(&self, request: RequestBuilder) -> Result<Value> {
        request.bearer_auth(&self.token).send().await?.error_for_status()?.json().await
    }
}
