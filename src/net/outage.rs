//! What programs print when someone else's service, or the way to it, is down.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::pattern::phrases;

static OUTAGE: LazyLock<Regex> = LazyLock::new(|| {
    phrases(
        r"\bE(?:CONNREFUSED|CONNRESET|NOTFOUND|AI_AGAIN|TIMEDOUT|HOSTUNREACH|NETUNREACH)\b | UND_ERR_(?:CONNECT_TIMEOUT|SOCKET)
        | fetch\ failed | socket\ hang\ up | getaddrinfo | all\ connection\ attempts\ failed | max\ retries\ exceeded
        | connection\ (?:refused|reset|timed\ out|aborted) | (?:read|connect|request|operation)\ timed\ out | i/o\ timeout
        | \b(?:ConnectError|ConnectTimeout|ReadTimeout|ConnectionRefusedError|APIConnectionError|ClientConnectorError)\b
        | name\ or\ service\ not\ known | name\ resolution | nodename\ nor\ servname | no\ such\ host | dns\ error
        | could\ not\ resolve\ host | failed\ to\ lookup\ address | network\ is\ unreachable | no\ route\ to\ host
        | error\ sending\ request | dial\ tcp | Client\.Timeout\ exceeded | aborted\ due\ to\ timeout
        | (?:\bHTTP(?:/[\d.]+)?(?:\ ?error)?|\bstatus(?:[\ _]?code)?|\berror\ code|\bresponded\ with|\bserver\ error|\bAPI\ error)\W{1,4}(?:5\d\d|429)\b
        | \b(?:returned|request\ failed)\W{1,4}(?:5\d\d|429)(?:$|\ ?[^\w\ ]|\ (?:for|from|on|with|when|while|after|error|status)\b)
        | \b5\d\d\ server\ error | timeout\ of\ \d+ms\ exceeded | https?://\S+\ context\ deadline\ exceeded | handshake\ time(?:out|d\ out)
        | urlopen\ error\ timed\ out | cannot\ connect\ to\ host | failed\ to\ establish\ a\ new\ connection | server\ disconnected
        | remote\ end\ closed\ connection | \bconnection\ error\.
        | \b500\ internal\ server | service\ (?:temporarily\ )?unavailable | bad\ gateway | gateway\ time-?out
        | \bnpm\b.*\bE(?:429|50\d)\b | could(?:\ not|n't)\ (?:resolve\ proxy|connect\ to) | couldn't\ resolve\ host | failed\ to\ connect\ to
        | timeout\ was\ reached | \bgot\ (?:429|50\d)(?:$|\ ?[^\w\ ])
        | too\ many\ requests | rate[\ -]limit(?:ed|\ exceeded|\ reached)",
    )
});

/// The last line that shows a service to be refusing, unresolved, slow, failing or throttling.
pub fn line_in(text: &str) -> Option<&str> {
    text.lines().rfind(|line| OUTAGE.is_match(line.as_bytes()))
}
