// A campaign from blocked to done. One tab stays on the board, which must follow by itself.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { inspect, press, run, scene, sees, signedIn } from "./browser.js";

const board = await signedIn("ada");
const other = await board.context().newPage();

/** @param {string} name what the test that plays Git waits for */
const cue = (name) => writeFile(join(scene.cues, name), "");

/**
 * @param {string} stage
 * @param {number} clusters
 */
const counts = (stage, clusters) => sees(board, new RegExp(`^${clusters}$`), `.tally:has-text("${stage}")`);

/**
 * Proposes from the board and approves, in the other tab.
 * @param {string} button
 * @param {string} cluster the name that confirms it
 */
async function fix(button, cluster) {
  await other.goto(board.url());
  await press(other, button);
  await other.getByLabel("to confirm").fill(cluster);
  await press(other, "Approve");
}

await run({
  async "start a campaign"() {
    await press(board, "Campaigns");
    await board.getByLabel("Name").fill("Spring upgrade");
    await board.getByLabel("Kubernetes version").fill("newest");
    await press(board, "Start the campaign");
    await sees(board, "is not a Kubernetes version", ".mistake");
    await board.getByLabel("Kubernetes version").fill(scene.version);
    await press(board, "Start the campaign");
    await counts("Blocked", 2);
    await counts("Ready", 1);
    await sees(board, /2 clusters:\s+cell-1.*cell-2/, "#blockers");
  },

  async "one batch removes the blocker"() {
    await fix("Propose 2 fixes", "cell-1");
    await sees(other, "2 of 2 verified");
    await counts("Ready", 3);
    await sees(board, "Nothing blocks a cluster.");
    await cue("ready");
  },

  async "the upgrades begin with the control planes"() {
    await counts("Upgrading", 3);
    await sees(board, "Control plane, 0 of 1 machine", "#members");
    await other.goto(board.url());
    await press(other, /^core/);
    await sees(other, `v1.28.7+vmware.1 → ${scene.version}`);
    await cue("upgrading");
  },

  async "one gets stuck midway, and its cause comes to the board"() {
    const start = Date.now();
    await sees(board, "1 cluster, 1 stuck", "#blockers");
    console.log(`The cause was on the board ${Date.now() - start} ms after the change.`);
    await sees(board, "kubelet-args-escaped", "tr:has-text('Stuck')");
    await sees(board, "Pool md-0, 0 of 2 machines", "tr:has-text('Stuck')");
    await counts("Done", 2);
    await sees(board, "the pace of the 2 clusters finished so far");
    await cue("stuck");
    assert.deepEqual(await inspect(board, "campaign-stuck"), []);
  },

  async "its fix lets the campaign finish"() {
    await fix("Propose the fix", "core");
    await counts("Done", 3);
    await sees(board, `Every cluster has reached ${scene.version}.`);
    const [file] = await Promise.all([board.waitForEvent("download"), board.getByText("Export CSV").click()]);
    assert.match(await readFile(await file.path(), "utf8"), /"telco\/core","done"/);
  },

  async "end it"() {
    await board.getByText("End the campaign").click();
    await board.getByLabel("to confirm").fill(scene.version);
    await press(board, "End it");
    await sees(board, "as they stood when it ended");
  },
});
