// Views are functions from state to `h` trees, and `redraw` changes only what differs.
// Text is always set as text. The `html` property is for the coordinator's Markdown alone.

import { showHtml } from "./html.js";

const NOT_ATTRIBUTES = ["key", "mounted", "painted"];

let root;
let due = false;
let hooks = [];

class Virtual {
	constructor(selector, props, children) {
		Object.assign(this, { selector, props, children });
	}
}

/** `h("p.note", {title}, ...children)`. Empty and false children are left out. */
export function h(selector, ...given) {
	const props = given[0]?.constructor === Object ? given.shift() : {};
	const classes = [...selector.split(".").slice(1), props.class].filter(Boolean).join(" ");
	const counts = {};
	const children = given
		.flat(9)
		.filter(Boolean)
		.map((each) => {
			const child = each instanceof Virtual ? each : new Virtual("", { data: each }, []);
			const name = `${child.selector} ${child.props.key ?? ""}`;
			counts[name] = (counts[name] ?? 0) + 1;
			child.id = `${name} ${counts[name]}`;
			return child;
		});
	return new Virtual(selector, { ...props, class: classes || null }, children);
}

export function mount(node, view, onError) {
	root = { node, view, onError, children: [] };
	draw();
}

export function redraw() {
	if (due) return;
	due = true;
	queueMicrotask(() => due && draw());
}

export function draw() {
	due = false;
	if (!root) return;
	const { children } = h("div", root.view());
	patchChildren(root.node, root.children, children);
	root.children = children;
	const pending = hooks;
	hooks = [];
	for (const hook of pending) hook();
}

function patchChildren(parent, before, after) {
	const old = new Map(before.map((child) => [child.id, child]));
	const ids = new Set(after.map((child) => child.id));
	for (const child of before) if (!ids.has(child.id)) child.node.remove();
	let next = parent.firstChild;
	for (const child of after) {
		if (old.get(child.id) !== child) patch(old.get(child.id), child);
		if (child.node === next) next = next.nextSibling;
		else parent.insertBefore(child.node, next);
	}
}

function patch(old, fresh) {
	const { props } = fresh;
	const node = old?.node ?? create(fresh.selector.split(".")[0]);
	fresh.node = node;
	patchChildren(node, old?.children ?? [], fresh.children);
	for (const name of Object.keys({ ...old?.props, ...props })) {
		if (props[name] === old?.props[name] || NOT_ATTRIBUTES.includes(name)) continue;
		set(node, name, props[name]);
		if (props.painted && (name === "html" || name === "value")) hooks.push(() => props.painted(node));
	}
	if (!old && props.mounted) hooks.push(() => props.mounted(node));
}

function create(tag) {
	if (tag === "svg" || tag === "path") return document.createElementNS("http://www.w3.org/2000/svg", tag);
	return tag ? document.createElement(tag) : new Text();
}

function set(node, name, value) {
	if (name.startsWith("on")) node[name] = value ? (event) => handle(node, value, event) : null;
	else if (name === "html") showHtml(node, value);
	else if (name.startsWith("--")) node.style.setProperty(name, value);
	else if (["value", "checked", "data"].includes(name)) {
		if (node[name] !== value) node[name] = value ?? "";
	} else if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
	else node.setAttribute(name, value);
}

/** While a handler's promise is open its element is busy, so a second press does nothing. */
async function handle(node, handler, event) {
	if (event.type === "submit") event.preventDefault();
	if (node.hasAttribute("aria-busy")) return event.preventDefault();
	const result = handler(event);
	redraw();
	if (!(result instanceof Promise)) return;
	node.setAttribute("aria-busy", "true");
	await result.catch((error) => root.onError(error, node));
	node.removeAttribute("aria-busy");
	redraw();
}
