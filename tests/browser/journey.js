// From an empty install, under a path prefix, to verified fixes and a rollback.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { PHONE, inspect, open, press, run, scene, sees, signedIn } from "./browser.js";

/** @typedef {import("./browser.js").Page} Page */

const page = await open({ timezoneId: "Asia/Tokyo" });
const name = `hq ${scene.markup}`;
let labelFix = "";

/**
 * @param {Page} page
 * @param {string} query
 */
async function openFinding(page, query) {
  await page.goto(`${scene.url}/findings?${query}`);
  await Promise.all([page.waitForEvent("load"), page.locator("a.title").click()]);
}

/** @param {string} within a selector */
async function seesMarkupAsText(within) {
  await sees(page, scene.markup, within);
  assert.equal(await page.locator("main img, main i").count(), 0);
  assert.notEqual(await page.title(), "run");
}

/** @param {string} state */
async function flawless(state) {
  assert.deepEqual(await inspect(page, state), []);
}

/** @param {string} label */
async function download(label) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByText(label).first().click()]);
  return readFile(await file.path(), "utf8");
}

/** @param {string} cluster */
async function approve(cluster) {
  await page.getByLabel("to confirm").fill(cluster);
  await press(page, "Approve");
}

await run({
  async "sign in"() {
    await page.goto(`${scene.url}/`);
    await page.getByLabel("User name").fill("ada");
    await page.getByLabel("Password").fill("not the password");
    await press(page, "Sign in");
    await sees(page, /wrong/, "[role=alert]");
    assert.equal(await page.getByLabel("Password").inputValue(), "");
    await page.getByLabel("Password").fill(scene.password);
    await press(page, "Sign in");
    await sees(page, "Add your first cluster");
    await flawless("welcome");
  },

  async "add a cluster, and watch its first scan"() {
    await press(page, "Add a cluster");
    await page.getByLabel("Or choose its file").setInputFiles({ name: "config", mimeType: "text/plain", buffer: Buffer.from(scene.kubeconfig) });
    await press(page, "Test the connection");
    await sees(page, "It is a management cluster");
    await sees(page, "Nothing is missing");
    await page.getByLabel("Name", { exact: true }).fill(name);
    await page.getByLabel("Schedule").fill("off");
    await press(page, "Add the cluster");
    await sees(page, "4 workload clusters");
    await page.getByText("is under way").waitFor({ state: "detached" });
  },

  async "markup in a name, a label and a log line is text"() {
    await seesMarkupAsText("h1");
    await press(page, "Fleet");
    await seesMarkupAsText("#groups");
    await press(page, "odd");
    await seesMarkupAsText(".labels");
    await press(page, "Fleet");
    await press(page, "shop");
    await sees(page, "nodeconfig-stall", ".pool .tile.bad");
    await sees(page, "Pool md-0", ".pool > .marked");
    await openFinding(page, "rule=nodeconfig-stall");
    await seesMarkupAsText("#evidence");
    await sees(page, /deadline exceeded/, "#evidence mark");
  },

  async "times are local, with UTC on hover"() {
    const time = page.locator("#timeline time").first();
    const instant = new Date((await time.getAttribute("datetime")) ?? "");
    const clock = instant.toLocaleTimeString("en-GB", { timeZone: "Asia/Tokyo", timeStyle: "short" });
    assert((await time.innerText()).endsWith(clock));
    assert.equal(await time.getAttribute("title"), `${instant.toISOString().slice(0, 19).replace("T", " ")} UTC`);
  },

  async "propose the label fix, and change its keys"() {
    await openFinding(page, "rule=pool-labels-not-on-nodes");
    await press(page, "Propose the fix");
    await sees(page, "key: billing", ".diff .good");
    await page.getByLabel("billing").uncheck();
    assert.equal(await page.getByRole("button", { name: "Approve" }).count(), 0);
    await press(page, "Plan with these labels");
    await sees(page, "key: tier", ".diff .good");
    assert.doesNotMatch(await page.locator(".file").innerText(), /billing/);
    for (const text of ["Replaces 2 nodes", "Dry run passed", "Can be rolled back"]) await sees(page, text);
    labelFix = page.url();
  },

  async "a viewer's buttons say why not"() {
    const viewer = await signedIn("vic");
    await viewer.getByRole("button", { name: "Add a cluster", disabled: true }).focus();
    await sees(viewer, "This needs the admin role, and yours is viewer.");
    await viewer.goto(labelFix);
    await viewer.getByRole("button", { name: "Approve", disabled: true }).waitFor();
    await sees(viewer, "This needs the approver role, and yours is viewer.");
    assert.deepEqual(await inspect(viewer, "approval-for-a-viewer"), []);
    await viewer.close();
  },

  async "a proposer is told when someone else must approve"() {
    for (const isDemanded of [true, false]) {
      await page.goto(`${scene.url}/settings/fixes`);
      await page.getByLabel("someone other than its proposer").setChecked(isDemanded);
      await press(page, "Save");
      await page.goto(labelFix);
      assert.equal(await page.getByText("someone else must approve it").isVisible(), isDemanded);
    }
  },

  async "the server wants the cluster's name"() {
    await page.getByLabel("Comment").fill("Agreed in the stand-up");
    await approve("shoe");
    await sees(page, "Type shop to confirm.", ".mistake");
    await sees(page, "Awaiting approval");
    assert.equal(await page.getByLabel("Comment").inputValue(), "Agreed in the stand-up");
  },

  async "progress comes without a reload, through to verified"() {
    await approve("shop");
    await page.evaluate("window.isSameDocument = true");
    await sees(page, /of 2 nodes/, "#progress");
    await sees(page, "Verified", "#head");
    assert(await page.evaluate("window.isSameDocument"));
    await sees(page, "Agreed in the stand-up", "#record");
    await flawless("verified");
    assert.equal(JSON.parse(await download("Download the backup")).items[0].metadata.name, "shop");
  },

  async "roll it back"() {
    await press(page, "Propose a rollback");
    await sees(page, "key: tier", ".diff .bad");
    await approve("shop");
    await sees(page, "Verified", "#head");
    await press(page, "History");
    await sees(page, "Rolled back", "tbody");
  },

  async "approve on a phone without JavaScript"() {
    const phone = await signedIn("abe", { javaScriptEnabled: false, viewport: PHONE });
    await openFinding(phone, "rule=nodeconfig-stall");
    await press(phone, "Propose the fix");
    await sees(phone, "Replaces no node");
    await phone.getByLabel("Comment").fill("On call");
    await press(phone, "Approve");
    await page.goto(phone.url());
    await sees(page, "Verified", "#head");
    await phone.reload();
    await sees(phone, "Verified", "#head");
    await press(phone, "Sign out");
    await sees(phone, "You are signed out.");
    await phone.close();
  },

  async "find and tick findings by keyboard, and propose their fixes"() {
    await page.goto(`${scene.url}/`);
    await page.keyboard.press("Tab");
    assert.equal(await page.locator(":focus").innerText(), "Skip to the content");
    await Promise.all([page.waitForEvent("load"), page.keyboard.type("gf")]);
    await page.keyboard.type("/legacy-worker-count");
    await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
    assert.match(page.url(), /q=legacy-worker-count/);
    await page.keyboard.type("jjkx");
    await sees(page, "1 selected");
    assert(await page.locator("tbody input").first().isChecked());
    await page.getByLabel("Select all").check();
    await sees(page, "2 selected");
    await press(page, "Propose fixes");
    await sees(page, "A fix was proposed for 2 of 2 findings.");
  },

  async "reject a fix that Flux would revert, propose it again, and export it"() {
    await press(page, "Remove worker.count from cell-2");
    await press(page, "Reject");
    await sees(page, "Rejected by ada");
    await press(page, "Propose it again");
    await sees(page, "Flux manages what this changes");
    await flawless("gitops");
    await press(page, "Commit the change as files");
    assert.match(await download("Download the script"), /kubectl .*cell-2/);
    assert.match(await download("Download the file"), /op: remove\s+path: .*count/);
  },

  async "one approval covers two clusters, overrides Flux, and waits out a freeze"() {
    await page.goto(`${scene.url}/settings/fixes`);
    await page.getByLabel("Reason").fill("Quarter end");
    await press(page, "Freeze all changes");
    await press(page, "Approvals");
    await page.getByLabel("Select all").check();
    await press(page, "Make a batch");
    await sees(page, /cell-2 \(ran on .*\) goes first/);
    await sees(page, "No way back");
    const batch = page.url();
    await page.getByLabel("Apply it although Flux").check();
    await approve("cell-2");
    await press(page, "Remove worker.count from cell-2");
    await sees(page, "Quarter end", "#progress");
    await flawless("waiting");
    await page.goto(`${scene.url}/settings/fixes`);
    await press(page, "Lift the freeze");
    await page.goto(batch);
    await sees(page, "2 of 2 verified");
  },

  async "upload a snapshot"() {
    await page.goto(`${scene.url}/snapshots`);
    await page.getByLabel("Name of the site").fill("far site");
    await page.getByLabel("Snapshot").setInputFiles({ name: "dump.json", mimeType: "application/json", buffer: Buffer.from(scene.dump) });
    await press(page, "Upload and check");
    await sees(page, "2 workload clusters");
  },

  async "the theme is remembered"() {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.keyboard.press("t");
    await page.reload();
    assert.notEqual(await background(), light);
  },

  async "a page that can no longer be updated says so"() {
    await page.clock.install();
    await page.goto(`${scene.url}/`);
    await page.context().setOffline(true);
    await page.clock.fastForward(20_000);
    await sees(page, "This page has not been updated since");
  },
});
