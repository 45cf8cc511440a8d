//! Runs the real binary. One test program, so that it is linked once.

#![allow(dead_code)]

mod config;
mod doctor;
mod init;
mod support;
