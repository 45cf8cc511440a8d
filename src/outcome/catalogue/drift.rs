checks! {
    BROKE = "base.broke" {
        meaning: "Under `--base`, what worked at the base commit still does: the server starts, each tool and prompt is there and keeps its contract, each call that worked still does, and no result has lost a member, changed a type or become an empty list.",
        basis: "The commit before a change knows the right answers, and clients were written against them.",
        fix: "Restore the old behaviour. If the change is meant, commit with the trailer `Smoke-Accept: NAME`, or pass `--accept NAME`, for the tool or the target.",
    }
    CHANGED = "base.changed" {
        meaning: "Under `--base`, the same calls give the same values, errors and upstream requests as at the base commit, and descriptions and schemas are the same. Any other answer is a warning. When it passes, it says what was compared and lists the additions. It is a skip in an outage, and where the base cannot be built or started.",
        basis: "An answer can be well formed and still be wrong. Only a person can tell whether a new value is meant.",
        fix: "Read before beside after. If the change is meant, commit with the trailer `Smoke-Accept: NAME`, or pass `--accept NAME`, for the tool or the target.",
    }
    FILES = "snapshot.files" {
        meaning: "The snapshot exists and can be read, or under `--update-snapshots` written. When it passes, it says what was compared and lists the additions.",
        basis: "A comparison with nothing proves nothing. A corrupt snapshot, or one of a newer format, is never overwritten.",
        fix: "Write a missing snapshot with `--update-snapshots`. Restore a corrupt one from version control, or delete its folder and write it again.",
    }
    OPENING = "snapshot.opening" {
        meaning: "The reply to `server/discover` or `initialize` still has the capabilities and other properties that the snapshot has.",
        basis: "Clients decide what to ask for from the capabilities.",
        fix: "Restore what was removed, or accept the change with `--update-snapshots`.",
    }
    CONTRACT = "snapshot.contract" {
        meaning: "No tool, prompt, resource template, argument or output field was removed, no type changed, no argument became required and no input enum was narrowed.",
        basis: "Each of these breaks a client that was written for the server in the snapshot.",
        fix: "Keep the old name or type beside the new one, or accept the change with `--update-snapshots`.",
    }
    RESULT = "snapshot.result" {
        meaning: "A tool's result still has the property names, value types and nesting of the one in the snapshot. It is a skip if the call was not made.",
        basis: "Clients depend on what a result holds, whether or not a schema promises it.",
        fix: "Restore the field, or accept the change with `--update-snapshots`. If the field comes and goes with the data, make it optional or nullable in the `outputSchema`.",
    }
    UNCERTAIN = "snapshot.uncertain" {
        meaning: "Something changed that may or may not break a client: an optional field no longer appears, an argument has a tighter bound or another pattern, or a notification has another shape. It is a warning.",
        basis: "One result cannot tell a field that was dropped from one that this data does not have.",
        fix: "If the change is meant, run `--update-snapshots`. If it comes from live data, use fixtures, or add this check to `ignore`.",
    }
    PARITY_MEMBERS = "parity.members" {
        meaning: "Which servers of a `parity` group were compared, and in which revision. A server that did not run, or could not list its tools, is a skip.",
        basis: "A server that was left out has not been shown to agree.",
        fix: "See that server's own report.",
    }
    PARITY_TOOLS = "parity.tools" {
        meaning: "The servers of a `parity` group offer the same tools.",
        basis: "A client should be able to use any of them.",
        fix: "Add or rename the tool in the server that is named.",
    }
    PARITY_SCHEMA = "parity.schema" {
        meaning: "A tool has the same arguments and output fields, of the same types, in each server of a `parity` group, however its SDK spells them.",
        basis: "A client should be able to use any of them.",
        fix: "Change the field in the server that is named.",
    }
    PARITY_RESULT = "parity.result" {
        meaning: "A tool's results have the same shape in each server of a `parity` group. It is a skip for a server that gave no result when others did.",
        basis: "Schemas that agree can still leave room for results that do not.",
        fix: "Change the field in the server that is named, and give all of them the same arguments and fixtures.",
    }
}
