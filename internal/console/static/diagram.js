// Draws a flow as SVG. Users' text only ever goes into textContent.
const charWidth = 6.9;
const lineHeight = 13;
let dagreLoaded;

function add(parent, name, attributes = {}, text) {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", name));
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  if (text !== undefined) element.textContent = text;
  return element;
}

const cut = (text, length) => ([...text].length > length ? [...text].slice(0, length - 1).join("") + "…" : text);

function wrap(text, width, most) {
  const length = Math.max(Math.floor(width / charWidth), 4);
  const lines = [];
  for (const word of text.split(/\s+|(?<=[_/.-])|(?<=[a-z])(?=[A-Z])/u).filter(Boolean)) {
    const last = lines.at(-1);
    const joined = text.replace(/\s+/g, " ").includes(`${last} ${word}`) ? `${last} ${word}` : last + word;
    if (last !== undefined && joined.length <= length) lines[lines.length - 1] = joined;
    else lines.push(word);
  }
  if (lines.length > most) lines.splice(most - 1, Infinity, lines.slice(most - 1).join(" "));
  return lines.map((line) => cut(line, length));
}

function size(node) {
  const side = { gateway: node.mark || node.label ? 36 : 14, start: 30, intermediate: 30, boundary: 26, end: 30 }[node.symbol];
  return side ? { width: side, height: side } : { width: 124, height: 56 };
}

const overlap = (a, b) => Math.abs(a.x - b.x) < (a.width + b.width) / 2 + 10 && Math.abs(a.y - b.y) < (a.height + b.height) / 2 + 10;

// Takes the file's own coordinates, spread out until our shapes fit between them.
function placeAsDrawn({ nodes, edges, lanes = [] }) {
  if (!nodes.every((node) => node.box)) return false;
  for (let scale = 1; scale <= 2.5; scale += 0.125) {
    for (const node of nodes) {
      const { x, y, width, height } = node.box;
      Object.assign(node, size(node));
      Object.assign(node, { x: (x + (width ?? 90) / 2) * scale, y: (y + (height ?? 60) / 2) * scale });
      if (!node.symbol) Object.assign(node, { width: Math.max(width ?? 0, 104), height: Math.max(height ?? 0, 56) });
    }
    const solid = nodes.filter((node) => node.symbol !== "boundary");
    if (solid.some((a, i) => solid.slice(i + 1).some((b) => overlap(a, b)))) continue;
    const scaled = ({ x, y }) => ({ x: x * scale, y: y * scale });
    for (const lane of lanes.filter((lane) => lane.box?.[lane.vertical ? "width" : "height"])) {
      lane.frame = { ...scaled(lane.box), width: (lane.box.width ?? 0) * scale, height: (lane.box.height ?? 0) * scale };
    }
    for (const edge of edges) edge.bends = (edge.points ?? []).map(scaled);
    return true;
  }
  return false;
}

async function placeByDagre({ nodes, edges }) {
  await (dagreLoaded ??= new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src: "/static/dagre.min.js", onload, onerror }));
  }));
  const graph = new dagre.graphlib.Graph({ compound: true, multigraph: true });
  graph.setGraph({ rankdir: "LR", nodesep: 36, ranksep: 36, edgesep: 18 });
  // Numbers stand for the ids, which may be any text.
  const key = new Map(nodes.map((node, i) => [node.id, `n${i}`]));
  for (const node of nodes) graph.setNode(key.get(node.id), node.group ? {} : size(node));
  for (const node of nodes) if (node.within) graph.setParent(key.get(node.id), key.get(node.within));
  const name = (edge, i) => ({ v: key.get(edge.from), w: key.get(edge.to), name: `e${i}` });
  edges.forEach((edge, i) => graph.setEdge(name(edge, i), edge.label ? { width: cut(edge.label, 22).length * 5.6, height: 14, labelpos: "c" } : {}));
  dagre.layout(graph);
  for (const node of nodes) Object.assign(node, graph.node(key.get(node.id)), { label: node.label });
  edges.forEach((edge, i) => {
    const laid = graph.edge(name(edge, i));
    Object.assign(edge, { bends: laid.points.slice(1, -1), at: edge.label && laid });
  });
}

