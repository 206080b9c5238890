// Comforts only: every page works without this script.
"use strict";

const root = document.documentElement;

/**
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {HTMLElement[]}
 */
function all(selector, within = document) {
  return [...within.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);
}

/**
 * Reads a preference, after storing it if a value is given. A browser may forbid storage.
 * @param {string} name
 * @param {string} [value]
 */
function preference(name, value) {
  try {
    if (value) localStorage.setItem(`unstick.${name}`, value);
    return localStorage.getItem(`unstick.${name}`);
  } catch {
    return null;
  }
}

function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  preference("theme", root.dataset.theme);
}

// Times

/** Ages follow the server's clock, which made the times. */
const clockOffset = Date.parse(root.dataset.now ?? "") - Date.now() || 0;
const localTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {number} seconds since the time; negative if it is still to come */
function age(seconds) {
  const length = Math.abs(seconds);
  if (length < 60) return seconds < 0 ? "in under a minute" : "just now";
  const [size, unit] = length < 3600 ? [60, "min"] : length < 48 * 3600 ? [3600, "h"] : [86400, "days"];
  const span = `${Math.floor(length / size)} ${unit}`;
  return seconds < 0 ? `in ${span}` : `${span} ago`;
}

function showTimes() {
  for (const element of all("time[datetime]")) {
    const time = Date.parse(element.getAttribute("datetime") ?? "");
    if (Number.isNaN(time)) continue;
    const text = "age" in element.dataset ? age((Date.now() + clockOffset - time) / 1000) : localTime.format(time);
    if (element.textContent !== text) element.textContent = text;
  }
}

// Live regions: the page is fetched again, and each [data-live] element that changed is replaced.

/** @type {Map<string, string>} what the server last sent for each region */
const served = new Map();

/**
 * Whether a person has changed a control, or is about to type in it.
 * @param {Element} control
 */
function isInUse(control) {
  const hasFocus = control === document.activeElement;
  if (control instanceof HTMLSelectElement) {
    const options = [...control.options];
    const fallback = control.multiple || options.some((option) => option.defaultSelected) ? null : options[0];
    return hasFocus || options.some((option) => option.selected !== (option.defaultSelected || option === fallback));
  }
  if (control instanceof HTMLInputElement && ["checkbox", "radio"].includes(control.type)) {
    return control.checked !== control.defaultChecked;
  }
  const isText = control instanceof HTMLInputElement || control instanceof HTMLTextAreaElement;
  return isText && (hasFocus || control.value !== control.defaultValue);
}

/**
 * What tells an element from the others of its region, from one refresh to the next.
 * @param {Element} element
 */
function identity(element) {
  const form = element.closest("form")?.getAttribute("action");
  const name = element.getAttribute("name");
  const choice = element.matches("[type=checkbox], [type=radio]") ? element.getAttribute("value") : null;
  return JSON.stringify([element.tagName, form, name ?? element.getAttribute("href") ?? element.textContent, choice]);
}

/**
 * Replaces a region's content, apart from the fields that are in use. Says whether it could: it cannot if such a field
 * is gone, if rows of a table are ticked, or if the form edits something, since its revision must not move on unseen.
 * @param {HTMLElement} region
 * @param {HTMLElement} fresh
 */
function replaceRegion(region, fresh) {
  const controls = "input:not([type=hidden]), select, textarea";
  /** @type {Map<Element, Element>} each fresh field, with the one in use that takes its place */
  const kept = new Map();
  for (const control of all(controls, region).filter(isInUse)) {
    const field = control.closest("div.field");
    const twin = all(controls, fresh).find((other) => identity(other) === identity(control))?.closest("div.field");
    if (!field || !twin || control.closest("form")?.querySelector("[name=revision]")) return false;
    kept.set(twin, field);
  }
  const focused = region.contains(document.activeElement) && document.activeElement && identity(document.activeElement);
  const opened = all("details[open] > summary", region).map(identity);
  const openedIds = all("details[id][open]", region).map((details) => details.id);

  region.replaceChildren(...fresh.childNodes);
  for (const [twin, field] of kept) twin.replaceWith(field);
  for (const summary of all("details > summary", region)) {
    const details = summary.closest("details");
    if (details?.id ? openedIds.includes(details.id) : opened.includes(identity(summary))) details?.setAttribute("open", "");
  }
  const successor = all(`a, button, summary, ${controls}`, region).find((element) => identity(element) === focused);
  successor?.focus({ preventScroll: true });
  return true;
}

