// Adds, labels and removes clusters, silences a finding and sets a window, as an admin would.

import assert from "node:assert/strict";
import { inspect, press, run, scene, sees, signedIn } from "./browser.js";

const page = await signedIn("ada");

/**
 * The tour runs axe-core on each of these pages. Here they are in other states.
 * @param {string} name
 */
async function flawless(name) {
  assert.deepEqual(await inspect(page, `clusters ${name}`, { withAxe: false }), []);
}

await run({
  async "the name follows the context until one is typed"() {
    await press(page, "Add a cluster");
    await page.getByLabel("Paste a kubeconfig").fill(scene.kubeconfig);
    await press(page, "Test the connection");
    const [name, context] = [page.getByLabel("Name", { exact: true }), page.getByLabel("Context")];
    await context.selectOption("west");
    assert.equal(await name.inputValue(), "west");
    await name.fill("edge");
    await context.selectOption("east");
    assert.equal(await name.inputValue(), "edge");
    await page.getByLabel("Labels").fill("region=far");
    await press(page, "Add the cluster");
    await sees(page, "region=far");
  },

  async "an exec plugin gets commands to copy, and half a window is refused"() {
    await page.getByRole("navigation", { name: "Cluster" }).getByText("Settings").click();
    await page.getByText("Replace its credentials").click();
    await page.getByLabel("Paste a kubeconfig").fill(scene.kubeconfig.replace('"token":"planted-token"', '"exec":{}'));
    await page.getByLabel("Context").fill("east");
    await press(page, "Save the credentials");
    await sees(page, "unstick rbac |", ".field pre");
    await flawless("exec plugin");
    await page.getByLabel("Sat", { exact: true }).check();
    await press(page, "Save the windows");
    await sees(page, "a window needs the time at which it opens");
    assert(await page.getByLabel("Sat", { exact: true }).isChecked());
  },

  async "a selector narrows the fleet and leads to a finding, whose silence can be ended there"() {
    await page.goto(`${scene.url}/?groupBy=env`);
    await flawless("fleet");
    await page.getByLabel("Label selector").fill("env=test");
    await press(page, "Apply");
    await press(page, "All findings");
    assert.doesNotMatch(await page.locator("tbody").innerText(), /on north/);
    await flawless("findings");
    await press(page, /worker\.count/);
    await page.getByText("Silence it").click();
    await page.getByLabel("Reason").fill("Asked the vendor");
    await press(page, "Silence");
    await sees(page, "Asked the vendor");
    await flawless("silenced");
    await press(page, "End now");
    await sees(page, "No longer silenced");
  },

  async "a removed cluster keeps its history"() {
    await page.goto(`${scene.url}/clusters/${scene.south}/settings`);
    await page.getByText("Remove this cluster").click();
    await page.getByLabel("to confirm").fill("south");
    await press(page, "Remove the cluster");
    await press(page, "Removed clusters");
    await flawless("removed list");
    await press(page, "shop");
    await sees(page, "This cluster was removed");
    await flawless("removed");
  },
});
