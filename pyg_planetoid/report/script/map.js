// The map. A point is a place in nodes.points.
const canvas = $("canvas");
const { points, places } = nodes;
const pointOf = new Map([...points].map((node, point) => [node, point]));
const MARGIN = 14;
let view = { zoom: 1, x: 0, y: 0 };
let box = canvas.getBoundingClientRect();
let marked = [];
let onlyClass = null;

function place(x, y) {
  return [
    view.x + view.zoom * (MARGIN + (x / 9999) * (box.width - 2 * MARGIN)),
    view.y + view.zoom * (MARGIN + (y / 9999) * (box.height - 2 * MARGIN)),
  ];
}
const placeOf = (point) => place(places[2 * point], places[2 * point + 1]);

// Each class's name goes where its points lie thickest. Larger classes come first.
const captions = (() => {
  const grids = new Map();
  points.forEach((node, point) => {
    const [x, y] = places.row(point);
    const grid = grids.get(nodes.top[node]) ?? grids.set(nodes.top[node], new Map()).get(nodes.top[node]);
    const key = 16 * Math.floor(x / 1700) + Math.floor(y / 1700);
    grid.get(key)?.push([x, y]) ?? grid.set(key, [[x, y]]);
  });
  const thickest = [...grids].map(([c, grid]) => {
    const cell = [...grid.values()].reduce((a, b) => (b.length > a.length ? b : a));
    const middle = [0, 1].map((axis) => cell.map((at) => at[axis]).sort((a, b) => a - b)[cell.length >> 1]);
    const distance = ([x, y]) => Math.hypot(x - middle[0], y - middle[1]);
    const [x, y] = cell.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    return { c, count: cell.length, x, y };
  });
  return thickest.sort((a, b) => b.count - a.count);
})();

function draw() {
  box = canvas.getBoundingClientRect();
  const scale = Math.max(2, devicePixelRatio); // sharp on paper too
  canvas.width = box.width * scale;
  canvas.height = box.height * scale;
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  const { color: ink, backgroundColor: paper } = getComputedStyle(canvas);
  const size = Math.min(6, Math.max(1.3, 130 / Math.sqrt(points.length)) * view.zoom ** 0.3);

  function dot(point, radius, alpha, ring) {
    pen.globalAlpha = alpha;
    pen.fillStyle = colors[nodes.top[points[point]]];
    pen.beginPath();
    pen.arc(...placeOf(point), radius, 0, 2 * Math.PI);
    pen.fill();
    if (ring) pen.stroke();
  }
  pen.strokeStyle = ink;
  const strength = (node) =>
    onlyClass !== null && !classesOf(node).includes(onlyClass) ? 0.07 : marked.length ? 0.4 : 1;
  points.forEach((node, point) => isKnown(node) || dot(point, size, 0.7 * strength(node), false));
  pen.lineWidth = Math.min(1, size / 3);
  points.forEach((node, point) => isKnown(node) && dot(point, size + 0.5, strength(node), true));
  drawCaptions(pen, ink, paper);
  Object.assign(pen, { strokeStyle: ink, lineWidth: marked.length > 20 ? 1 : 2 });
  for (const point of marked) dot(point, size + (marked.length > 20 ? 1 : 5), 1, true);
  $("#reset").hidden = view.zoom === 1 && !view.x && !view.y;
}

function drawCaptions(pen, ink, paper) {
  Object.assign(pen, { globalAlpha: 1, fillStyle: ink, strokeStyle: paper, lineWidth: 4 });
  Object.assign(pen, { font: "600 12px system-ui, sans-serif", lineJoin: "round" });
  Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
  const taken = [];
  for (const caption of captions.filter(({ c }) => onlyClass === null || c === onlyClass)) {
    const name = classes[caption.c];
    const text = name.length > 28 ? `${name.slice(0, 27)}…` : name;
    const half = pen.measureText(text).width / 2 + 3;
    let [x, y] = place(caption.x, caption.y);
    if (x < 0 || x > box.width) continue;
    x = Math.max(half, Math.min(x, box.width - half));
    const isFree = (at) => taken.every((t) => Math.abs(t.x - x) > t.half + half || Math.abs(t.y - at) >= 15);
    y = [y, y - 15, y + 15].find(isFree);
    if (y === undefined) continue;
    taken.push({ x, y, half });
    pen.strokeText(text, x, y);
    pen.fillText(text, x, y);
  }
}

function markOnMap(chosen) {
  marked = chosen.map((node) => pointOf.get(node)).filter((point) => point !== undefined);
  draw();
}

function nearest(event) {
  let best;
  let distance = 14;
  points.forEach((_, point) => {
    const [x, y] = placeOf(point);
    const d = Math.hypot(x - event.offsetX, y - event.offsetY);
    if (d < distance) [best, distance] = [point, d];
  });
  return best;
}

function describe(point) {
  const tip = $("#tip");
  tip.hidden = point === undefined;
  if (tip.hidden) return;
  tip.textContent = `${names[points[point]]}\n${labelOf(points[point])}`;
  const [x, y] = placeOf(point);
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(x + 12, box.width - tip.offsetWidth - 1))}px`;
  tip.style.top = `${y + 12}px`;
}

function move(x, y) {
  view = { ...view, x: view.x + x, y: view.y + y };
  describe();
  draw();
}

function zoom(x, y, factor) {
  factor = Math.min(200, Math.max(1, view.zoom * factor)) / view.zoom;
  view.zoom *= factor;
  move((view.x - x) * (factor - 1), (view.y - y) * (factor - 1));
}

let dragged = 0;
canvas.onpointerdown = () => (dragged = 0);
canvas.onpointermove = (event) => {
  if (!event.buttons) return describe(nearest(event));
  dragged += Math.hypot(event.movementX, event.movementY);
  move(event.movementX, event.movementY);
};
canvas.onclick = (event) => {
  const point = nearest(event);
  if (dragged < 5 && point !== undefined) showNode(points[point]);
};
canvas.onmouseleave = () => describe();
canvas.ondblclick = (event) => zoom(event.offsetX, event.offsetY, 2);
canvas.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(event.offsetX, event.offsetY, Math.exp(-event.deltaY / 300));
};
canvas.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] }[event.key];
  const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
  if (step) move(...step);
  if (factor) zoom(box.width / 2, box.height / 2, factor);
  if (step || factor) event.preventDefault();
};
$("#reset").onclick = () => {
  view = { zoom: 1, x: 0, y: 0 };
  canvas.focus();
  draw();
};
new ResizeObserver(draw).observe(canvas);
for (const query of ["print", "(prefers-color-scheme: dark)"]) matchMedia(query).onchange = draw;
