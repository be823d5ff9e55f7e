// Views return plain descriptions, and `patch` changes only what differs. A button therefore
// stays the same element while a finger is on it, and text is only ever set as text.

const SVG = "http://www.w3.org/2000/svg";
const applied = new WeakMap();

/** `tag` may carry classes, as in "p.note". Falsy children are left out. */
export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const className = [...classes, attributes?.class].filter(Boolean).join(" ") || null;
  return { name, attributes: { ...attributes, class: className }, children };
}

export function patch(parent, ...content) {
  const children = content.flat(Infinity).filter(Boolean);
  children.forEach((child, index) => {
    let node = parent.childNodes[index];
    if (!fits(node, child)) {
      const made = create(parent, child);
      node ? node.replaceWith(made) : parent.append(made);
      node = made;
    }
    if (child.name) update(node, child);
    else if (node.data !== String(child)) node.data = child;
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

const views = new WeakMap();

/** A view of `answer` alone is made once, though the page is drawn every second. */
export const once = (answer, view) => views.get(answer) ?? views.set(answer, view()).get(answer);

// An element with another `key` is another thing, and must not inherit a tap or a scroll.
function fits(node, child) {
  if (!child.name) return node?.nodeType === Node.TEXT_NODE;
  return node?.localName === child.name && applied.get(node)?.key === child.attributes.key;
}

function create(parent, child) {
  if (!child.name) return document.createTextNode("");
  const isSvg = child.name === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, child.name) : document.createElement(child.name);
}

function update(node, { attributes, children }) {
  const before = applied.get(node) ?? {};
  if (before === attributes) return; // the very same description
  applied.set(node, attributes);
  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name];
    if (value === before[name] || name === "key") continue;
    if (name.startsWith("on") || name === "drawing") node[name] = value ?? null;
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (value == null || (value === false && !name.startsWith("aria-"))) {
      node.removeAttribute(name);
    } else node.setAttribute(name, value);
  }
  if (!attributes.drawing) patch(node, children);
}
