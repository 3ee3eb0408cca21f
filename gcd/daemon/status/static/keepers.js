// Any watched object: finding it, and the graph of what keeps it.

import { h } from "./dom.js";
import { countdown, number, plural } from "./format.js";
import { PRESENCE } from "./graph.js";
import { advice, aside, copyable, empty, identity, linkedName, object, objectName, pager, table, tag, why } from "./parts.js";
import { TABS, href, isFiltered, place } from "./place.js";

const ROLES = { uses: "uses it", mentions: "mentions it", blocks: "blocks it" };
const ANSWERS = { keep: "is kept", wait: "waits", hold: "is held", collect: "is due" };
const UNJUDGED = "This replica has no verdict on it now.";

export function objects(page) {
  const lead = h(
    "p.lead",
    null,
    "Choose an object to see why it is still there. These are the ones that a policy covers; a search looks at all that gcd watches.",
  );
  if (!page.total && isFiltered()) {
    const clear = h("a", { href: href({ q: "", policy: "", owner: "" }) }, "Clear the filters");
    return empty("gcd watches no such object", "If gcd deleted it, it is in ", h("a", { href: href({ view: "history" }) }, "History"), ". ", clear);
  }
  if (!page.total) return empty("No policy covers any object", "Check the policies' labels and selectors, or search for an object by name.");
  const columns = [
    ["Object", "wide", object],
    ["Verdict", "tight", (item) => (item.verdict ? tag(item.verdict) : "–")],
    ["Policy", "tight", (item) => item.policy || "–"],
    ["Why", "widest", (item) => (item.verdict ? why(item) : h("span.dim", null, UNJUDGED))],
  ];
  const cut = page.matches > page.total && aside(`These are the first ${number(page.total)} of ${number(page.matches)}. Search for others.`);
  return [lead, table(columns, page.items, identity), pager(page, "objects"), cut];
}

function box(style, attributes, [row, column], ...children) {
  return h(`li.node${style}`, { "data-to": "", ...attributes, style: `--row: ${row}; --column: ${column}` }, children);
}

const head = (item, label) => h("div.head", null, h("span.kind", null, item.kind), label);

function graph({ object: subject, owners, moreOwners, users, moreUsers }) {
  const ownerBox = (owner, n) =>
    box(
      ".owner",
      { "data-key": `owner ${identity(owner)}`, "data-to": "it" },
      [n + 1, 1],
      head(owner, tag(owner.presence, PRESENCE[owner.presence])),
      h("div", null, linkedName(owner)),
      aside(`owns it, by ${owner.via}`),
    );
  const userBox = (user, n) =>
    box(
      ".outside",
      { "data-key": `user ${identity(user)}`, "data-node": n },
      [n + 1, 3],
      head(user, tag(ROLES[user.role], "plain")),
      h("div", null, linkedName(user)),
      user.field && aside(user.field.split(/(?=\.)/).map((part) => [part, h("wbr")])),
    );
  const note = (text, row, column) => box(".note", { "data-key": `note ${column}` }, [row, column], text);
  return h(
    "section.cascade.keepers",
    { "aria-label": "Owners and users", tabindex: 0 },
    h(
      "ul.graph",
      null,
      owners.map(ownerBox),
      !owners.length && note("No owner that gcd knows of", 1, 1),
      moreOwners > 0 && note(plural(moreOwners, "more owner"), owners.length + 1, 1),
      box(
        ".subject",
        { "data-key": "it", "data-node": "it", "data-to": [...users.keys()].join(" "), "data-tone": subject.verdict ?? "plain" },
        [1, 2],
        head(subject, subject.verdict && tag(subject.verdict)),
        h("div", null, objectName(subject)),
        aside(subject.policy && `policy ${subject.policy}`),
      ),
      users.map(userBox),
      !users.length && note("No user among the objects that gcd watches", 1, 3),
      moreUsers > 0 && note(plural(moreUsers, "more user"), users.length + 1, 3),
    ),
  );
}

export function keepers(page) {
  const subject = page.object;
  const back = h("a.button", { href: href({ offset: place().offset }) }, `Back to ${TABS[place().view]}`);
  const answer = page.known ? ANSWERS[subject.verdict] : "is gone, or gcd does not watch it";
  const title = h("h2", { tabindex: -1 }, h("span.kind", null, subject.kind), " ", objectName(subject), answer && ` ${answer}`);
  const next = subject.goesAt ?? subject.notBefore;
  const said = subject.verdict
    ? [h("p", null, why(subject)), h("p", null, advice(subject.remedy), next && [" Its next step is ", countdown(next), "."])]
    : page.known
      ? h("p", null, UNJUDGED)
      : h("p", null, "If gcd deleted it, it is in ", h("a", { href: href({ view: "history", q: subject.name, policy: "", owner: "" }) }, "History"), ".");
  return h(
    "div.answer",
    { "data-key": place().object },
    h("div.lead", null, title, back),
    said,
    page.known && graph(page),
    page.doubt && h("p", null, `It may have other users: ${page.doubt}`),
    h("p.dim", null, "For the whole story, read from the cluster:"),
    copyable(page.command),
  );
}
