//! Why a server that would not start, list or answer may not be at fault.

use std::path::Path;

use super::ServerRun;
use crate::checks::diagnose::error_text;
use crate::checks::diagnose::headline;
use crate::checks::diagnose::printed;
use crate::checks::upstream;
use crate::mcp::client::{Endpoint, Failure, OpenError, StartError};
use crate::outcome::catalogue::build::SANDBOX;
use crate::outcome::catalogue::upstream::{OUTAGE, UNDECLARED};
use crate::outcome::{Cause, Finding};
use crate::pattern::compiled;
use crate::upstream::{Exchange, Mode, Outcome, Unseen};

/// Programs that fetch or build what they run, alone or with these first arguments.
const LAUNCHERS: [(&str, &[&str]); 13] = [
    ("npx", &[]),
    ("bunx", &[]),
    ("uvx", &[]),
    ("pipx", &[]),
    ("docker", &[]),
    ("podman", &[]),
    ("npm", &["exec", "x"]),
    ("pnpm", &["dlx"]),
    ("yarn", &["dlx"]),
    ("uv", &["run", "tool"]),
    ("deno", &["run"]),
    ("go", &["run"]),
    ("cargo", &["run"]),
];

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

/// The skip for a declared upstream that was down, in a mode that `counts`.
pub fn declared_outage(
    exchanges: &[Exchange],
    unseen: &[Unseen],
    counts: impl Fn(Mode) -> bool,
) -> Option<Finding> {
    let is_ours =
        |it: &Exchange| matches!(it.outcome, Outcome::UndeclaredHost(_) | Outcome::Withheld);
    // A retry that got through leaves the upstream blameless.
    let stayed_down = |(index, exchange): &(usize, &Exchange)| {
        let mut tries = exchanges[*index..]
            .iter()
            .filter(|later| later.request == exchange.request);
        counts(exchange.mode) && !is_ours(exchange) && tries.all(is_down)
    };
    let seen = exchanges.iter().enumerate().find(stayed_down);
    let seen = seen.map(|(_, exchange)| (&exchange.upstream, exchange.to_string()));
    let probed = unseen.iter().find_map(|unseen| match unseen {
        Unseen::Down { upstream, evidence } => Some((upstream, evidence.clone())),
        Unseen::NotIntercepted { .. } => None,
    });
    let (name, evidence) = seen.or(probed)?;
    Some(outage_of(name, &evidence))
}

/// The skip for a declared upstream's 403, where only the server's `text` calls it a rate limit.
pub fn told_rate_limit(exchanges: &[Exchange], text: &str) -> Option<Finding> {
    let refused = exchanges
        .iter()
        .find(|it| it.outcome == Outcome::Answered(403))?;
    let is_told = compiled!("(?i)rate.?limit").is_match(text);
    is_told.then(|| outage_of(&refused.upstream, &format!("{refused}, a rate limit")))
}

fn outage_of(name: &str, evidence: &str) -> Finding {
    OUTAGE
        .skip(format!(
            "not verified: an outage of the upstream `{name}` ({evidence}); run again when it is up"
        ))
        .because(Cause::Outage)
}

/// The skip for a request that we ourselves did not let through.
pub fn refused_request(exchanges: &[Exchange]) -> Option<Finding> {
    exchanges.iter().find_map(|exchange| match &exchange.outcome {
        Outcome::UndeclaredHost(host) => Some(UNDECLARED.skip(format!(
            "not verified: a request to {host} was refused, as in an outage, since that is not a declared upstream"
        )).because(Cause::Refused).detail(upstream::declaration(exchange, host))),
        Outcome::Withheld => Some(SANDBOX.skip(format!(
            "not verified: the tool may write, so its request was kept from the live upstream `{}`; \
             give that upstream fixtures, or vouch for the call in `args`",
            exchange.upstream
        ))),
        _ => None,
    })
}

/// The skip for an outage that only this line of text shows.
pub fn told_outage(line: &str) -> Finding {
    UNDECLARED.skip(format!(
        "not verified: this looks like an outage of an upstream API ({}); declare it as an `upstream` in smoke.toml to test without it",
        headline(line)
    )).because(Cause::Outage).detail(upstream::declaration_in(line))
}

/// The skip for something that the sandbox kept the server from doing.
pub fn denial(text: &str) -> Option<Finding> {
    let line = error_text::denial(text)?;
    Some(SANDBOX.skip(format!(
        "not verified: the sandbox denied something ({}); point the server at {{tmp}}, list the path in `writable`, \
         or declare the host as an upstream",
        headline(line)
    )).because(Cause::Denied))
}

/// For a server that ended, hung or gave an error outside any call, having said `said`.
pub fn for_breakdown(run: &ServerRun, said: &str, exchanges: &[Exchange]) -> Option<Finding> {
    let seen = declared_outage(exchanges, &[], |_| true).or_else(|| refused_request(exchanges));
    let denied = denial(said).filter(|_| run.is_sandboxed);
    let outage = seen.or_else(|| error_text::fatal_outage(said).map(told_outage));
    let excuse = denied.or(outage)?;
    match error_text::programming_error(said, &serde_json::Value::Null) {
        None => Some(excuse),
        // No outage explains a module that is not there.
        Some(error) if error.to_lowercase().contains("module") => None,
        Some(error) => Some(Finding {
            message: format!("{}; it led to {error}", excuse.message),
            ..excuse
        }),
    }
}

pub fn for_opening(run: &ServerRun, error: &OpenError, exchanges: &[Exchange]) -> Option<Finding> {
    let said = match error {
        OpenError::Failed {
            failure: Failure::Error(error),
            stderr,
            ..
        } => format!("{stderr}\n{error}"),
        OpenError::Failed {
            failure: Failure::Exited(_) | Failure::TimedOut,
            stderr,
            ..
        }
        | OpenError::Start(StartError::NeverListened { stderr, .. }) => stderr.clone(),
        _ => return None,
    };
    let is_own_fault = error_text::programming_error(&said, &serde_json::Value::Null).is_some();
    let excuse = for_breakdown(run, &said, exchanges);
    let has_hung = matches!(
        error,
        OpenError::Failed {
            failure: Failure::TimedOut,
            ..
        }
    );
    let was_hindered = excuse.is_some() || has_hung || sounds_like_a_launcher(&said);
    let finding = match launcher(run).filter(|_| run.is_sandboxed && was_hindered && !is_own_fault)
    {
        Some(launcher) => SANDBOX.skip(format!(
            "not verified: `{launcher}` must install or build, which the sandbox does not allow; \
             install the server, and run its installed command"
        )),
        None => excuse?,
    };
    Some(
        finding
            .after("the server did not start, and is ")
            .output("stderr", &said),
    )
}

/// Whether the output is not the server's own reason. A path or a variable's name does not count.
fn sounds_like_a_launcher(said: &str) -> bool {
    let need = compiled!(r"(?i)(?:^|\s)(?:offline|cache|registry|daemon)[.,:;]?(?:\s|$)");
    said.trim().is_empty() || printed::reports(said).any(|line| need.is_match(line))
}

fn launcher(run: &ServerRun) -> Option<&'static str> {
    let Endpoint::Stdio(command) = &run.endpoint else {
        return None;
    };
    let is_prelude = |word: &&String| *word == "env" || word.contains('=');
    let mut words = command.argv.iter().skip_while(is_prelude);
    let program = Path::new(words.next()?).file_name()?;
    let (name, verbs) = LAUNCHERS.into_iter().find(|(name, _)| program == *name)?;
    (verbs.is_empty() || words.any(|word| verbs.contains(&word.as_str()))).then_some(name)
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
