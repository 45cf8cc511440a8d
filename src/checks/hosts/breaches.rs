//! Where a server breaks each kind of rule.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::demand::{Demand, LONGEST_KEY, Text};
use super::offer::{Answer, Offer, Part};
use crate::json::{entries, items};
use crate::schema::path_of;

const MAX_LISTED: usize = 10;
/// VS Code keeps this much of its prefix.
const LONGEST_TITLE: usize = 13;
const SIGNATURES: [(&str, usize, &[u8]); 4] = [
    ("image/png", 0, b"\x89PNG"),
    ("image/jpeg", 0, b"\xff\xd8\xff"),
    ("image/gif", 0, b"GIF8"),
    ("image/webp", 8, b"WEBP"),
];

pub struct Breach {
    pub path: String,
    pub what: String,
}

fn breach(path: impl Into<String>, what: impl Into<String>) -> Breach {
    Breach {
        path: path.into(),
        what: what.into(),
    }
}

fn over(path: &str, size: usize, limit: usize, unit: &str) -> Vec<Breach> {
    Vec::from_iter((size > limit).then(|| breach(path, format!("has {size} {unit}"))))
}

fn late(what: &str, took: Duration, limit: u64) -> Vec<Breach> {
    let is_late = took > Duration::from_secs(limit);
    Vec::from_iter(is_late.then(|| breach(what, format!("took {:.1} s", took.as_secs_f64()))))
}

/// `schema` as a host that knows only the keywords `kept` passes it on.
fn reduced(schema: &Value, kept: &[&str]) -> Value {
    let keyword = |(key, value): (&String, &Value)| {
        let value = match key.as_str() {
            "enum" => value.clone(),
            "properties" | "$defs" | "definitions" => entries(value)
                .map(|(name, it)| (name.clone(), reduced(it, kept)))
                .collect(),
            _ => reduced(value, kept),
        };
        (key.clone(), value)
    };
    match schema {
        Value::Array(list) => list.iter().map(|it| reduced(it, kept)).collect(),
        Value::Object(all) => (all.iter().filter(|(key, _)| kept.contains(&key.as_str())))
            .map(keyword)
            .collect(),
        other => other.clone(),
    }
}

fn length(text: &Value) -> usize {
    text.as_str().map_or(0, |text| text.chars().count())
}

fn odd_character(name: &str, allowed: &str) -> Option<char> {
    name.chars()
        .find(|c| !c.is_ascii_alphanumeric() && !allowed.contains(*c))
}

/// By the specification.
pub fn is_valid_name(name: &str) -> bool {
    odd_character(name, "_-.").is_none() && name.len() <= 128
}

fn is_of_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || items(&schema["type"]).any(|it| it == name)
}

impl Demand {
    pub(super) fn breaches(self, offer: &Offer, part: &Part) -> Vec<Breach> {
        match *part {
            Part::Server => self.by_server(offer),
            Part::Tool(tool, ref schemas) => self.by_tool(offer, tool, schemas),
            Part::Result(tool, answer) => self.by_answer(offer, tool, answer),
        }
    }

    fn by_server(self, offer: &Offer) -> Vec<Breach> {
        match self {
            Self::InstructionsLength(most) => over(
                "$.instructions",
                length(&offer.opening["instructions"]),
                most,
                "characters",
            ),
            Self::Tools(most) => over("$.tools", offer.tools.len(), most, "tools"),
            Self::Pages(most) => over("$.tools", offer.pages, most, "pages"),
            Self::MessageBytes(most) => {
                let bytes: usize = offer.tools.iter().map(|it| it.to_string().len()).sum();
                // The largest page has at least its share.
                over(
                    "$.tools",
                    bytes / offer.pages.max(1),
                    most,
                    "bytes on a page",
                )
            }
            Self::ServerName(extra) => Vec::from_iter(
                odd_character(offer.announced("name"), extra)
                    .map(|c| breach("$.serverInfo.name", format!("has {c:?}"))),
            ),
            Self::Opens(_) => Vec::from_iter(
                (offer.refusal.iter()).map(|why| breach("the handshake", format!("fails ({why})"))),
            ),
            Self::StartSeconds(most) => late("the start", offer.start, most),
            _ => Vec::new(),
        }
    }

