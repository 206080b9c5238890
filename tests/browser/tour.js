// Visits every page as an admin and as a user limited to one cluster, on a desktop and on a phone.

import assert from "node:assert/strict";
import { PHONE, inspect, open, press, run, scene, sees, signedIn } from "./browser.js";

/** @type {Record<string, string>} each route, with an address that it serves */
const { "/sign-in": signIn, ...pages } = scene.pages;
/** @type {string[]} */
const flaws = [];

await run({
  async "signed out"() {
    const page = await open();
    await page.goto(scene.url + signIn);
    flaws.push(...(await inspect(page, "sign-in")));
    await page.goto(`${scene.url}/nowhere`);
    flaws.push(...(await inspect(page, "error")));
  },

  async "as an admin"() {
    const page = await signedIn("dana");
    for (const [route, path] of Object.entries(pages)) {
      assert.equal((await page.goto(scene.url + path))?.status(), 200, path);
      flaws.push(...(await inspect(page, route === "/" ? "fleet" : route)));
    }

    await page.goto(`${scene.url}/clusters/new`);
    await page.getByLabel("Paste a kubeconfig").fill(scene.kubeconfig);
    await press(page, "Test the connection");
    await sees(page, "nodes", "tbody");
    await page.getByLabel("Schedule").fill("often");
    await press(page, "Add the cluster");
    await sees(page, "A schedule is an interval");
    flaws.push(...(await inspect(page, "clusters-tested")));

    await page.goto(scene.url + pages["/clusters/{id}/preflight"]);
    await page.getByLabel("Kubernetes version").fill("v1.31.4");
    await press(page, "Run the preflight");
    await sees(page, "No-go");
    flaws.push(...(await inspect(page, "preflight-result")));
  },

  async "as a user limited to one cluster"() {
    const page = await signedIn("lena");
    /** @type {Set<string>} */
    const offered = new Set();
    for (const [route, path] of Object.entries(pages)) {
      const status = (await page.goto(scene.url + path))?.status();
      const name = `limited ${route === "/" ? "fleet" : route}`;
      if (status !== 200) await sees(page, /needs the admin role|access is limited/);
      assert.equal(status === 200, !scene.beyondLimited.some((/** @type {string} */ start) => route.startsWith(start)), `${name} answered ${status}`);
      const text = await page.locator("body").innerText();
      for (const other of scene.otherClusters) if (text.includes(other)) flaws.push(`${name} shows ${other}`);
      for (const link of await page.locator("main a[href^='/']").evaluateAll((links) => links.map((link) => link.getAttribute("href")))) offered.add(link ?? "");
      flaws.push(...(await inspect(page, name, { withAxe: false })));
    }
    for (const path of offered) {
      const status = (await page.request.get(scene.url + path)).status();
      if (status !== 200) flaws.push(`a limited user is offered ${path}, which answers ${status}`);
    }
  },

  async "on a phone, the decision comes before the diff"() {
    const phone = await signedIn("dana", { viewport: PHONE });
    for (const route of ["/remediations/{id}", "/batches/{id}"]) {
      await phone.goto(scene.url + pages[route]);
      const approve = await phone.getByRole("button", { name: "Approve" }).boundingBox();
      const diff = await phone.locator("#changes").boundingBox();
      assert(approve && diff && approve.y < Math.min(diff.y, 2 * PHONE.height), `Approve is ${approve?.y} pixels down ${route}`);
    }
  },

  async "no page has a flaw"() {
    assert(flaws.length === 0, flaws.join("\n"));
  },
});
