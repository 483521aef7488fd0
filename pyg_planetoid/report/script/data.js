// The page's data. The files of this folder are joined into one module, and this one is the first.
// Names are only ever set as text, never as markup.
const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];
const page = JSON.parse($("#data").textContent);
const { classes, colors } = page;

// Undoes payload.py's _pack for each entry. An array gets its `width`, and `row(i)`.
async function unpack(packed) {
  const entries = Object.entries(packed).map(async ([key, text]) => {
    const [type, width, encoded] = text.split(",");
    const binary = atob(encoded);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    if (type === "json") return [key, await new Response(stream).json()];
    const array = new globalThis[`${type}Array`](await new Response(stream).arrayBuffer());
    array.width = +width;
    array.row = (i) => [...array.subarray(i * array.width, (i + 1) * array.width)];
    return [key, array];
  });
  return Object.fromEntries(await Promise.all(entries));
}

const nodes = await unpack(page.nodes);
const { names } = nodes;
const numTargets = nodes.top.length; // Nodes of other types follow, and have only a name.
const isKnown = (node) => nodes.percent[node] < 0;
const firstClass = [0];
nodes.counts?.forEach((count, node) => firstClass.push(firstClass[node] + count));

function classesOf(node) {
  if (!page.multiLabel) return [nodes.top[node]];
  return [...nodes.classes.subarray(firstClass[node], firstClass[node + 1])];
}

function labelOf(node) {
  const label = classesOf(node).map((c) => classes[c]).join("; ") || "no class";
  return `${label}, ${isKnown(node) ? "known" : `${nodes.percent[node]}%`}`;
}

// The block that holds a node's evidence and its row there, or null if there was no room for it.
const blocks = [];
async function evidenceOf(node) {
  const place = nodes.explained.indexOf(node);
  if (place < 0) return null;
  const number = Math.floor(place / page.blockSize);
  blocks[number] ??= unpack(page.blocks[number]).then((block) => {
    for (const [other, name] of block.names) names[other] = name;
    block.titles = new Map(block.titles.map(([column, ...title]) => [column, title]));
    return block;
  });
  return [await blocks[number], place % page.blockSize];
}

function fold(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

function crc32(text) {
  let sum = -1;
  for (const byte of new TextEncoder().encode(text)) {
    sum ^= byte;
    for (let bit = 0; bit < 8; bit++) sum = (sum >>> 1) ^ (sum & 1 ? 0xedb88320 : 0);
  }
  return ~sum >>> 0;
}

// The nodes whose names hold the text, the shortest first. A name that had no room is found whole.
let folded;
function find(text) {
  folded ??= names.slice(0, numTargets).map(fold);
  const exact = nodes.checksums?.indexOf(crc32(text)) ?? -1;
  if (exact >= 0 && !folded[exact]) folded[exact] = fold((names[exact] ||= text));
  const query = fold(text);
  const byLength = [];
  folded.forEach((name, node) => {
    if (name.includes(query)) (byLength[names[node] === text ? 0 : name.length] ??= []).push(node);
  });
  return byLength.flat();
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function nodeLink(node) {
  if (node >= numTargets) return element("span", {}, names[node]);
  const link = element("button", { className: "node" }, names[node]);
  link.dataset.node = node;
  return link;
}

function className(c) {
  const dot = element("i");
  dot.style.background = colors[c];
  return element("span", { className: "class" }, dot, classes[c]);
}
