//! What a property's name and description say about the value that it expects.

use serde_json::{Value, json};

use super::shape::Shape;
use super::{Hints, prose};
use crate::schema::json::key_step;
use crate::text::{self, excerpt};

const MAX_DESCRIPTION: usize = 1_000;
const FOLDER_WORDS: &str = "dir directory folder cwd workdir dirname dirpath";
const FILE_WORDS: &str = "file filename filepath outfile";
const PATH_WORDS: &str = "path pathname";
/// Paths only where the tool speaks of files.
const PLACE_WORDS: &str = "source src destination dest dst target output out root location \
                           from to";
/// Mostly names at a service, and paths only where their own description says so.
const HOSTED_WORDS: &str = "workspace repo repository";
const BROWSING_WORDS: &str = "list search find tree info stat";
/// Names of a choice, whose options a description tends to quote.
const CHOICE_WORDS: &str =
    "type kind mode format unit method action operation order sort level status style direction";
const OTHER_PATHS: &str = "json url api key field property http endpoint request";
/// Properties for which a dot is only a dot.
const NO_PATHS: &str = "separator sep delimiter decimal char character query filter expression pattern regex jq json key";

/// The words of names, and the values to try for them.
const TEXTS: &[(&str, &[&str])] = &[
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
    ("cron crontab", &[CRON]),
    ("jwt", &[JWT]),
    ("cidr subnet", &["192.0.2.0/24"]),
    ("sheet worksheet", &["Sheet1"]),
    ("cell", &["A1"]),
    ("ticker", &["AAPL"]),
    ("html", &["<p>test</p>"]),
    ("xml", &["<note>test</note>"]),
    ("year", &["2025"]),
    ("number amount count quantity", &["10"]),
    ("branch", &["main"]),
    ("revision rev ref commit", &["HEAD"]),
    ("version", &["1.0.0"]),
    ("json", &["{}"]),
    ("query search keyword term", &["test"]),
    ("id page", &["1"]),
];
/// Two words of a description that together say more than a name.
const DESCRIBED: &[(&str, &str, &str)] = &[
    ("iso rfc", "time datetime timestamp", "2025-01-15T12:00:00Z"),
    ("sql", "query statement", "SELECT 1"),
    ("cron", "expression schedule", CRON),
    ("jwt", "token", JWT),
    ("glob", "pattern", "*"),
];
const CRON: &str = "0 12 * * *";
/// Synthetic: the subject is `test`, and nobody signed it.
const JWT: &str = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJ0ZXN0In0.dGVzdA";
const NUMBERS: &[(&str, f64)] = &[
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
    pub name: String,
    pub words: Vec<String>,
    /// The words of the property that holds this one.
    pub holder: Vec<String>,
    pub description: String,
    /// Its default, or the first item of that, where it is a text.
    pub default: String,
    /// Its place in a list.
    index: Option<usize>,
    /// Whether a number would do as well as a string.
    pub(super) numeric: bool,
    format: String,
    closed: bool,
}

/// The singular words of a name or a sentence.
pub fn words(text: &str) -> Vec<String> {
    const PLURALS: [(&str, &str); 9] = [
        ("ies", "y"),
        ("sses", "ss"),
        ("ches", "ch"),
        ("shes", "sh"),
        ("xes", "x"),
        ("ss", "ss"),
        ("us", "us"),
        ("s", ""),
        ("", ""),
    ];
    let singular = |word: &String| {
        (PLURALS.iter()).find_map(|(many, one)| Some(format!("{}{one}", word.strip_suffix(many)?)))
    };
    let words = text::words(&excerpt(text, MAX_DESCRIPTION));
    words.iter().filter_map(singular).collect()
}

