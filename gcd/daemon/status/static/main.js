// Polls gcd while the page is visible, and draws what it last said.

import { h, show } from "./dom.js";
import { duration, number, setClock } from "./format.js";
import { drawEdges } from "./graph.js";
import { footer, identityOf, judges, notices, policies } from "./health.js";
import { balancers, blocked, disks, history as journal, kept, upcoming } from "./lists.js";
import { empty } from "./parts.js";
import { TABS, href, place, query } from "./place.js";

const POLL_MS = 2000;
const TIMEOUT_MS = 10000;
const TYPING_MS = 200;
const VIEWS = { policies, upcoming, blocked, kept, disks, balancers, history: journal };

const element = (id) => document.getElementById(id);
const search = element("search");

let latest = null; // the last good answer: its status, its page, its place and its time
let refusal = "";
let lost = false;
let request = null;
let nextPoll = null;

class Refusal extends Error {}

async function get(name, { q, policy, owner, offset }, signal) {
  const response = await fetch(`api/${name}?${query({ q, policy, owner, offset })}`, { signal });
  if (response.status === 400) throw new Refusal(await response.text());
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

async function poll() {
  clearTimeout(nextPoll);
  request?.abort();
  if (document.hidden) return;
  const mine = (request = new AbortController());
  const timeout = setTimeout(() => mine.abort(), TIMEOUT_MS);
  const at = place();
  const route = at.view === "blocked" && !at.as ? "graph" : at.view;
  try {
    const status = await get("status", at, mine.signal);
    setClock(status.now);
    const page = route === "policies" ? status : await get(route, at, mine.signal);
    if (request !== mine) return;
    [latest, refusal, lost] = [{ status, page, at, time: Date.now() }, "", false];
  } catch (error) {
    if (request !== mine || document.hidden) return;
    lost = !(error instanceof Refusal);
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
  const status = latest?.status;
  const tab = ([view, title]) => {
    const count = status && judges(status) ? status.counts[view] : undefined;
    const attributes = { href: href({ view, as: "" }), "aria-current": view === at.view && "page" };
    return h("a", attributes, title, count !== undefined && [" ", h("span.count", null, number(count))]);
  };
  show(element("tabs"), tabs().map(tab));
  if (status) {
    document.title = `${TABS[at.view]} · ${status.cluster} · gcd`;
    show(element("identity"), identityOf(status));
    show(element("notices"), notices(status));
    show(element("footer"), footer(status));
  }
  drawPolicies(status?.policies.map(({ policy }) => policy) ?? [], at.policy);
  drawView(at);
}

function drawConnection() {
  document.body.classList.toggle("lost", lost);
  show(element("connection"), lost ? "Disconnected" : latest || refusal ? "Live" : "Connecting…");
  // The age is hidden from screen readers, which would announce each second of it.
  const age = latest && ` What you see is ${duration((Date.now() - latest.time) / 1000)} old.`;
  const text = [h("strong", null, "Connection lost."), " Trying again.", h("span", { "aria-hidden": "true" }, age)];
  show(element("lost"), lost && h("div.notice", { "data-tone": "bad" }, text));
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
  if (refusal) return show(view, empty("gcd can't do this search", refusal));
  if (!isCurrent) return lost && show(view, empty("Not loaded", "This view will load when gcd answers again."));
  const owner = at.owner && [
    "Owner ",
    h("span.name", null, at.owner),
    h("a.button", { href: href({ owner: "" }) }, "Show all owners"),
  ];
  show(view, owner && h("div.chosen", { "data-key": "owner" }, owner), VIEWS[at.view](latest.page, latest.status));
  drawEdges(view);
}

async function moved() {
  if (search.value !== place().q) search.value = place().q;
  draw();
  await poll();
  // The pager is at the foot of a list, and the next page is read from its head.
  if (element("view").getBoundingClientRect().top < 0) element("tabs").scrollIntoView();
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
document.addEventListener("visibilitychange", poll);
window.addEventListener("hashchange", moved);
window.addEventListener("resize", () => drawEdges(element("view")));
setInterval(() => document.hidden || draw(), 1000);
moved();
