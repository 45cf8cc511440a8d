//! Runs the real binary. One test program, so that it is linked once.

#![allow(dead_code)]

mod action;
mod config;
mod doctor;
mod explain;
mod formats;
mod import;
mod init;
mod merge;
mod progress;
mod support;