// The point where a line from a node's middle towards a point leaves its shape.
function rim(node, towards) {
  const dx = towards.x - node.x, dy = towards.y - node.y;
  const x = Math.abs(dx) / (node.width / 2), y = Math.abs(dy) / (node.height / 2);
  const reach = (node.symbol === "gateway" ? x + y : node.symbol ? Math.hypot(x, y) : Math.max(x, y)) || 1;
  return { x: node.x + dx / reach, y: node.y + dy / reach };
}

function route(edge, from, to, edges) {
  const inside = (point, node) => Math.abs(point.x - node.x) <= node.width / 2 + 4 && Math.abs(point.y - node.y) <= node.height / 2 + 4;
  let bends = edge.bends.filter((point) => !inside(point, from) && !inside(point, to));
  if (bends.length === 0 && from === to) {
    bends = [-20, 20].map((dx) => ({ x: from.x + dx, y: from.y - from.height / 2 - 22 }));
  } else if (bends.length === 0 && edges.some((other) => other.from === edge.to && other.to === edge.from && other.bends.length === 0)) {
    const length = Math.hypot(to.x - from.x, to.y - from.y);
    bends = [{ x: (from.x + to.x) / 2 + (16 * (to.y - from.y)) / length, y: (from.y + to.y) / 2 - (16 * (to.x - from.x)) / length }];
  }
  return [rim(from, bends[0] ?? to), ...bends, rim(to, bends.at(-1) ?? from)];
}

// Puts an edge's label where it covers no node and no other label, or leaves it to the tooltip.
function placeLabel(edge, points, taken) {
  for (const length of [22, 12]) {
    const text = cut(edge.label, length);
    const spots = points.slice(1).flatMap((b, i) => [0.5, 0.3, 0.7].map((t) => ({ x: points[i].x + (b.x - points[i].x) * t, y: points[i].y + (b.y - points[i].y) * t })));
    const box = (edge.at ? [edge.at] : spots)
      .map(({ x, y }) => ({ x, y, text, width: text.length * 5.6 - 16, height: -6 }))
      .find((spot) => edge.at || !taken.some((other) => overlap(spot, other)));
    if (box) return taken.push({ ...box, width: box.width + 16, height: 14 }), box;
  }
}

function drawNode(svg, node) {
  const { width, height } = node;
  const group = add(svg, "g", { class: `node ${node.symbol ?? ""} ${node.state ? `marked ${node.state}` : ""}`, transform: `translate(${node.x} ${node.y})` });
  add(group, "title", {}, [node.label || node.id, node.state, node.note].filter(Boolean).join(", "));
  if (node.symbol === "gateway") add(group, "path", { class: "shape", d: `M0 ${-height / 2}L${width / 2} 0 0 ${height / 2} ${-width / 2} 0z` });
  else if (node.symbol) add(group, "circle", { class: "shape", r: width / 2 });
  else add(group, "rect", { class: "shape", x: -width / 2, y: -height / 2, width, height, rx: 7 });
  if (node.symbol === "intermediate" || node.symbol === "boundary") add(group, "circle", { class: "shape", r: width / 2 - 3.5 });

  const small = node.symbol ? "" : [node.mark, node.note].filter(Boolean).at(-1);
  const lines = node.symbol ? wrap(node.label, 96, 2) : wrap(node.label, width - 6, Math.floor((height - (small ? 15 : 4)) / lineHeight));
  const top = node.symbol ? height / 2 + 13 : 4 - ((lines.length - 1) * lineHeight) / 2 - (small ? 6 : 0);
  lines.forEach((line, i) => add(group, "text", { y: top + i * lineHeight, class: node.symbol ? "small halo" : "" }, line));
  if (small) add(group, "text", { class: "small", y: height / 2 - 5 }, small);
  if (node.symbol === "gateway" && node.mark) add(group, "text", { class: "mark", y: 6 }, node.mark);
  if (node.sign && width > 14) {
    const corner = node.symbol ? { x: width / 2 - 2, y: 2 - height / 2 } : { x: width / 2, y: -height / 2 };
    add(group, "circle", { class: "badge", cx: corner.x, cy: corner.y, r: 8 });
    add(group, "text", { class: "sign", x: corner.x, y: corner.y + 4 }, node.sign);
  }
}

