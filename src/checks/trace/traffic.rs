//! What a request to an upstream met.

use crate::pattern::compiled;
use crate::upstream::{Exchange, Mode, Outcome};

pub fn is_live(mode: Mode) -> bool {
    matches!(mode, Mode::Live | Mode::Record)
}

/// Whether we ourselves did not let it through.
pub fn was_refused(exchange: &Exchange) -> bool {
    matches!(
        exchange.outcome,
        Outcome::UndeclaredHost(_) | Outcome::Withheld
    )
}

/// Whether the server met something that its users seldom do.
pub fn hinders(exchange: &Exchange) -> bool {
    is_down(exchange) || exchange.is_made_up()
}

/// Whether it met an outage or got an error status.
pub fn has_failed(exchange: &Exchange) -> bool {
    is_down(exchange) || matches!(exchange.outcome, Outcome::Answered(400..))
}

pub fn is_down(exchange: &Exchange) -> bool {
    use Outcome::{Answered, Pending, UndeclaredHost, Unreachable, Withheld};
    matches!(
        exchange.outcome,
        Unreachable(_) | Pending | Answered(429 | 500..) | UndeclaredHost(_) | Withheld
    )
}

/// Between calls, a request to a package registry only looks for a newer release, as FastMCP does
/// at every start. Its refusal explains no later error.
pub fn is_update_check(exchange: &Exchange) -> bool {
    let registry = compiled!(r"^(?:pypi|registry\.npmjs)\.org(?::443)?$");
    matches!(&exchange.outcome, Outcome::UndeclaredHost(host) if registry.is_match(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_registry_is_asked_for_updates() {
        let refused = |host: &str| Exchange {
            upstream: String::new(),
            mode: Mode::Live,
            request: "GET /".into(),
            body: Default::default(),
            outcome: Outcome::UndeclaredHost(host.into()),
            matching: Default::default(),
        };
        assert!(is_update_check(&refused("pypi.org")));
        assert!(!is_update_check(&refused("catalogue.test")));
    }
}
