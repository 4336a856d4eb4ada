// The comments that a person has written on a page of diffs. This browser keeps them until they are sent.

import { at, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { keep, newId, recall } from "../lib/kept.js";
import { formDialog } from "../lib/overlays.js";
import { area, button, field, tool } from "../lib/parts.js";
import { direction, t } from "../lib/words.js";
import { app, roomLink } from "../state.js";

const keptAs = (room, diff) => `mine.${app.me.name}.comments.${room}.${diff}`;

/** The comments on one diff. Each is `{path, line, removed, text}`. */
export class Comments {
	constructor(room, diff, member) {
		Object.assign(this, { room, diff, member });
		this.all = recall(keptAs(room, diff)) ?? [];
		this.key = newId(); // sending twice makes one message
		this.justAdded = null;
	}

	get written() {
		return this.all.filter(({ text }) => text.trim());
	}

	on(path, [old, fresh]) {
		return this.all.find((each) => each.path === path && (each.removed ? !fresh && old : fresh) === each.line);
	}

	add(path, row) {
		if (this.on(path, row)) return;
		this.justAdded = { path, line: row[1] ?? row[0], removed: !row[1], text: "" };
		this.all.push(this.justAdded);
	}

	replaceAll(comments) {
		this.all = comments;
		this.key = newId();
		keep(keptAs(this.room, this.diff), this.written.length ? this.written : null);
	}

	view(comment) {
		const oninput = ({ target }) => {
			comment.text = target.value;
			this.replaceAll(this.all);
		};
		const mounted = (node) => comment === this.justAdded && node.focus();
		const label = t("Comment on line {line}", comment);
		const remove = () => this.replaceAll(this.all.filter((each) => each !== comment));
		const props = { rows: 2, maxlength: 20_000, "aria-label": label, placeholder: label, oninput, mounted };
		return h(
			"div.remark",
			{ key: `${comment.removed} ${comment.line}`, dir: document.documentElement.dir },
			area("comment", comment.text, { ...props, dir: direction(comment.text) }),
			tool("close", t("Remove the comment"), remove),
		);
	}
}

/** Each member gets one message, with the comments on all of its diffs. */
export function sendButton(allComments) {
	const count = allComments.reduce((sum, each) => sum + each.written.length, 0);
	const send = async ({ text }) => {
		const commented = allComments.filter((each) => each.written.length);
		const { room } = commented[0];
		for (const member of new Set(commented.map((each) => each.member))) {
			const its = commented.filter((each) => each.member === member);
			const comments = its.flatMap(({ diff, written }) => written.map((each) => ({ diff, ...each })));
			await post(at`rooms/${room}/review`, {
				comments,
				text,
				key: its
					.map((each) => each.key)
					.join(" ")
					.slice(-200),
			});
			for (const each of its) each.replaceAll([]);
		}
		location.hash = roomLink(room);
	};
	const fields = () => field(t("Anything to add"), area("text", "", { rows: 3, autofocus: true }));
	const label = t("Send comments ({count})", { count });
	return (
		count > 0 &&
		h(
			"div.send-comments",
			button(label, () => formDialog(label, t("Send"), fields, send), "primary"),
		)
	);
}
