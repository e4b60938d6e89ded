const SVG_TAGS = new Set(["svg", "path", "circle", "text"]);

/**
 * Make an element from "tag.class.class", its attributes and its children.
 * A string becomes a text node, so nothing that a user wrote is ever read as markup.
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** Children, without those that a condition left out. */
export function present(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

/** The attributes that let an element select an argument, and show that it is selected. */
export function names(kernel, argument) {
  return { "data-kernel": kernel, "data-argument": argument };
}
