//! Runs the real binary. One test program, so that it is linked once.

#![allow(dead_code)]

mod action;
mod bent;
mod builds;
mod chat;
mod clients;
mod config;
mod deps;
mod docs;
mod doctor;
mod edition;
mod explain;
mod formats;
mod http;
mod import;
mod init;
mod languages;
mod limits;
mod merge;
mod mock;
mod negotiation;
mod pairs;
mod parity;
mod probes;
mod progress;
mod record;
mod serve;
mod smoke;
mod snapshots;
mod support;
mod tools;
mod upstreams;
mod watch;
mod wire;
