// The scrolling list of messages: staying at the end, keeping one's place, and loading more.

import { call } from "../lib/api.js";
import { draw, h, redraw } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { button, empty, loaded } from "../lib/parts.js";
import { day, t } from "../lib/words.js";
import { isAway } from "../looking.js";
import { stillRemembering } from "./deleting.js";
import { demoWelcome, isDemo } from "./demo.js";
import { followCode, notePlaceIn, scrollTo, stillFollows } from "./follow.js";
import { liveTurn } from "./live.js";
import { messageView, unsentView } from "./message.js";
import { inScreenOrder } from "./order.js";
import { unsent } from "./outbox.js";
import { merged } from "./turns.js";

const NEAR = 600; // px from an edge at which the next page is fetched
const AFTER_ALL = 2 ** 32 - 1; // the highest number that a message can have
const TOGETHER = 300; // seconds within which one person's messages share a heading

const dateOf = (message) => new Date(message.at * 1000).toDateString();

export class Log {
	#drawn = new Map(); // by message: its view, and what that was made from
	#entries = []; // in the order of the screen
	#frame = null;
	#fetching = false;
	#found = null;

	constructor(talk, composer) {
		Object.assign(this, { talk, composer });
		talk.following = true;
	}

	/** Open the room at the first unread message, or else at its end. */
	async start() {
		const { talk } = this;
		await talk.open();
		if (!talk.firstUnread || !talk.room) return;
		talk.following = false;
		draw();
		const divider = this.node?.querySelector(".divider.new");
		if (divider) scrollTo(this.node, divider.offsetTop);
		this.#settle();
	}

	async toEnd() {
		this.talk.following = true;
		this.#found = null;
		if (!this.talk.current) await this.talk.open(`?before=${AFTER_ALL}`);
		draw();
		if (this.node) scrollTo(this.node, this.node.scrollHeight);
		this.talk.following = true;
		this.#settle();
	}

	async jump(seq) {
		const { talk } = this;
		talk.following = false;
		this.#found = seq;
		if (!talk.messages.some((message) => message.seq === seq)) await talk.open(`?around=${seq}`);
		draw();
		const target = this.node?.querySelector(".found");
		target?.scrollIntoView({ block: target.offsetHeight > this.node.clientHeight ? "start" : "center" });
		target?.focus({ preventScroll: true });
		this.#settle();
	}

	markRead() {
		const { talk } = this;
		if (isAway() || !talk.following || !talk.current || !(talk.read < talk.last) || this.marking) return;
		// A burst of messages makes one write.
		this.marking = setTimeout(async () => {
			const seq = talk.last;
			const marked = await call("PUT", `${talk.path}/read`, { seq }).catch(() => false);
			this.marking = null;
			if (marked === false) return;
			talk.read = seq;
			if (this.node.isConnected) this.markRead();
		}, 150);
	}

	/** After any scrolling or change of size: stay at the end if the reader is there, and fetch what comes next. */
	#settle() {
		const { node, talk } = this;
		if (!node?.isConnected) return;
		const following = stillFollows(node, talk.following) && talk.current;
		if (following !== talk.following) redraw();
		talk.following = following;
		if (following) {
			for (const box of node.querySelectorAll(".live .code pre")) followCode(box);
			scrollTo(node, node.scrollHeight);
		}
		const below = node.scrollHeight - node.scrollTop - node.clientHeight;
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
			scrollTo(this.node, this.node.scrollTop + anchor.getBoundingClientRect().bottom - before);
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

	/** A turn that ends loses its "Working…" line, which would pull up whatever is being read below it. */
	#holdHeights() {
		if (this.talk.following) return;
		for (const node of this.node?.querySelectorAll(".live") ?? []) {
			const ended = this.talk.turns.get(node.dataset.turn)?.state !== "running";
			if (ended) node.style.minBlockSize = `${node.getBoundingClientRect().height}px`;
		}
	}

	/** This runs just before the page is changed, and its microtasks just after. */
	#keepPlaceInTextThatIsSetAside() {
		for (const text of this.node?.querySelectorAll(".live > .body > .prose:not(:empty)") ?? []) {
			const article = text.closest("article");
			const number = this.talk.drafts.get(article.dataset.turn)?.setAsideAs;
			if (!number) continue;
			const restorePlace = notePlaceIn(text, this.node);
			queueMicrotask(() => {
				const narration = article.querySelector(`[data-entry="${number}"] > .prose`);
				if (narration) restorePlace(narration, this.talk.following);
			});
		}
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
		this.#holdHeights();
		this.#keepPlaceInTextThatIsSetAside();
		this.#entries = inScreenOrder(talk, this.#entries);
		const views = this.#entries.map(({ message, turn }, index) => {
			if (turn) return liveTurn(talk, turn);
			const { seq, kind, author } = message;
			const above = this.#entries[index - 1]?.message;
			const last = talk.messages[seq - talk.messages[0].seq - 1];
			const newDay = !last || dateOf(last) !== dateOf(message);
			const unread = seq === talk.firstUnread;
			const sameVoice =
				!newDay && !unread && kind === "human" && above?.kind === kind && !above.line && above.author === author;
			const about = {
				turn: talk.turns.get(message.turn),
				card: talk.cards.get(message.card),
				holds: holding.has(seq),
				found: seq === this.#found,
				joined: sameVoice && message.at - above.at < TOGETHER && !message.quote,
				may: talk.mayCommand,
				remembering: stillRemembering(talk, message).length,
			};
			const from = [
				message,
				talk.activities.get(message.turn)?.version ?? 0,
				...Object.values(about),
				...(silent.get(seq) ?? []),
			];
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
		if (isDemo(room)) return demoWelcome(this.talk);
		const call = ({ handle }) => button(h("bdi", `@${handle}`), () => this.composer.mention(handle));
		return empty(
			"chat",
			t("Call a terminal by its handle"),
			t("It answers here, and can call the others. Those you do not call cost nothing."),
			this.talk.mayCommand && h("div.actions", room.members.map(call)),
		);
	}

	view(retry) {
		const { talk } = this;
		const waiting = unsent(talk.name, talk.last ?? 0).map((item) => unsentView(this.composer, item));
		if (!talk.room) return h("div.unloaded", loaded({ error: talk.error, refresh: retry }), waiting);
		const props = {
			class: talk.following && "following",
			tabindex: 0,
			"aria-label": t("Messages"),
			onkeydown: (event) => this.#step(event),
			mounted: (node) => {
				this.node = node;
				node.addEventListener("scroll", () => this.#settle(), { passive: true });
				const observer = new ResizeObserver(() => this.#settle());
				for (const each of [node, node.firstChild]) observer.observe(each);
				this.#settle();
			},
		};
		const turns = talk
			.openTurns()
			.filter((turn) => turn.state !== "running")
			.sort((a, b) => a.created - b.created);
		const content = h(
			"div.messages",
			!talk.last && !waiting.length && this.#welcome(),
			talk.messages[0]?.seq > 1 && h("div.loading"),
			this.#messages(),
			talk.current ? [turns.map((turn) => liveTurn(talk, turn)), waiting] : h("div.loading"),
		);
		const label = talk.last > talk.read ? t("New messages") : t("Latest messages");
		// A code box that is already at its full height grows unseen by the resize observer.
		this.#frame ??= requestAnimationFrame(() => {
			this.#frame = null;
			this.#settle();
		});
		return h(
			"div.viewport",
			h("section.log", props, content),
			!talk.following && button([icon("down"), label], () => this.toEnd(), "latest"),
		);
	}
}