/// Whether `word` is in a list that spaces separate.
pub fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub fn mentions(words: &[String], list: &str) -> bool {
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
            name: name.to_owned(),
            words: words(name),
            holder: self.words.clone(),
            ..Slot::default()
        }
    }

    /// An item goes by the name and the description of its list.
    pub fn item(&self, index: usize) -> Self {
        Slot {
            path: format!("{}[{index}]", self.path),
            index: Some(index),
            ..self.clone()
        }
    }

    pub(super) fn described(&self, shape: &Shape, hints: &Hints) -> Self {
        let inherited = Some(self.description.as_str()).filter(|it| !it.is_empty());
        let in_docstring = || prose::entry(hints.description, &self.name);
        let description = (shape.texts("description").next())
            .or(inherited)
            .or_else(|| (!self.name.is_empty()).then(in_docstring)?)
            .unwrap_or_default();
        let default = (shape.all("default"))
            .find_map(|default| default.as_str().or(default[0].as_str()))
            .unwrap_or(&self.default);
        Slot {
            default: excerpt(default, MAX_DESCRIPTION),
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
            || (among(HOSTED_WORDS, head) && mentions(&described, "path directory folder"))
            || (mentions(opening, PATH_WORDS) && !mentions(&described, OTHER_PATHS));
        // Whatever its name, a property that defaults to the current folder takes a folder.
        let is_here = among(". ./ .. ~", &self.default) && !mentions(&self.words, NO_PATHS);
        if is_here && !self.closed {
            return Some(PathKind::Folder);
        }
        if !named && (self.closed || !implied) {
            return None;
        }
        // The nearest text that speaks of files or folders decides which it is.
        let browses = mentions(&tool, BROWSING_WORDS).then_some(PathKind::Folder);
        let kind = (kind_in(std::slice::from_ref(head)))
            .or_else(|| kind_in(&self.words))
            .or_else(|| kind_in(&words(&self.format)))
            // Of "a file or directory", `copy_file` is surest to take the first.
            .or_else(|| {
                kind_in(&tool).filter(|it| {
                    *it == PathKind::File && !hints.read_only && mentions(&described, FILE_WORDS)
                })
            })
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

    /// Whether it closes a range, which must not be empty.
    fn is_end(&self) -> bool {
        mentions(&self.words, "end until before checkout to")
    }

    /// Our one date, or the day after it at the end of a range.
    pub(super) fn dated(&self, text: &str) -> String {
        text.replace("-01-15", if self.is_end() { "-01-16" } else { "-01-15" })
    }

    pub(super) fn usual_texts(&self, hints: &Hints) -> Vec<String> {
        let described = words(&self.description);
        let opens_with_count = described
            .windows(2)
            .take(3)
            .any(|it| it == ["number", "of"]);
        // A bare `query` or `pattern` is in the language that its tool speaks of.
        let speaks = |(language, noun, _): &&(&str, &str, &str)| match mentions(&self.words, noun) {
            true => mentions(&described, language) || mentions(&words(hints.description), language),
            false => mentions(&described, language) && mentions(&described, noun),
        };
        let spelled = DESCRIBED.iter().filter(speaks).map(|(_, _, text)| *text);
        let named = self.look_up(TEXTS).unwrap_or_default().iter().copied();
        let counted = (opens_with_count || self.numeric).then_some("10");
        prose::moment(&self.description, if self.is_end() { "16" } else { "15" })
            .into_iter()
            .chain(prose::matching(&self.description))
            .chain(spelled.chain(named).chain(counted).map(|it| self.dated(it)))
            .collect()
    }

    pub(super) fn usual_number(&self) -> f64 {
        // `[longitude, latitude]` says what each position holds.
        let axes = words(&self.description).into_iter().filter_map(|word| {
            let axis = NUMBERS[..2].iter().find(|(list, _)| among(list, &word));
            axis.filter(|_| word != "long").map(|(_, degrees)| *degrees)
        });
        let placed = self.index.and_then(|index| axes.take(2).nth(index));
        // A table needs room for the row and the column that later calls name.
        let sized = among("rows cols columns", &self.name).then_some(3.0);
        let usual = placed.or(sized).or(self.look_up(NUMBERS)).unwrap_or(1.0);
        usual + f64::from(mentions(&self.words, "end"))
    }

    /// A closed ring of positions, bare and as a polygon, since a single position is neither.
    pub(super) fn outlines(&self) -> Vec<Value> {
        if !self.description.to_ascii_lowercase().contains("polygon") {
            return Vec::new();
        }
        let ring = json!([
            [-121.5, 38.5],
            [-121.4, 38.5],
            [-121.4, 38.6],
            [-121.5, 38.5]
        ]);
        vec![json!([ring]), ring]
    }

    /// The values that the description offers, and then those that it merely lists.
    pub(super) fn offered(&self) -> (Vec<String>, Vec<String>) {
        if self.description.is_empty() {
            return Default::default();
        }
        let is_choice = (self.words.last()).is_some_and(|word| among(CHOICE_WORDS, word));
        let mut examples = prose::examples(&self.description);
        let mut options = prose::options(&self.description, is_choice);
        if is_choice {
            examples.append(&mut options);
        }
        (examples, options)
    }
}
