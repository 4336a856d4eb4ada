// A window on a room's messages, with its turns and cards, kept up to date by the stream.

import { at, get } from "../lib/api.js";
import { redraw } from "../lib/dom.js";
import { announce, forgetAnnouncements } from "../lib/overlays.js";
import { said } from "../lib/words.js";
import { follow } from "../link.js";
import { app } from "../state.js";
import { Activity } from "./activity.js";
import { forgetQuoteOf } from "./draft.js";
import { arrived } from "./outbox.js";

const WINDOW = 240; // messages kept in the page

export const isOpen = (turn) => ["queued", "held", "running"].includes(turn.state);

export class Conversation {
	room = null;
	error = null;
	gone = false;
	messages = [];
	turns = new Map();
	cards = new Map();
	drafts = new Map(); // by turn
	activities = new Map(); // by turn
	statuses = new Map(); // by member
	#opening = 0;

	constructor(name) {
		this.name = name;
		this.path = at`rooms/${name}`;
	}

	/** Whether the window reaches the room's last message. */
	get current() {
		return (this.messages.at(-1)?.seq ?? 0) >= this.last;
	}

	/** The room, or until that has loaded, what the menu knows of it: enough to write while the coordinator is down. */
	get outline() {
		const unusedChat = app.projects.some(({ name }) => `chat.${name}` === this.name) ? { kind: "chat" } : null;
		return this.room ?? app.rooms.find((room) => room.name === this.name) ?? unusedChat;
	}

	get mayCommand() {
		const { outline } = this;
		return app.me.commands && Boolean(outline) && !outline.archived && outline.kind !== "tasks";
	}

	get mayManage() {
		return app.me.owner && !this.room.archived;
	}

	/** `where` is a query: by default the page holds the first unread message, or else the last one. */
	async open(where = "") {
		const mine = ++this.#opening;
		const page = await get(`panel/${this.path}/timeline${where}`).catch((error) => ({
			error,
		}));
		if (mine !== this.#opening) return;
		this.error = page.error;
		if (page.error?.status === 404) this.forget();
		else if (!page.error) {
			const { room, messages, read } = page;
			Object.assign(this, { room, messages, last: room.seq, cursor: room.cursor, gone: false });
			this.firstUnread ??= page.first_unread ?? 0;
			this.read = read;
			this.turns.clear();
			this.cards.clear();
			this.#learn(page);
			follow(this);
		}
		redraw();
	}

	/** The next page in one direction. `keepingPlace` is given the change to make. */
	async extend(back, keepingPlace) {
		const [mine, edge] = [this.#opening, this.messages.at(back ? 0 : -1)];
		const page = await get(`panel/${this.path}/timeline?${back ? "before" : "after"}=${edge.seq}`);
		if (mine !== this.#opening || edge !== this.messages.at(back ? 0 : -1)) return;
		keepingPlace(() => {
			this.messages = back ? [...page.messages, ...this.messages] : [...this.messages, ...page.messages];
			this.#learn(page);
			this.#trim(back);
		});
	}

	// What is known already has come by the stream, which is never behind for long.
	#learn({ turns, cards }) {
		for (const turn of turns) if (!this.turns.has(turn.id)) this.turns.set(turn.id, turn);
		for (const card of cards) if (!this.cards.has(card.id)) this.cards.set(card.id, card);
	}

	#trim(back) {
		if (this.messages.length <= WINDOW) return;
		this.messages = back ? this.messages.slice(0, WINDOW) : this.messages.slice(-WINDOW);
		const used = new Set(this.messages.flatMap(({ chain, turn, card }) => [chain, turn, card]));
		for (const [id, turn] of this.turns)
			if (!isOpen(turn) && !used.has(turn.chain) && !used.has(id)) this.turns.delete(id);
		for (const id of this.activities.keys()) if (!this.turns.has(id)) this.activities.delete(id);
		for (const id of this.cards.keys()) if (!used.has(id)) this.cards.delete(id);
	}

	leave() {
		this.#opening++;
	}

	/** Access is lost: nothing of the room stays on the screen. */
	forget() {
		Object.assign(this, { gone: true, messages: [] });
		follow(null);
	}

	connected() {
		this.statuses.clear();
		// The stream does not repeat the activity that was missed. A failure here is mended by the next connection.
		for (const turn of this.turns.values())
			if (turn.state === "running" || this.activities.get(turn.id)?.open) this.#catchUp(turn.id);
	}

	#catchUp(turn) {
		this.activityOf(turn)
			.load()
			.catch(() => {});
	}

