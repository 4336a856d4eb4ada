import { at, get, resource } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { openDialog } from "../lib/overlays.js";
import { asWritten, button, input, loaded } from "../lib/parts.js";
import { direction, fold, moment, said, t } from "../lib/words.js";
import { author } from "./message.js";

const PAGE = 30;
const TYPING_MS = 200;

const wordsOf = ({ line, text, files }) => [line ? said(line) : text, ...files.map((file) => file.name)].join(" ");

/** The text around the first word that was found, with that word marked. */
function excerpt(words, query) {
	const folded = fold(words);
	const term = (fold(query).match(/[^\s"“”«»\u200c]+/g) ?? []).find((each) => folded.includes(each)) ?? "";
	const start = folded.indexOf(term);
	const end = start + term.length;
	const before = (start > 60 ? "…" : "") + words.slice(Math.max(0, start - 60), start);
	const shown = before + words.slice(start, end + 160);
	const marked = (part, place) => {
		const [from, to] = [before.length, before.length + term.length].map((edge) => Math.max(0, edge - place));
		const found = part.slice(from, to);
		return [part.slice(0, from), found && h("mark", found), part.slice(to)];
	};
	return h("span.excerpt", { dir: direction(shown) }, asWritten(shown, marked));
}

/** What opens the search of a room. It remembers its query, so that one can jump to one hit after another. */
export function searchIn(talk, jump) {
	let query = "";
	let hits = null;
	let timer;
	const find = (before) => get(talk.path + at`/search?limit=${PAGE}&q=${query}` + (before ? `&before=${before}` : ""));
	const search = () => {
		hits = resource(async () => (query ? find() : []));
	};
	const oninput = ({ target }) => {
		clearTimeout(timer);
		timer = setTimeout(() => {
			query = target.value.trim();
			search();
		}, TYPING_MS);
	};
	const view = (close) => {
		const hit = (message) => {
			const onclick = () => {
				close();
				jump(message.seq);
			};
			const heading = h(
				"span",
				message.kind !== "system" && h("strong", author(message), " "),
				h("small", moment(message.at)),
			);
			return h("li", { key: message.seq }, h("button.hit", { onclick }, heading, excerpt(wordsOf(message), query)));
		};
		const results = (found) => [
			found.length
				? h("ul", found.map(hit))
				: h("p.detail", { role: "status" }, t("No message holds all of those words.")),
			found.length > 0 &&
				found.length % PAGE === 0 &&
				button(t("Show older"), async () => found.push(...(await find(found.at(-1).seq)))),
		];
		const box = input("q", null, {
			mounted(node) {
				node.value = query;
				node.select();
			},
			type: "search",
			autofocus: true,
			oninput,
			onkeydown: ({ key }) => key === "Escape" && close(), // the browser would only empty the box
			"aria-label": t("Search"),
			placeholder: t("Search this room"),
		});
		return h(
			"div.fields",
			box,
			query ? loaded(hits, results) : h("p.detail", t("Whole words are matched. Put a phrase in quotes.")),
		);
	};
	return () => {
		search();
		openDialog(t("Search"), view, "wide top");
	};
}
