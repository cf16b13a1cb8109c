// Boxes that the browser lays out on a grid, and arrows that follow them.

function boundsOf(box) {
  const { x, y, width, height } = box.getBoundingClientRect();
  const grid = box.parentElement.getBoundingClientRect();
  const [left, top] = [x - grid.x, y - grid.y];
  return { left, top, right: left + width, bottom: top + height, x: left + width / 2, y: top + height / 2 };
}

function arrowHead([fromX, fromY], [x, y]) {
  const degrees = (Math.atan2(y - fromY, x - fromX) * 180) / Math.PI;
  const transform = `translate(${x} ${y}) rotate(${degrees})`;
  return makeSvg("path", { class: "head", d: "M0 0L-9 -5L-9 5Z", transform });
}

/** `heads` is 0, 1 for the end, or 2 for both ends. */
function arrow(style, points, heads = 1) {
  return makeSvg("g", { class: style },
    makeSvg("path", { d: `M${points.join("L")}` }),
    heads > 0 && arrowHead(points.at(-2), points.at(-1)),
    heads > 1 && arrowHead(points[1], points[0]));
}

function onGrid(box, row, column, rows = 1, columns = 1) {
  box.style.gridArea = `${row + 1} / ${column + 1} / span ${rows} / span ${columns}`;
  return box;
}

/** `drawArrows` is called whenever the boxes may have moved. */
function diagram(selector, boxes, drawArrows) {
  const drawing = makeSvg("svg", { "aria-hidden": true });
  const grid = make(`div.diagram${selector}`, drawing, boxes);
  const observer = new ResizeObserver(() => {
    if (grid.isConnected) drawing.replaceChildren(...drawArrows(grid).flat());
    else observer.disconnect();
  });
  observer.observe(grid);
  return grid;
}

/** Each entry is an arrow's style and its meaning, or false. */
function legend(...entries) {
  const sample = (style) => makeSvg("svg", {}, arrow(style, [[0, 7], [34, 7]], style === "running" ? 0 : 1));
  return make("p.legend.faint", entries.filter(Boolean).map(([style, text]) => make("span", sample(style), text)));
}
