checks! {
    DISCOVERY = "auth.discovery" {
        meaning: "After a 401, clients can find the login. No challenge and no metadata is a warning. Metadata that is named but absent, or that clients reject, fails.",
        basis: "Authorization: servers MUST serve protected resource metadata (RFC 9728), and clients MUST refuse an issuer that differs from its URL or lacks PKCE.",
        fix: "Answer 401 with `WWW-Authenticate: Bearer resource_metadata=\"URL\"`. Serve `resource` and `authorization_servers` there, without asking for a token.",
    }
    LOGIN = "auth.login" {
        meaning: "With `--oauth` or `{issuer}`, the login gives a token and the server takes it. A login that needs a user or is down is a skip under `http.credentials`.",
        basis: "Authorization: the flow of OAuth 2.1 with PKCE, for the resource and the scopes that the server names.",
        fix: "Check the client's id and secret. Make the issuer and audience that the server expects the same as those in its metadata.",
    }
    TOKEN = "auth.token" {
        meaning: "With `{issuer}`, the server refuses a request with no token, or with one that is expired, forged, unsigned or for another audience. A refusal that is not 401 is a warning.",
        basis: "Authorization, Token Handling: servers MUST validate each token and its audience, and answer an invalid one with 401.",
        fix: "On every request, verify the signature with the issuer's keys, `exp`, and that `aud` is this server's URL.",
    }
}
