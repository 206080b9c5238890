// A rule that is pasted from the manual finds a fault, and its fix is approved and verified.

import assert from "node:assert/strict";
import { inspect, press, run, scene, sees, signedIn } from "./browser.js";

const page = await signedIn("ada");
const text = page.getByLabel("Rules", { exact: true });

await run({
  async "a mistake is refused with its line, and what was typed stays"() {
    await page.goto(`${scene.url}/settings/rule-packs`);
    await press(page, "Add a pack");
    await page.getByLabel("Name").fill("site");
    const mistyped = scene.rule.replace("when: object", "when: objet");
    await text.fill(mistyped);
    await press(page, "Save");
    await sees(page, "line 8", ".mistake");
    assert.equal(await text.inputValue(), mistyped);
  },

  async "a trial says when a rule looks at nothing"() {
    await text.fill(scene.rule.replace("apiGroup: cluster.x-k8s.io, kind: Cluster", "apiGroup: site.example, kind: Rack"));
    await press(page, "Try it on the fleet");
    await sees(page, "site-lone-machine had no object to look at");
  },

  async "a trial shows the finding and its fix, and records neither"() {
    await text.fill(scene.rule);
    await press(page, "Try it on the fleet");
    await sees(page, "1 finding and 0 blind spots in 2 clusters");
    await sees(page, "of site-lone-machine passed");
    assert.equal(await page.getByText("had no object to look at").count(), 0);
    await page.getByText("Evidence and fix").click();
    await sees(page, "replicas: 2", ".diff .good");
    assert.deepEqual(await inspect(page, "rule-trial"), []);
    const other = await page.context().newPage();
    await other.goto(`${scene.url}/findings`);
    assert.equal(await other.locator("a.title").count(), 0);
    await other.close();
  },

  async "once it is switched on, a scan finds the fault"() {
    await page.getByLabel("Switched on").check();
    await press(page, "Save");
    await press(page, "site-lone-machine");
    await sees(page, "A pool has only one machine");
    await page.goto(`${scene.url}/clusters/${scene.hub}`);
    await press(page, "Scan now");
    await page.getByText("is under way").waitFor({ state: "detached" });
    await page.goto(`${scene.url}/findings`);
    await press(page, "Cluster shop has a pool that cannot lose a machine.");
  },

  async "its fix is approved and verified"() {
    await press(page, "Propose the fix");
    for (const words of ["Replaces no node", "Dry run passed"]) await sees(page, words);
    await press(page, "Approve");
    await sees(page, "Verified", "#head");
    await sees(page, "The cluster shows the cure.");
  },
});