	activityOf(turn) {
		if (!this.activities.has(turn)) this.activities.set(turn, new Activity(turn));
		return this.activities.get(turn);
	}

	worked(worked) {
		const activity = this.activityOf(worked.turn);
		// Text that a tool call follows comes again as narration, a moment before its draft is emptied.
		const narration = worked.entries.find((entry) => entry.html && entry.number > activity.counts.entries);
		const draft = this.drafts.get(worked.turn);
		if (narration && draft) draft.setAsideAs = narration.number;
		activity.hear(worked);
		if (this.following && !activity.open) activity.keepLatest();
	}

	update({ room, steps, messages, turns, cards, rewritten = [] }, cursor) {
		this.cursor = cursor;
		for (const message of rewritten) this.#rewrite(message);
		this.room = { ...(room ?? this.room), steps };
		if (!room) this.#noteContexts(turns);
		for (const message of messages) {
			// One who is reading far back keeps their place, and the window falls behind.
			const fits = this.following || this.messages.length < WINDOW;
			if (fits && message.seq === (this.messages.at(-1)?.seq ?? 0) + 1) this.messages.push(message);
			this.last = Math.max(this.last, message.seq);
			if (isMine(message)) arrived(this.name, message.text);
			else announce(message.line ? said(message.line) : `${message.author}: ${message.text.slice(0, 300)}`);
		}
		for (const turn of turns) {
			const hasJustEnded = turn.ended && this.turns.get(turn.id)?.state === "running";
			if (hasJustEnded) this.activities.get(turn.id)?.end(this.following);
			else if (turn.ended && !turn.activity.entries) this.activities.delete(turn.id);
			this.turns.set(turn.id, turn);
			if (turn.state !== "running") this.drafts.delete(turn.id);
		}
		for (const card of cards) this.cards.set(card.id, card);
		this.#trim(false);
	}

	/** The room is sent again only when its settings change, so a turn that has just ended brings this news. */
	#noteContexts(turns) {
		for (const { id, member: name, context } of turns) {
			const member = context && this.room.members.find((each) => each.handle === name);
			if (member && !this.turns.get(id)?.ended) member.context = context;
		}
	}

	/** A message has lost its text or a file, and the replies that quote it must lose them too. */
	#rewrite(changed) {
		const { line, text } = changed;
		this.messages = this.messages.map((message) => {
			if (message.seq === changed.seq) return changed;
			return line && message.reply_to === changed.seq
				? { ...message, quote: { ...message.quote, line, text } }
				: message;
		});
		if (line) forgetQuoteOf(this.name, changed.seq);
		forgetAnnouncements();
	}

	draft({ turn, anew, settled, open, plain, in_code: inCode, notice }) {
		let draft = this.drafts.get(turn);
		if (anew) {
			draft = { blocks: [], open: "", plain: "" };
			this.drafts.set(turn, draft);
		}
		if (!draft) return;
		draft.setAsideAs = null;
		if (settled) draft.blocks.push(settled);
		if (open === null) draft.plain += plain;
		else Object.assign(draft, { open, plain: "", inCode });
		draft.notice = notice ?? draft.notice;
	}

	status(status) {
		this.statuses.set(status.member, status);
	}

	openTurns() {
		return [...this.turns.values()].filter(isOpen);
	}
}

const isMine = (message) => message.kind === "human" && message.author === app.me.name;
