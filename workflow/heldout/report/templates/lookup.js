"use strict";
// Leads from a dot or a label to its row and data. The page is whole without it.
const known = JSON.parse(document.getElementById("points").textContent);
const panel = document.getElementById("lookup");
const REACH = 14; // in a figure's points: about a fingertip
const ring = document.createElementNS("http://www.w3.org/2000/svg", "circle");
ring.setAttribute("class", "ring");
ring.setAttribute("r", 6);
let pinned = false; // by a click or a key, so that the pointer may leave

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

function readable(numbers) {
  return numbers.replaceAll("-", "−").replaceAll("nan", "–").replaceAll("inf", "∞");
}

function show(point) {
  const content = panel.querySelector("div");
  content.replaceChildren();
  add(content, "strong", known.names[point]);
  add(content, "p", known.data.map(([title, cells]) => `${title} = ${cells[point]}`).join("; "));
  const scores = add(content, "p");
  for (const [model, cells] of known.scores) {
    const [elpd, k] = readable(cells[point]).split(" ");
    const item = add(scores, "span");
    add(item, "var", model);
    item.append(` elpd ${elpd}, k ${k} `);
  }
  if (!known.whole) add(content, "p", "The rest is in observations.csv and pointwise.csv.");
  panel.classList.add("open");
}

function hide() {
  pinned = false;
  ring.remove();
  panel.classList.remove("open");
}

function dotsOf(svg) {
  const dots = [];
  for (const path of svg.querySelectorAll("[data-points]")) {
    const points = path.dataset.points.split(" ");
    const moves = [...path.getAttribute("d").matchAll(/M([\d.]+) ([\d.]+)/g)];
    moves.forEach(([, x, y], i) => dots.push({ x: +x, y: +y, point: +points[i] }));
  }
  return dots;
}

function explore(svg) {
  const dots = dotsOf(svg);
  if (!dots.length) return;
  const across = dots.toSorted((a, b) => a.x - b.x || a.y - b.y);
  const down = dots.toSorted((a, b) => a.y - b.y || a.x - b.x);
  let current = null;

  function choose(dot, pin) {
    [current, pinned] = [dot, pin];
    ring.setAttribute("cx", dot.x);
    ring.setAttribute("cy", dot.y);
    svg.append(ring);
    show(dot.point);
  }

  function nearest(event) {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const distance = (dot) => Math.hypot(dot.x - at.x, dot.y - at.y);
    const dot = dots.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    return distance(dot) <= REACH ? dot : null;
  }

  function point(event, pin) {
    const dot = nearest(event);
    if (dot) choose(dot, pin);
    else hide();
  }

  svg.addEventListener("pointermove", (event) => pinned || point(event, false));
  svg.addEventListener("pointerleave", () => pinned || hide());
  svg.addEventListener("click", (event) => point(event, true));
  svg.addEventListener("keydown", (event) => {
    const steps = { ArrowRight: [across, 1], ArrowLeft: [across, -1], ArrowDown: [down, 1], ArrowUp: [down, -1] };
    const ends = { Home: across[0], End: across.at(-1), PageUp: down[0], PageDown: down.at(-1) };
    if (event.key in steps) {
      const [order, step] = steps[event.key];
      const from = current ? order.indexOf(current) : Math.min(0, -step);
      choose(order.at((from + step) % order.length), true);
    } else if (event.key in ends) choose(ends[event.key], true);
    else return;
    event.preventDefault();
  });
  svg.tabIndex = 0;
  svg.setAttribute("role", "application"); // so that a screen reader passes the keys on
  svg.setAttribute("aria-describedby", "keys");
}

document.querySelectorAll("figure svg").forEach(explore);
for (const label of document.querySelectorAll("span[data-point]")) {
  const button = document.createElement("button");
  button.append(...label.childNodes);
  label.append(button);
  button.addEventListener("click", () => {
    hide();
    pinned = true;
    show(+label.dataset.point);
  });
}
panel.querySelector("button").addEventListener("click", hide);
document.addEventListener("keydown", (event) => event.key === "Escape" && hide());
document.getElementById("keys").hidden = false;
