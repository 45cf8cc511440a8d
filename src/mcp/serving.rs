//! The server's side of both eras: everything but the features on offer. No I/O.

use std::sync::Arc;

use serde_json::{Value, json};

use super::definitions::{Sender, check_call};
use super::{Era, Revision, RpcError, code, meta};

const CACHEABLE: [&str; 6] = [
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
];

#[derive(Clone, Debug)]
pub struct Identity {
    /// The `serverInfo`.
    pub info: Value,
    pub capabilities: Value,
    pub instructions: Option<String>,
    pub revisions: Vec<Revision>,
}

impl Identity {
    /// A server of every revision, with the version of this program.
    pub fn new(name: &str, capabilities: Value) -> Self {
        Self {
            info: json!({"name": name, "version": env!("CARGO_PKG_VERSION")}),
            capabilities,
            instructions: None,
            revisions: Revision::ALL.to_vec(),
        }
    }

    fn of_era(&self, era: Era) -> impl Iterator<Item = Revision> {
        let all = self.revisions.iter().copied();
        all.filter(move |revision| revision.era() == era)
    }

    fn modern_versions(&self) -> Vec<&'static str> {
        self.of_era(Era::Modern).map(Revision::as_str).collect()
    }

    /// `result` with what both kinds of opening tell.
    fn introduce(&self, mut result: Value) -> Value {
        result["capabilities"] = self.capabilities.clone();
        if let Some(instructions) = &self.instructions {
            result["instructions"] = json!(instructions);
        }
        result
    }
}

/// A valid request that is the caller's to answer.
pub struct Request {
    pub id: Value,
    pub method: String,
    /// Null where there were none.
    pub params: Value,
    pub revision: Revision,
    identity: Arc<Identity>,
}

impl Request {
    /// The whole reply, with the fields that the revision adds to a result.
    pub fn reply(&self, outcome: Result<Value, RpcError>) -> Value {
        let mut result = match outcome {
            Ok(result) => result,
            Err(error) => return error.reply_to(&self.id),
        };
        if let (Era::Modern, Some(fields)) = (self.revision.era(), result.as_object_mut()) {
            fields.entry("resultType").or_insert("complete".into());
            if CACHEABLE.contains(&self.method.as_str()) {
                fields.entry("ttlMs").or_insert(0.into());
                fields.entry("cacheScope").or_insert("private".into());
            }
            if let Value::Object(extras) = fields.entry("_meta").or_insert(json!({})) {
                extras.insert(meta::SERVER_INFO.into(), self.identity.info.clone());
            }
        }
        json!({"jsonrpc": "2.0", "id": self.id, "result": result})
    }
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub enum Routed {
    /// An opening, a ping or a refusal, to be sent as it is.
    Reply(Value),
    Request(Request),
    /// A notification or a reply, which is never answered.
    Nothing,
}

/// One stdio stream or one HTTP session. Both eras may be used on it.
pub struct Connection {
    identity: Arc<Identity>,
    handshake: Option<Revision>,
}

impl Connection {
    pub fn new(identity: Identity) -> Self {
        Self {
            identity: Arc::new(identity),
            handshake: None,
        }
    }

    /// The revision that `initialize` settled on.
    pub fn handshake(&self) -> Option<Revision> {
        self.handshake
    }

    pub fn receive(&mut self, message: &Value) -> Routed {
        let has = |key| message.get(key).is_some();
        let id = &message["id"];
        let has_usable_id = id.is_string() || id.is_number();
        match message["method"].as_str() {
            Some(_) if !has("id") => Routed::Nothing,
            None if has("result") || has("error") => Routed::Nothing,
            Some(method) if has_usable_id && message["jsonrpc"] == "2.0" => self
                .route(method, message)
                .unwrap_or_else(|error| Routed::Reply(error.reply_to(id))),
            _ => {
                let wanted = "Invalid request: it needs `\"jsonrpc\": \"2.0\"`, a `method`, and a string or integer `id`";
                let id = if has_usable_id { id } else { &Value::Null };
                Routed::Reply(RpcError::new(code::INVALID_REQUEST, wanted).reply_to(id))
            }
        }
    }

    fn route(&mut self, method: &str, message: &Value) -> Result<Routed, RpcError> {
        let request = Request {
            id: message["id"].clone(),
            method: method.to_owned(),
            params: message["params"].clone(),
            revision: self.revision_for(method, &message["params"])?,
            identity: self.identity.clone(),
        };
        if let Some(flaw) = check_call(request.revision, Sender::Client, message).first() {
            return Err(match flaw.path.as_str() {
                "method" | "id" => RpcError::method_not_found(method),
                _ => RpcError::invalid_params(format!("Invalid params: {flaw}")),
            });
        }
        let identity = &self.identity;
        let result = match method {
            "ping" => json!({}),
            "server/discover" => {
                identity.introduce(json!({"supportedVersions": identity.modern_versions()}))
            }
            "initialize" => {
                self.handshake = Some(request.revision);
                let version = request.revision.as_str();
                identity.introduce(json!({"protocolVersion": version, "serverInfo": identity.info}))
            }
            _ => return Ok(Routed::Request(request)),
        };
        Ok(Routed::Reply(request.reply(Ok(result))))
    }

