// The daemon's role, what needs attention, and the policies.

import { h } from "./dom.js";
import { ago, number, plural } from "./format.js";
import { aside, command, empty, table, tag } from "./parts.js";
import { TABS, href, isFiltered, place } from "./place.js";

const ROLES = {
  starting: ["starting", "wait"],
  reporting: ["report only", "plain"],
  standby: ["standby", "wait"],
  leader: ["leader", "keep"],
  enforcing: ["enforcing", "keep"],
};
const MOST_OPEN_PROBLEMS = 3;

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

function notice(tone, title, ...text) {
  return h("div.notice", { "data-tone": tone, "data-key": title }, h("strong", null, title), " ", text);
}

export function notices(status) {
  const { role, pause, syncing } = status;
  const listing = syncing.length ? `Still listing ${syncing.slice(0, 8).join(", ")}. ` : "";
  const problems = status.problems.map(({ source, message }) => notice("bad", `${source}:`, message));
  const folded = problems.splice(MOST_OPEN_PROBLEMS);
  return [
    role === "standby" &&
      notice("wait", "This replica is a standby.", "It keeps its index warm and judges nothing. The verdicts are on the leader's page."),
    role === "starting" && notice("wait", "Starting.", listing, "Nothing is judged until the index is whole."),
    pause &&
      notice("hold", "Paused", ago(pause.since), pause.why && `: ${pause.why}`, ". To go on: ", command("gcd resume")),
    status.policies.map(
      ({ policy, trip }) =>
        trip &&
        notice("hold", `Breaker of ${policy} tripped`, ago(trip.since), `: ${trip.why}. To release it: `, command(trip.release)),
    ),
    problems,
    folded.length > 0 && h("details", null, h("summary", null, plural(folded.length, "more problem")), folded),
  ];
}

function health(policy, status) {
  const enforced = policy.mode === "enforce";
  // These stop every write, whichever policy it is for.
  const stopped = status.problems.filter(({ source }) => enforced && ["journal", "state", "breaker", "lease"].includes(source));
  const failing = [...policy.failing, ...stopped.map(({ source }) => source)];
  const tags = [
    policy.trip && tag("tripped", "hold"),
    status.pause && enforced && tag("paused", "hold"),
    failing.length > 0 && tag("failing", "bad"),
  ].filter(Boolean);
  if (!tags.length) return judges(status) ? tag("ok", "keep") : tag(status.role, "wait");
  return [tags, aside(failing.map((source) => (source === `policy ${policy.policy}` ? "a kind is not served" : source)).join(", "))];
}

function breaker({ breaker, mode }) {
  if (!breaker) return h("span.dim", null, mode === "enforce" ? "off" : "–");
  return [`${number(breaker.deleted)} of ${number(breaker.maxDeletes)}`, aside(`deleted in ${breaker.window}`)];
}

export function policies(status) {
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
    ["Health", "text", (p) => health(p, status)],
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