    /// `schemas` are the input schema and its subschemas.
    fn by_tool(self, offer: &Offer, tool: &Value, schemas: &[&Value]) -> Vec<Breach> {
        let (name, input) = (
            tool["name"].as_str().unwrap_or_default(),
            &tool["inputSchema"],
        );
        let at = |part: &Value, what: &str| breach(path_of(tool, part), what);
        // Each path costs a walk of the tool.
        let each = |found: &mut dyn Iterator<Item = &Value>, what: &str| -> Vec<_> {
            found.take(MAX_LISTED).map(|part| at(part, what)).collect()
        };
        let within = |is_bad: &dyn Fn(&Value) -> bool, what: &str| {
            each(&mut schemas.iter().copied().filter(|it| is_bad(it)), what)
        };
        let keys = |is_bad: &dyn Fn(&str) -> bool, what: &str| {
            let bad = entries(&input["properties"]).filter(|(key, _)| is_bad(key));
            each(&mut bad.map(|(_, schema)| schema), what)
        };
        match self {
            Self::NameLength(prefix, most) => {
                let title: String = offer
                    .announced("title")
                    .chars()
                    .take(LONGEST_TITLE)
                    .collect();
                let prefix = prefix
                    .replace("{server}", offer.announced("name"))
                    .replace("{title}", &title);
                let unit = match &*prefix {
                    "" => "characters".to_owned(),
                    _ => format!("characters with the prefix `{prefix}`"),
                };
                over(
                    "$.name",
                    prefix.chars().chain(name.chars()).count(),
                    most,
                    &unit,
                )
            }
            Self::NameCharacters(extra) => Vec::from_iter(
                odd_character(name, extra).map(|c| breach("$.name", format!("has {c:?}"))),
            ),
            Self::NoLeadingDigit => {
                let is_bad = |key: &str| key.starts_with(|c: char| c.is_ascii_digit());
                let own = (is_bad(name) || name.starts_with(['.', ':', '-']))
                    .then(|| at(&tool["name"], "starts with no letter"));
                own.into_iter()
                    .chain(keys(&is_bad, "starts with a digit"))
                    .collect()
            }
            Self::NoEmptyDescription if tool["description"] == "" => {
                vec![breach("$.description", "is empty")]
            }
            Self::DescriptionLength(most) => over(
                "$.description",
                length(&tool["description"]),
                most,
                "characters",
            ),
            Self::InnerDescriptionLength(most) => within(
                &|it| length(&it["description"]) > most,
                "has a long `description`",
            ),
            Self::Tolerates(key) if offer.strict.iter().any(|it| it == name) => {
                vec![breach(
                    format!("$.arguments.{key}"),
                    "ends a working call in an error",
                )]
            }
            Self::Keys(extra) => keys(
                &|key| {
                    odd_character(key, extra).is_some() || !(1..=LONGEST_KEY).contains(&key.len())
                },
                "is no plain name",
            ),
            Self::NotAtRoot(words) => each(
                &mut words.iter().filter_map(|it| input.get(it)),
                "is at the root",
            ),
            Self::RootProperties if input.get("properties").is_none() => {
                vec![breach("$.inputSchema", "has no `properties`")]
            }
            Self::NoBooleanProperty => {
                let roots = [input, &tool["outputSchema"]].into_iter();
                let properties = roots.flat_map(|root| entries(&root["properties"]));
                each(
                    &mut properties.map(|(_, it)| it).filter(|it| it.is_boolean()),
                    "is a bare boolean",
                )
            }
            Self::Items { in_definitions } => {
                let is_bare = |it: &Value| is_of_type(it, "array") && it.get("items").is_none();
                // The one host that passes over definitions also passes over lists of types.
                let is_seen = |it: &Value| {
                    let is_defined = |key: &&str| path_of(&input[key], it) != "$";
                    in_definitions
                        || it["type"] == "array" && !["$defs", "definitions"].iter().any(is_defined)
                };
                let bare = schemas
                    .iter()
                    .copied()
                    .filter(|it| is_bare(it))
                    .take(MAX_LISTED);
                each(
                    &mut bare.filter(|it| is_seen(it)),
                    "is an array without `items`",
                )
            }
            Self::NoItemsList => within(&|it| it["items"].is_array(), "has a list for `items`"),
            Self::NumericBounds => within(
                &|it| it["exclusiveMinimum"].is_boolean() || it["exclusiveMaximum"].is_boolean(),
                "has a boolean for an exclusive bound",
            ),
            Self::Without(words) => {
                let mut used = schemas
                    .iter()
                    .flat_map(|it| words.iter().filter_map(|word| it.get(word)));
                each(&mut used, "is not supported")
            }
            Self::NoNumericOption => within(
                &|it| items(&it["enum"]).any(Value::is_number),
                "has a number in its `enum`",
            ),
            Self::NoEmptyOption => within(
                &|it| items(&it["enum"]).any(|it| it == ""),
                "has an empty string in its `enum`",
            ),
            Self::RequiredAreDeclared => {
                let objects = schemas
                    .iter()
                    .filter(|it| it["type"] == "object" && it["properties"].is_object());
                let mut undeclared = objects.flat_map(|it| {
                    let is_declared = |key: &Value| {
                        key.as_str()
                            .is_none_or(|key| it["properties"].get(key).is_some())
                    };
                    items(&it["required"]).filter(move |key| !is_declared(key))
                });
                each(&mut undeclared, "is not among the `properties`")
            }
            Self::SchemaBytes(most, kept) => {
                let bytes = reduced(input, kept).to_string().len();
                over("$.inputSchema", bytes, most, "bytes that count")
            }
            Self::NoDraft7Output => {
                let dialect = &tool["outputSchema"]["$schema"];
                let is_old = dialect.as_str().is_some_and(|uri| uri.contains("draft-07"));
                Vec::from_iter(is_old.then(|| at(dialect, "names draft-07")))
            }
            _ => Vec::new(),
        }
    }

