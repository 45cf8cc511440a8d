//! Runs the samples of the READMEs and the manual. `samples::Kind` says which module takes which.

mod checkout;
mod commands;
mod databases;
mod examples;
mod files;
mod keys;
mod links;
mod outputs;
mod reader;
mod samples;
#[path = "../support/mod.rs"]
mod support;
mod walkthrough;
mod workflows;
