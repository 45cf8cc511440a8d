//! Tests that build real SDKs.

mod examples;
mod published;
mod sdks;
#[path = "../support/mod.rs"]
mod support;
