// Pieces that several views share.

import { h } from "./dom.js";
import { ago, countdown, duration, number, secondsUntil } from "./format.js";
import { href, isFiltered, place } from "./place.js";

export const tag = (text, tone = text) => h("span.tag", { "data-tone": tone }, text);
// Each word is a box, so that no line ends in the middle of a flag.
export const command = (text) => h("code.command", null, text.split(" ").map((word, n) => [n > 0 && " ", h("span", null, word)]));
// For gcd's own advice, which marks code with backticks.
export const advice = (text) => text.split("`").map((part, n) => (n % 2 ? h("code", null, part) : part));
export const aside = (...children) => h("div.aside", null, children);
export const identity = (item) => JSON.stringify([item.kind, item.namespace, item.name]);

const COPIED_MS = 2000;
let copied = { text: null, label: "", until: 0 };

export function copyable(text) {
  const label = copied.text === text && Date.now() < copied.until ? copied.label : "Copy";
  return h("div.copyable", null, command(text), h("button.button", { type: "button", "aria-live": "polite" }, label));
}

// A page that is not on loopback or HTTPS has no clipboard, so there the command is only selected.
export async function copy(button) {
  const code = button.previousElementSibling;
  const text = code.textContent;
  let label = "Copied";
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    getSelection().selectAllChildren(code);
    label = "Selected";
  }
  copied = { text, label, until: Date.now() + COPIED_MS };
}

export function objectName(item) {
  return h(
    "span.name",
    null,
    item.namespace && h("span.dim", null, `${item.namespace}/`),
    item.name || (item.selector && `[${item.selector}]`),
  );
}

// The name leads to the graph of what keeps the object.
export function linkedName(item) {
  if (!item.address) return objectName(item);
  return h("a.object", { href: href({ object: item.address, offset: place().offset }), title: "Why is it still there?" }, objectName(item));
}

export const object = (item) => [h("span.kind", null, item.kind), " ", linkedName(item)];

// The owner that is gone, or else the time or the disuse that the verdict is about.
export function cause({ ownerLabel, cause, expiresAt, unusedSince, claim, gib, madeFor, loadBalancer }) {
  if (ownerLabel) return h("a.name", { href: href({ owner: ownerLabel }), title: "Only this owner" }, ownerLabel);
  if (claim) return ["data of ", h("span.name", null, claim), gib ? aside(`${number(gib)} GiB`) : null];
  if (madeFor || loadBalancer) return ["made for ", h("span.name", null, madeFor || loadBalancer)];
  if (expiresAt) return secondsUntil(expiresAt) >= 1 ? ["expires ", countdown(expiresAt)] : ["expired ", ago(expiresAt)];
  if (unusedSince) return ["unused for ", h("time", { datetime: unusedSince, title: unusedSince }, duration(-secondsUntil(unusedSince)))];
  return { expire: "expiry", unused: "disuse" }[cause] ?? "–";
}

export function why(item) {
  const help = item.remedy ? { title: `${item.meaning}. ${item.remedy}` } : null;
  return [h("span.reason", help, item.reason), " ", h("span.message", null, item.message)];
}

// A column is its heading, its class, and what it shows of an item.
export function table(columns, items, key) {
  const cells = (item) =>
    columns.map(([title, style, cell]) => h(`td.${style}`, { "data-title": title }, h("div", null, cell(item))));
  const headings = columns.map(([title, style]) => h(`th.${style}`, { scope: "col" }, title));
  return h(
    "table",
    null,
    h("thead", null, h("tr", null, headings)),
    h("tbody", null, items.map((item) => h("tr", { "data-key": key(item) }, cells(item)))),
  );
}

export function pager({ total, offset, size }, noun) {
  if (total <= size) return null;
  const step = (text, to, possible) =>
    h("a.button", { href: href({ offset: possible ? to : offset }), "aria-disabled": !possible && "true" }, text);
  const end = Math.min(total, offset + size);
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span", null, `${number(offset + 1)}–${number(end)} of ${number(total)} ${noun}`),
    step("Previous", Math.max(0, offset - size), offset > 0),
    step("Next", end, end < total),
  );
}

export function empty(title, ...text) {
  return h("div.empty", null, h("h2", null, title), h("p", null, text));
}

export function noMatch() {
  const clear = h("a", { href: href({ q: "", policy: "", owner: "" }) }, "Clear the filters");
  return isFiltered() && empty("Nothing here matches", clear, ", or look under ", h("a", { href: href({ view: "objects" }) }, "Objects"), " for one that is owned or in use. The tabs count the matches in each view.");
}
