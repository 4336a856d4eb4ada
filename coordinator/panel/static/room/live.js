// A turn that waits or runs, at the end of the conversation.

import { at, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { avatar, badge, button, dot, handle, prose } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { activityView } from "./activity.js";
import { turnFacts } from "./chain.js";
import { canBeSteered, stateOf, stopMember, waysPastBackground, why } from "./turns.js";

/** A long block is drawn again only now and then. What has come since is shown plain, in its code box or below. */
function piecesOf({ blocks, open, plain, inCode }) {
	if (!plain) return [...blocks, open];
	if (!inCode) return [...blocks, open, `<p class="written" dir="auto">${plain}</p>`];
	const end = open.lastIndexOf("</code>");
	return [...blocks, open.slice(0, end) + plain + open.slice(end)];
}

const canBeSentNow = (talk, turn) =>
	talk.mayCommand &&
	turn.rule !== "steer" &&
	turn.calls.some((call) => call.person && !call.card) &&
	canBeSteered(talk, turn.member);

/** A running turn has the same elements as its reply will have, so that nothing is scrolled back when it ends. */
export function liveTurn(talk, turn) {
	const { member, id } = turn;
	const stop =
		talk.mayCommand && button([icon("stop"), t("Stop @{member}", { member })], () => stopMember(talk, member), "quiet");
	if (turn.state !== "running") {
		const line = h(
			"div.line",
			h("strong", handle(member)),
			badge(...stateOf(turn.state)),
			h("span", why(turn)),
			talk.mayCommand && turn.rule === "background-blocks-switch" && waysPastBackground(turn),
			canBeSentNow(talk, turn) && button(t("Send now"), () => post(at`turns/${id}/now`)),
			talk.mayCommand && button(t("Withdraw"), () => post(at`turns/${id}/withdraw`)),
		);
		return h("article.message.system.waiting", { key: id, tabindex: -1 }, h("span.gutter", icon("clock")), line);
	}
	const draft = talk.drafts.get(id);
	const trouble = turn.rule === turn.mode_rule ? draft?.notice : why(turn);
	return h(
		"article.message",
		{ key: id, "data-turn": id, class: "terminal live", tabindex: -1 },
		avatar(member),
		h(
			"div.body",
			h("header", h("strong", handle(member)), turnFacts(talk, turn)),
			activityView(talk, turn),
			prose(draft && !draft.setAsideAs ? piecesOf(draft) : ""),
			h(
				"p.note",
				{ class: trouble && "warn" },
				dot(trouble ? "warn" : "busy"),
				h("bdi", trouble || t("Working…")),
				stop,
			),
		),
	);
}
