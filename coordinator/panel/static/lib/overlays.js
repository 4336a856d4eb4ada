// What lies over the page: dialogs, passing notes, and what only a screen reader hears.

import { h, redraw } from "./dom.js";
import { button, copy, form, submit, tool } from "./parts.js";
import { toast, toastView } from "./toast.js";
import { t } from "./words.js";

let dialogs = [];
let spoken = [];
let serial = 0;

/** `view(close)` is drawn again at every change, like a page. */
export function openDialog(title, view, look) {
	const dialog = { key: ++serial, title, view, look, close: () => dialog.node.close() };
	dialogs.push(dialog);
	redraw();
}

export function clearOverlays() {
	dialogs = [];
	spoken = [];
}

export function formDialog(title, verb, fields, act, look) {
	const view = (close) =>
		form(
			async (...given) => {
				await act(...given);
				close();
			},
			h("div.fields", fields()),
			[button(t("Cancel"), close), submit(verb, look === "grave" ? { class: "danger" } : {})],
		);
	openDialog(title, view, look);
}

export const confirm = (title, consequence, verb, act) =>
	formDialog(title, verb, () => h("p", consequence), act, "grave");

export function showOnce(title, advice, secret) {
	const take = ({ target }) => copy(secret, target.previousSibling);
	openDialog(title, () =>
		h("div.fields", h("p", advice), h("code.command", secret), button(t("Copy"), take, "primary")),
	);
}

/** What was read aloud stays in the page, and may hold a message that has since been deleted. */
export function forgetAnnouncements() {
	spoken = [];
}

export function announce(words) {
	spoken = [...spoken.slice(-4), { words, key: ++serial }];
}

/** A form shows a refusal beside the field that is at fault, or else above its buttons. */
export function report(error, node) {
	const form = node.matches("form") && node.isConnected ? node : null;
	const control = error.field ? form?.querySelector(`.field [name="${CSS.escape(error.field)}"]`) : null;
	const place = control?.closest(".field").querySelector(".mistake") || form?.querySelector(".refusal");
	if (place) place.textContent = error.message;
	else toast(error.message, "bad");
	if (control) control.focus();
}

function dialogView(dialog) {
	const props = {
		key: dialog.key,
		class: dialog.look,
		"aria-label": dialog.title,
		mounted(node) {
			dialog.node = node;
			node.showModal();
			node.querySelector("[autofocus]")?.focus();
		},
		onclose() {
			dialogs = dialogs.filter((each) => each !== dialog);
		},
		// A slip of the mouse must not throw a form away.
		onmousedown: ({ target }) => target === dialog.node && !target.querySelector(".form") && dialog.close(),
	};
	const header = h("header", h("h2", dialog.title), tool("close", t("Close"), dialog.close));
	// A modal dialog covers all else, so the toast goes inside the uppermost.
	return h("dialog", props, header, dialog.view(dialog.close), dialog === dialogs.at(-1) && toastView());
}

export const overlays = () => [
	dialogs.map(dialogView),
	!dialogs.length && toastView(),
	h(
		"div.unseen",
		{ "aria-live": "polite" },
		spoken.map(({ key, words }) => h("p", { key }, words)),
	),
];
