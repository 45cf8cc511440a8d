//! Runs the real binary. One test program, so that it is linked once.

#![allow(dead_code)]

mod action;
mod bent;
mod config;
mod doctor;
mod explain;
mod formats;
mod http;
mod import;
mod init;
mod limits;
mod merge;
mod negotiation;
mod probes;
mod progress;
mod support;
mod tools;
mod wire;
