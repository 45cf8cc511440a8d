//! References, as the `referencing` crate resolves them without leaving the document.

use std::collections::HashMap;
use std::error::Error;

use percent_encoding::percent_decode_str;
use referencing::{Draft, Registry, Resolver, Retrieve, Uri};
use serde_json::{Value, json};

use super::dialect;
use super::json::{address, members};

pub const KEYWORDS: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
const BASE: &str = "schema://root/";

/// Where a subschema stands among the document's resources, if it has any that can be indexed.
pub type Scope<'r> = Option<Resolver<'r>>;

pub enum Target<'a, 'r> {
    Inside(&'a Value, Scope<'r>),
    /// The address of a meta-schema, which the validator has built in.
    Meta(String),
}

pub struct References<'a> {
    root: &'a Value,
    draft: Draft,
    registry: Option<Registry<'a>>,
    values: HashMap<usize, &'a Value>,
    dynamic: bool,
}

/// Stands in for other documents, so that a reference to one is refused where it is written.
struct Blank;

impl Retrieve for Blank {
    fn retrieve(&self, _: &Uri<String>) -> Result<Value, Box<dyn Error + Send + Sync>> {
        Ok(json!({}))
    }
}

impl<'a> References<'a> {
    pub fn of(root: &'a Value, draft: Draft) -> Self {
        let (mut values, mut pending) = (HashMap::new(), vec![root]);
        while let Some(value) = pending.pop() {
            values.insert(address(value), value);
            pending.extend(members(value));
        }
        let used = |keyword: &&str| values.values().any(|it| it.get(keyword).is_some());
        let index = || {
            let builder = Registry::new().retriever(Blank).draft(draft);
            builder
                .add(BASE, draft.create_resource_ref(root))?
                .prepare()
        };
        Self {
            root,
            draft,
            registry: KEYWORDS.iter().any(used).then(index).and_then(Result::ok),
            dynamic: KEYWORDS[1..].iter().any(used),
            values,
        }
    }

    pub fn outermost(&self) -> Scope<'_> {
        let base = referencing::uri::from_str(BASE).ok()?;
        self.within(&Some(self.registry.as_ref()?.resolver(base)), self.root)
    }

    /// The scope of a subschema, which its identifier may change.
    pub fn within<'r>(&self, outer: &Scope<'r>, schema: &Value) -> Scope<'r> {
        let (outer, resource) = (outer.as_ref()?, self.draft.create_resource_ref(schema));
        let entered = resource.id().and_then(|id| outer.lookup(id).ok());
        Some(entered.as_ref().map_or(outer, |it| it.resolver()).clone())
    }

    /// The resources entered so far, where they can decide what a dynamic reference means.
    pub fn route(&self, scope: &Scope) -> Vec<String> {
        let mut route = Vec::new();
        if let Some(resolver) = scope.as_ref().filter(|_| self.dynamic) {
            route.push(resolver.base_uri().to_string());
            route.extend(resolver.dynamic_scope().iter().map(ToString::to_string));
            route.reverse();
        }
        let mut seen = std::collections::HashSet::new();
        route.retain(|uri| seen.insert(uri.clone()));
        route
    }

    pub fn follow<'r>(
        &self,
        scope: &Scope<'r>,
        keyword: &str,
        reference: &str,
    ) -> Result<Target<'a, 'r>, &'static str> {
        let inside = |found: Result<referencing::Resolved<'r>, _>| {
            let (value, resolver, _) = found.ok()?.into_inner();
            Some((*self.values.get(&address(value))?, Some(resolver)))
        };
        let (location, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let embedded = || inside(scope.as_ref()?.lookup(location));
        if !location.is_empty() && embedded().is_none() {
            let draft =
                dialect::named(location).ok_or("is outside this schema, and is never fetched")?;
            return Ok(Target::Meta(format!("{}#{fragment}", dialect::uri(draft))));
        }
        let found = match (scope, keyword) {
            (Some(resolver), "$dynamicRef") => inside(resolver.lookup_dynamic_ref(reference)),
            (Some(resolver), "$recursiveRef") => inside(resolver.lookup_recursive_ref()),
            (Some(resolver), _) => inside(resolver.lookup(reference)),
            // Clients accept an identifier that is no URI, such as `Page<User>`.
            (None, _) => (self.root)
                .pointer(&percent_decode_str(fragment).decode_utf8_lossy())
                .map(|value| (value, None)),
        };
        match found.ok_or("points at nothing in this schema")? {
            (value @ (Value::Object(_) | Value::Bool(_)), scope) => {
                Ok(Target::Inside(value, scope))
            }
            _ => Err("points at something that is not a schema"),
        }
    }
}
