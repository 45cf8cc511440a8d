//! Tests that build real SDKs.

mod example_clients;
mod examples;
mod java;
mod oauth;
mod openapi;
mod packaged;
mod published;
mod sdks;
#[path = "../support/mod.rs"]
mod support;
