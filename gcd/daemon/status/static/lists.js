// The views of verdicts and of the journal.

import { h } from "./dom.js";
import { ago, countdown, duration, money, number, plural } from "./format.js";
import { cascade } from "./graph.js";
import { concernsOf, judges } from "./health.js";
import { aside, cause, command, copyable, empty, identity, noMatch, object, pager, table, tag, why } from "./parts.js";
import { href, place } from "./place.js";

const OBJECT = ["Object", "wide", object];
const CAUSE = ["Cause", "text", cause];
const POLICY = ["Policy", "tight", (item) => item.policy];
const VERDICT = ["Verdict", "tight", (item) => tag(item.verdict)];
const STAGE = ["Stage", "figure", (item) => item.stage || "–"];
const WHY = ["Why", "widest", why];
const AGE = ["Age", "figure", (item) => (typeof item.ageSeconds === "number" ? duration(item.ageSeconds) : "–")];
const COST = ["A month", "figure", (item) => money(item.monthlyCost, item.currency)];
const RESULTS = { done: "keep", gone: "plain", failed: "bad", refused: "bad", unknown: "hold", pending: "wait" };

function when(item, status) {
  const soonest = item.goesAt ?? item.notBefore;
  const time = soonest ? countdown(soonest) : item.verdict === "collect" ? "now" : "soon";
  const paused = concernsOf(item.policy, true, status).some(({ code }) => code === "paused");
  const caveat = !item.enforced ? "report only" : paused && "once resumed";
  return [h("strong", null, time), caveat && h("span.dim", null, ` ${caveat}`)];
}

// An empty list is good news only from a replica that judges.
function nothing(status, title, ...text) {
  if (status.role === "standby") return empty("A standby judges nothing", "Open the leader's page, or run ", command(status.commands.plan));
  if (!judges(status)) return empty("Not judged yet", "gcd is still reading the cluster.");
  return noMatch() || empty(title, text, status.problems.length > 0 && " The problems above may hide some.");
}

const rows = (columns, page, noun = "objects") => [table(columns, page.items, identity), pager(page, noun)];

export function upcoming(page, status) {
  // A daemon gives no verdict to an object whose time is far off.
  const later = status.policies.some((policy) => policy.cause === "expire") && [
    " An object with a TTL shows from its warning or its expiry. To list every TTL: ",
    command(status.commands.plan),
  ];
  const retained = status.policies.some((policy) => policy.retained?.count) && [
    " A retained volume shows from its warning or the end of its wait. To list them all: ",
    command(status.commands.plan),
  ];
  if (!page.total) return nothing(status, "Nothing is due", "An object shows here once its owner is gone, or nothing uses it.", later, retained);
  return [
    h("p.lead", null, h("span", null, "Soonest first. Each time is the earliest: gcd checks the cause, the order and the users again before it deletes.", later, retained)),
    rows([["When", "tight", (item) => when(item, status)], VERDICT, OBJECT, CAUSE, POLICY, STAGE, WHY], page),
  ];
}

// Expired and unused objects have no owner to draw, so a few stand for each policy and reason.
function group({ policy, verdict, reason, blocked, items }) {
  const all = h("a", { href: href({ as: "list", policy, q: `${place().q} ${reason}`.trim() }) }, `${number(blocked)} blocked`);
  const head = [tag(verdict), h("strong", null, policy), h("span.dim", null, items[0].meaning), all];
  return h(
    "section.group",
    { "data-key": `${policy} ${verdict} ${reason}`, "aria-label": `${reason} in ${policy}` },
    h("p.chosen", null, head),
    table([OBJECT, CAUSE, WHY], items, identity),
  );
}

export function blocked(page, status) {
  if (!page.total && !page.groups?.length) return nothing(status, "Nothing is blocked", "No object waits for another, or for a person.");
  const { as } = place();
  const choice = (text, value) => h("a.button", { href: href({ as: value }), "aria-current": as === value && "true" }, text);
  const lead = h(
    "p.lead",
    null,
    h("span", null, tag("hold"), " needs a person; ", tag("wait"), " goes on when its blocker does."),
    h("span.choices", null, choice("Graph", ""), choice("List", "list")),
  );
  if (as) return [lead, rows([VERDICT, OBJECT, CAUSE, POLICY, STAGE, WHY], page)];
  return [lead, page.groups.map(group), page.items.map(cascade), pager(page, "owners")];
}

export function kept(page, status) {
  const others = [" Those that are owned or in use are under ", h("a", { href: href({ view: "objects" }) }, "Objects"), "."];
  if (!page.total) return nothing(status, "Nothing is kept back", "An object shows here if it stays although its owner is gone, its time runs out or nothing uses it.", others);
  return [h("p.lead", null, h("span", null, "These stay although their owner is not present, their time runs out or nothing refers to them.", others)), rows([OBJECT, CAUSE, POLICY, WHY], page)];
}

function timedVerdict(status) {
  const isComing = (item) => item.verdict === "collect" || (item.verdict === "wait" && item.notBefore);
  return ["Verdict", "tight", (item) => [tag(item.verdict), " ", isComing(item) && when(item, status)]];
}

