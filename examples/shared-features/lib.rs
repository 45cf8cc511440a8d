//! Not an example. It asks for the features that mcp-smoke's own build has, so that
//! `cargo build --workspace` reuses those crates instead of compiling them again.
