// Takes the pictures of the manual, into the folder that the scene names.

import { join } from "node:path";
import { press, run, scene, sees, signedIn } from "./browser.js";

const page = await signedIn("ada", { timezoneId: "UTC" });

/** @param {string} name */
async function picture(name) {
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(scene.folder, `${name}.png`) });
}

await run({
  async "a campaign"() {
    await page.goto(scene.url + scene.campaign);
    await sees(page, "Spring upgrade");
    await picture("campaign");
  },

  async "a finding"() {
    await page.goto(scene.url + scene.finding);
    await sees(page, "Propose the fix");
    await picture("finding");
  },

  async "a fix that awaits approval"() {
    await page.goto(scene.url + scene.fixable);
    await press(page, "Propose the fix");
    await sees(page, "Your decision");
    await picture("approval");
  },

  async "the fleet"() {
    await press(page, "Fleet");
    await picture("fleet");
  },
});
