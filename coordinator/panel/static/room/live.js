// A turn that waits or runs, at the end of the conversation.

import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { avatar, badge, button, dot, handle, prose, text } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { turnFacts } from "./chain.js";
import { activityView, stateOf, stopMember, why } from "./turns.js";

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
			turn.rule === "background-blocks-switch" && stop,
		);
		return h("article.message.system.waiting", { key: id, tabindex: -1 }, h("span.gutter", icon("clock")), line);
	}
	const draft = talk.drafts.get(id);
	const trouble = turn.rule === turn.mode_rule ? draft?.notice : why(turn);
	return h(
		"article.message.terminal.live",
		{ key: id, tabindex: -1 },
		avatar(member),
		h(
			"div.body",
			h("header", h("strong", handle(member)), turnFacts(talk, turn)),
			draft && h("div.draft", draft.blocks.map(prose), prose(draft.open, "open"), text("p.written", draft.plain)),
			activityView(draft?.activity, true),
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
