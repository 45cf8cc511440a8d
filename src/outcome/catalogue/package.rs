checks! {
    INSTALL = "package.install" {
        meaning: "With `--packaged`, the project packs, and the package installs in an empty folder with a command that can be started. A project that publishes nothing is a skip, and its checkout is tested.",
        basis: "Users get the package, without the checkout's lock file, development dependencies and unlisted files.",
        fix: "Follow the packer's or the installer's error. If the project is not published, say so: `\"private\": true`, `publish = false` or the classifier `Private :: Do Not Upload`.",
    }
    CHECKOUT = "package.checkout" {
        meaning: "When the package fails, the checkout is tested too. This says whether it works, and names what the package lacks where the evidence shows that.",
        basis: "A fault in packaging is fixed in the manifest, and any other in the code.",
        fix: "List the file or module in the manifest, make the dependency a regular one, or bound its version. Find data files from the module's own path, not from the working folder.",
    }
    COMMAND = "package.command" {
        meaning: "`npx NAME` or `uvx NAME` starts the package. One that needs a longer command gets a warning, which gives that command.",
        basis: "uvx runs the script of the package's own name. npx runs the only `bin`, or else the one of that name. Hosts' configs and the MCP Registry use these short forms.",
        fix: "Add a script or a `bin` of the package's name. Or give users the longer command, and `ignore` this check.",
    }
    SIBLINGS = "package.siblings" {
        meaning: "The package needs no local package that is marked as private. One that does gets a warning.",
        basis: "The test installs a packed copy of that sibling, but users will find it in no registry.",
        fix: "Publish the sibling, or bundle it.",
    }
    SECRETS = "package.secrets" {
        meaning: "The package holds no `.env` file with a value in it, and no private key. One that does gets a warning.",
        basis: "What is published can be read by anyone, and cannot be taken back.",
        fix: "List what ships in `files` or `include`, or exclude the file. Replace any secret that was already published.",
    }
    VERSION = "package.version" {
        meaning: "The manifest, `server.json` and the running server give the same version. Otherwise it is a warning. A version that is only the SDK's default does not count.",
        basis: "The MCP Registry sends hosts to the version in `server.json`, and bug reports quote the one that the server announces.",
        fix: "Read the version from the package's metadata at run time, and update `server.json` with each release.",
    }
}
