// Finds a browser, and opens pages that are watched for what no page may do.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
/** Only a failing test waits this long. */
const PATIENCE = 120_000;

const DESKTOP = { width: 1360, height: 860 };
export const PHONE = { width: 375, height: 740 };

/** What the Rust test that started this script has set up. */
export const scene = JSON.parse(process.env.UNSTICK_SCENE ?? "{}");

function findChromium() {
  if (process.env.UNSTICK_CHROMIUM) return process.env.UNSTICK_CHROMIUM;
  const folders = (process.env.PATH ?? "").split(delimiter);
  const candidates = [...NAMES.flatMap((name) => folders.map((folder) => join(folder, name))), chromium.executablePath()];
  if (!candidates.some(existsSync)) {
    spawnSync("npx", ["playwright-core", "install", "--no-shell", "chromium"], { stdio: "inherit", timeout: 600_000 });
  }
  const found = candidates.find(existsSync);
  assert(found, "Chromium was not found and could not be downloaded. Install it (`apt install chromium`), or set UNSTICK_CHROMIUM to its path.");
  return found;
}

const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu", "--disable-quic"] });

/** @type {string[]} */
const offences = [];

/**
 * A page in a browser profile of its own.
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function open(options = {}) {
  const context = await browser.newContext({ viewport: DESKTOP, locale: "en-GB", reducedMotion: "reduce", ...options });
  context.setDefaultTimeout(PATIENCE);
  const page = await context.newPage();
  const allowed = [`${scene.url}/`, ...(scene.issuer ? [`${scene.issuer}/`] : [])];
  page.on("request", (request) => {
    // The browser's own date and time fields draw their icons from data: addresses.
    const isAllowed = [...allowed, "data:"].some((start) => request.url().startsWith(start));
    if (!isAllowed) offences.push(`${page.url()} asked for ${request.url()}`);
  });
  page.on("response", (response) => {
    const isMissing = response.status() >= 400 && !["document", "fetch"].includes(response.request().resourceType());
    if (isMissing || response.status() === 500) offences.push(`${response.url()} answered ${response.status()}`);
  });
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) offences.push(`${page.url()}: ${message.text()}`);
  });
  page.on("pageerror", (error) => offences.push(`${page.url()}: ${error.stack}`));
  return page;
}

/**
 * @param {string} name
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function signedIn(name, options) {
  const page = await open(options);
  await page.goto(`${scene.url}/`);
  await page.getByLabel("User name").fill(name);
  await page.getByLabel("Password").fill(scene.password);
  await press(page, "Sign in");
  assert.doesNotMatch(page.url(), /sign-in/);
  return page;
}

/**
 * Clicks a button or a link by its whole name, and waits for the page that it leads to.
 * @param {Page} page
 * @param {string | RegExp} name
 */
export async function press(page, name) {
  const target = page.getByRole("button", { name, exact: true }).or(page.getByRole("link", { name, exact: true }));
  await Promise.all([page.waitForEvent("load"), target.first().click()]);
}

/**
 * Waits until the page's content shows the text.
 * @param {Page} page
 * @param {string | RegExp} text
 * @param {string} [within] a selector
 */
export async function sees(page, text, within = "main") {
  try {
    await page.locator(within).getByText(text).filter({ visible: true }).first().waitFor();
  } catch (cause) {
    throw new Error(`${page.url()} does not show ${text}:\n${await page.locator("main").innerText()}`, { cause });
  }
}

/**
 * What axe-core finds that is serious or critical.
 * @param {Page} page
 */
async function violations(page) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  /** @type {import("axe-core").AxeResults} */
  const results = await page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })");
  const serious = results.violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  return serious.map(({ id, nodes }) => `${id}: ${nodes[0]?.html} ${nodes[0]?.failureSummary}`);
}

/**
 * The ids and the times in UTC that the page shows in its own words. What it quotes, as code or as evidence, may hold them.
 * @param {Page} page
 */
async function rawValues(page) {
  const words = await page.locator("main").evaluate((main) => {
    const copy = /** @type {HTMLElement} */ (main.cloneNode(true));
    for (const quoted of copy.querySelectorAll("pre, code, textarea, .diff, .entry-details")) quoted.remove();
    return copy.textContent ?? "";
  });
  return words.match(/.{0,30}([\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)/g) ?? [];
}

/**
 * What is wrong with the page in either theme, or on a phone. Saves its pictures if UNSTICK_SCREENSHOTS names a folder.
 * @param {Page} page
 * @param {string} name
 * @param {{ withAxe?: boolean }} [options] axe-core takes most of the time, so leave it out for a page that it has seen
 */
export async function inspect(page, name, { withAxe = true } = {}) {
  const folder = process.env.UNSTICK_SCREENSHOTS;
  const file = name.replace(/\W+/g, " ").trim().replaceAll(" ", "-");
  /** @param {string} view */
  const picture = async (view) => folder && page.screenshot({ path: join(folder, `${file}.${view}.png`), fullPage: true });
  const viewport = page.viewportSize() ?? DESKTOP;
  const flaws = (await rawValues(page)).map((value) => `${name} shows a raw id or time: ${value}`);

  await page.setViewportSize(DESKTOP);
  for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
    await page.emulateMedia({ colorScheme });
    await picture(colorScheme);
    if (withAxe) flaws.push(...(await violations(page)).map((violation) => `${name}, ${colorScheme}: ${violation}`));
  }
  await page.setViewportSize(PHONE);
  await picture("phone");
  const width = await page.evaluate(() => document.documentElement.scrollWidth);
  if (width > PHONE.width) flaws.push(`${name} is ${width} pixels wide on a phone`);
  await page.setViewportSize(viewport);
  return flaws;
}

/**
 * Runs a script's steps in order, and ends the browser.
 * @param {Record<string, () => Promise<void>>} steps
 */
export async function run(steps) {
  try {
    for (const [name, step] of Object.entries(steps)) {
      console.log(name);
      await step();
      assert.deepEqual(offences, []);
    }
  } finally {
    await browser.close();
  }
}
