// What a turn did: narration and tool calls in order, as the engine's own terminal shows them.

import { at, get } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { badge, button, dot, prose, text } from "../lib/parts.js";
import { duration, t } from "../lib/words.js";

const LATEST = 30; // entries of a running turn that stay on the screen while the reader follows it

/** The part of one turn's activity that this tab has loaded. */
export class Activity {
	entries = new Map(); // by number
	details = new Map(); // by number, the input and output of the calls that are open
	counts = { entries: 0, tools: 0, failed: 0 };
	open = false; // after the turn has ended
	version = 0; // rises with each change, so that an unchanged message is not drawn again
	#isBeingRead = false;

	constructor(turn) {
		this.turn = turn;
	}

	/** Word of an entry may come twice, or late. One that has ended never runs again. */
	hear({ entries, counts }) {
		for (const entry of entries) {
			const known = this.entries.get(entry.number);
			if (known && known.state !== "running") continue;
			this.entries.set(entry.number, { ...entry, since: Date.now() / 1000 - entry.seconds });
			if (known && this.details.has(entry.number)) this.#loadDetail(entry.number).catch(() => {});
		}
		if (counts.entries >= this.counts.entries) this.counts = counts;
		this.version++;
	}

	async load(before) {
		this.hear(await get(at`panel/turns/${this.turn}/activity` + (before ? `?before=${before}` : "")));
		redraw();
	}

	showEarlier(before) {
		this.#isBeingRead = true;
		return this.load(before);
	}

	/** Forget the older entries, but never a running call, a recent failure or a subagent's heading. */
	keepLatest() {
		if (this.#isBeingRead || this.details.size) return;
		const all = [...this.entries.values()].sort((a, b) => b.number - a.number);
		const failed = all.filter((entry) => entry.state === "failed").slice(0, LATEST);
		const kept = new Set([...all.slice(0, LATEST), ...failed, ...all.filter(({ state }) => state === "running")]);
		for (const entry of kept) if (this.entries.has(entry.parent)) kept.add(this.entries.get(entry.parent));
		for (const entry of all) if (!kept.has(entry)) this.entries.delete(entry.number);
	}

	/** The turn folds to its reply, unless that would take away what is being read. */
	end(isFollowed) {
		this.open = this.entries.size > 0 && (!isFollowed || this.#isBeingRead || this.details.size > 0);
		if (this.open) this.load().catch(() => {});
		this.version++;
	}

	async toggle() {
		if (!this.open) await this.load();
		this.open = !this.open;
		this.version++;
	}

	async toggleDetail(number) {
		if (!this.details.delete(number)) await this.#loadDetail(number);
		this.version++;
	}

	async #loadDetail(number) {
		const [detail] = await get(at`turns/${this.turn}/activity?after=${number - 1}&limit=1`);
		if (detail) this.details.set(number, detail);
		this.version++;
		redraw();
	}
}

/** The clock of a running call ticks by itself, so that the page need not be drawn again each second. */
function elapsed({ since }) {
	const tick = (node) => {
		node.textContent = duration(Math.floor(Date.now() / 1000 - since));
		setTimeout(() => node.isConnected && tick(node), 1000);
	};
	return h("small.elapsed", { mounted: tick });
}

function detailView({ input, output, state }) {
	const written = (value) => (typeof value === "string" ? value : JSON.stringify(value));
	const lines = Object.entries(input).map(([name, value]) => `${name}: ${written(value)}`);
	const toEnd = (node) => node.scrollTo(0, node.scrollHeight);
	return h(
		"div.call-detail",
		lines.length > 0 && h("pre", { dir: "ltr", tabindex: 0, "aria-label": t("Input") }, lines.join("\n")),
		output
			? h("pre.output", { dir: "ltr", tabindex: 0, "aria-label": t("Output"), mounted: toEnd }, output)
			: h("p.note", state === "running" ? t("No output yet") : t("No output")),
	);
}

function callView(activity, entry, children, unfold) {
	const { number, state } = entry;
	const detail = activity.details.get(number);
	const onclick = () => unfold(() => activity.toggleDetail(number));
	return [
		h(
			"button.call",
			{ type: "button", class: state, "aria-expanded": Boolean(detail), onclick },
			state === "running" ? dot("busy") : icon(state === "ok" ? "check" : "alert"),
			h("code", { dir: "ltr" }, h("b", entry.tool), ` ${entry.text.slice(0, 300)}`),
			state === "failed" && badge(t("Failed"), "bad"),
			state === "running" ? elapsed(entry) : entry.seconds >= 1 && h("small", duration(entry.seconds)),
		),
		detail && detailView(detail),
		children,
	];
}

function entriesView(talk, activity) {
	const { entries } = activity;
	const byParent = new Map();
	let previous = 0;
	for (const entry of [...entries.values()].sort((a, b) => a.number - b.number)) {
		const parent = entries.has(entry.parent) && entry.parent < entry.number ? entry.parent : null;
		if (!byParent.has(parent)) byParent.set(parent, []);
		byParent.get(parent).push({ entry, hidden: entry.number - previous - 1 });
		previous = entry.number;
	}
	const unfold = (change) => inPlace(talk, change);
	const list = (parent) => byParent.has(parent) && h("ol.activity-entries", byParent.get(parent).map(item));
	function item({ entry, hidden }) {
		const { number } = entry;
		const showHidden = () => unfold(() => activity.showEarlier(number));
		let content;
		if (entry.kind === "tool") content = callView(activity, entry, list(number), unfold);
		else content = entry.note ? text("p.written.engine-note", entry.text) : prose(entry.html);
		return [
			hidden > 0 && h("li.hidden", button(t("Show earlier ({count})", { count: hidden }), showHidden, "quiet")),
			h("li", { key: number, "data-entry": number }, content),
		];
	}
	return list(null);
}

/** What is opened grows downwards. If the page kept to its end, that would pull it from under the pointer. */
async function inPlace(talk, change) {
	await change();
	talk.following = false;
}

function summary({ tools, failed }) {
	const calls = tools === 1 ? t("1 tool") : t("{count} tools", { count: tools });
	if (!tools) return t("Earlier text");
	return failed ? t("{calls}, {count} failed", { calls, count: failed }) : calls;
}

/** The same elements serve a turn while it runs and after it has ended. */
export function activityView(talk, turn) {
	const activity = talk.activityOf(turn.id);
	const isLive = turn.state === "running";
	const counts = isLive && activity.counts.entries >= turn.activity.entries ? activity.counts : turn.activity;
	if (!counts.entries) return null;
	const onclick = () => inPlace(talk, () => activity.toggle());
	return h(
		"div.activity",
		h(
			"button.fold",
			{
				type: "button",
				class: counts.failed > 0 && "bad",
				disabled: isLive,
				"aria-expanded": isLive || activity.open,
				onclick,
			},
			icon("down"),
			summary(counts),
		),
		(isLive || activity.open) && entriesView(talk, activity),
	);
}

/** A reply from before tool calls were recorded in full has only a line for each. */
export function outlineView(lines) {
	if (!lines.length) return null;
	return h(
		"details.outline",
		h("summary", summary({ tools: lines.length })),
		h(
			"ol",
			{ dir: "ltr", tabindex: 0 },
			lines.map((line) => h("li", line)),
		),
	);
}
