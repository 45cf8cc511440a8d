//! What a request to an upstream met.

use crate::upstream::{Exchange, Mode, Outcome, guess};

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
    is_down(exchange) || exchange.is_made_up() || exchange.is_guessed()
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

/// The refusal of a search for a newer release explains no later error.
pub fn is_update_check(exchange: &Exchange) -> bool {
    matches!(&exchange.outcome, Outcome::UndeclaredHost(host) if guess::is_registry(host))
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
