//! Verdicts on a package: what it holds, which version it claims, and why it fails.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use crate::json::items;
use crate::lang::kit::packaged::{Nameless, Shipped, listing};
use crate::lang::kit::{Scan, Source, file_name, manifest, normalized};
use crate::mcp::meta;
use crate::mcp::observation::Observation;
use crate::outcome::Finding;
use crate::outcome::catalogue::package::{CHECKOUT, COMMAND, INSTALL, SECRETS, SIBLINGS, VERSION};
use crate::pattern::compiled;

const FILES_NAMED: usize = 5;
/// No key file is larger.
const LARGEST_READ: u64 = 1 << 20;

pub fn unpublished(why: &str) -> Finding {
    INSTALL.skip(format!("no package was tested, only the checkout: {why}"))
}

pub fn contents(shipped: &Shipped) -> Vec<Finding> {
    let title = [Some(&shipped.name), shipped.version.as_ref()];
    let title = Vec::from_iter(title.into_iter().flatten().cloned()).join(" ");
    let mut findings = vec![INSTALL.pass(format!("packed and installed {title}"))];
    findings.extend(shipped.private_siblings.iter().map(|name| {
        SIBLINGS.warn(format!(
            "the package needs `{name}`, which is marked as private, so users cannot install it"
        ))
    }));
    findings.extend(shipped.nameless.iter().map(|Nameless { tried, needed }| {
        COMMAND.warn(format!(
            "`{tried}` finds no command of the package's name; users need `{needed}`"
        ))
    }));
    let doubts = shipped.doubts.iter().chain(&shipped.withheld);
    findings.extend(doubts.map(|doubt| INSTALL.skip(doubt)));
    let mut secret = listing(&shipped.contents);
    secret.retain(|name| is_secret(&shipped.contents.join(name)));
    findings.push(match secret.len() {
        0 => SECRETS.pass("the package holds no .env file and no private key"),
        count => SECRETS.warn(format!(
            "the package would publish what looks secret: {}{}",
            secret[..count.min(FILES_NAMED)].join(", "),
            if count > FILES_NAMED { " and more" } else { "" }
        )),
    });
    findings
}