async function refresh() {
  const response = await fetch(location.href, { redirect: "error", signal: AbortSignal.timeout(30_000) });
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const fresh of all("[data-live]", page)) {
    const region = document.getElementById(fresh.id);
    const content = fresh.innerHTML;
    if (region && served.get(fresh.id) !== content && replaceRegion(region, fresh)) served.set(fresh.id, content);
  }
  document.title = page.title;
  root.dataset.poll = page.documentElement.dataset.poll ?? "";
  showTimes();
}

/** @param {number} seconds */
async function rest(seconds) {
  await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  if (document.hidden) await new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));
}

async function poll() {
  const warning = document.getElementById("offline");
  while (warning && Number(root.dataset.poll) > 0) {
    await rest(Number(root.dataset.poll));
    try {
      await refresh();
      warning.hidden = true;
      warning.querySelector("time")?.setAttribute("datetime", new Date(Date.now() + clockOffset).toISOString());
    } catch {
      warning.hidden = false;
      showTimes();
    }
  }
}

// Selection and copying

/** @param {HTMLInputElement} changed */
function select(changed) {
  const form = changed.form;
  if (!form) return;
  const boxes = all("tbody input[type=checkbox]", form).filter((box) => box instanceof HTMLInputElement);
  if ("selectAll" in changed.dataset) for (const box of boxes) box.checked = changed.checked;
  const count = boxes.filter((box) => box.checked).length;
  for (const master of all("[data-select-all]", form).filter((box) => box instanceof HTMLInputElement)) {
    master.checked = count === boxes.length;
    master.indeterminate = count > 0 && count < boxes.length;
  }
  for (const label of all("[data-selected]", form)) label.textContent = `${count} selected`;
}

/** @param {HTMLElement} button */
async function copy(button) {
  const text = button.closest(".listing")?.querySelector("pre");
  if (!text) return;
  try {
    await navigator.clipboard.writeText(text.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Over plain HTTP there is no clipboard to write to.
    getSelection()?.selectAllChildren(text);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

/**
 * A cluster's name is filled in from its context, and follows that until another name is typed.
 * @param {HTMLSelectElement} context
 */
function followContext(context) {
  const name = context.form?.elements.namedItem("name");
  if (!(name instanceof HTMLInputElement)) return;
  if (name.value === "" || [...context.options].some((option) => option.value === name.value)) name.value = context.value;
}

// Keyboard

let previousKey = "";

function showShortcuts() {
  document.querySelector("dialog")?.showModal();
}

/** @param {number} step */
function moveInList(step) {
  const links = all("main a.title");
  const position = links.findIndex((link) => link === document.activeElement);
  links[Math.max(0, Math.min(links.length - 1, position + step))]?.focus();
}

/** @type {Record<string, (() => void) | undefined>} */
const shortcuts = {
  "/": () => all("input[type=search]")[0]?.focus(),
  "?": showShortcuts,
  t: toggleTheme,
  j: () => moveInList(1),
  k: () => moveInList(-1),
  x: () => document.activeElement?.closest("tr")?.querySelector("input")?.click(),
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || preference("shortcuts") === "off") return;
  const destination = previousKey === "g" && all("[data-go]").find((link) => link.dataset.go === event.key);
  const action = destination ? () => destination.click() : shortcuts[event.key];
  previousKey = event.key;
  if (!action) return;
  event.preventDefault();
  action();
}

// Start. The theme is set before the first paint.

root.classList.add("scripted");
root.dataset.theme = preference("theme") ?? "";

addEventListener("keydown", onKey);

addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  if (button?.dataset.action === "theme") toggleTheme();
  if (button?.dataset.action === "shortcuts") showShortcuts();
  if (button?.dataset.action === "copy") void copy(button);
});

addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement && target.name === "context") followContext(target);
  if (!(target instanceof HTMLInputElement) || target.type !== "checkbox") return;
  if (target.id === "use-shortcuts") preference("shortcuts", target.checked ? "on" : "off");
  else select(target);
});

// A slow action, such as a proposal, shows that it is at work and is not sent twice. A download leaves the page as it is.
addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post" || "download" in form.dataset) return;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 15_000);
});
addEventListener("pageshow", () => all("form[aria-busy]").forEach((form) => (form.ariaBusy = null)));

addEventListener("DOMContentLoaded", () => {
  for (const region of all("[data-live]")) served.set(region.id, region.innerHTML);
  document.getElementById("use-shortcuts")?.toggleAttribute("checked", preference("shortcuts") !== "off");
  const address = new URL(location.href);
  if (address.searchParams.has("notice")) {
    address.searchParams.delete("notice");
    history.replaceState(null, "", address);
  }
  showTimes();
  setInterval(showTimes, 20_000);
  void poll();
});