    fn revision_for(&self, method: &str, params: &Value) -> Result<Revision, RpcError> {
        let offered =
            |era, asked: &Value| self.identity.of_era(era).find(|it| asked == it.as_str());
        let newest_legacy = self.identity.of_era(Era::Legacy).max();
        if method == "initialize" {
            let asked = &params["protocolVersion"];
            return (offered(Era::Legacy, asked).or(newest_legacy))
                .ok_or_else(|| self.unsupported(asked));
        }
        let asked = &params["_meta"][meta::PROTOCOL_VERSION];
        let has_modern = self.identity.of_era(Era::Modern).next().is_some();
        if let Some(revision) = offered(Era::Modern, asked).or(self.handshake) {
            Ok(revision)
        } else if has_modern && asked.is_string() {
            Err(self.unsupported(asked))
        } else if let Some(revision) = newest_legacy.filter(|_| method == "ping") {
            Ok(revision)
        } else if has_modern {
            let key = meta::PROTOCOL_VERSION;
            Err(RpcError::invalid_params(format!(
                "Send `{key}` in `params._meta`, or `initialize` first"
            )))
        } else {
            Err(RpcError::invalid_params("Send `initialize` first"))
        }
    }

    fn unsupported(&self, asked: &Value) -> RpcError {
        let supported = self.identity.modern_versions();
        let message = format!(
            "Unsupported protocol version; use {}",
            supported.join(" or ")
        );
        RpcError {
            data: json!({"supported": supported, "requested": asked.as_str().unwrap_or_default()}),
            ..RpcError::new(code::UNSUPPORTED_VERSION, message)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::definitions::check_reply;

    fn connection(revisions: &[Revision]) -> Connection {
        Connection::new(Identity {
            revisions: revisions.to_vec(),
            ..Identity::new("test", json!({"tools": {}}))
        })
    }

    fn ask(connection: &mut Connection, method: &str, params: Value) -> Value {
        let message = json!({"jsonrpc": "2.0", "id": "a", "method": method, "params": params});
        match connection.receive(&message) {
            Routed::Reply(reply) => reply,
            Routed::Request(request) => request.reply(Ok(json!({"tools": []}))),
            Routed::Nothing => panic!("no reply to {message}"),
        }
    }

    fn modern(version: &str) -> Value {
        json!({"_meta": {meta::PROTOCOL_VERSION: version, meta::CLIENT_CAPABILITIES: {}}})
    }

    fn hello(version: &str) -> Value {
        json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}})
    }

    #[test]
    fn every_revision_is_served_validly() {
        for revision in Revision::ALL {
            let mut server = connection(&Revision::ALL);
            let version = revision.as_str();
            let steps = match revision.era() {
                Era::Modern => [
                    ("server/discover", modern(version)),
                    ("tools/list", modern(version)),
                ],
                Era::Legacy => [("initialize", hello(version)), ("tools/list", json!({}))],
            };
            for (method, params) in steps {
                let reply = ask(&mut server, method, params);
                assert!(reply["result"].is_object(), "{reply}");
                assert_eq!(check_reply(revision, method, &reply), []);
            }
            assert_eq!(
                server.handshake(),
                Some(revision).filter(|it| it.era() == Era::Legacy)
            );
        }
    }

    #[test]
    fn refusals_have_the_codes_that_clients_act_on() {
        let both = &Revision::ALL[..];
        let no_capabilities = json!({"_meta": {meta::PROTOCOL_VERSION: "2026-07-28"}});
        for (revisions, method, params, wanted) in [
            (
                both,
                "tools/list",
                modern("2099-01-01"),
                code::UNSUPPORTED_VERSION,
            ),
            (both, "tools/list", json!({}), code::INVALID_PARAMS),
            (both, "tools/list", no_capabilities, code::INVALID_PARAMS),
            (both, "ping", modern("2026-07-28"), code::METHOD_NOT_FOUND),
            (
                &both[..4],
                "server/discover",
                modern("2026-07-28"),
                code::INVALID_PARAMS,
            ),
            (
                &both[4..],
                "initialize",
                hello("2025-11-25"),
                code::UNSUPPORTED_VERSION,
            ),
        ] {
            let reply = ask(&mut connection(revisions), method, params);
            assert_eq!(reply["error"]["code"], wanted, "{reply}");
            assert_eq!(check_reply(Revision::MODERN, method, &reply), []);
        }
    }

    #[test]
    fn an_unknown_legacy_version_gets_the_newest() {
        let reply = ask(&mut connection(&Revision::ALL), "initialize", hello("1.0"));
        assert_eq!(reply["result"]["protocolVersion"], "2025-11-25");
    }

    #[test]
    fn only_requests_are_answered() {
        let mut server = connection(&Revision::ALL);
        for silent in [
            json!({"jsonrpc": "2.0", "method": "x"}),
            json!({"id": 1, "result": {}}),
        ] {
            assert!(matches!(server.receive(&silent), Routed::Nothing));
        }
        for invalid in [
            json!([]),
            json!({"id": 1}),
            json!({"jsonrpc": "1.0", "id": 1, "method": "ping"}),
        ] {
            let Routed::Reply(reply) = server.receive(&invalid) else {
                panic!("{invalid}")
            };
            assert_eq!(reply["error"]["code"], code::INVALID_REQUEST);
        }
    }
}
