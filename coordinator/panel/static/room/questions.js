// The body of a card on which a terminal asks questions.

import { at, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { form, input, submit, text, tick } from "../lib/parts.js";
import { direction, t } from "../lib/words.js";

function questionFields(question, index) {
	// Where only one answer is allowed, choosing an option clears the typed words, and typing clears the choice.
	const clearOthers = ({ target }) => {
		if (question.multiple) return;
		for (const other of target.closest("fieldset").querySelectorAll("input")) {
			if (other === target) continue;
			if (other.type === "radio") other.checked = false;
			else other.value = "";
		}
	};
	const name = `answer-${index}`;
	const type = question.multiple ? "checkbox" : "radio";
	const ownWords = question.options.length ? t("Or answer in your own words") : t("Your answer");
	return h(
		"fieldset.question",
		{ dir: direction(question.text), oninput: clearOthers },
		text("legend.written", question.text),
		question.options.map(({ label, description }) =>
			tick(h("bdi", label), { type, name, value: label }, description && h("bdi", description)),
		),
		input(name, "", { placeholder: ownWords, "aria-label": ownWords }),
	);
}

export function questionsView(card, open) {
	if (!open) {
		return card.questions.map((question, index) => [
			text("p.written.detail", question.text),
			text("p.written.title", card.answers[index]),
		]);
	}
	const send = async (_, data) => {
		const given = (index) => data.getAll(`answer-${index}`).filter((each) => each.trim());
		const answers = card.questions.map((_, index) => given(index).join(", "));
		if (answers.includes("")) throw new Error(t("Answer every question."));
		await post(at`cards/${card.id}/answer`, { answers });
	};
	return form(send, card.questions.map(questionFields), submit(t("Answer")));
}
