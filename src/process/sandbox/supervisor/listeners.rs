//! Who listens at an address, from the kernel's tables. A socket is known there by its inode.

use std::fs::File;
use std::io::{BufRead, BufReader};

use super::Caller;

fn rows(caller: &Caller, table: &str) -> impl Iterator<Item = String> + use<> {
    let file = File::open(caller.proc("net").join(table));
    let lines = file.into_iter().flat_map(|file| {
        let lines = BufReader::new(file).split(b'\n');
        lines.map_while(Result::ok)
    });
    lines
        .skip(1)
        .map(|row| String::from_utf8_lossy(&row).into())
}

/// Those on `port`, at any address.
pub fn on_port(caller: &Caller, port: u16) -> Vec<u64> {
    const LISTENING: &str = "0A";
    let (ending, mut found) = (format!(":{port:04X}"), Vec::new());
    for table in ["tcp", "tcp6"] {
        for row in rows(caller, table) {
            match row.split_whitespace().collect::<Vec<_>>()[..] {
                [_, address, _, LISTENING, _, _, _, _, _, inode, ..] => {
                    found.extend(
                        inode
                            .parse::<u64>()
                            .ok()
                            .filter(|_| address.ends_with(&ending)),
                    );
                }
                // Listeners come first, and the rest may be long.
                _ => break,
            }
        }
    }
    found
}

/// Those on the local socket `name`, which is a path or starts with `@`.
pub fn on_socket(caller: &Caller, name: &str) -> Vec<u64> {
    const LISTENING: &str = "00010000";
    let ending = format!(" {name}");
    let inode = |row: String| {
        let columns = row.strip_suffix(&ending)?.split_whitespace();
        match columns.collect::<Vec<_>>()[..] {
            [_, _, _, LISTENING, _, _, inode] => inode.parse().ok(),
            _ => None,
        }
    };
    rows(caller, "unix").filter_map(inode).collect()
}
