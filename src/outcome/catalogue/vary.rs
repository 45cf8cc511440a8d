checks! {
    ARGUMENT = "vary.argument" {
        meaning: "With `--deep` in the sandbox, each optional argument, enum value, zero, empty value and declared bound is tried. A crash or a programming error fails. So does an enum value that is called unknown, and a 0 or `false` that is called missing.",
        basis: "The tool's own `inputSchema` offers these values to models.",
        fix: "Handle the value, refuse it with a reason, or take it out of the schema. Test for an absent argument, not for a falsy one.",
    }
    TEXT = "vary.text" {
        meaning: "Text with spaces, quotes, hyphens or `&#?/`, and a file with such a name, cause no shell or SQL syntax error, and the file is found. Text that reaches an upstream cut or split is a warning.",
        basis: "People and models write such names, and a plain word worked in the same place.",
        fix: "Pass arguments to a program as a list, bind SQL parameters, quote full-text queries, and percent-encode each part of a URL.",
    }
    PATH = "vary.path" {
        meaning: "A name that begins with `../` writes no file outside the folder that a plain name writes to. Otherwise it is a warning.",
        basis: "Tools, Security Considerations: servers MUST validate all inputs.",
        fix: "Resolve the path, and refuse it unless it lies in the folder.",
    }
    REPLY = "vary.reply" {
        meaning: "A tool copes with the nulls, absent members, empty lists and 204s that its API's description allows. Otherwise it is a warning.",
        basis: "The API's own description. The reply is made up, so this never fails.",
        fix: "Treat the member that is named as optional. If the API always sends it, correct the description.",
    }
    LOST_WRITE = "vary.lost-write" {
        meaning: "Writes that overlap all survive, where the same writes in turn do.",
        basis: "Base protocol, Requests: clients need not wait between requests, and models ask for several tools at once.",
        fix: "Hold a lock, or use a transaction, from the read to the write.",
    }
    UPDATE = "vary.update" {
        meaning: "An update of one field leaves the record's other fields, unless the tool is named a replacement.",
        basis: "Models send only what they want changed.",
        fix: "Merge the given fields into the stored record, or name the tool `replace_…`.",
    }
    READ_ONLY = "vary.read-only" {
        meaning: "A call with `readOnlyHint`, or a dry run, changes no file or folder that its arguments name. A PUT, PATCH or DELETE to an upstream is a warning.",
        basis: "Hosts run such calls without asking the user.",
        fix: "Correct the hint, or return before the write.",
    }
}
