// What the page leads with: whether a person is needed, for what, and the remedy.

import { h } from "./dom.js";
import { ago, clockTime, duration, plural } from "./format.js";
import { advice, copyable } from "./parts.js";

// Of each code, so that twenty failing kinds can't hide a pause.
const MOST_OPEN = 3;
const ON_PURPOSE = ["paused", "tripped", "held"];

export const toneOf = ({ code, needsPerson }) => (!needsPerson ? "wait" : ON_PURPOSE.includes(code) ? "hold" : "bad");

function card(concern) {
  const { code, title, detail, remedy, command, since } = concern;
  return h(
    "div.notice.concern",
    { "data-tone": toneOf(concern), "data-code": code, "data-key": `${title} ${since}` },
    h("div", null, h("h3", null, title), since && [" ", h("span.since", null, ago(since), ` · ${clockTime(since)}`)], h("p.said", null, detail)),
    h("div", null, h("p", null, advice(remedy)), copyable(command)),
  );
}

function headline(status, lost) {
  const count = status.concerns.filter((concern) => concern.needsPerson).length;
  if (lost) return count > 0 && h("h2.verdict", { "data-tone": "plain" }, "When gcd last answered");
  if (count) return h("h2.verdict", { "data-tone": "bad" }, `${plural(count, "thing")} ${count === 1 ? "needs" : "need"} a person`);
  if (status.role === "standby") return h("h2.verdict", { "data-tone": "plain" }, "This standby knows of nothing that needs a person");
  return status.role !== "starting" && h("h2.verdict", { "data-tone": "keep" }, "Nothing needs a person");
}

function roleNotice({ role, syncing }) {
  const listing = syncing.length ? `Still listing ${syncing.slice(0, 8).join(", ")}. ` : "";
  const [title, text] = {
    standby: ["This replica is a standby.", "It judges nothing, so its lists are empty. It shows its own concerns, and those that a leader has published."],
    starting: ["Starting.", `${listing}Nothing is judged until gcd has read the cluster.`],
  }[role] ?? [];
  return title && h("div.notice", { "data-tone": "wait", "data-key": role }, h("strong", null, title), " ", text);
}

export function notices(status, lost) {
  const seen = new Map();
  const [open, folded] = [[], []];
  for (const concern of status.concerns) {
    seen.set(concern.code, (seen.get(concern.code) ?? 0) + 1);
    (seen.get(concern.code) > MOST_OPEN ? folded : open).push(card(concern));
  }
  return [
    headline(status, lost),
    open,
    folded.length > 0 && h("details", null, h("summary", null, `${folded.length} more like these`), folded),
    roleNotice(status),
  ];
}

// `latest` is the last answer, if there was one.
export function outage(latest, cause) {
  // The age is hidden from screen readers, which would announce each second of it.
  const age = latest && [
    `What you see is from ${clockTime(latest.status.now * 1000)}`,
    h("span", { "aria-hidden": "true" }, `, ${duration((Date.now() - latest.time) / 1000)} old`),
    ". ",
  ];
  return h(
    "div.notice.concern",
    { "data-tone": "bad" },
    h("div", null, h("h2", null, "gcd is not running, or can't be reached"), h("p", null, cause, age, "The page keeps trying.")),
    h(
      "div",
      null,
      h("p", null, "If you came through kubectl port-forward, start that again. To see whether gcd runs:"),
      copyable(latest?.status.commands.status ?? "gcd status"),
    ),
  );
}
