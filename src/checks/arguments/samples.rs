//! The smallest files of each kind that their usual readers accept. All are synthetic.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use flate2::Crc;
use flate2::write::ZlibEncoder;

const OFFICE: &str = "http://schemas.openxmlformats.org";
const NOTEBOOK: &str = r#"{"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [{"cell_type": "markdown", "metadata": {}, "source": "test"}]}"#;

/// Writes a sample of the kind that the extension names, unless something is there.
pub fn file(path: &Path) -> io::Result<()> {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    File::create_new(path)?.write_all(&content(&extension))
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
fn content(extension: &str) -> Vec<u8> {
    let text = match extension {
        "png" => return png(),
        "wav" => return wav(),
        "pdf" => return pdf(),
        "docx" => return docx(),
        "xlsx" => return xlsx(),
        "zip" => return zip(&[("test.txt", "test\n".into())]),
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
    text.into()
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// A black square of 16 pixels a side.
fn png() -> Vec<u8> {
    let mut rows = ZlibEncoder::new(Vec::new(), Default::default());
    let pixels = rows
        .write_all(&[0; 16 * (1 + 16 * 3)])
        .and_then(|()| rows.finish());
    let mut image = b"\x89PNG\r\n\x1a\n".to_vec();
    for chunk in [
        b"IHDR\0\0\0\x10\0\0\0\x10\x08\x02\0\0\0".to_vec(),
        [b"IDAT", &pixels.unwrap_or_default()[..]].concat(),
        b"IEND".to_vec(),
    ] {
        image.extend((chunk.len() as u32 - 4).to_be_bytes());
        image.extend(&chunk);
        image.extend(checksum(&chunk).to_be_bytes());
    }
    image
}

/// A second of silence: one channel, 8,000 samples of 8 bits.
fn wav() -> Vec<u8> {
    let number = u32::to_le_bytes;
    let (format, rate) = (b"WAVEfmt \x10\0\0\0\x01\0\x01\0", number(8_000));
    [
        &b"RIFF"[..],
        &number(8_036),
        format,
        &rate,
        &rate,
        b"\x01\0\x08\0data",
        &rate,
        &[128; 8_000],
    ]
    .concat()
}

fn pdf() -> Vec<u8> {
    let drawing = "BT /F1 12 Tf 72 720 Td (test) Tj ET";
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>",
        &format!(
            "<< /Length {} >>\nstream\n{drawing}\nendstream",
            drawing.len()
        ),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ];
    let mut body = "%PDF-1.4\n".to_owned();
    let mut index = "xref\n0 6\n0000000000 65535 f \n".to_owned();
    for (number, object) in (1..).zip(objects) {
        index += &format!("{:010} 00000 n \n", body.len());
        body += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let start = body.len();
    format!("{body}{index}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n").into()
}

/// An archive without compression.
fn zip(files: &[(&str, String)]) -> Vec<u8> {
    let (short, long) = (
        |n: usize| (n as u16).to_le_bytes(),
        |n: usize| (n as u32).to_le_bytes(),
    );
    let (mut body, mut index) = (Vec::new(), Vec::new());
    for (name, text) in files {
        let (name, text) = (name.as_bytes(), text.as_bytes());
        let (sum, size) = (checksum(text).to_le_bytes(), long(text.len()));
        // Version 2.0, no flags, stored, on the first day of 1980.
        let header = [
            &b"\x14\0\0\0\0\0\0\0\x21\0"[..],
            &sum,
            &size,
            &size,
            &short(name.len()),
            &[0; 2],
        ]
        .concat();
        index.extend(
            [
                &b"PK\x01\x02\x14\0"[..],
                &header,
                &[0; 10],
                &long(body.len()),
                name,
            ]
            .concat(),
        );
        body.extend([&b"PK\x03\x04"[..], &header, name, text].concat());
    }
    let (count, size, start) = (short(files.len()), long(index.len()), long(body.len()));
    [
        &body[..],
        &index,
        b"PK\x05\x06\0\0\0\0",
        &count,
        &count,
        &size,
        &start,
        &[0; 2],
    ]
    .concat()
}

/// Each is a kind and a target.
fn relationships(links: &[(&str, &str)]) -> String {
    let link = |(number, (kind, target)): (u8, &(&str, &str))| {
        format!(
            r#"<Relationship Id="rId{number}" Type="{OFFICE}/officeDocument/2006/relationships/{kind}" Target="{target}"/>"#
        )
    };
    let links: String = (1..).zip(links).map(link).collect();
    format!(r#"<Relationships xmlns="{OFFICE}/package/2006/relationships">{links}</Relationships>"#)
}

/// An Office file of `parts`, each a name, a content type and XML. The first is the main one.
fn office(parts: &[(&str, &str, String)]) -> Vec<u8> {
    let mut types = format!(
        r#"<Types xmlns="{OFFICE}/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>"#
    );
    for (name, kind, _) in parts.iter().filter(|(_, kind, _)| !kind.is_empty()) {
        types += &format!(
            r#"<Override PartName="/{name}" ContentType="application/vnd.openxmlformats-officedocument.{kind}+xml"/>"#
        );
    }
    let mut files = vec![
        ("[Content_Types].xml", types + "</Types>"),
        (
            "_rels/.rels",
            relationships(&[("officeDocument", parts[0].0)]),
        ),
    ];
    files.extend(parts.iter().map(|(name, _, xml)| (*name, xml.clone())));
    zip(&files)
}

fn docx() -> Vec<u8> {
    let document = format!(
        r#"<w:document xmlns:w="{OFFICE}/wordprocessingml/2006/main"><w:body><w:p><w:r><w:t>test</w:t></w:r></w:p><w:sectPr/></w:body></w:document>"#
    );
    office(&[(
        "word/document.xml",
        "wordprocessingml.document.main",
        document,
    )])
}

fn xlsx() -> Vec<u8> {
    let space = format!(r#"xmlns="{OFFICE}/spreadsheetml/2006/main""#);
    let book = format!(
        r#"<workbook {space} xmlns:r="{OFFICE}/officeDocument/2006/relationships"><sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>"#
    );
    let cell =
        |at: &str, text: &str| format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#);
    let sheet = format!(
        r#"<worksheet {space}><dimension ref="A1:B2"/><sheetViews><sheetView workbookViewId="0"/></sheetViews><sheetData><row r="1">{}{}</row><row r="2">{}<c r="B2"><v>1</v></c></row></sheetData></worksheet>"#,
        cell("A1", "name"),
        cell("B1", "value"),
        cell("A2", "test"),
    );
    // Optional in the format, but every real file has them, and libraries count on that.
    let styles = format!(
        r#"<styleSheet {space}><fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts><fills count="1"><fill><patternFill patternType="none"/></fill></fills><borders count="1"><border/></borders><cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs><cellXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/></cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>"#
    );
    office(&[
        ("xl/workbook.xml", "spreadsheetml.sheet.main", book),
        (
            "xl/_rels/workbook.xml.rels",
            "",
            relationships(&[
                ("worksheet", "worksheets/sheet1.xml"),
                ("styles", "styles.xml"),
            ]),
        ),
        ("xl/worksheets/sheet1.xml", "spreadsheetml.worksheet", sheet),
        ("xl/styles.xml", "spreadsheetml.styles", styles),
    ])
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
