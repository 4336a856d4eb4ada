// A note that shows over the page for a few seconds.

import { h, redraw } from "./dom.js";

const TOAST_MS = 6000;

let shown = null;
let serial = 0;

export function toast(words, tone) {
	const mine = { words, tone, key: ++serial };
	shown = mine;
	redraw();
	setTimeout(() => {
		if (shown === mine) shown = null;
		redraw();
	}, TOAST_MS);
}

export const toastView = () =>
	h(
		"div.notes",
		{ role: "status" },
		shown && h("p.toast", { key: shown.key, class: shown.tone, dir: "auto" }, shown.words),
	);
