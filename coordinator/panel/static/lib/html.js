// Shows HTML that the coordinator has made. New HTML changes the elements that are there instead of replacing
// them, because a replaced element loses its scroll position and the reader's selection.

const trusted = window.trustedTypes?.createPolicy("markdown", { createHTML: (html) => html });
const shown = new WeakMap(); // by element: the pieces in it, each with the number of nodes that it made

/** `given` is HTML, or a list of pieces of it. Pieces at the start that have not changed cost nothing. */
export function showHtml(element, given) {
	const pieces = [given ?? ""].flat();
	const before = shown.get(element) ?? [];
	let same = 0;
	while (same < before.length && before[same].html === pieces[same]) same++;
	const kept = before.slice(0, same);
	const fresh = pieces.slice(same).map((html) => ({ html, nodes: parse(html) }));
	const keptNodes = kept.reduce((sum, piece) => sum + piece.count, 0);
	changeChildren(
		element,
		element.childNodes[keptNodes],
		fresh.flatMap((piece) => piece.nodes),
	);
	shown.set(element, [...kept, ...fresh.map(({ html, nodes }) => ({ html, count: nodes.length }))]);
}

function parse(html) {
	const template = document.createElement("template");
	template.innerHTML = trusted?.createHTML(html) ?? html;
	return [...template.content.childNodes];
}

/** Make the children of `parent`, from `first` on, look like the `wanted` nodes. */
function changeChildren(parent, first, wanted) {
	const present = [];
	// The coordinator makes no buttons, so a button is one that a script has added, and it stays.
	for (let node = first; node; node = node.nextSibling) if (node.nodeName !== "BUTTON") present.push(node);
	for (const [index, node] of wanted.entries()) {
		if (index < present.length) change(present[index], node);
		else parent.append(node);
	}
	for (const node of present.slice(wanted.length)) node.remove();
}

function change(node, wanted) {
	if (node.nodeName !== wanted.nodeName || node.className !== wanted.className) node.replaceWith(wanted);
	else if (node instanceof Text) changeText(node, wanted.data);
	else {
		for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
			const value = wanted.getAttribute(name);
			if (value === null) node.removeAttribute(name);
			else if (value !== node.getAttribute(name)) node.setAttribute(name, value);
		}
		changeChildren(node, node.firstChild, [...wanted.childNodes]);
	}
}

function changeText(node, text) {
	if (!text.startsWith(node.data)) node.data = text;
	else if (text !== node.data) node.appendData(text.slice(node.length));
}
