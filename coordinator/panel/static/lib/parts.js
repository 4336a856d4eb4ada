// The pieces that every page is made of.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { toast } from "./toast.js";
import { direction, fold, number, t } from "./words.js";

export const button = (label, onclick, look = "", props = {}) =>
	h("button.button", { type: "button", class: look, onclick, ...props }, label);

export const submit = (label, props = {}) => button(label, null, "primary", { type: "submit", ...props });

export const tool = (name, label, onclick, props = {}) =>
	h("button.tool", { type: "button", "aria-label": label, title: label, onclick, ...props }, icon(name));

export const badge = (label, tone) => h("span.badge", { class: tone }, label);

export const dot = (tone) => h("span.dot", { class: tone });

export const count = (n, meaning) =>
	n > 0 && h("span.count", n > 99 ? `${number(99)}+` : number(n), h("span.unseen", ` ${meaning}`));

export const handle = (name) => h("bdi", `@${name}`);

// A word of ASCII with a letter in it, less the punctuation that may end a sentence after it.
const LATIN_WORD = /(?<!\S)(?=\S{0,3}[A-Za-z])([!#-'*-~](?:[!#-'*-~]|\(\))*(?<![.,:;!?]))(?=[.,:;!?،؛؟]*(?!\S))/;

/**
 * In right-to-left text, a browser would move the signs at the edges of `--force` or `C++` to the other side.
 * `drawPart` is given each part of the text, and the place at which it starts.
 */
export function asWritten(words, drawPart = (part) => part) {
	let end = 0;
	return (direction(words) === "rtl" ? words.split(LATIN_WORD) : [words]).map((part, index) => {
		const drawn = drawPart(part, end);
		end += part.length;
		return index % 2 ? h("span.latin", drawn) : drawn;
	});
}

/** A sentence of ours, in which `apart` has marked off what somebody else wrote. */
export const withQuotedText = (sentence) =>
	sentence.split(/(?<=\u2068)(.*?)(?=\u2069)/s).map((part, index) => (index % 2 ? asWritten(part) : part));

/** Somebody's plain text, in its own direction. */
export const text = (selector, words) => words && h(selector, { dir: direction(words) }, asWritten(words));

/** `html` is the coordinator's Markdown, whole or as a list of pieces. */
export const prose = (html) => h("div.prose", { html, painted: offerCopies });

function offerCopies(node) {
	for (const block of node.querySelectorAll(".code:not(:has(.copy))")) {
		const onclick = () => copy(block.firstChild.textContent.replace(/\n$/, ""), block.firstChild);
		block.append(
			Object.assign(document.createElement("button"), { className: "copy", textContent: t("Copy"), onclick }),
		);
	}
}

/** A page that is not on HTTPS has no clipboard, so there the text is only selected. */
export async function copy(words, shownIn) {
	try {
		await navigator.clipboard.writeText(words);
		toast(t("Copied."));
	} catch {
		getSelection().selectAllChildren(shownIn);
	}
}

export function avatar(name, person) {
	const letters = [...name];
	const hue = letters.reduce((sum, letter) => (sum * 31 + letter.codePointAt(0) * 7) % 360, 0);
	const props = { class: person && "person", "--hue": hue, "aria-hidden": true };
	return h("span.avatar", props, letters[0].toUpperCase());
}

export const field = (label, control, hint) =>
	h("div.field", h("label", h("span", label), control), h("p.mistake", { role: "alert" }), hint && h("small", hint));

export const input = (name, value, props = {}) =>
	h("input", { name, value: `${value ?? ""}`, dir: "auto", autocomplete: "off", ...props });

export const area = (name, value, props = {}) => h("textarea", { name, value, dir: "auto", rows: 4, ...props });

export const select = (name, value, options, props = {}) =>
	h(
		"select",
		{ name, value: value ?? "", ...props },
		options.map(([each, label = each]) => h("option", { key: each, value: each }, label)),
	);

export const tick = (label, props, hint) =>
	h("label.tick", h("input", { type: "checkbox", ...props }), h("span", label, hint && h("small", hint)));

export const group = (title, ...children) => h("fieldset", h("legend", title), children);

/** `act` gets the fields. A refusal is shown in the form. */
export function form(act, fields, buttons, props = {}) {
	const onsubmit = async ({ target, submitter }) => {
		for (const old of target.querySelectorAll(".refusal, .mistake")) old.textContent = "";
		if (!submitter?.formNoValidate) refuseUnfinishedField(target);
		const data = new FormData(target, submitter);
		await act(Object.fromEntries(data), data, target);
	};
	const footer = h("footer", h("p.refusal", { role: "alert" }), buttons);
	return h("form.form", { onsubmit, novalidate: true, ...props }, fields, footer);
}

const mistakeIn = (field, words) => Object.assign(new Error(words), { field });

/** The browser would say this itself, but in its own language and not in the panel's. */
function refuseUnfinishedField(form) {
	const control = form.querySelector(":is(input, textarea, select):invalid");
	if (control?.validity.tooShort) {
		throw mistakeIn(control.name, t("This needs at least {count} characters.", { count: control.minLength }));
	}
	if (control) throw mistakeIn(control.name, t("This cannot be empty."));
}

/** A number as people type it, in any digits. Empty is null. */
export function amount(typed, field) {
	const plain = fold(typed.trim()).replace("٫", ".");
	if (!plain) return null;
	if (!/^(\d*|[1-9]\d{0,2}([,٬]\d{3})+)(\.\d+)?$/.test(plain)) {
		throw mistakeIn(field, t("{text} is not a number.", { text: typed }));
	}
	return Number(plain.replace(/[,٬]/g, ""));
}

export const empty = (name, title, advice, ...actions) =>
	h(
		"div.empty",
		h("span.emblem", { class: name === "alert" ? "warn" : "good" }, icon(name)),
		h("h2", title),
		h("p", advice),
		actions,
	);

export const spinner = () => h("div.loading", { role: "status" }, h("span.unseen", t("Loading…")));

export function loaded(held, view) {
	if (held.value !== undefined) return view(held.value);
	if (!held.error) return spinner();
	return empty("alert", t("This could not be loaded"), held.error.message, button(t("Try again"), held.refresh));
}

/** A line of a list: what it is, what there is to say of it, and what can be done. */
export const row = (key, lead, title, detail, ...actions) =>
	h("li.row", { key }, lead, h("div.grow", h("div.title", title), h("div.detail", detail)), h("div.actions", actions));
