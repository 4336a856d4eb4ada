// Everything that waits for this person, across rooms, with its buttons in place.

import { at, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { button, empty } from "../lib/parts.js";
import { apart, moment, parted, t } from "../lib/words.js";
import { plainPage } from "../menu.js";
import { needTitle } from "../notify.js";
import { cardView } from "../room/cards.js";
import { remedy, why } from "../room/turns.js";
import { app, roomLink, roomTitle } from "../state.js";
import { notifications } from "./account.js";

function needView(need) {
	const { kind, turn, room } = need;
	const where = h("a.time", { href: roomLink(room, need.seq) }, parted(apart(roomTitle(room)), moment(need.at)));
	if (need.card) return cardView(need.card, true, where);
	if (kind === "paused") {
		const header = h("header", icon("clock"), h("strong", needTitle(need)), where);
		return h("div.card.pending", { key: need.id }, header, h("a", { href: "#/schedules" }, t("Open the schedules")));
	}
	return h(
		"div.card.pending",
		{ key: need.id },
		h("header", icon(kind === "held" ? "pause" : "alert"), h("strong", needTitle(need)), where),
		h("p.written.detail", why(turn)),
		h(
			"footer",
			kind === "held"
				? button(t("Continue"), () => post(at`rooms/${room}/continue`, { line: turn.line }), "primary")
				: remedy(turn),
			kind === "failed" && button(t("Dismiss"), () => post(at`panel/turns/${turn.id}/dismiss`), "quiet"),
		),
	);
}

export const needsPage = () =>
	plainPage(t("Needs you"), null, () => [
		app.needs.length
			? app.needs.map(needView)
			: empty("check", t("Nothing needs you"), t("Cards to decide, held chains and failed turns gather here.")),
		h("div.centred", notifications()),
	]);
