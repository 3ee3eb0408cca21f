// Polls gcd while the page is visible, and draws what it last said.

import { notices, outage } from "./concerns.js";
import { h, show } from "./dom.js";
import { number, setClock } from "./format.js";
import { drawEdges } from "./graph.js";
import { footer, identityOf, judges, policies } from "./health.js";
import { keepers, objects } from "./keepers.js";
import { balancers, blocked, disks, history as journal, kept, upcoming } from "./lists.js";
import { copy, empty } from "./parts.js";
import { TABS, href, place, query } from "./place.js";

const POLL_MS = 2000;
const TIMEOUT_MS = 10000;
const TYPING_MS = 200;
const VIEWS = { policies, upcoming, blocked, kept, disks, balancers, history: journal, objects };

const element = (id) => document.getElementById(id);
const search = element("search");

let heard = null; // the last status, and when it came
let latest = null; // the last whole answer: its status, its page, its place and its time
let refusal = "";
let lost = false;
let lostBecause = "";
let request = null;
let nextPoll = null;

class Refusal extends Error {}
class Failure extends Error {}

async function get(name, { q, policy, owner, offset, object }, signal) {
  const response = await fetch(`api/${name}?${query({ q, policy, owner, offset, object })}`, { signal });
  if (response.status === 400) throw new Refusal(await response.text());
  if (!response.ok) throw new Failure(`The answer was HTTP ${response.status}. `);
  return response.json();
}

async function poll() {
  clearTimeout(nextPoll);
  request?.abort();
  if (document.hidden) return;
  const mine = (request = new AbortController());
  const timeout = setTimeout(() => mine.abort(), TIMEOUT_MS);
  const at = place();
  const route = at.object ? "object" : at.view === "blocked" && !at.as ? "graph" : at.view;
  try {
    let refused = null;
    const status = await get("status", at, mine.signal).catch((error) => {
      if (!(error instanceof Refusal)) throw error;
      // What needs a person must stay current while a search is refused.
      refused = error;
      return get("status", {}, mine.signal);
    });
    setClock(status.now);
    if (request === mine) heard = { status, time: Date.now() };
    if (refused) throw refused;
    const page = route === "policies" ? status : await get(route, at, mine.signal);
    if (request !== mine) return;
    [latest, refusal, lost] = [{ status, page, at, time: Date.now() }, "", false];
  } catch (error) {
    if (request !== mine || document.hidden) return;
    lost = !(error instanceof Refusal);
    lostBecause = error instanceof Failure ? error.message : "";
    refusal = lost ? "" : error.message;
  } finally {
    clearTimeout(timeout);
  }
  clearTimeout(nextPoll);
  nextPoll = setTimeout(poll, query(at) === query(place()) ? POLL_MS : TYPING_MS);
  draw();
}

// Most clusters have no policy for load balancers, and so no tab for them.
function tabs() {
  const wanted = place().view === "balancers" || latest?.status.policies.some(({ cause }) => cause === "loadBalancers");
  return Object.entries(TABS).filter(([view]) => wanted || view !== "balancers");
}

function draw() {
  drawConnection();
  const at = place();
  const status = heard?.status;
  const tab = ([view, title]) => {
    const count = status && judges(status) ? status.counts[view] : undefined;
    const attributes = { href: href({ view, as: "" }), "aria-current": view === at.view && "page" };
    return h("a", attributes, title, count !== undefined && [" ", h("span.count", null, number(count))]);
  };
  show(element("tabs"), tabs().map(tab));
  if (status) {
    const alarm = lost ? "Disconnected · " : status.needsPerson ? "Needs a person · " : "";
    document.title = `${alarm}${TABS[at.view]} · ${status.cluster} · gcd`;
    show(element("identity"), identityOf(status));
    show(element("notices"), notices(status, lost));
    show(element("footer"), footer(status));
  }
  drawPolicies(status?.policies.map(({ policy }) => policy) ?? [], at.policy);
  drawView(at);
}

function drawConnection() {
  document.body.classList.toggle("lost", lost);
  show(element("connection"), lost ? "Disconnected" : latest || refusal ? "Live" : "Connecting…");
  show(element("lost"), lost && outage(latest ?? heard, lostBecause));
}

function drawPolicies(names, chosen) {
  const select = element("policy");
  const options = [...new Set(["", ...names, chosen])];
  show(select, options.map((name) => h("option", { value: name }, name || "All policies")));
  if (select.value !== chosen) select.value = chosen;
}

function drawView(at) {
  const view = element("view");
  const isCurrent = latest && query(latest.at) === query(at);
  view.setAttribute("aria-busy", String(!isCurrent && !lost && !refusal));
  if (refusal) return show(view, empty(at.object ? "That is no object's address" : "gcd can't do this search", refusal));
  if (!isCurrent) return lost && show(view, empty("Not loaded", "This view will load when gcd answers again."));
  const owner = at.owner && !at.object && [
    "Owner ",
    h("span.name", null, at.owner),
    h("a.button", { href: href({ owner: "" }) }, "Show all owners"),
  ];
  show(view, owner && h("div.chosen", { "data-key": "owner" }, owner), (at.object ? keepers : VIEWS[at.view])(latest.page, latest.status, lost));
  drawEdges(view);
}

const linkTo = (object) => [...element("view").querySelectorAll("a.object")].find((a) => new URLSearchParams(a.hash.slice(1)).get("object") === object);

async function moved() {
  const wasOpen = latest?.at.object;
  if (search.value !== place().q) search.value = place().q;
  draw();
  await poll();
  // The link that was followed is no longer there, so the keyboard goes on from the new view.
  if (place().object) element("view").querySelector("h2")?.focus();
  else if (wasOpen && document.activeElement === document.body) linkTo(wasOpen)?.focus();
  // The pager is at the foot of a list, and the next page is read from its head.
  if (!wasOpen && element("view").getBoundingClientRect().top < 0) element("tabs").scrollIntoView();
}

search.addEventListener("input", () => {
  history.replaceState(null, "", href({ q: search.value }));
  draw();
  clearTimeout(nextPoll);
  nextPoll = setTimeout(poll, TYPING_MS);
});
element("policy").addEventListener("change", ({ target }) => {
  location.hash = href({ policy: target.value });
});
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const view = tabs()[Number(event.key) - 1]?.[0];
  if (view) location.hash = href({ view, as: "" });
  if (event.key === "/") {
    event.preventDefault();
    search.focus();
    search.select();
  }
});
document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copyable button")) return;
  await copy(target);
  draw();
});
document.addEventListener("visibilitychange", poll);
window.addEventListener("hashchange", moved);
window.addEventListener("resize", () => drawEdges(element("view")));
setInterval(() => document.hidden || draw(), 1000);
moved();
