checks! {
    TOOLCHAIN = "build.toolchain" {
        meaning: "The toolchain that the target needs is installed and new enough. A missing one is a skip, or a failure when `CI` is set or the target was chosen by name or `--lang`.",
        basis: "Nothing can be verified without a build.",
        fix: "Follow the install hint, then run `mcp-smoke doctor`.",
    }
    BUILD = "build.compile" {
        meaning: "The target's dependencies install and its sources compile.",
        basis: "A user who follows the project's own steps meets the same error.",
        fix: "Fix the error in the compiler's output. If the usual build for the language is the wrong one, set `build`.",
    }
    REGISTRY = "build.registry" {
        meaning: "The package registry could be reached for the build. Otherwise the target is skipped.",
        basis: "Someone else's outage is not a fault of the target.",
        fix: "Check the network and any proxy settings, and run again.",
    }
    ENTRY = "build.entry" {
        meaning: "There is one command that starts the target.",
        basis: "Without `run`, the manifest must name exactly one entry point.",
        fix: "Set `run`.",
    }
    VARIABLES = "run.variables" {
        meaning: "Every environment variable that the target's settings refer to is set. Otherwise the target is skipped.",
        basis: "Secrets are referred to by name, and not every machine has them.",
        fix: "Set the variable, or give a default with `${NAME:-default}`.",
    }
    START = "run.start" {
        meaning: "The target's command can be started.",
        basis: "A host starts the same command.",
        fix: "Check the program's name, that it is executable, and that a path is relative to `dir`.",
    }
    SETUP = "run.setup" {
        meaning: "The `seed` folder was copied into `{tmp}`, each service started, and each `setup` command succeeded. A failure here lies in the config or the machine, not in the server.",
        basis: "The server would otherwise start without the state that its tests count on.",
        fix: "Run the command by hand, with a folder in place of `{tmp}`: a server's in its `dir`, and a service's beside `smoke.toml`.",
    }
    SANDBOX = "run.sandbox" {
        meaning: "The sandbox was available, and denied nothing that the server needed. Otherwise it is a skip.",
        basis: "What mcp-smoke itself prevents is not a fault of the server.",
        fix: "Point the server's files at `{tmp}` or list them in `writable`, give it `services` or `ports` for a database, and run its installed command rather than a launcher. `mcp-smoke doctor` says whether the kernel has what the sandbox needs.",
    }
    LEFTOVERS = "run.leftovers" {
        meaning: "Outside the sandbox, the server created no file in its project. One that does gets a warning. The folder of another target in the same run is not searched.",
        basis: "Such a file carries state into the next run, and a package may ship it.",
        fix: "Point the server's store at `{tmp}`, or list the path in `writable` if it belongs there.",
    }
    VERIFIED = "run.verified" {
        meaning: "Something was verified. A target on which nothing could be is a skip, never a pass, whatever `ignore` says. For a server the run then exits 3, unless an outage explains it or every tool is in `except`. `--call none` is exempt.",
        basis: "Green means verified.",
        fix: "Use the sandbox, give a tool arguments or a test, or stop ignoring the check that failed.",
    }
    INTERNAL = "run.internal" {
        meaning: "mcp-smoke itself broke down on this target. The other targets are still tested and reported.",
        basis: "A target that was not tested cannot pass.",
        fix: "Report it to mcp-smoke, with the output of a run with `MCP_SMOKE_LOG=debug`.",
    }
    MISSING = "run.missing" {
        meaning: "Every run that was planned has finished: no signal interrupted it, and when `report` merges shards, none is absent.",
        basis: "A job that was cancelled, or died before it wrote its report, verified nothing.",
        fix: "Read the log of that shard's job and run it again. Check that each shard uploads its report under a name of its own, even when it fails.",
    }
}