export async function draw(container, diagram) {
  const { nodes, lanes = [] } = diagram;
  const edges = (diagram.edges ??= []);
  if (!placeAsDrawn(diagram)) await placeByDagre(diagram);
  const svg = add(container, "svg", { role: "img", "aria-label": nodes.filter((node) => node.state && node.label).map((node) => `${node.label}: ${node.state}`).join("; ") || "The flow" });
  for (const id of ["arrow", "arrow-taken"]) {
    add(add(svg, "marker", { id, viewBox: "0 0 10 10", refX: 9, refY: 5, markerWidth: 10, markerHeight: 10, markerUnits: "userSpaceOnUse", orient: "auto" }), "path", { d: "M0 0L10 5 0 10z" });
  }
  const solid = nodes.filter((node) => !node.group);
  for (const { frame, name, id, vertical } of lanes.filter((lane) => lane.frame)) {
    const [along, length, across, breadth] = vertical ? ["y", "height", "x", "width"] : ["x", "width", "y", "height"];
    const first = Math.min(...solid.map((node) => node[along] - node[length] / 2)) - 50;
    const start = frame[length] ? Math.min(frame[along], first) : first;
    const end = frame[length] ? frame[along] + frame[length] : Math.max(...solid.map((node) => node[along] + node[length] / 2)) + 30;
    const middle = frame[across] + frame[breadth] / 2;
    const group = add(svg, "g", { class: "lane" });
    add(group, "rect", { ...frame, [along]: start, [length]: end - start });
    const transform = vertical ? `translate(${middle} ${start + 18})` : `translate(${start + 15} ${middle}) rotate(-90)`;
    add(group, "text", { transform }, cut(name || id, Math.floor(frame[breadth] / charWidth)));
  }
  for (const { x, y, width, height, label } of nodes.filter((node) => node.group)) {
    const group = add(svg, "g", { class: "group" });
    add(group, "rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 8 });
    add(group, "text", { x: x - width / 2 + 6, y: y - height / 2 + 13 }, label);
  }
  const byID = new Map(nodes.map((node) => [node.id, node]));
  const taken = [...solid, ...solid.filter((node) => node.symbol && node.label).map((node) => ({ x: node.x, y: node.y + node.height / 2 + 14, width: Math.min(node.label.length * 5.6, 96), height: 20 }))];
  const labels = [];
  for (const edge of edges) {
    const points = route(edge, byID.get(edge.from), byID.get(edge.to), edges);
    const line = add(svg, "polyline", { class: `edge ${edge.taken ? "taken" : ""} ${edge.exception ? "exception" : ""}`, points: points.map(({ x, y }) => `${x},${y}`).join(" ") });
    if (edge.label) add(line, "title", {}, edge.label), labels.push({ ...placeLabel(edge, points, taken), whole: edge.label });
  }
  for (const { x, y, text, whole } of labels.filter((label) => label.text)) add(add(svg, "text", { class: "small halo", x, y: y + 4 }, text), "title", {}, whole);
  for (const node of solid) drawNode(svg, node);

  // It shrinks to fit, but not below what can be read; then it scrolls.
  const box = svg.getBBox();
  const width = box.width + 16, height = box.height + 16;
  const scale = Math.min(Math.max(container.clientWidth / width, 0.75), 1.1);
  svg.setAttribute("viewBox", `${box.x - 8} ${box.y - 8} ${width} ${height}`);
  svg.setAttribute("width", Math.floor(width * scale));
  svg.setAttribute("height", Math.floor(height * scale));
}
