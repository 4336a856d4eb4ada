// A chain as a tree of who called whom, and one turn's story.

import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { openDialog } from "../lib/overlays.js";
import { dot, handle } from "../lib/parts.js";
import { clock, number, parted, personName, said, t } from "../lib/words.js";
import { chainChanges } from "../review/summary.js";
import { merged, modeName, spent, stateOf, whyMode } from "./turns.js";

const MAX_INDENT = 4; // levels; deeper calls stand one under another, or a long chain would not fit the side panel

const leadCall = (turn) => turn.calls.findLast((call) => call.chain === turn.chain);

const calledBy = (turn) => t("called by @{member}", { member: leadCall(turn).caller });

function allowance(room, turns) {
	const lap = Math.max(...turns.map((turn) => turn.lap));
	const begun = turns.filter((turn) => turn.lap === lap && turn.started);
	const depth = Math.max(0, ...begun.map((turn) => turn.depth - turn.floor));
	const gauge = (label, used, cap) => {
		const left = Math.max(0, cap - used);
		const words = t("{left} of {cap}", { left, cap });
		return h("div.gauge", h("span", label), h("strong", words), h("span.meter", { "--share": left / cap }));
	};
	return h(
		"div.gauges",
		gauge(t("Turns left"), begun.filter((turn) => turn.counted).length, room.turn_cap),
		gauge(t("Depth left"), depth, room.depth_cap),
	);
}

function tree(talk, chain, chosen, choose) {
	const turns = [...talk.turns.values()].filter((turn) => turn.chain === chain && !merged(turn));
	if (!turns.length) return h("p.detail", t("Its calls were answered together with a later message."));
	turns.sort((a, b) => a.created - b.created);
	const ids = new Set(turns.map((turn) => turn.id));
	const children = new Map();
	for (const turn of turns) {
		const parent = ids.has(leadCall(turn)?.parent) ? leadCall(turn).parent : null;
		children.set(parent, [...(children.get(parent) ?? []), turn]);
	}
	const node = (turn, depth) => {
		const [state, tone] = stateOf(turn.state);
		const props = { onclick: () => choose(turn), "aria-current": turn.id === chosen };
		return h(
			"li",
			{ key: turn.id },
			h(
				"button",
				props,
				dot(tone),
				handle(turn.member),
				h("small", depth < MAX_INDENT ? state : parted(state, calledBy(turn))),
			),
			branch(turn.id, depth + 1),
		);
	};
	const branch = (id, depth) =>
		children.has(id) &&
		h(
			"ul",
			{ class: depth >= MAX_INDENT && "flat" },
			children.get(id).map((turn) => node(turn, depth)),
		);
	const first = leadCall(turns[0]);
	return [
		h(
			"div.tree",
			h("strong", h("bdi", first?.person ? personName(first.caller) : t("Background work"))),
			branch(null, 0),
		),
		allowance(talk.room, turns),
		chainChanges(turns),
	];
}

function story(turn) {
	const { usage } = turn;
	const tokens = [
		[t("Input"), usage.input],
		[t("Output"), usage.output],
		[t("Cache"), usage.cache_read + usage.cache_write],
	];
	const step = ({ at, state, line, rule }) =>
		h(
			"li",
			h("span.time", clock(at)),
			// Why it has its mode is said once, above.
			h(
				"span.grow",
				h("strong", stateOf(state)[0]),
				" ",
				!(turn.started && said(line) === whyMode(turn)) && said(line),
			),
			h("code", rule),
		);
	return h(
		"section.story",
		h("h3", handle(turn.member)),
		turn.started && h("p", `${modeName(turn)}: ${whyMode(turn)}`),
		h("ol", turn.story.map(step)),
		usage.tokens > 0 && h("p.detail", parted(spent(usage), ...tokens.map(([name, n]) => `${name} ${number(n)}`))),
	);
}

export function openChain(talk, chain, turn) {
	let chosen = turn?.id;
	const choose = ({ id }) => {
		chosen = id;
	};
	openDialog(t("Chain"), () =>
		h("div.fields", tree(talk, chain, chosen, choose), talk.turns.has(chosen) && story(talk.turns.get(chosen))),
	);
}

/** The facts in a reply's heading. Its badge opens the chain. */
export function turnFacts(talk, turn) {
	const authorised = turn.mode === "authorised";
	const props = {
		class: authorised ? "good" : "calm",
		title: whyMode(turn),
		onclick: () => openChain(talk, turn.chain, turn),
	};
	return [
		h("button.badge", props, icon(authorised ? "bolt" : "eye"), modeName(turn)),
		h("span.fact", authorised && turn.on_behalf_of ? t("for {person}", { person: turn.on_behalf_of }) : whyMode(turn)),
		turn.usage.tokens + turn.usage.cost > 0 && h("span.fact", spent(turn.usage)),
	];
}

export function latestChain(talk) {
	const turns = talk.openTurns().length ? talk.openTurns() : [...talk.turns.values()];
	if (!turns.length || talk.room.kind !== "room") return null;
	const { chain } = turns.reduce((a, b) => (a.created > b.created ? a : b));
	return h(
		"section",
		h("div.heading", h("h2", t("Chain"))),
		tree(talk, chain, null, (turn) => openChain(talk, chain, turn)),
	);
}
