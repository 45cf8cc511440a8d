//! The wish to log in to a server, and the client to do it as.

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Value;

use super::error::Problem;
use super::target::Draft;
use super::variables::Expander;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OAuth {
    /// A client that the issuer knows, or the URL of a client ID metadata document.
    pub client_id: Option<String>,
    /// Write it as "${NAME}". It appears in no report.
    pub client_secret: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(!try_from, untagged)]
pub enum OAuthSetting {
    Switch(bool),
    Client(OAuth),
}

impl TryFrom<Value> for OAuthSetting {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        if let Value::Boolean(is_on) = value {
            return Ok(Self::Switch(is_on));
        }
        let client = value.try_into().ok().filter(OAuth::has_id);
        client
            .map(Self::Client)
            .ok_or(r#"`oauth` is true, or { client_id = "ID", client_secret = "${SECRET}" }"#)
    }
}

impl OAuth {
    /// Reads `ID[:SECRET]`, taking `${NAME}` from the environment. No error shows the text.
    pub fn from_flag(text: &str) -> Result<Self, String> {
        let (id, secret) = match text.split_once(':') {
            Some((id, secret)) if id != "https" => (id, Some(secret)),
            _ => (text, None),
        };
        let written = Self {
            client_id: Some(id.to_owned()),
            client_secret: secret.map(str::to_owned),
        };
        let mut expander = Expander::new(&|name| std::env::var(name).ok());
        let client = written.expanded(&mut expander)?;
        match expander.missing.first() {
            Some(name) => Err(format!(
                "--oauth-client refers to the variable {name}, which is not set"
            )),
            None if !client.has_id() => Err("--oauth-client is written ID or ID:SECRET".into()),
            None => Ok(client),
        }
    }

    fn has_id(&self) -> bool {
        self.client_id.as_ref().is_some_and(|id| !id.is_empty())
    }

    pub fn is_metadata_document(&self) -> bool {
        self.client_secret.is_none()
            && self
                .client_id
                .as_ref()
                .is_some_and(|id| id.starts_with("https://"))
    }

    fn expanded(&self, expander: &mut Expander) -> Result<Self, String> {
        let mut expand =
            |text: &Option<String>| text.as_ref().map(|it| expander.expand(it)).transpose();
        Ok(Self {
            client_id: expand(&self.client_id)?,
            client_secret: expand(&self.client_secret)?.filter(|it| !it.is_empty()),
        })
    }
}

impl Draft<'_> {
    pub(super) fn oauth(&mut self, has_url: bool) -> Result<Option<OAuth>, Problem> {
        let Some(written) = self.get(|entry| &entry.oauth) else {
            return Ok(None);
        };
        let client = match &**written {
            OAuthSetting::Switch(false) => return Ok(None),
            _ if !has_url && self.own.oauth.is_some() => {
                return Err(written.problem("`oauth` needs a `url`"));
            }
            _ if !has_url => return Ok(None),
            OAuthSetting::Switch(true) => OAuth::default(),
            OAuthSetting::Client(client) => client
                .expanded(&mut self.expander)
                .map_err(|why| written.problem(why))?,
        };
        let secret = client
            .client_secret
            .clone()
            .filter(|it| !self.expander.is_incomplete(it));
        self.expander.secrets.extend(secret);
        Ok(Some(client))
    }
}
