//! The smallest files of each kind that their usual readers accept. All are synthetic.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

const NOTEBOOK: &str = r#"{"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [{"cell_type": "markdown", "metadata": {}, "source": "test"}]}"#;

/// Writes a sample of the kind that the extension names, unless something is there.
pub fn file(path: &Path) -> io::Result<()> {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    File::create_new(path)?.write_all(content(&extension))
}

/// Makes a folder that is a Git repository with one commit, and one change since.
pub fn repository(path: &Path) -> io::Result<()> {
    // Git runs unconfined, so only in a folder that the server has never touched.
    fs::create_dir(path)?;
    let tracked = path.join("test.txt");
    file(&tracked)?;
    for arguments in [
        "init -q -b main",
        "config user.name test",
        "config user.email user1@example.com",
        "add test.txt",
        "commit -q -m test",
    ] {
        Command::new("git")
            .args(arguments.split(' '))
            .current_dir(path)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .stdin(Stdio::null())
            .output()?;
    }
    File::options()
        .append(true)
        .open(tracked)?
        .write_all(b"A third line.\n")
}

/// Text holds `test` once, since that is what a search or an edit will look for.
fn content(extension: &str) -> &'static [u8] {
    let text = match extension {
        "png" => return include_bytes!("../../../helpers/samples/test.png"),
        "wav" => return include_bytes!("../../../helpers/samples/test.wav"),
        "pdf" => return include_bytes!("../../../helpers/samples/test.pdf"),
        "docx" => return include_bytes!("../../../helpers/samples/test.docx"),
        "xlsx" => return include_bytes!("../../../helpers/samples/test.xlsx"),
        "zip" => return include_bytes!("../../../helpers/samples/test.zip"),
        // SQLite takes an empty file for an empty database.
        "db" | "sqlite" => "",
        "json" => "{\"name\": \"test\", \"value\": 1}\n",
        "jsonl" => "{\"name\": \"test\"}\n",
        "ipynb" => NOTEBOOK,
        "csv" => "name,value\ntest,1\nother,2\n",
        "tsv" => "name\tvalue\ntest\t1\nother\t2\n",
        "yaml" | "yml" => "name: test\n",
        "toml" => "name = \"test\"\n",
        "xml" => "<note>test</note>\n",
        "html" => "<!doctype html>\n<title>Sample</title>\n<p>test</p>\n",
        "svg" => r#"<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"/>"#,
        "md" => "# Sample\n\ntest\n",
        "py" => "test = 1\n",
        "js" | "ts" => "export const test = 1;\n",
        "go" => "package test\n",
        "rs" => "pub fn test() {}\n",
        "sql" => "SELECT 1 AS test;\n",
        _ => "test\nA second line.\n",
    };
    text.as_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    const READER: &str = r#"
import json, struct, wave, zipfile, zlib, xml.dom.minidom as dom
for kind in "docx", "xlsx":
    archive = zipfile.ZipFile("test." + kind)
    assert any(">test<" in dom.parseString(archive.read(name)).toxml() for name in archive.namelist()[::-1])
    [dom.parseString(archive.read(name)) for name in archive.namelist()]
assert zipfile.ZipFile("test.zip").read("test.txt") == b"test\n"
assert wave.open("test.wav").getnframes() == 8000
png, at = open("test.png", "rb").read(), 8
while at < len(png):
    end = at + 8 + struct.unpack_from(">I", png, at)[0]
    assert zlib.crc32(png[at + 4:end]) == struct.unpack_from(">I", png, end)[0]
    at = end + 4
pdf = open("test.pdf").read()
index = pdf[int(pdf.split()[-2]):].splitlines()
assert all(pdf[int(index[2 + n][:10]):].startswith(f"{n} 0 obj") for n in range(1, 6))
json.load(open("test.ipynb"))
"#;

    #[test]
    fn pythons_own_readers_accept_the_samples() {
        let folder = crate::files::scratch_folder().unwrap();
        for kind in ["docx", "xlsx", "zip", "wav", "png", "pdf", "ipynb"] {
            file(&folder.path().join("test").with_extension(kind)).unwrap();
        }
        let read = Command::new("python3")
            .args(["-c", READER])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(
            read.status.success(),
            "{}",
            String::from_utf8_lossy(&read.stderr)
        );
    }
}
