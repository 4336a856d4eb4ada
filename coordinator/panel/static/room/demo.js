// The room of `otagh up --demo`, which is known by the topic that otagh/demo.py gives it.

import { h } from "../lib/dom.js";
import { button, empty } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { enqueue } from "./outbox.js";

export const isDemo = (room) => room?.topic === "A scripted demo: no model is asked";

export const topicOf = (room) => (isDemo(room) ? t("A scripted demo: no model is asked") : room?.topic);

/** The demo answers in the language of the message that it gets, so the button sends it in the reader's. */
export function demoWelcome(talk) {
	const play = () => enqueue(talk.name, { text: t("Add coupons to the checkout"), files: [] });
	return empty(
		"chat",
		t("Watch two agents add coupons to a shop"),
		t("Their words are scripted. The edits, the tests and the diff are real, in two sample repositories."),
		talk.mayCommand && h("div.actions", button(t("Play the demo"), play, "primary")),
	);
}
