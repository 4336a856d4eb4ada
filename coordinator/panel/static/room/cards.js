// The cards: a run request, a task proposal, a question, a plan, and a request for permission.

import { at, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { area, badge, button, field, form, input, prose, submit, text } from "../lib/parts.js";
import { said, t } from "../lib/words.js";
import { needTitle } from "../notify.js";
import { app } from "../state.js";
import { questionsView } from "./questions.js";

function verdict({ state, choice, kind, decided_by: by }) {
	if (state === "pending")
		return badge(kind === "question" ? t("Waits for an answer") : t("Waits for a decision"), "warn");
	if (state === "expired") return badge(t("Expired"));
	if (state === "rejected") return badge(t("Rejected by {by}", { by }), "bad");
	if (kind === "question") return badge(t("Answered by {by}", { by }), "good");
	if (kind !== "task") return badge(t("Go from {by}", { by }), "good");
	return badge(choice === "assign" ? t("Assigned by {by}", { by }) : t("Recorded by {by}", { by }), "good");
}

/** Characters that reorder text could make one command read as another. */
const revealed = (action) =>
	action.replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `<U+${mark.charCodeAt(0).toString(16)}>`);

function goOrNo(card) {
	const decide = (word) => () => post(at`cards/${card.id}/${word}`);
	return h("footer", button(t("Go"), decide("go"), "primary"), button(t("No"), decide("no")));
}

/** Only the room has the plan as HTML. */
const plan = (card, open, html) => [
	h("div.plan", { tabindex: 0 }, html ? prose(html) : text("p.written", card.description)),
	open && goOrNo(card),
];

function runRequest(card, open) {
	return [
		text("p.action", revealed(card.action)),
		text("p.written.detail", card.offered ? said({ key: "no-boundary", args: {} }) : card.reason),
		open && goOrNo(card),
	];
}

function taskProposal(card, open) {
	if (!open) {
		const link = card.task && app.me.commands && h("a", { href: at`#/task/${card.task}` }, t("Open the task"));
		return [text("p.title", card.title), text("p.written.detail", card.description), link];
	}
	const choice = (value, label, look) => submit(label, { name: "choice", value, class: look });
	return form(
		(decision) => post(at`cards/${card.id}/decision`, decision),
		[
			field(t("Title"), input("title", card.title, { required: true, maxlength: 200, onkeydown: noDecision })),
			field(t("Description"), area("description", card.description, { required: true, rows: 3 })),
		],
		[
			choice("assign", t("Assign to the terminal"), "primary"),
			choice("record", t("Record only")),
			choice("reject", t("Reject")),
		],
	);
}

// Enter in the title would otherwise press the first button, and start unattended work.
function noDecision(event) {
	if (event.key === "Enter") event.preventDefault();
}

const KINDS = {
	run: { look: "bolt", body: runRequest },
	task: { look: "tasks", body: taskProposal },
	question: { look: "reply", body: questionsView },
	plan: { look: "tasks", body: plan },
	permission: { look: "bolt", body: runRequest },
};

export function cardView(card, may, aside, html) {
	const pending = card.state === "pending";
	const { look, body } = KINDS[card.kind];
	const isLate = pending && !card.waits && ["question", "plan"].includes(card.kind);
	return h(
		"div.card",
		{ key: card.id, class: pending && "pending" },
		h("header", icon(look), h("strong", needTitle({ card })), verdict(card), aside),
		isLate && h("p.note", t("Its turn no longer waits. An answer calls @{member} again.", card)),
		body(card, may && pending, html),
	);
}
