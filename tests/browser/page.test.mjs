import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { chromium } from "playwright-core";

const built = execFileSync("cargo", ["build", "--quiet", "--message-format=json"], {
  cwd: "../..",
  encoding: "utf8",
  maxBuffer: 64 << 20,
});
const binary = built
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line).executable)
  .find(Boolean);
const sample = JSON.parse(readFileSync("../reports/synthetic.json", "utf8"));
const folder = mkdtempSync(join(tmpdir(), "page-"));
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });

after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** Renders a report and opens it offline, noting what the page requests or complains of. */
async function open(report, options = {}) {
  const [json, html] = ["in.json", "out.html"].map((name) => join(folder, name));
  writeFileSync(json, JSON.stringify(report));
  const run = spawnSync(binary, ["report", json, "--html", html], { encoding: "utf8", env: {} });
  assert.equal(run.stderr, "");
  const page = await browser.newPage({ offline: true, ...options });
  const noise = [];
  page.on("request", (request) => request.isNavigationRequest() || noise.push(request.url()));
  page.on("console", (message) => noise.push(message.text()));
  await page.goto(pathToFileURL(html).href);
  return { page, noise };
}

async function tabTo(page, locator) {
  for (let presses = 0; presses < 100; presses++) {
    await page.keyboard.press("Tab");
    if (await locator.evaluate((element) => element === document.activeElement)) return;
  }
  assert.fail(`Tab never reaches ${locator}`);
}

test("needs nothing but its own file, and puts failures first", async () => {
  const { page, noise } = await open(sample);
  assert.deepEqual(noise, []);
  assert.match(await page.locator("h1").innerText(), /Failed/);
  const sections = await page.locator("section").evaluateAll((all) => all.map((it) => it.id));
  assert.deepEqual(sections, ["problems", "targets", "pairs", "timeline", "passed"]);
  assert.match(await page.locator(".card").first().innerText(), /weather-rust.*E0425/s);
});

test("shows pairs as a grid", async () => {
  const { page } = await open(sample);
  assert.deepEqual(await page.locator("#pairs tbody tr").allInnerTexts(), [
    "client-go\t✓ 2026-07-28\t✓ 2025-11-25\tnot run",
    "client-python\t✓ 2026-07-28\t✗ fail 2025-11-25\t✗ fail",
  ]);
});

test("draws the timeline to scale", async () => {
  const { page } = await open(sample);
  const track = await page.locator(".track.fail").boundingBox();
  const bar = await page.locator(".track.fail .build").boundingBox();
  assert.ok(Math.abs((bar.x - track.x) / track.width - 0.6 / 2.1) < 0.01);
  assert.ok(Math.abs(bar.width / track.width - 1.5 / 2.1) < 0.01);
});

test("leads from the table to a transcript by keyboard alone", async () => {
  const { page } = await open(sample);
  const transcript = page.locator(".transcript pre");
  await tabTo(page, page.locator("#targets a", { hasText: "weather-python" }));
  await page.keyboard.press("Enter");
  await page.locator("#target-0").waitFor();
  await tabTo(page, page.locator(".transcript summary"));
  assert.equal(await transcript.isVisible(), false);
  await page.keyboard.press("Enter");
  assert.match(await transcript.innerText(), /server\/discover/);
});

for (const colorScheme of ["light", "dark"]) {
  test(`is accessible in ${colorScheme}`, async () => {
    const { page } = await open(sample, { colorScheme });
    const red = await page.evaluate(() => {
      for (const details of document.querySelectorAll("details")) details.open = true;
      return Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]);
    });
    assert.equal(red > 128 ? "light" : "dark", colorScheme);
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate("axe.run()");
    assert.deepEqual(
      violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
      [],
    );
  });
}

test("keeps markup as text, and fits a phone", async () => {
  const text = `"'></pre><img src=x><script>1</script>${"w".repeat(300)}`;
  const target = {
    ...Object.fromEntries(["name", "lang", "protocol", "sdk", "rerun"].map((key) => [key, text])),
    kind: "server",
    status: "fail",
    ignored: [text],
    transcript: [text],
    timeline: [{ phase: "test", start: 0, seconds: 1 }],
    checks: [{ id: text, subject: text, status: "fail", message: text, detail: text }],
  };
  const pair = { ...target, name: `${text}2`, kind: "pair", pair: { client: text, server: text } };
  const viewport = { width: 375, height: 700 };
  const report = { ...sample, targets: [target, pair, ...sample.targets] };
  const { page, noise } = await open(report, { viewport });
  assert.deepEqual(noise, []);
  assert.equal(await page.locator("img, script").count(), 0);
  assert.equal(await page.locator(".finding pre").first().innerText(), text);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width);
});
