// Creates and patches DOM elements. Strings become only text nodes or attribute values, and are never parsed as HTML.
"use strict";

/**
 * Create an element, in hyperscript notation: h("a.chip", {href}, "text", child, [children]).
 * The attributes are optional. Attributes and children that are null, undefined or false are omitted.
 */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const { style = {}, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false && child !== "") element.append(child);
  }
  return element;
}

/**
 * Update `oldNode` to match `newNode`. Existing nodes are reused, which preserves the focus, the selection, scroll
 * offsets and open <details> elements. Listeners are not copied, so controls.js registers them on the document.
 */
function patchNode(oldNode, newNode) {
  if (oldNode.nodeType === Node.TEXT_NODE) {
    if (oldNode.data !== newNode.data) oldNode.data = newNode.data;
    return;
  }
  if (oldNode.matches(".chart") || oldNode.isEqualNode(newNode)) return;
  const newValue = newNode.value;
  patchAttributes(oldNode, newNode);
  patchChildren(oldNode, newNode);
  if (oldNode.matches("select, input:not(:focus)")) oldNode.value = newValue;
}

function patchAttributes(oldElement, newElement) {
  for (const name of oldElement.getAttributeNames()) {
    if (name !== "open" && !newElement.hasAttribute(name)) oldElement.removeAttribute(name);
  }
  for (const { name, value } of newElement.attributes) {
    if (name === "style") oldElement.style.cssText = value;
    else if (oldElement.getAttribute(name) !== value) oldElement.setAttribute(name, value);
  }
}

function patchChildren(oldElement, newElement) {
  const getNodeKey = (node) => `${node.nodeName} ${node.id || node.classList?.[0] || ""}`;
  const unmatchedByKey = Map.groupBy(oldElement.childNodes, getNodeKey);
  const pairs = [...newElement.childNodes].map((child) => [unmatchedByKey.get(getNodeKey(child))?.shift(), child]);
  for (const unmatchedChild of [...unmatchedByKey.values()].flat()) unmatchedChild.remove();
  let cursor = oldElement.firstChild;
  for (const [oldChild, newChild] of pairs) {
    if (oldChild) patchNode(oldChild, newChild);
    if (oldChild && oldChild === cursor) cursor = cursor.nextSibling;
    else oldElement.insertBefore(oldChild ?? newChild, cursor);
  }
}
