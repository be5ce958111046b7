// Keeps a page up to date, and adds conveniences. Every page works without it.
"use strict";

// morph makes node equal to model while keeping the elements that both have, so
// that focus, selection, scrolling and a click under way all survive.
function morph(node, model) {
  if (node.isEqualNode(model)) return;
  if (node.nodeName !== model.nodeName || node.nodeType !== Node.ELEMENT_NODE) {
    node.replaceWith(document.importNode(model, true));
    return;
  }
  for (const { name } of [...node.attributes]) {
    if (name !== "open" && !model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const own = [...node.childNodes];
  model.childNodes.forEach((child, i) => {
    if (i < own.length) morph(own[i], child);
    else node.append(document.importNode(child, true));
  });
  own.slice(model.childNodes.length).forEach((child) => child.remove());
}

async function refresh() {
  const began = performance.now();
  try {
    if (!document.hidden) {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
      if (!response.ok) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      morph(document.querySelector("main"), page.querySelector("main"));
      traceFrom(document.querySelector("[data-box]:is(:hover, :focus)"));
      document.title = page.title;
      document.getElementById("stale").hidden = true;
    }
  } catch {
    document.getElementById("stale").hidden = false;
  }
  scheduleRefresh(4 * (performance.now() - began)); // A slow server is asked less often.
}

function scheduleRefresh(least) {
  const milliseconds = Number(document.querySelector("main").dataset.refresh);
  if (milliseconds > 0) setTimeout(refresh, Math.max(milliseconds, least));
}

// trace lights up all that leads to a box of the lineage graph, and from it.
function trace(graph, id) {
  const lines = [...graph.querySelectorAll("[data-from]")];
  const lit = new Set();
  for (const [near, far] of [["from", "to"], ["to", "from"]]) {
    const leaving = Map.groupBy(lines, (line) => line.dataset[near]);
    const reached = new Set(id ? [id] : []);
    for (const at of reached) {
      lit.add(at);
      for (const line of leaving.get(at) ?? []) {
        lit.add(line);
        reached.add(line.dataset[far]);
      }
    }
  }
  graph.classList.toggle("tracing", Boolean(id));
  for (const part of graph.querySelectorAll("[data-from], [data-box]")) {
    part.classList.toggle("lit", lit.has(part.dataset.box ?? part));
  }
}

function traceFrom(element) {
  const graph = document.querySelector(".graph");
  if (graph) trace(graph, element?.closest("[data-box]")?.dataset.box);
}

for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, ({ target }) => traceFrom(target));
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

scheduleRefresh(0);
