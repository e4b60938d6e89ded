import { h } from "./dom.js";
import { highlighter } from "./highlight.js";

/** One line of source, and whatever stands beside it. */
export function sourceLine(number, text, attributes, ...beside) {
  return h("div.clnb-line", attributes, h("span.clnb-gutter", {}, number), h("span.clnb-text", {}, text), beside);
}

/** An element for each row of a `Listing`. `extras` gives a row's attributes and what is beside it. */
export function listedLines({ language, rows }, extras) {
  let colour;
  return rows.map(([number, text], row) => {
    // A caption stands for a gap or a new file, which no open comment may run across.
    if (number === null || !colour) colour = highlighter(language, { arguments: [] });
    const code = number === null ? h("b.clnb-comment", {}, text) : colour(text);
    return sourceLine(number, code, ...extras(row));
  });
}

/** Scrolls the listing alone; scrollIntoView would move the notebook too. */
export function bringIntoSight(listing, line) {
  const [top, margin] = [line.offsetTop - listing.scrollTop, 40];
  const isHidden = top < margin || top + line.offsetHeight > listing.clientHeight;
  if (isHidden) listing.scrollTop = line.offsetTop - listing.clientHeight / 3;
}
