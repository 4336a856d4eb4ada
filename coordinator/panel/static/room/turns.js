// What is said of a turn, and what can be done about it, wherever it is shown.

import { at, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { confirm } from "../lib/overlays.js";
import { badge, button, handle } from "../lib/parts.js";
import { compact, money, parted, said, t } from "../lib/words.js";
import { app, projectNamed } from "../state.js";
import { freshStart } from "./deleting.js";

export function stateOf(state) {
	return {
		inbox: [t("In the inbox"), ""],
		queued: [t("Waiting"), ""],
		held: [t("Held"), "warn"],
		running: [t("Working"), "busy"],
		done: [t("Done"), "good"],
		interrupted: [t("Interrupted"), "warn"],
		failed: [t("Failed"), "bad"],
		cancelled: [t("Cancelled"), ""],
	}[state];
}

/** A turn that waits behind its member's earlier one has this rule too. */
export const merged = (turn) => turn.state === "cancelled" && turn.rule === "calls-merge";
export const why = (turn) => (turn.story.length ? said(turn.story.at(-1).line) : "");
export const whyMode = (turn) => said({ key: turn.mode_rule, args: { person: turn.on_behalf_of } });
export const modeName = (turn) => (turn.mode === "authorised" ? t("Authorised") : t("Consultative"));
export const stopMember = (talk, member) => post(`${talk.path}/stop`, { member });

export const spent = ({ tokens, cost }) =>
	parted(tokens > 0 && t("{count} tokens", { count: compact(tokens) }), cost > 0 && money(cost));

/** Whether this member is in a turn that can take a message now. */
export const canBeSteered = (talk, member) =>
	talk
		.openTurns()
		.some(
			(turn) =>
				turn.member === member &&
				turn.state === "running" &&
				turn.mode === "authorised" &&
				projectNamed(turn.project)?.abilities.includes("steer"),
		);

export const goForTurn = (turn, label) =>
	turn.can_take_go && button(label, () => post(at`turns/${turn.id}/go`), "primary");

/** The two ways past background work in the other mode. */
export const waysPastBackground = (turn) => [
	goForTurn(turn, t("Go")),
	button(t("End that work"), () => post(at`turns/${turn.id}/unblock`)),
];

/** What a commander can do about a turn that has gone wrong. */
export function remedy(turn) {
	if (turn.cut_off && turn.state === "running") {
		const consequence = t("The turn fails and frees its project. Its runner may still be working on it.");
		const abandon = () => post(at`turns/${turn.id}/abandon`);
		return button(t("Abandon"), () => confirm(t("Abandon this turn?"), consequence, t("Abandon"), abandon));
	}
	const possible = ["failed", "interrupted"].includes(turn.state) && !turn.retried && turn.calls.length > 0;
	return possible && [button(t("Retry"), () => post(at`turns/${turn.id}/retry`)), offerOfFreshStart(turn)];
}

function offerOfFreshStart({ room, member, story }) {
	const mayStick = story.at(-1)?.line.key === "engine-may-stick";
	return mayStick && app.me.owner && button(t("Fresh start"), () => freshStart({ path: at`rooms/${room}` }, member));
}

export function outcome(turn, may) {
	const words = turn.state === "done" ? t("had nothing to add") : [badge(...stateOf(turn.state)), h("span", why(turn))];
	return h("p.note", { key: turn.id }, !turn.reply && handle(turn.member), words, may && remedy(turn));
}
