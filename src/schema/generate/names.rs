//! What a property's name and description say about the value that it expects.

use super::Hints;
use super::shape::Shape;
use crate::schema::json::key_step;
use crate::text::{self, excerpt};

const MAX_DESCRIPTION: usize = 1_000;
const MAX_EXAMPLES: usize = 4;
const FOLDER_WORDS: &str = "dir directory directorie folder cwd workdir dirname dirpath";
const FILE_WORDS: &str = "file filename filepath outfile";
const PATH_WORDS: &str = "path pathname";
/// Paths only where the tool speaks of files.
const PLACE_WORDS: &str = "source src destination dest dst target output out root location \
                           from to workspace repo repository";
const BROWSING_WORDS: &str = "list search find tree info stat";
/// Names of a choice, whose options a description tends to quote.
const CHOICE_WORDS: &str = "type kind mode format unit method action operation order";
const OTHER_PATHS: &str = "json url api key field property http endpoint request";
const EXAMPLE_CUES: [&str; 6] = ["e.g", "eg.", "example", "such as", "like ", "one of"];

/// The words of names, and the values to try for them.
const TEXTS: [(&str, &[&str]); 29] = [
    ("timezone tz zone", &["America/New_York", "UTC"]),
    (
        "url uri link href endpoint website webhook",
        &["https://example.com/"],
    ),
    ("host hostname domain", &["example.com"]),
    ("ip", &["192.0.2.1"]),
    ("email mail recipient cc bcc", &["user1@example.com"]),
    ("phone", &["+12025550100"]),
    (
        "datetime timestamp since until at",
        &["2025-01-15T12:00:00Z"],
    ),
    ("date day birthday", &["2025-01-15"]),
    ("time", &["12:00", "12:00:00"]),
    ("latitude lat", &["38.5816"]),
    ("longitude lon lng", &["-121.4944"]),
    ("state", &["CA", "California"]),
    ("city location place", &["Sacramento"]),
    ("country", &["US", "USA"]),
    ("zip zipcode postal postcode", &["95814"]),
    ("language lang", &["en", "en-US"]),
    ("locale", &["en-US", "en"]),
    ("currency", &["USD"]),
    ("color colour", &["#336699", "blue"]),
    ("uuid guid", &["123e4567-e89b-42d3-a456-426614174000"]),
    ("sql", &["SELECT 1"]),
    ("expression formula", &["1 + 1"]),
    ("glob", &["*"]),
    ("branch", &["main"]),
    ("revision rev ref commit", &["HEAD"]),
    ("version", &["1.0.0"]),
    ("json", &["{}"]),
    ("query search keyword term", &["test"]),
    ("id page", &["1"]),
];
const NUMBERS: [(&str, f64); 8] = [
    ("latitude lat", 38.5816),
    ("longitude lon lng long", -121.4944),
    ("offset skip index delay", 0.0),
    ("limit max size top", 5.0),
    ("year", 2025.0),
    ("port", 8080.0),
    ("width height", 100.0),
    ("timestamp epoch", 1_736_942_400.0),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PathKind {
    Folder,
    File,
}

/// The place that a value is for.
#[derive(Clone, Default)]
pub struct Slot {
    pub path: String,
    words: Vec<String>,
    description: String,
    format: String,
    closed: bool,
}

/// The singular words of a name or a sentence.
fn words(text: &str) -> Vec<String> {
    let words = text::words(&excerpt(text, MAX_DESCRIPTION));
    let singular = |word: &String| word.strip_suffix('s').unwrap_or(word).to_owned();
    words.iter().map(singular).collect()
}

fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn mentions(words: &[String], list: &str) -> bool {
    words.iter().any(|word| among(list, word))
}

/// What the text mentions first. "A file or directory" is a folder, since one always exists.
fn kind_in(words: &[String]) -> Option<PathKind> {
    let is_folder =
        |word: &String| among(FOLDER_WORDS, word) || among("repo repository root", word);
    let first = words
        .iter()
        .position(|word| is_folder(word) || among(FILE_WORDS, word))?;
    let folder = words[first..].iter().take(3).any(is_folder);
    Some(if folder {
        PathKind::Folder
    } else {
        PathKind::File
    })
}

impl Slot {
    pub fn root() -> Self {
        Slot {
            path: "$".to_owned(),
            ..Slot::default()
        }
    }

    pub fn is_root(&self) -> bool {
        self.path == "$"
    }

    pub fn property(&self, name: &str) -> Self {
        Slot {
            path: self.path.clone() + &key_step(name),
            words: words(name),
            ..Slot::default()
        }
    }

    /// An item goes by the name and the description of its list.
    pub fn item(&self, index: usize) -> Self {
        Slot {
            path: format!("{}[{index}]", self.path),
            ..self.clone()
        }
    }

    pub fn described(&self, shape: &Shape) -> Self {
        let description = shape
            .texts("description")
            .next()
            .unwrap_or(&self.description);
        Slot {
            description: excerpt(description, MAX_DESCRIPTION),
            format: shape.texts("format").next().unwrap_or_default().to_owned(),
            closed: shape.is_closed(),
            ..self.clone()
        }
    }

    pub fn names_a_host(&self) -> bool {
        let last = self.words.last().map_or("", String::as_str);
        among(
            "host hostname domain server ip url uri endpoint website email",
            last,
        ) || among(
            "hostname idn-hostname ipv4 ipv6 email idn-email",
            &self.format,
        )
    }

    /// Whether a leading slash starts a JSON pointer or a route, rather than a file's path.
    pub fn points_into_a_document(&self) -> bool {
        self.format == "json-pointer"
            || mentions(&self.words, OTHER_PATHS)
            || mentions(&self.words, "pointer route xpath")
    }

    pub fn path_kind(&self, hints: &Hints) -> Option<PathKind> {
        let head = self.words.iter().rfind(|word| *word != "name");
        let head = head.filter(|_| self.format != "json-pointer")?;
        let described = words(&self.description);
        let of_files = |words: &[String]| {
            [FILE_WORDS, FOLDER_WORDS, PATH_WORDS]
                .iter()
                .any(|list| mentions(words, list))
        };
        let tool = words(hints.tool_name);
        let named = [FILE_WORDS, FOLDER_WORDS]
            .iter()
            .any(|list| among(list, head))
            || (among(PATH_WORDS, head) && !mentions(&self.words, OTHER_PATHS))
            || self.format.ends_with("path");
        let opening = &described[..described.len().min(3)];
        let implied = (among(PLACE_WORDS, head) && (of_files(&described) || of_files(&tool)))
            || (mentions(opening, PATH_WORDS) && !mentions(&described, OTHER_PATHS));
        if !named && (self.closed || !implied) {
            return None;
        }
        // The nearest text that speaks of files or folders decides which it is.
        let browses = mentions(&tool, BROWSING_WORDS).then_some(PathKind::Folder);
        let kind = (kind_in(std::slice::from_ref(head)))
            .or_else(|| kind_in(&self.words))
            .or_else(|| kind_in(&words(&self.format)))
            .or_else(|| kind_in(&described))
            .or(browses)
            .or_else(|| kind_in(&tool))
            .or_else(|| kind_in(&words(hints.description)));
        Some(kind.unwrap_or(if hints.read_only {
            PathKind::Folder
        } else {
            PathKind::File
        }))
    }

    /// The last word of a name says most: `source_timezone` is a zone, `timezone_id` as well.
    fn look_up<T: Copy>(&self, table: &[(&str, T)]) -> Option<T> {
        let mut words: Vec<_> = self.words.iter().rev().collect();
        words.sort_by_key(|word| *word == "id");
        let entry = |word: &String| table.iter().find(|(list, _)| among(list, word));
        words.into_iter().find_map(entry).map(|(_, value)| *value)
    }

    pub fn usual_texts(&self) -> Vec<String> {
        let described = words(&self.description);
        let spelled = [
            ("yyyy", "hh", "2025-01-15T12:00:00Z"),
            ("yyyy", "dd", "2025-01-15"),
            ("iso", "time datetime timestamp", "2025-01-15T12:00:00Z"),
            ("hh", "s", "12:00:00"),
            ("hh", "mm", "12:00"),
            ("sql", "query", "SELECT 1"),
        ];
        let spelled = (spelled.into_iter())
            .find(|(one, other, _)| mentions(&described, one) && mentions(&described, other));
        let named = self.look_up(&TEXTS).unwrap_or_default().iter().copied();
        spelled
            .map(|(_, _, text)| text)
            .into_iter()
            .chain(named)
            .map(str::to_owned)
            .collect()
    }

    pub fn usual_number(&self) -> f64 {
        self.look_up(&NUMBERS).unwrap_or(1.0)
    }

    /// The examples in a description like `Two-letter code (e.g. CA, NY)` or `such as 'a b'`.
    pub fn quoted_examples(&self) -> Vec<String> {
        let lower = self.description.to_ascii_lowercase();
        let ends = EXAMPLE_CUES
            .iter()
            .filter_map(|cue| Some(lower.find(cue)? + cue.len()));
        let is_choice = self
            .words
            .last()
            .is_some_and(|word| among(CHOICE_WORDS, word));
        let quotes = [" '", "('", " \"", "(\"", " `", "(`"]
            .iter()
            .filter(|_| is_choice);
        let quotes = quotes.filter_map(|opening| Some(lower.find(opening)? + 1));
        let Some(start) = ends.chain(quotes).min() else {
            return Vec::new();
        };
        let rest = self.description[start..].trim_start_matches(['s', '.', ',', ':']);
        let rest = rest.trim_start_matches([' ', ':', '[']);
        let examples: Vec<_> = match rest.chars().next().filter(|c| "'\"`".contains(*c)) {
            Some(mark) => rest.split(mark).skip(1).step_by(2).collect(),
            None => {
                let clause = rest.split([')', ']', ';', '\n']).next().unwrap_or_default();
                let clause = clause
                    .split(". ")
                    .next()
                    .unwrap_or_default()
                    .trim_end_matches('.');
                // Without quotes, several words are more likely prose than a value.
                let listed = clause
                    .split(',')
                    .flat_map(|part| part.split(" or "))
                    .map(str::trim);
                listed.take_while(|part| !part.contains(' ')).collect()
            }
        };
        let examples = examples.into_iter().filter(|example| !example.is_empty());
        examples.take(MAX_EXAMPLES).map(str::to_owned).collect()
    }
}
