// usage: node pack.mjs TARGET BINARY FOLDER
// Packs the launcher, and the package of one platform.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

// Rust's name for each platform, and Node's.
const PLATFORMS = {
  "x86_64-unknown-linux-musl": "linux-x64",
  "aarch64-unknown-linux-musl": "linux-arm64",
  "x86_64-apple-darwin": "darwin-x64",
  "aarch64-apple-darwin": "darwin-arm64",
};

const [target, binary, destination] = process.argv.slice(2);
const platform = PLATFORMS[target];
if (!platform) throw new Error(`npm has no package for ${target}`);

const root = fileURLToPath(new URL("../..", import.meta.url));
const metadata = execFileSync("cargo", ["metadata", "--no-deps", "--format-version=1"], {
  cwd: root,
});
const [{ name, version, description, license, keywords }] = JSON.parse(metadata).packages;

function pack(manifest, files) {
  const folder = mkdtempSync(join(tmpdir(), "npm-"));
  try {
    const whole = { ...manifest, version, license };
    writeFileSync(join(folder, "package.json"), `${JSON.stringify(whole, null, 2)}\n`);
    for (const [file, source] of Object.entries({ LICENSE: join(root, "LICENSE"), ...files })) {
      copyFileSync(source, join(folder, file));
    }
    const words = ["pack", "--loglevel=warn", "--pack-destination", resolve(destination)];
    execFileSync("npm", words, { cwd: folder, stdio: "inherit" });
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const [os, cpu] = platform.split("-");
pack(
  {
    name: `${name}-${platform}`,
    description: `The ${name} binary for ${platform}`,
    os: [os],
    cpu: [cpu],
    // Yarn would keep it in a zip file, from which nothing can be started.
    preferUnplugged: true,
  },
  { [name]: binary },
);

const all = Object.values(PLATFORMS).map((it) => [`${name}-${it}`, version]);
pack(
  {
    name,
    description,
    keywords,
    bin: { [name]: "launcher.cjs" },
    engines: { node: ">=18" },
    optionalDependencies: Object.fromEntries(all),
  },
  {
    "launcher.cjs": join(root, "packaging/npm/launcher.cjs"),
    "README.md": join(root, "README.md"),
  },
);