function diskSum(title, sums) {
  const total = (field, some = sums) => some.reduce((sum, each) => sum + each[field], 0);
  const currencies = [...new Set(sums.map((each) => each.currency).filter(Boolean))];
  const costs = currencies.map((c) => money(total("monthlyCost", sums.filter((each) => each.currency === c)), c));
  return h(
    "div.sum",
    null,
    aside(title),
    h("strong", null, costs.join(" + ") || "–"),
    " a month",
    aside(`${plural(total("count"), "disk")}, ${number(total("gib"))} GiB`),
  );
}

export function disks(page, status) {
  if (!status.policies.some((policy) => policy.cause === "volumes")) {
    if (status.policies.some((policy) => policy.retained)) {
      return empty("No policy looks at a cloud's disks", "A csi policy's volumes are counted under Policies. To list them: ", command(status.commands.plan));
    }
    return empty("No policy looks at disks", "Add one with a ", h("code", null, "volumes"), " section to see leaked disks and their cost.");
  }
  if (!page.total && status.readingDisks) return nothing(status, "Looking for disks…", "gcd is still asking the cloud.");
  if (!page.total) return nothing(status, "No leaked disks", "Released, retained and stray disks show here.");
  const classes = [...new Set(page.sums.map((sum) => sum.class))];
  const columns = [
    ["Disk", "tight", (d) => [h("span.name", null, d.name), aside([d.type, d.zone].filter(Boolean).join(" · "))]],
    ["Class", "tight", (d) => d.class ?? "–"],
    ["Last claim", "text", (d) => [h("span.name", null, d.lastClaim || "–"), aside(d.persistentVolume)]],
    AGE,
    ["GiB", "figure", (d) => (d.gib ? number(d.gib) : "–")],
    COST,
    timedVerdict(status),
    WHY,
  ];
  const byClass = classes.map((name) => diskSum(name || "other", page.sums.filter((sum) => sum.class === name)));
  return [h("div.sums", null, classes.length > 1 && diskSum("all", page.sums), byClass), rows(columns, page, "disks")];
}

export function balancers(page, status) {
  if (!status.policies.some((policy) => policy.cause === "loadBalancers")) {
    return empty("No policy looks at load balancers", "Add one with a ", h("code", null, "loadBalancers"), " section.");
  }
  if (!page.total && status.readingDisks) return nothing(status, "Looking for load balancers…", "gcd is still asking the cloud.");
  if (!page.total) return nothing(status, "No leaked load balancers", "One shows here once its Service, Ingress or Gateway is gone.");
  const columns = [
    ["Load balancer", "wide", (b) => [h("span.name", null, b.name), aside(b.dnsName)]],
    ["Type", "tight", (b) => b.type ?? b.kind],
    ["Made for", "text", (b) => h("span.name", null, b.madeFor || b.loadBalancer || "–")],
    AGE,
    COST,
    timedVerdict(status),
    WHY,
  ];
  const { count, monthlyCost, currency } = page.sum;
  const sum = h("div.sum", null, h("strong", null, money(monthlyCost, currency)), " a month", aside(`${plural(count, "load balancer")}, before traffic`));
  return [h("div.sums", null, sum), rows(columns, page, "load balancers and parts")];
}

function acts({ acts }) {
  const line = ({ time, by, what, why }) => h("li", null, ago(time), ` · ${by || "someone"} · ${what}`, why && h("span.message", null, `: ${why}`));
  return acts.length > 0 && h("details.acts", null, h("summary", null, `What people did (${acts.length})`), h("ul", null, acts.map(line)));
}

export const history = (page, status) => [acts(status), records(page, status)];

function records(page, status) {
  if (page.state === "absent") return empty("No journal", "In report mode gcd deletes nothing, so it opens none.");
  const limit =
    page.limitedTo &&
    h("p.lead", null, h("span", null, `Only the newest ${number(page.limitedTo)} records are shown and searched. For the rest: `, command(status.commands.history)));
  if (!page.total) {
    if (page.error) return empty("The journal can't be read", page.error);
    if (page.state === "reading") return empty("Reading the journal…", "It is slow to answer.");
    return [limit, noMatch() || empty("Nothing was deleted yet", "Each destructive write is recorded here before it is made.")];
  }
  const columns = [
    ["When", "tight", (r) => ago(r.time)],
    ["Operation", "tight", (r) => r.operation],
    ["Result", "tight", (r) => tag(r.result, RESULTS[r.result] ?? "plain")],
    ["Object", "named", object],
    ["Owner", "named", cause],
    POLICY,
    ["Why", "widest", (r) => [why(r), aside(r.detail), r.traceId && aside(`trace ${r.traceId}`)]],
    ["Restore", "restore", (r) => (r.command ? copyable(r.command) : h("span.dim", null, "–"))],
  ];
  const stale = page.error ? `The journal can't be read: ${page.error}.` : page.state === "reading" && "The journal is slow to answer.";
  return [
    stale && h("div.notice", { "data-tone": "wait" }, `${stale} These records may not be the latest.`),
    limit,
    table(columns, page.items, (record) => record.id),
    pager(page, "records"),
  ];
}