    fn by_answer(self, offer: &Offer, tool: &Value, answer: &Answer) -> Vec<Breach> {
        let (result, is_error) = (answer.result, answer.result["isError"] == true);
        match self {
            Self::CallSeconds(most) => late("the call", answer.took, most),
            Self::SilentSeconds(most) if !offer.reports_progress => {
                late("the call", answer.took, most)
            }
            Self::ResultBytes(most) | Self::MessageBytes(most) => {
                over("$.result", result.to_string().len(), most, "bytes")
            }
            Self::ErrorLength(most) if is_error => {
                let size = items(&result["content"])
                    .map(|it| length(&it["text"]))
                    .sum();
                over("$.result.content", size, most, "characters of error text")
            }
            _ if is_error => Vec::new(),
            _ => self.by_success(tool, result),
        }
    }

    fn by_success(self, tool: &Value, result: &Value) -> Vec<Breach> {
        let (blocks, structured) = (items(&result["content"]), result.get("structuredContent"));
        let at = |part: &Value| format!("$.result{}", &path_of(result, part)[1..]);
        match self {
            Self::TextLength(most, text) => {
                let sizes = blocks.map(|block| length(&block["text"]));
                let (size, most) = match text {
                    Text::EachBlock => (sizes.max().unwrap_or(0), most),
                    Text::LoneBlock if sizes.clone().count() > 1 => (0, most),
                    Text::Whole | Text::LoneBlock => (sizes.sum(), most),
                    Text::WholeOr(key, ceiling) => {
                        let raised = tool["_meta"][key].as_u64().unwrap_or(0) as usize;
                        (sizes.sum(), raised.clamp(most, ceiling))
                    }
                };
                over("$.result.content", size, most, "characters")
            }
            Self::ImageType => {
                let mislabelled =
                    blocks
                        .filter(|block| block["type"] == "image")
                        .filter_map(|block| {
                            let start = BASE64_STANDARD
                                .decode(block["data"].as_str()?.get(..16)?)
                                .ok()?;
                            let (real, ..) = SIGNATURES.iter().find(|(_, at, mark)| {
                                start.get(*at..).is_some_and(|it| it.starts_with(mark))
                            })?;
                            let label = block.get("mimeType").filter(|label| label != real)?;
                            Some(breach(
                                at(label),
                                format!("is not that of the bytes, {real}"),
                            ))
                        });
                mislabelled.take(MAX_LISTED).collect()
            }
            Self::Content if structured.is_some() && blocks.clone().next().is_none() => {
                vec![breach("$.result.content", "is empty")]
            }
            Self::TextAddsNothing => {
                let Some(data) = structured.map(Value::to_string) else {
                    return Vec::new();
                };
                // JSON is taken for a copy of the data, in whatever layout.
                let is_copy = |text: &Value| {
                    let escaped = text.to_string();
                    data.contains(&escaped[1..escaped.len() - 1])
                        || text
                            .as_str()
                            .is_some_and(|it| serde_json::from_str::<Value>(it).is_ok())
                };
                let mut texts = blocks
                    .map(|block| &block["text"])
                    .filter(|it| it.is_string());
                let extra = texts.find(|text| !is_copy(text));
                Vec::from_iter(extra.map(|text| breach(at(text), "is not in `structuredContent`")))
            }
            _ => Vec::new(),
        }
    }
}
