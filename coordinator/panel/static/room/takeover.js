// How to open a member's session in one's own terminal, and how to hand it back from here.

import { at, call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { confirm, showOnce } from "../lib/overlays.js";
import { button, tool } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { app, projectNamed } from "../state.js";

export function takeoverTool(talk, member) {
	const explain = () =>
		showOnce(
			t("Take @{member} over", { member: member.handle }),
			t("Run this on its runner's machine. Its calls wait until you exit, and it remembers what you said there."),
			`otagh takeover ${talk.name} ${member.handle}`,
		);
	const offered = talk.mayCommand && !member.taken_over_by && projectNamed(member.project)?.engine === "claude";
	return offered && tool("terminal", t("Take @{member} over", { member: member.handle }), explain);
}

export function handBack(talk, member) {
	const ask = () =>
		confirm(
			t("Hand @{member} back?", { member: member.handle }),
			t("Do this only if that terminal is closed. Two programs in one session can lose what either said."),
			t("Hand back"),
			() => call("DELETE", talk.path + at`/members/${member.handle}/takeover`),
		);
	const may = talk.mayCommand && (app.me.owner || member.taken_over_by === app.me.name);
	return member.taken_over_by && may && h("div.full", button(t("Hand back"), ask));
}
