// What a person has typed or ticked outlasts the page's own refreshes, and the end of their session.

import assert from "node:assert/strict";
import { press, run, scene, sees, signedIn } from "./browser.js";

const page = await signedIn("abe");
const comment = page.getByLabel("Comment (optional)");
let refreshes = 0;

/** Refreshes the page as its timer would, with every live region changed, and waits until one shows that. */
async function refresh() {
  const mark = `Refresh ${++refreshes}`;
  await page.route(page.url(), async (route) => {
    const response = await route.fetch();
    const body = (await response.text()).replaceAll("data-live>", `data-live><span>${mark}</span>`);
    await route.fulfill({ response, body });
  });
  await page.evaluate("refresh()");
  await page.unrouteAll({ behavior: "wait" });
  await sees(page, mark, "#head");
  return mark;
}

await run({
  async "label keys stay as they were ticked"() {
    await page.goto(`${scene.url}/findings/${scene.finding}`);
    const keys = page.getByRole("group", { name: "Labels to put on the nodes" }).getByRole("checkbox");
    await keys.last().uncheck();
    await sees(page, await refresh(), "#remedy");
    assert.deepEqual([await keys.first().isChecked(), await keys.last().isChecked()], [true, false]);
    await page.keyboard.press("Space");
    assert.deepEqual([await keys.first().isChecked(), await keys.last().isChecked()], [true, true]);
    await press(page, "Propose the fix");
  },

  async "a comment stays, with or without the focus"() {
    await comment.click();
    await refresh();
    await page.keyboard.type("On all");
    for (let steps = 0; steps < 3; steps++) await page.keyboard.press("ArrowLeft");
    await refresh();
    await page.keyboard.type("c");
    await page.getByText("Limit when it may start").click();
    await sees(page, await refresh(), "#next");
    assert.equal(await comment.inputValue(), "On call");
    assert(await page.getByLabel("Not before").isVisible());
  },

  async "a decision after the session has ended is offered again"() {
    await page.context().clearCookies({ name: "unstick_session" });
    await press(page, "Reject");
    await sees(page, "your form was not carried out");
    await page.getByLabel("User name").fill("abe");
    await page.getByLabel("Password").fill(scene.password);
    await press(page, "Sign in");
    await sees(page, "Check it, and send it again");
    assert.equal(await comment.inputValue(), "On call");
    await press(page, "Reject");
    await sees(page, "Rejected", "#head");
  },
});
