//! Runs the real binary. One test program, so that it is linked once.

mod action;
mod builds;
mod chat;
mod client_protocol;
mod clients;
mod config;
mod confinement;
mod deps;
mod destinations;
mod doctor;
mod edition;
mod explain;
mod formats;
mod http;
mod import;
mod init;
mod languages;
mod layers;
mod limits;
mod managers;
mod merge;
mod mock;
mod negotiation;
mod openapi;
mod pairs;
mod parity;
mod probes;
mod progress;
mod record;
mod secrets;
mod serve;
mod signals;
mod smoke;
mod snapshots;
mod stale;
mod stale_edits;
#[path = "../support/mod.rs"]
mod support;
mod tools;
mod trace;
mod upstreams;
mod watch;
mod wire;

use support::bent;
