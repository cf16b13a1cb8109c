// Everything on the page is made here, from text nodes, so that no string is ever parsed as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** `selector` is as "div#id.one.two". Children that are false, null or empty are left out. */
function make(selector, ...children) {
  const [head, ...classes] = selector.split(".");
  const [tag, id] = head.split("#");
  const element = document.createElement(tag);
  if (id) element.id = id;
  element.classList.add(...classes);
  return fill(element, children[0]?.constructor === Object ? children.shift() : {}, children);
}

function makeSvg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function section(selector, title, hint, ...children) {
  return make(`section${selector}.stack`, make("h3", title, " ", make("span.faint", hint)), children);
}

function counted(count, noun, ending = "s") {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : ending}`;
}

/** As "warp 3" or "warps 0-2, 5". */
function members(noun, sorted) {
  const runs = [];
  for (const number of sorted) {
    if (runs.at(-1)?.last === number - 1) runs.at(-1).last = number;
    else runs.push({ first: number, last: number });
  }
  const names = runs.map(({ first, last }) => (first === last ? first : `${first}-${last}`));
  return `${noun}${sorted.length === 1 ? "" : "s"} ${names.join(", ")}`;
}

function lanesText(mask) {
  const lanes = [...Array(32).keys()].filter((lane) => (Number(mask) >>> lane) & 1);
  return lanes.length === 0 ? "" : members("lane", lanes);
}

const ctaText = (cta) => `(${cta.join(",")})`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const listed = (...parts) => parts.filter(Boolean).join(", ");
