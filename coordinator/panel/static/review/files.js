// The files of one diff, each of which folds, with their lines.

import { at, get, resource } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { badge, button, loaded } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { Comments } from "./comments.js";
import { lineCounts } from "./summary.js";

const OPEN_LINES = 6000; // the files after this many lines start folded
const FILES_AT_ONCE = 200;
const BLOCK_LINES = 50; // the browser lays out only the blocks that are in view

const statusBadge = ({ status }) =>
	({ added: badge(t("Added"), "good"), deleted: badge(t("Deleted"), "bad"), renamed: badge(t("Renamed"), "calm") })[
		status
	];

const omission = ({ omitted }) =>
	({
		secret: t("This file may hold secrets, so its contents are not shown."),
		binary: t("This file is binary, or too large to compare."),
		long: t("These changes are too long to show."),
		unrecorded: t(
			"No checkpoint holds this file, since it is ignored, very large or unreadable. Undo leaves it alone.",
		),
	})[omitted] ?? t("No line of this file changed.");

/** Each file is one stop for Tab, and the arrow keys move between its lines. */
function moveByArrows(event) {
	const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
	if (!step || !event.target.matches(".numbers")) return;
	const numbers = [...event.currentTarget.querySelectorAll("button.numbers")];
	numbers[numbers.indexOf(event.target) + step]?.focus();
	event.preventDefault();
}

export class DiffFiles {
	/** With a `member`, the person may comment, and the comments go to it. */
	constructor(room, name, member) {
		this.path = at`rooms/${room}/diffs/${name}`;
		this.comments = member && new Comments(room, name, member);
		this.shown = FILES_AT_ONCE;
		this.files = resource(async () => {
			const files = await get(`panel/${this.path}`);
			let lines = 0;
			return files.map((file, index) => {
				const open = lines < OPEN_LINES && file.status !== "deleted";
				lines += open ? file.rows.length : 0;
				return { ...file, index, open, colours: null, blocks: new Map() };
			});
		});
	}

	view() {
		return loaded(this.files, (files) => {
			const more = () => {
				this.shown += FILES_AT_ONCE;
			};
			return [
				this.comments && h("p.detail", t("To comment on a line, press its number.")),
				files.slice(0, this.shown).map((file) => this.fileView(file)),
				files.length > this.shown && h("div.centred", button(t("Show more files"), more)),
			];
		});
	}

	fileView(file) {
		const ontoggle = ({ target }) => {
			file.open = target.open;
		};
		return h(
			"details.diff-file",
			{ key: file.path, open: file.open && "", ontoggle },
			h("summary", h("bdi.grow", { dir: "ltr" }, file.label), statusBadge(file), lineCounts(file)),
			file.edited_by_others &&
				h("p.banner", t("This file was edited while none of the turn's tools was running. Undo keeps that edit.")),
			file.open && this.contents(file),
		);
	}

	contents(file) {
		if (file.images.length) return this.images(file);
		if (!file.rows.length) return h("p.detail", omission(file));
		return this.lines(file);
	}

	images(file) {
		const figure = (side) => {
			const caption = side === "old" ? t("Before") : t("After");
			const src = `/api/${this.path}/image?file=${file.index}&side=${side}`;
			return h(
				"figure",
				h("img", { src, alt: `${file.label}: ${caption}`, loading: "lazy" }),
				h("figcaption", caption),
			);
		};
		return h("div.diff-images", file.images.map(figure));
	}

	lines(file) {
		const blocks = [];
		for (let start = 0; start < file.rows.length; start += BLOCK_LINES) blocks.push(this.block(file, start));
		const onclick = ({ target }) => {
			if (target.matches("button.numbers")) this.comments.add(file.path, file.rows[target.dataset.row]);
		};
		const mounted = (node) => this.colourWhenSeen(file, node);
		return h("div.code.diff-lines", { dir: "ltr", onclick, onkeydown: moveByArrows, mounted }, blocks);
	}

	/** A block is built once, and again only when its colours come or one of its comments changes. */
	block(file, start) {
		const rows = file.rows.slice(start, start + BLOCK_LINES);
		const hasComments = this.comments?.all.some((each) => each.path === file.path);
		const comments = hasComments ? rows.map((row) => this.comments.on(file.path, row)).filter(Boolean) : [];
		const state = JSON.stringify([Boolean(file.colours), comments]);
		if (file.blocks.get(start)?.state !== state) {
			const lines = rows.map((row, offset) => this.line(file, row, start + offset));
			file.blocks.set(start, { state, view: h("div.diff-block", { "--lines": rows.length }, lines) });
		}
		return file.blocks.get(start).view;
	}

	line(file, row, index) {
		const [old, fresh, text] = row;
		if (!old && !fresh) return h("div.diff-hunk", text);
		const numbers = { "data-old": old, "data-new": fresh };
		const comment = this.comments?.on(file.path, row);
		const label = this.comments && t("Comment on line {line}", { line: fresh ?? old });
		const code = old && fresh ? "span" : fresh ? "ins" : "del";
		return [
			h(
				"div.diff-line",
				{ class: code },
				this.comments
					? h("button.numbers", { ...numbers, "data-row": index, "aria-label": label, tabindex: index === 1 ? 0 : -1 })
					: h("span.numbers", numbers),
				file.colours ? h(code, { key: "coloured", html: file.colours[index] }) : h(code, text),
			),
			comment && this.comments.view(comment),
		];
	}

	colourWhenSeen(file, node) {
		if (file.colours) return;
		const observer = new IntersectionObserver(async ([{ isIntersecting }]) => {
			if (!isIntersecting) return;
			observer.disconnect();
			// The lines can be read without their colours, so a failure is not worth a word.
			const colours = await get(`panel/${this.path}/colours?file=${file.index}`).catch(() => null);
			if (colours?.length === file.rows.length) file.colours = colours;
			redraw();
		});
		observer.observe(node);
	}
}