fn is_secret(file: &Path) -> bool {
    if !file.metadata().is_ok_and(|it| it.len() <= LARGEST_READ) {
        return false;
    }
    let (name, text) = (file_name(file), manifest::text(file));
    let is_dotenv = compiled!(r"^\.env(\.|$)|\.env$").is_match(name)
        && !compiled!(r"(?i)example|sample|template|dist|default").is_match(name);
    let has_value = compiled!(r#"(?m)^[ \t]*(export +)?\w+ *= *["']?[^\s"'#]"#);
    // Code that only handles keys has the heading without a body.
    let key =
        compiled!(r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\s|\\[rn]|[\w-]+: .*)+[A-Za-z0-9+/]{40}");
    is_dotenv && has_value.is_match(&text) || key.is_match(&text)
}

/// `dir` is the project's folder.
pub fn versions(shipped: &Shipped, dir: &Path, seen: &[Observation]) -> Option<Finding> {
    let listed = manifest::json(&dir.join("server.json"));
    let plain = |name: &str| name.to_lowercase().replace(['-', '.'], "_");
    let own = items(&listed["packages"])
        .find(|it| it["identifier"].as_str().map(plain) == Some(plain(&shipped.name)));
    let announced = seen.first().and_then(|seen| {
        let info = seen.opening["_meta"].get(meta::SERVER_INFO);
        let info = info.unwrap_or(&seen.opening["serverInfo"]);
        // Some SDKs announce their own version by default, and the Rust one its name too.
        let is_of_sdk = |version: &str| {
            info["name"] == "rmcp" || shipped.sdk_versions.iter().any(|it| it == version)
        };
        info["version"].as_str().filter(|it| !is_of_sdk(it))
    });
    let claims = [
        ("the manifest says", shipped.version.as_deref()),
        (
            "server.json says",
            own.and_then(|it| it["version"].as_str())
                .or(listed["version"].as_str()),
        ),
        ("the server announces", announced),
    ];
    let claims = claims
        .into_iter()
        .filter_map(|(who, version)| Some((who, version?)));
    // A release job fills in such a version.
    let is_real =
        |version: &str| compiled!(r"^v?\d").is_match(version) && !version.starts_with("0.0.0");
    let claims = Vec::from_iter(claims.filter(|(_, version)| is_real(version)));
    let distinct = BTreeSet::from_iter(claims.iter().map(|(_, version)| parts(version)));
    let said = Vec::from_iter(
        claims
            .iter()
            .map(|(who, version)| format!("{who} {version}")),
    )
    .join(", ");
    match distinct.len() {
        _ if claims.len() < 2 => None,
        1 => Some(VERSION.pass(said)),
        _ => Some(VERSION.warn(format!("the versions disagree: {said}"))),
    }
}

/// What is the same in each registry's spelling of a version, as in `1.0.0-beta.1` and `1.0.0b1`.
fn parts(version: &str) -> Vec<&str> {
    let release = version.trim_start_matches('v').split('+').next();
    let runs = compiled!(r"[0-9]+|([a-z])[a-z]*").captures_iter(release.unwrap_or_default());
    runs.filter_map(|run| Some(run.get(1).or(run.get(0))?.as_str()))
        .collect()
}

/// Sets the package's `failures` beside the checkout's first, or says why there is none to compare.
pub fn compared(
    failures: &[&Finding],
    checkout: Result<Option<&Finding>, &Finding>,
    shipped: Option<&Shipped>,
    dir: &Path,
) -> Finding {
    let evidence = String::from_iter(
        failures
            .iter()
            .map(|it| format!("{}\n{}\n", it.message, it.detail)),
    );
    let mut suspects = shipped.iter().flat_map(|it| &it.suspects);
    let suspect =
        suspects.find(|it| Regex::new(&it.sign).is_ok_and(|sign| sign.is_match(&evidence)));
    let cause = suspect.map(|it| it.cause.clone());
    let lack = || missing_file(&evidence, shipped, dir).or_else(|| missing_dependency(&evidence));
    let with = |cause: Option<String>| cause.map(|it| format!(": {it}")).unwrap_or_default();
    match checkout {
        Ok(None) => {
            let cause = cause.or_else(lack).or_else(|| silent_exit(failures));
            CHECKOUT.fail(format!(
                "the checkout works, but the package does not{}",
                with(cause)
            ))
        }
        Ok(Some(own)) => CHECKOUT
            .warn(format!(
                "the checkout fails too{}",
                with(cause.or(Some(own.message.clone())))
            ))
            .detail(format!("{}: {}", own.id, own.message)),
        Err(why) => CHECKOUT
            .skip(format!(
                "the checkout could not be tested for comparison{}",
                with(cause.or_else(lack))
            ))
            .detail(&why.message),
    }
}

fn missing_dependency(evidence: &str) -> Option<String> {
    let import = compiled!(r"(?:No module named|Cannot find \w+) '([\w@][^'\n]*)'");
    let (_, [name]) = import.captures(evidence)?.extract();
    Some(format!(
        "it imports `{name}`, which the dependencies that users get do not provide"
    ))
}

fn silent_exit(failures: &[&Finding]) -> Option<String> {
    let is_silent = compiled!(r"exited with status 0 before it answered [\w/]+$");
    failures.iter().any(|it| is_silent.is_match(&it.message)).then(|| {
        "its command exits at once without an error; an installed command is a link or a wrapper, which a test for being the main module must allow for".to_owned()
    })
}

/// The file of the checkout that a line of `evidence` says was not found.
fn missing_file(evidence: &str, shipped: Option<&Shipped>, dir: &Path) -> Option<String> {
    let says_so = compiled!(
        r"(?i)no such file|ENOENT|cannot find|no module named|not found|no matching files|couldn't read"
    );
    let lines = evidence.lines().filter(|line| says_so.is_match(line));
    let words = Vec::from_iter(
        lines.flat_map(|line| compiled!(r"[\w@./-]*[./]\w[\w-]*|'\w+'").find_iter(line)),
    );
    let scan = Scan::of([&Source::Tree(dir.to_owned())]);
    let files = Vec::from_iter(
        scan.files
            .values()
            .map(|it| manifest::relative(dir, &it.path)),
    );
    let installed = shipped.map(|it| &it.files[..]).unwrap_or_default();
    let is_installed = |file: &str| installed.iter().any(|it| Path::new(file).ends_with(it));
    for found in words {
        let word = found.as_str().trim_matches('\'');
        // A compiler's `main.go:7` says where, not what.
        let is_place = Regex::new(&format!(r"{}:\d", regex::escape(word)))
            .is_ok_and(|it| it.is_match(evidence));
        let (path, module) = (normalized(Path::new(word)), word.replace('.', "/"));
        let is_meant = |file: &&String| {
            let file = Path::new(file);
            let in_package = file.strip_prefix("src").unwrap_or(file);
            let as_module = [file.with_extension(""), file.with_file_name("")];
            path.ends_with(in_package)
                || file.ends_with(&path)
                || as_module.iter().any(|it| it.ends_with(&module))
        };
        let mut meant = files.iter().filter(is_meant).filter(|_| !is_place);
        if let Some(file) = meant.clone().find(|file| !is_installed(file)) {
            return Some(format!("{file} is not in the package"));
        }
        if let Some(file) = meant.find(|file| Path::new(file) == path) {
            return Some(format!(
                "{file} is looked for in the working folder, which for users is not the project's"
            ));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registries_spell_one_version_differently() {
        assert_eq!(parts("v1.0.0-beta.1+abc"), parts("1.0.0b1"));
        assert_ne!(parts("1.10.0"), parts("1.1.00"));
        assert_ne!(parts("1.0.0-rc.1"), parts("1.0.0"));
    }

    #[test]
    fn a_secret_is_a_dotenv_with_a_value_or_a_key_with_a_body() {
        let folder = tempfile::tempdir().unwrap();
        let heading = ["-----BEGIN", "PRIVATE KEY-----"].join(" ");
        let body = "A".repeat(64);
        for (name, text, expected) in [
            (".env", "\u{feff}TOKEN=abc\r\n".to_owned(), true),
            (".env.production", "export A = 'b'".to_owned(), true),
            (".env", "# TOKEN=abc\nTOKEN=\nB=\"\"\n".to_owned(), false),
            (".env.example", "TOKEN=abc".to_owned(), false),
            ("id", format!("{heading}\r\n{body}"), true),
            (
                "account.json",
                format!(r#"{{"key": "{heading}\n{body}"}}"#),
                true,
            ),
            ("pem.js", format!("text.startsWith('{heading}')"), false),
        ] {
            let file = folder.path().join(name);
            std::fs::write(&file, &text).unwrap();
            assert_eq!(is_secret(&file), expected, "{name}: {text}");
        }
    }
}
