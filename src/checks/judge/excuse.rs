//! Why a server that would not start, list or answer may not be at fault.

use std::path::Path;

use serde_json::Value;

use crate::checks::diagnose::{self, Kind, Sign, headline, printed};
use crate::checks::trace::traffic::{is_down, is_update_check, was_refused};
use crate::checks::trace::{FailedStart, Setting};
use crate::checks::upstream;
use crate::mcp::client::Failure;
use crate::outcome::catalogue::build::SANDBOX;
use crate::outcome::catalogue::upstream::{OUTAGE, UNDECLARED};
use crate::outcome::{Cause, Finding};
use crate::pattern::compiled;
use crate::process::sandbox::Denial;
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

/// The skip for a declared upstream that was down, in a mode that `counts`.
pub fn declared_outage(
    exchanges: &[Exchange],
    unseen: &[Unseen],
    counts: impl Fn(Mode) -> bool,
) -> Option<Finding> {
    // A retry that got through leaves the upstream blameless.
    let stayed_down = |(index, exchange): &(usize, &Exchange)| {
        let mut tries = exchanges[*index..]
            .iter()
            .filter(|later| later.request == exchange.request);
        counts(exchange.mode) && !was_refused(exchange) && tries.all(is_down)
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
        .find(|exchange| exchange.outcome == Outcome::Answered(403))?;
    let is_told = diagnose::find(Kind::RateLimit, text, &Value::Null).is_some();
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
pub fn refused_request(setting: &Setting, exchanges: &[Exchange]) -> Option<Finding> {
    let refused = exchanges.iter().filter(|exchange| was_refused(exchange));
    let exchange = refused.min_by_key(|exchange| is_update_check(exchange))?;
    let skip = match &exchange.outcome {
        Outcome::UndeclaredHost(host) => UNDECLARED
            .skip(format!("not verified: a request to {host} was refused, as in an outage, since that is not a declared upstream"))
            .detail(upstream::declaration(setting, exchange).unwrap_or_default()),
        _ => SANDBOX.skip(format!(
            "not verified: the tool may write, so its request was kept from the live upstream `{}`; \
             give that upstream fixtures, or vouch for the call in `args`",
            exchange.upstream
        )),
    };
    Some(skip.because(refusal(setting)))
}

/// What we refuse is an outage only where the user asked for one.
pub fn refusal(setting: &Setting) -> Cause {
    if setting.is_down_on_purpose {
        Cause::Outage
    } else {
        Cause::Refused
    }
}

/// The skip for an outage that only words show, unless what they name is no host name.
pub fn told_outage(setting: &Setting, sign: &Sign) -> Option<Finding> {
    if sign.bad_address().is_some() {
        return None;
    }
    let is_declared = |host: &str| sign.line.contains(host);
    let declared = setting
        .upstreams
        .iter()
        .filter_map(|url| url.host_str())
        .find(|host| is_declared(host));
    let said = format!(
        "not verified: this looks like an outage of an upstream API ({})",
        headline(&sign.line)
    );
    let skip = match declared {
        Some(host) => UNDECLARED.skip(format!(
            "{said}; this request to {host} did not come through mcp-smoke, so read the base URL from a variable and name it in `env`"
        )),
        None => UNDECLARED
            .skip(format!("{said}; declare it as an `upstream` in smoke.toml to test without it"))
            .detail(upstream::declaration_in(setting, &sign.line)),
    };
    // No real outage reaches into the sandbox unseen.
    Some(skip.because(if setting.is_sandboxed {
        refusal(setting)
    } else {
        Cause::Outage
    }))
}

/// The skip for what the sandbox kept the server from doing, where it then `said` this.
pub fn denied(denials: &[Denial], said: &str) -> Option<Finding> {
    let is_named = |denial: &&Denial| {
        denial
            .to_string()
            .rsplit([' ', '/'])
            .next()
            .is_some_and(|name| said.contains(name))
    };
    let denial = denials.iter().rev().find(is_named).or(denials.last())?;
    let (remedy, lines) = denial.remedy();
    let skip = SANDBOX.skip(format!("not verified: {}; {remedy}", denial.complaint()));
    Some(
        skip.because(Cause::Denied)
            .detail(lines.unwrap_or_default()),
    )
}

/// For a server that ended, hung or gave an error outside any call, having said `said`.
pub fn for_breakdown(
    setting: &Setting,
    said: &str,
    exchanges: &[Exchange],
    denials: &[Denial],
) -> Option<Finding> {
    if diagnose::find(Kind::Undefined, said, &Value::Null).is_some() {
        return None;
    }
    let excuse = denied(denials, said)
        .or_else(|| declared_outage(exchanges, &[], |_| true))
        .or_else(|| super::guessed::for_breakdown(setting, exchanges))
        .or_else(|| refused_request(setting, exchanges))
        .or_else(|| {
            told_outage(
                setting,
                &diagnose::fatal_outage(said).filter(|_| !setting.is_sandboxed)?,
            )
        })?;
    Some(match diagnose::slip(said, &Value::Null) {
        None => excuse,
        Some(slip) => Finding {
            message: format!("{}; it led to {}", excuse.message, slip.line),
            ..excuse
        },
    })
}

pub fn for_opening(setting: &Setting, start: &FailedStart) -> Option<Finding> {
    let said = start.said()?;
    let is_own_fault = diagnose::slip(&said, &Value::Null).is_some();
    let excuse = for_breakdown(setting, &said, &start.exchanges, &start.denials);
    let has_hung = matches!(start.opening(), Some((_, Failure::TimedOut)));
    let was_hindered = excuse.is_some() || has_hung || sounds_like_a_launcher(&said);
    let finding = match launcher(setting).filter(|_| setting.is_sandboxed && was_hindered && !is_own_fault) {
        Some(launcher) => SANDBOX.skip(format!(
            "not verified: `{launcher}` must install or build, which the sandbox does not allow; \
             install the server, and run its installed command"
        )).because(Cause::Refused),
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

fn launcher(setting: &Setting) -> Option<&'static str> {
    let command = setting.command.as_ref()?;
    let is_prelude = |word: &&String| *word == "env" || word.contains('=');
    let mut words = command.argv.iter().skip_while(is_prelude);
    let program = Path::new(words.next()?).file_name()?;
    let (name, verbs) = LAUNCHERS.into_iter().find(|(name, _)| program == *name)?;
    (verbs.is_empty() || words.any(|word| verbs.contains(&word.as_str()))).then_some(name)
}
