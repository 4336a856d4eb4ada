// Everything that waits for this person, across rooms, with its buttons in place.

import { at, call, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { button, empty, text } from "../lib/parts.js";
import { apart, moment, parted, t } from "../lib/words.js";
import { plainPage } from "../menu.js";
import { needTitle } from "../notify.js";
import { cardView } from "../room/cards.js";
import { remedy, spent, waysPastBackground, why } from "../room/turns.js";
import { app, roomLink, roomTitle } from "../state.js";
import { notifications } from "./account.js";

/** A mention, or the last reply of a chain. It stays until it has been read. */
function unreadView(need, where) {
	const { room, seq } = need;
	return h(
		"div.card",
		{ key: need.id },
		h("header", icon(need.kind === "mention" ? "chat" : "check"), h("strong", needTitle(need)), where),
		text("p.written.detail", need.message.text),
		h(
			"footer",
			button(t("Show in the room"), () => location.assign(roomLink(room, seq)), "primary"),
			button(t("Mark as read"), () => call("PUT", at`rooms/${room}/read`, { seq }), "quiet"),
		),
	);
}

const longRun = ({ started, activity, usage }) =>
	parted(t("Since {time}", { time: moment(started) }), t("{count} tools", { count: activity.tools }), spent(usage));

function needView(need) {
	const { kind, turn, room } = need;
	const where = h("a.time", { href: roomLink(room, need.seq) }, parted(apart(roomTitle(room)), moment(need.at)));
	if (need.message) return unreadView(need, where);
	if (need.card) return cardView(need.card, true, where);
	if (kind === "paused") {
		const header = h("header", icon("clock"), h("strong", needTitle(need)), where);
		return h("div.card.pending", { key: need.id }, header, h("a", { href: "#/schedules" }, t("Open the schedules")));
	}
	return h(
		"div.card.pending",
		{ key: need.id },
		h("header", icon(kind === "held" ? "pause" : "alert"), h("strong", needTitle(need)), where),
		h("p.written.detail", kind === "long" ? longRun(turn) : why(turn)),
		h(
			"footer",
			kind === "held"
				? button(t("Continue"), () => post(at`rooms/${room}/continue`, { line: turn.line }), "primary")
				: remedy(turn),
			kind === "blocked" && waysPastBackground(turn),
			kind === "long" && button(t("Stop @{member}", turn), () => post(at`rooms/${room}/stop`, { member: turn.member })),
			["failed", "long"].includes(kind) &&
				button(t("Dismiss"), () => post(at`panel/turns/${turn.id}/dismiss`), "quiet"),
		),
	);
}

export const needsPage = () =>
	plainPage(t("Needs you"), null, () => [
		app.needs.length
			? app.needs.map(needView)
			: empty(
					"check",
					t("Nothing needs you"),
					t("Cards, mentions of you, and work that has ended or is stuck gather here."),
				),
		h("div.centred", notifications()),
	]);
