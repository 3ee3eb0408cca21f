// The daemon's role, and the policies.

import { toneOf } from "./concerns.js";
import { h } from "./dom.js";
import { number, plural } from "./format.js";
import { aside, command, empty, table, tag } from "./parts.js";
import { TABS, href, isFiltered, place } from "./place.js";

const ROLES = {
  starting: ["starting", "wait"],
  reporting: ["report only", "plain"],
  standby: ["standby", "wait"],
  leader: ["leader", "keep"],
  enforcing: ["enforcing", "keep"],
};
// These concerns name no policy, and may stop any that enforces.
const OF_ALL = ["paused", "no-leader", "lease", "journal", "state", "slow", "missing-rights"];

export function identityOf(status) {
  return [h("span.name", null, status.cluster), tag(...ROLES[status.role])];
}

export function footer(status) {
  const watched = `${plural(status.objects, "object")} of ${plural(status.kinds, "kind")} watched`;
  return `gcd ${status.gcdVersion} · ${status.instance} · ${watched} · read-only`;
}

export function judges(status) {
  return status.role !== "standby" && status.role !== "starting";
}

export function concernsOf(name, enforced, status) {
  return status.concerns.filter(({ code, policy }) => (policy ? policy === name : enforced && OF_ALL.includes(code)));
}

function health(policy, status, lost) {
  if (lost) return tag("unknown", "plain");
  const concerns = concernsOf(policy.policy, policy.mode === "enforce", status);
  const tones = new Map(concerns.map((concern) => [concern.code.replace("-", " "), toneOf(concern)]));
  if (policy.failing.length) tones.set("failing", "bad");
  if (!tones.size) return judges(status) ? tag("ok", "keep") : tag(status.role, "wait");
  const failing = policy.failing.map((source) => (source === `policy ${policy.policy}` ? "a kind is not served" : source));
  return [h("div.tags", null, [...tones].map((each) => tag(...each))), aside(failing.join(", "))];
}

function breaker({ breaker, mode }) {
  if (!breaker) return h("span.dim", null, mode === "enforce" ? "off" : "–");
  return [`${number(breaker.deleted)} of ${number(breaker.maxDeletes)}`, aside(`deleted in ${breaker.window}`)];
}

export function policies(_, status, lost) {
  if (!status.policies.length) {
    return empty("No policies", "Add one to the config. To see those that ship with gcd: ", command("gcd presets"));
  }
  const count = (view) => (policy) => {
    const found = policy.counts[view];
    if (!found) return h("span.dim", null, judges(status) ? "0" : "–");
    const label = `${found} ${view} in ${policy.policy}`;
    return h("a", { href: href({ view, policy: policy.policy }), "aria-label": label }, number(found));
  };
  const columns = [
    ["Policy", "wide", (p) => [h("strong", null, p.policy), aside(p.description)]],
    ["Mode", "tight", (p) => tag(p.mode, p.mode === "enforce" ? "collect" : "plain")],
    ["Health", "text", (p) => health(p, status, lost)],
    ["Collects", "wide", (p) => [p.dependents, aside(`when ${p.when}`), p.ttls !== null && aside(`${plural(p.ttls, "object")} with a TTL`), p.retained && aside(`${plural(p.retained.count, "retained volume")}, ${number(p.retained.gib)} GiB`)]],
    ["Then", "text", (p) => p.then.split("; ").map((step) => h("div", null, step))],
    ["Breaker", "tight", breaker],
    ...["upcoming", "blocked", "kept"].map((view) => [TABS[view], "figure", count(view)]),
  ];
  const chosen = place().policy;
  return [
    isFiltered() && h("p.lead", null, "The counts are of what matches the filters."),
    table(columns, status.policies.filter((p) => !chosen || p.policy === chosen), (p) => p.policy),
  ];
}
