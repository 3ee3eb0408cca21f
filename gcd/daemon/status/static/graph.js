// One owner's cascade, from left to right: the owner, its dependents, and what they wait for.

import { h } from "./dom.js";
import { countdown, number, plural } from "./format.js";
import { aside, identity, linkedName, objectName, tag } from "./parts.js";
import { href } from "./place.js";

const SVG = "http://www.w3.org/2000/svg";
export const PRESENCE = { gone: "plain", replaced: "hold", terminating: "wait", unknown: "hold", present: "keep" };

// A node stands to the right of all that wait for it. An edge that closes a cycle points back.
function layOut({ nodes, dependents }) {
  const awaited = new Set(nodes.flatMap((node) => node.waitsFor));
  const starts = [...nodes.keys()].slice(0, dependents).sort((a, b) => awaited.has(a) - awaited.has(b));
  const cells = new Map();
  const finished = [];
  const roots = [];
  let lastRow = 0;
  function visit(n, row) {
    cells.set(n, { row, column: 2 });
    let rowIsFree = true;
    for (const next of nodes[n].waitsFor) {
      if (cells.has(next)) continue;
      visit(next, rowIsFree ? row : ++lastRow);
      rowIsFree = false;
    }
    finished.unshift(n);
  }
  for (const n of starts) {
    if (cells.has(n)) continue;
    roots.push(n);
    visit(n, ++lastRow);
  }
  finished.forEach((n, position) => {
    for (const next of nodes[n].waitsFor.filter((other) => finished.indexOf(other) > position)) {
      cells.get(next).column = Math.max(cells.get(next).column, cells.get(n).column + 1);
    }
  });
  return { cells, roots };
}

// A blocker that is kept, held or no dependent needs the message to say why it comes first.
const moving = (blocker) => ["wait", "collect"].includes(blocker?.verdict);

function box(node, position, { row, column }, graph) {
  const foreign = node.verdict && node.ownerLabel !== graph.ownerLabel;
  const arrowSaysIt = node.reason === "earlier-stage" && moving(graph.nodes[node.waitsFor[0]]);
  const attributes = {
    "data-key": identity(node),
    "data-node": position,
    "data-to": node.waitsFor.join(" "),
    "data-tone": node.verdict ?? "plain",
    style: `--row: ${row}; --column: ${column}`,
  };
  return h(
    node.verdict ? "li.node" : "li.node.outside",
    attributes,
    h(
      "div.head",
      null,
      h("span.kind", null, node.kind),
      node.stage > 0 && h("span.dim", null, `stage ${node.stage}`),
      tag(node.verdict ?? "blocker", node.verdict ?? "plain"),
    ),
    h("div", null, linkedName(node), node.alike > 0 && h("strong.alike", null, ` and ${number(node.alike)} more`)),
    node.message && h(arrowSaysIt ? "div.message.drawn" : "div.message", { title: `${node.reason}: ${node.remedy}` }, node.message),
    node.verdict === "wait" && node.notBefore && aside("next step ", countdown(node.notBefore)),
    foreign && aside(node.ownerLabel ? `owner: ${node.ownerLabel}` : `policy: ${node.policy}`),
    node.moreBlockers > 0 && aside(`${plural(node.moreBlockers, "more blocker")} not drawn`),
  );
}

export function cascade(graph) {
  const { cells, roots } = layOut(graph);
  const { owner, ownerLabel, presence } = graph;
  const policies = new Set(graph.nodes.slice(0, graph.dependents).map((node) => node.policy));
  const listed = `${number(graph.blocked)} blocked${graph.undrawn ? `, ${number(graph.undrawn)} not drawn` : ""}`;
  const ownerBox = h(
    "li.node.owner",
    { "data-to": roots.join(" "), style: "--row: 1; --column: 1" },
    h("div.head", null, h("span.kind", null, owner?.kind || "No owner"), presence && tag(presence, PRESENCE[presence])),
    owner && h("div", null, objectName(owner)),
    aside(`${[...policies].join(", ")} · `, h("a", { href: href({ as: "list", owner: ownerLabel }) }, listed)),
  );
  const boxes = [...cells].map(([n, cell]) => box(graph.nodes[n], n, cell, graph));
  return h(
    "section.cascade",
    { "data-key": JSON.stringify(owner), "aria-label": ownerLabel || "No owner", tabindex: 0 },
    h("ul.graph", null, ownerBox, boxes),
  );
}

function path(style, steps) {
  const element = document.createElementNS(SVG, "path");
  element.setAttribute("class", style);
  element.setAttribute("d", steps);
  return element;
}

const cell = (node, axis) => Number(node.style.getPropertyValue(`--${axis}`));

function edge(from, to) {
  const PORT = 18;
  const [x1, y1] = [from.offsetLeft + from.offsetWidth, from.offsetTop + PORT];
  const [x2, y2] = [to.offsetLeft, to.offsetTop + PORT];
  if (x2 < x1) {
    const [start, end] = [from.offsetLeft + 40, to.offsetLeft + 60];
    const loop = `M${start} ${from.offsetTop}V${to.offsetTop - 9}H${end}V${to.offsetTop}`;
    return [path("waits", loop), path("arrow", `M${end} ${to.offsetTop}l-4 -6h8z`)];
  }
  if (from.classList.contains("owner")) return [path("owns", `M${x1} ${y1}H${x1 + 20}V${y2}H${x2}`)];
  // Lines to different boxes bend at different places, or they would read as one.
  const bend = from.classList.contains("subject") ? 20 : 14 + 6 * ((cell(to, "row") - 1) % 4);
  // One that skips a column runs between the rows, never behind a box.
  const detour = cell(to, "column") - cell(from, "column") > 1 ? `H${x1 + 5}V${to.offsetTop - 5}` : "";
  const line = `M${x1} ${y1}${detour}H${x2 - bend}V${y2}H${x2}`;
  return [path("waits", line), path("arrow", `M${x2} ${y2}l-7 -4v8z`)];
}

// The browser places the boxes, so the lines can only follow.
export function drawEdges(root) {
  for (const section of root.querySelectorAll(".cascade")) {
    const svg = document.createElementNS(SVG, "svg");
    svg.setAttribute("aria-hidden", "true");
    for (const from of section.querySelectorAll(".node")) {
      for (const n of from.dataset.to.split(" ").filter(Boolean)) {
        svg.append(...edge(from, section.querySelector(`[data-node="${n}"]`)));
      }
    }
    section.querySelector("svg")?.remove();
    section.append(svg);
  }
}
