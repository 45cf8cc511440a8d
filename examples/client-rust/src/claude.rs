//! The Anthropic Messages API, over plain HTTP.

use std::{env, time::Duration};

use anyhow::{Result, ensure};
use rmcp::model::Tool;
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::tls::{RootCerts, TlsConfig};

const DEFAULT_MODEL: &str = "claude-sonnet-5-6";
const MAX_TOKENS: u32 = 4096;
const TIMEOUT: Duration = Duration::from_secs(600);

pub struct Claude {
    http: ureq::Agent,
    url: String,
    key: String,
    model: String,
}

#[derive(Deserialize)]
pub struct Reply {
    pub content: Vec<Value>,
    pub stop_reason: String,
}

impl Claude {
    /// `None` without an API key.
    pub fn from_env() -> Option<Self> {
        let setting = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let key = setting("ANTHROPIC_API_KEY")?;
        let base = setting("ANTHROPIC_BASE_URL").unwrap_or("https://api.anthropic.com".into());
        // ring builds much faster than aws-lc-rs. Installing fails only if it is done already.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .timeout_global(Some(TIMEOUT))
            .http_status_as_error(false);
        Some(Self {
            http: config.build().into(),
            url: format!("{}/v1/messages", base.trim_end_matches('/')),
            key,
            model: setting("ANTHROPIC_MODEL").unwrap_or(DEFAULT_MODEL.into()),
        })
    }

    /// Claude's next message.
    pub async fn reply(&self, messages: &[Value], tools: &[Tool]) -> Result<Reply> {
        let tools = tools.iter().map(|tool| {
            json!({
                "name": tool.name,
                "description": tool.description.as_deref().unwrap_or_default(),
                "input_schema": tool.input_schema,
            })
        });
        let body = json!({
            "model": self.model,
            "max_tokens": MAX_TOKENS,
            "messages": messages,
            "tools": tools.collect::<Value>(),
        });
        let request = self
            .http
            .post(&self.url)
            .content_type("application/json")
            .header("x-api-key", &self.key)
            .header("anthropic-version", "2023-06-01");
        tokio::task::spawn_blocking(move || {
            let mut response = request.send(body.to_string())?;
            let (status, text) = (response.status(), response.body_mut().read_to_string()?);
            ensure!(status.is_success(), "HTTP {status}: {text}");
            Ok(serde_json::from_str(&text)?)
        })
        .await?
    }
}
