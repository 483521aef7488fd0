// The embedding map. Names are only ever set as textContent, so they stay text.
const $ = (selector) => document.querySelector(selector);
const { points, classes, colors } = JSON.parse($("#data").textContent);
const canvas = $("canvas");
const all = points.name.map((_, i) => i);
const folded = points.name.map(fold);
const MARGIN = 14;
let view = { zoom: 1, x: 0, y: 0 };
let box = canvas.getBoundingClientRect();
let found = null; // The points that the search picks out, or null.
let onlyClass = null;

function fold(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

function place(i) {
  return [
    view.x + view.zoom * (MARGIN + (points.x[i] / 9999) * (box.width - 2 * MARGIN)),
    view.y + view.zoom * (MARGIN + (points.y[i] / 9999) * (box.height - 2 * MARGIN)),
  ];
}

function draw() {
  box = canvas.getBoundingClientRect();
  canvas.width = box.width * devicePixelRatio;
  canvas.height = box.height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.strokeStyle = getComputedStyle(canvas).color;
  const size = Math.min(6, Math.max(1.3, 130 / Math.sqrt(all.length)) * view.zoom ** 0.3);

  function dot(i, radius, alpha, ring) {
    pen.globalAlpha = alpha;
    pen.fillStyle = colors[points.top[i]];
    pen.beginPath();
    pen.arc(...place(i), radius, 0, 2 * Math.PI);
    pen.fill();
    if (ring) pen.stroke();
  }
  const faint = (i) => found?.length || (onlyClass !== null && points.top[i] !== onlyClass);
  for (const i of all) if (!points.known[i]) dot(i, size, faint(i) ? 0.1 : 0.7, false);
  for (const i of all) if (points.known[i]) dot(i, size + 0.7, faint(i) ? 0.1 : 1, true);
  for (const i of found ?? []) dot(i, size + (found.length < 20 ? 4 : 1), 1, true);
  $("#reset").hidden = view.zoom === 1 && !view.x && !view.y;
}

function describe(i) {
  const tip = $("#tip");
  tip.hidden = i === undefined;
  if (tip.hidden) return;
  const label = points.labels[i] ?? classes[points.top[i]];
  tip.textContent = `${points.name[i]}\n${label}, ${points.known[i] ? "known" : points.percent[i] + "%"}`;
  const [x, y] = place(i);
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(x + 12, box.width - tip.offsetWidth - 1))}px`;
  tip.style.top = `${y + 12}px`;
}

function nearest(x, y) {
  let best;
  let distance = 14;
  for (const i of all) {
    const [px, py] = place(i);
    const d = Math.hypot(px - x, py - y);
    if (d < distance) [best, distance] = [i, d];
  }
  return best;
}

function pick(indices) {
  found = indices;
  view = { zoom: 1, x: 0, y: 0 };
  draw();
  describe(indices?.length === 1 ? indices[0] : undefined);
}

function search() {
  const query = fold($("#search").value.trim());
  const matches = query ? all.filter((i) => folded[i].includes(query)) : null;
  matches?.sort((a, b) => folded[a].length - folded[b].length);
  const links = (matches ?? []).slice(0, 8).map((i) => {
    const link = document.createElement("button");
    Object.assign(link, { className: "node", textContent: points.name[i], onclick: () => pick([i]) });
    return link;
  });
  $("#found").replaceChildren(matches ? `${matches.length} found` : "", ...links);
  pick(matches);
}

function zoom(event, factor) {
  event.preventDefault();
  factor = Math.min(200, Math.max(1, view.zoom * factor)) / view.zoom;
  view = {
    zoom: view.zoom * factor,
    x: event.offsetX + (view.x - event.offsetX) * factor,
    y: event.offsetY + (view.y - event.offsetY) * factor,
  };
  describe();
  draw();
}

canvas.onpointermove = (event) => {
  if (!event.buttons) return describe(nearest(event.offsetX, event.offsetY));
  view.x += event.movementX;
  view.y += event.movementY;
  describe();
  draw();
};
canvas.onclick = (event) => describe(nearest(event.offsetX, event.offsetY));
canvas.onmouseleave = () => describe();
canvas.ondblclick = (event) => zoom(event, 2);
canvas.onwheel = (event) => {
  if (event.ctrlKey || event.metaKey) zoom(event, Math.exp(-event.deltaY / 300));
};
$("#search").oninput = search;
$("#reset").onclick = () => pick(found);

for (const button of document.querySelectorAll("[data-class]")) {
  button.onclick = () => {
    onlyClass = onlyClass === +button.dataset.class ? null : +button.dataset.class;
    for (const other of button.parentNode.children) {
      other.setAttribute("aria-pressed", +other.dataset.class === onlyClass);
    }
    draw();
  };
}
for (const link of document.querySelectorAll("[data-node]")) {
  link.onclick = () => {
    $("#map").scrollIntoView();
    $("#search").value = link.textContent;
    search();
    pick([points.node.indexOf(+link.dataset.node)]);
  };
}
new ResizeObserver(draw).observe(canvas);
