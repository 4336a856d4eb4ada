// Writing a message: the box, the completion of handles and commands, and the line that says whom it will reach.

import { post } from "../lib/api.js";
import { draw, h, redraw } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { avatar, button, handle, text, tool } from "../lib/parts.js";
import { toast } from "../lib/toast.js";
import { direction, fold, language, t } from "../lib/words.js";
import { app } from "../state.js";
import { CommandCompletion } from "./commands.js";
import { draftOf } from "./draft.js";
import { author } from "./message.js";
import { enqueue, named, unknownHandles } from "./outbox.js";
import { canBeSteered } from "./turns.js";

const PREVIEW_MS = 120;
const MAX_TEXT = 200_000;
const touch = matchMedia("(pointer: coarse)");

export class Composer {
	#options = [];
	#chosen = 0;
	#reach = null;
	#timer;
	#wasBlank;
	#commands;

	constructor(talk, onSend) {
		Object.assign(this, { talk, onSend, draft: draftOf(talk.name) });
		this.#commands = new CommandCompletion(talk, () => {
			if (document.activeElement === this.node) this.#suggest();
			redraw();
		});
	}

	#changed() {
		this.#preview();
		this.draft.save();
	}

	#preview() {
		clearTimeout(this.#timer);
		if (this.draft.empty) {
			this.#reach = null;
			return;
		}
		const timer = setTimeout(async () => {
			const reach = await post(`${this.talk.path}/preview`, {
				text: this.draft.text,
				reply_to: this.draft.reply?.seq,
			}).catch((error) => (error.passing ? null : { refusal: error.message }));
			if (timer === this.#timer && !this.draft.empty) this.#reach = reach;
			redraw();
		}, PREVIEW_MS);
		this.#timer = timer;
	}

	/** The members or the moderator may have changed, or the coordinator may be back. */
	refresh() {
		if (!this.talk.mayCommand) return;
		this.#preview();
		this.draft.files.resume();
	}

	#write(words, caret = words.length) {
		this.draft.text = words;
		this.#options = [];
		this.#changed();
		draw();
		this.node.focus();
		this.node.setSelectionRange(caret, caret);
	}

	mention(name) {
		this.#write(`${this.draft.text.replace(/\S$/, "$& ")}@${name} `);
	}

	replyTo({ seq, kind, author, text }) {
		this.draft.reply = { seq, kind, author, text: text.slice(0, 200) };
		this.#write(this.draft.text);
	}

	restore(item) {
		Object.assign(this.draft, { reply: item.reply, replaces: item.key });
		this.draft.files.items.push(...item.files.map((file) => ({ file })));
		this.#write([item.text, this.draft.text].filter(Boolean).join("\n"));
	}

	#unreply() {
		if (!this.draft.reply) return;
		this.draft.reply = null;
		this.#changed();
	}

	#send(now = false) {
		if (this.draft.blank) return;
		if (this.draft.text.length > MAX_TEXT)
			return toast(t("This is too long for a message. Attach it as a file."), "bad");
		if (this.draft.files.unfinished) return toast(t("Wait until the files are uploaded, or remove them."));
		try {
			enqueue(this.talk.name, { ...this.draft.message, now });
		} catch {
			return toast(t("This browser's storage is full, so the message was not sent."), "bad");
		}
		this.draft.reply = null;
		this.draft.files.clear();
		this.#write("");
		this.onSend();
	}

	#typedHandle() {
		const end = this.node.selectionStart;
		return this.draft.text.slice(Math.max(0, end - 40), end).match(/(?<=(?:^|[\s(*،,/])[@＠﹫])[^\s@＠﹫]*$/)?.[0];
	}

	get #beforeCaret() {
		return this.draft.text.slice(0, this.node.selectionStart);
	}

	#suggest() {
		const commands = this.#commands.matching(this.#beforeCaret);
		if (commands.length) {
			const typedName = this.#commands.typedIn(this.#beforeCaret);
			this.#options = commands.map((command) => ({ handle: command.name, command }));
			this.#chosen = Math.max(
				0,
				commands.findIndex(({ name }) => name === typedName),
			);
			return;
		}
		const typed = this.#typedHandle();
		const { members = [], people = [], kind } = this.talk.outline;
		const everyone = (language === "fa" ? ["همه", "all"] : ["all"]).map((name) => ({
			handle: name,
			role: t("Every member"),
		}));
		const others = people
			.filter((name) => name !== app.me.name && !members.some((member) => fold(member.handle) === fold(name)))
			.map((name) => ({ handle: name, role: t("Person"), isPerson: true }));
		const known = typed === undefined || kind !== "room" ? [] : [...members, ...everyone, ...others];
		this.#options = known.filter((each) => fold(each.handle).startsWith(fold(typed)));
		this.#chosen = Math.max(
			0,
			this.#options.findIndex((each) => fold(each.handle) === fold(typed)),
		);
	}

	#complete(option) {
		const end = this.node.selectionStart;
		const typed = option.command ? this.#commands.typedIn(this.#beforeCaret) : this.#typedHandle();
		const before = `${this.draft.text.slice(0, end - (typed?.length ?? 0))}${option.handle} `;
		this.#write(before + this.draft.text.slice(end), before.length);
	}

	#key(event) {
		const { key } = event;
		const options = this.#options.length;
		if (event.isComposing || event.shiftKey) return;
		if (options && (key === "ArrowDown" || key === "ArrowUp")) {
			this.#chosen = (this.#chosen + (key === "ArrowUp" ? options - 1 : 1)) % options;
			document.getElementById(`handle-${this.#chosen}`).scrollIntoView({ block: "nearest" });
		} else if (options && (key === "Enter" || key === "Tab")) this.#complete(this.#options[this.#chosen]);
		else if (options && key === "Escape") this.#options = [];
		else if (key === "Escape") this.#unreply();
		else if (key === "Enter" && (!touch.matches || event.ctrlKey || event.metaKey)) this.#send(event.altKey);
		else {
			if (/^(Arrow|Home|End)/.test(key)) this.#options = [];
			return;
		}
		event.preventDefault();
	}

	dropZone() {
		return this.talk.mayCommand ? this.draft.files.dropZone() : {};
	}

	#completions() {
		const option = (each, index) => {
			const onmousedown = (event) => {
				event.preventDefault();
				this.#complete(each);
			};
			const props = { id: `handle-${index}`, role: "option", "aria-selected": index === this.#chosen, onmousedown };
			if (each.command) {
				const { name, arguments: hint, description } = each.command;
				return h("li", props, h("strong", { dir: "ltr" }, `/${name} ${hint}`), text("small", description));
			}
			return h(
				"li",
				props,
				avatar(each.handle, each.isPerson),
				h("strong", handle(each.handle)),
				text("small", each.role),
			);
		};
		return h(
			"ul.completions",
			{
				id: "handles",
				role: "listbox",
				"aria-label": this.#options[0]?.command ? t("Commands") : t("Members"),
				hidden: !this.#options.length,
			},
			this.#options.map(option),
		);
	}

	#reachLine() {
		if (!this.#reach) return h("span.keys", t("Enter sends. Shift+Enter starts a new line."));
		const { recipients, unknown, people, refusal } = this.#reach;
		if (refusal) return h("bdi.bad", refusal);
		return [
			recipients.length
				? h("span.good", `${t("Will call")} ${named(recipients)}`)
				: h("span", t("Calls nobody: it is only recorded.")),
			recipients.some((member) => canBeSteered(this.talk, member)) &&
				button([icon("bolt"), t("Send now")], () => this.#send(true), "quiet now"),
			people.length > 0 && h("span", `${t("Will tell")} ${named(people)}`),
			unknown.length > 0 && !this.#options.length && h("span.warn", unknownHandles(unknown)),
		];
	}

	view() {
		const { talk } = this;
		const { reply } = this.draft;
		// A file changes the draft from outside, and may be all that there is to send.
		if (this.#wasBlank !== this.draft.blank) this.#preview();
		this.#wasBlank = this.draft.blank;
		const box = h("textarea", {
			id: "say",
			rows: 1,
			value: this.draft.text,
			dir: this.#commands.typedIn(this.draft.text) === undefined ? direction(this.draft.text) : "ltr",
			placeholder: talk.outline.kind === "room" ? t("Write, or call a terminal with @") : t("Write a message"),
			"aria-label": t("Message"),
			"aria-describedby": "reach",
			"aria-autocomplete": "list",
			"aria-controls": "handles",
			"aria-activedescendant": this.#options.length ? `handle-${this.#chosen}` : null,
			mounted: (node) => {
				this.node = node;
				if (!touch.matches) node.focus();
			},
			painted: fit,
			oninput: ({ target }) => {
				this.draft.text = target.value;
				this.#suggest();
				this.#changed();
			},
			onblur: () => {
				this.#options = [];
			},
			onkeydown: (event) => this.#key(event),
			onpaste: (event) => this.draft.files.paste(event),
		});
		const send = tool("send", t("Send"), null, { type: "submit", class: this.draft.blank ? "send" : "send ready" });
		return h(
			"form.composer",
			{ onsubmit: () => this.#send() },
			this.#completions(),
			h(
				"div.box",
				reply &&
					h(
						"div.quote",
						icon("reply"),
						h("strong", author(reply)),
						text("span", reply.text),
						tool("close", t("Cancel the reply"), () => this.#unreply()),
					),
				this.draft.files.view(),
				h("div.entry-line", this.draft.files.picker(), box, send),
			),
			h("p.reach", { id: "reach", role: "status" }, this.#reachLine()),
		);
	}
}

function fit(node) {
	if (CSS.supports("field-sizing", "content")) return;
	node.style.height = "auto";
	node.style.height = `${node.scrollHeight}px`;
}
