// The part of the Notices page that puts the panel on a phone's home screen.

import { h, redraw } from "../lib/dom.js";
import { button } from "../lib/parts.js";
import { t } from "../lib/words.js";

// Chromium offers to install the page once, soon after it loads. Other browsers have only their own menu.
let offer = null;
addEventListener("beforeinstallprompt", (event) => {
	offer = event;
	redraw();
});

async function install() {
	await offer.prompt();
	offer = null;
}

export const homeScreenSection = () =>
	!matchMedia("(display-mode: standalone)").matches && [
		h("div.heading", h("h2", t("On your home screen")), offer && button(t("Install"), install)),
		h(
			"p.detail",
			t("Open the panel on your phone, and choose Add to Home Screen in the browser's menu or under Share."),
		),
	];
