// The scrolling list of messages: staying at the end, keeping one's place, and loading more.

import { call } from "../lib/api.js";
import { draw, h, redraw } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { button, empty } from "../lib/parts.js";
import { day, t } from "../lib/words.js";
import { liveTurn } from "./live.js";
import { messageView, unsentView } from "./message.js";
import { unsent } from "./outbox.js";
import { merged } from "./turns.js";

const NEAR = 600; // px from an edge at which the next page is fetched
const TOGETHER = 300; // seconds within which one person's messages share a heading

const dateOf = (message) => new Date(message.at * 1000).toDateString();

export class Log {
	#drawn = new Map(); // by message: its view, and what that was made from
	#top = 0;
	#fetching = false;
	#found = null;

	constructor(talk, composer) {
		Object.assign(this, { talk, composer });
		talk.following = true;
	}

	async toEnd() {
		this.talk.following = true;
		this.#found = null;
		if (!this.talk.current) await this.talk.open();
		draw();
		this.#settle();
	}

	async jump(seq) {
		const { talk } = this;
		talk.following = false;
		this.#found = seq;
		if (!talk.messages.some((message) => message.seq === seq)) await talk.open(seq);
		draw();
		const target = this.node?.querySelector(".found");
		target?.scrollIntoView({ block: target.offsetHeight > this.node.clientHeight ? "start" : "center" });
		target?.focus({ preventScroll: true });
		this.#scrolled();
	}

	markRead() {
		const { talk } = this;
		if (document.hidden || !talk.following || !talk.current || !(talk.read < talk.last) || this.marking) return;
		// A burst of messages makes one write.
		this.marking = setTimeout(async () => {
			const seq = talk.last;
			const marked = await call("PUT", `panel/${talk.path}/read`, { seq }).catch(() => false);
			this.marking = null;
			if (marked === false) return;
			talk.read = seq;
			if (this.node.isConnected) this.markRead();
		}, 150);
	}

	#settle() {
		if (this.talk.following && this.node) this.node.scrollTop = this.node.scrollHeight;
		this.#scrolled();
	}

	#scrolled() {
		const { node, talk } = this;
		if (!node?.isConnected) return;
		const below = node.scrollHeight - node.scrollTop - node.clientHeight;
		// Only scrolling up lets go of the end: text that grows under the reader does not.
		const following = talk.current && (below < 24 || (talk.following && node.scrollTop >= this.#top));
		this.#top = node.scrollTop;
		if (following !== talk.following) redraw();
		talk.following = following;
		this.markRead();
		if (node.scrollTop < NEAR && talk.messages[0]?.seq > 1) this.#extend(true);
		else if (below < NEAR && !talk.current) this.#extend(false);
	}

	async #extend(back) {
		if (this.#fetching) return;
		this.#fetching = true;
		const keepingPlace = (change) => {
			const anchor = [...this.node.querySelectorAll("[data-seq]")].at(back ? 0 : -1);
			const before = anchor.getBoundingClientRect().bottom;
			change();
			draw();
			this.node.scrollTop += anchor.getBoundingClientRect().bottom - before;
		};
		await this.talk.extend(back, keepingPlace).catch(() => new Promise((resolve) => setTimeout(resolve, 2000)));
		this.#fetching = false;
		this.#settle();
	}

	#step(event) {
		const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
		const items = [...this.node.querySelectorAll("article")];
		const from = event.target === this.node ? items.length : items.indexOf(event.target);
		if (!step || from < 0 || !items[from + step]) return;
		event.preventDefault();
		items[from + step].focus();
	}

	#messages() {
		const { talk } = this;
		const silent = new Map(); // by the message that called them, the turns that ended with nothing to show
		const holding = new Set(talk.openTurns().map((turn) => turn.state !== "running" && turn.line));
		for (const turn of talk.turns.values()) {
			const seq = turn.calls.at(-1)?.seq;
			if (!turn.ended || turn.reply || turn.state === "failed" || merged(turn)) continue;
			silent.set(seq, [...(silent.get(seq) ?? []), turn]);
		}
		const drawn = new Map();
		const views = talk.messages.map((message, index) => {
			const { seq, kind, author } = message;
			const last = talk.messages[index - 1];
			const newDay = !last || dateOf(last) !== dateOf(message);
			const unread = seq === talk.firstUnread;
			const sameVoice = !newDay && !unread && kind === "human" && last.kind === kind && last.author === author;
			const about = {
				turn: talk.turns.get(message.turn),
				card: talk.cards.get(message.card),
				holds: holding.has(seq),
				found: seq === this.#found,
				joined: sameVoice && message.at - last.at < TOGETHER && !message.quote,
				may: talk.mayCommand,
			};
			const from = [message, ...Object.values(about), ...(silent.get(seq) ?? [])];
			const old = this.#drawn.get(seq);
			const same = old?.from.length === from.length && from.every((each, place) => each === old.from[place]);
			drawn.set(seq, same ? old : { from, view: messageView(this, message, about, silent.get(seq) ?? []) });
			return [
				newDay && h("p.divider", { key: seq }, day(message.at)),
				unread && h("p.divider.new", t("New")),
				drawn.get(seq).view,
			];
		});
		this.#drawn = drawn;
		return views;
	}

	#welcome() {
		const { room } = this.talk;
		if (room.kind === "chat") {
			return empty(
				"terminal",
				t("A direct chat with {project}", { project: room.title }),
				t("It has all of the project's tools, and a memory apart from any room's."),
			);
		}
		if (!room.members.length)
			return empty("people", t("No terminals here yet"), t("The owner adds them in the member list."));
		const call = ({ handle }) => button(h("bdi", `@${handle}`), () => this.composer.mention(handle));
		return empty(
			"chat",
			t("Call a terminal by its handle"),
			t("It answers here, and can call the others. Those you do not call cost nothing."),
			this.talk.mayCommand && h("div.actions", room.members.map(call)),
		);
	}

	view() {
		const { talk } = this;
		const waiting = unsent(talk.name, talk.last);
		const props = {
			tabindex: 0,
			"aria-label": t("Messages"),
			onkeydown: (event) => this.#step(event),
			mounted: (node) => {
				this.node = node;
				node.addEventListener("scroll", () => this.#scrolled(), { passive: true });
				const observer = new ResizeObserver(() => this.#settle());
				for (const each of [node, node.firstChild]) observer.observe(each);
				this.#settle();
			},
		};
		const turns = talk
			.openTurns()
			.sort((a, b) => (a.started ?? Infinity) - (b.started ?? Infinity) || a.created - b.created);
		const content = h(
			"div.messages",
			!talk.last && !waiting.length && this.#welcome(),
			talk.messages[0]?.seq > 1 && h("div.loading"),
			this.#messages(),
			talk.current
				? [turns.map((turn) => liveTurn(talk, turn)), waiting.map((item) => unsentView(this.composer, item))]
				: h("div.loading"),
		);
		const label = talk.last > talk.read ? t("New messages") : t("Latest messages");
		this.markRead();
		return h(
			"div.viewport",
			h("section.log", props, content),
			!talk.following && button([icon("down"), label], () => this.toEnd(), "latest"),
		);
	}
}
