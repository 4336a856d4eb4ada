// What stands in a room about diffs: the line under a reply, and the list of worktrees.

import { at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { badge } from "../lib/parts.js";
import { number, said, t } from "../lib/words.js";

const COMMITS_UNDER_A_REPLY = 3;

export const lineCounts = ({ added, removed }) =>
	added + removed > 0 &&
	h(
		"span.line-counts",
		h("bdi.good", { dir: "ltr" }, `+${number(added)}`),
		h("bdi.bad", { dir: "ltr" }, `−${number(removed)}`),
	);

export const fileCount = ({ files }) => t("Files changed: {count}", { count: files });

export const commitList = (commits) =>
	commits.length > 0 &&
	h(
		"ul.commits",
		{ "aria-label": t("Commits") },
		commits.map(({ id, subject }) => h("li", h("code", id.slice(0, 7)), " ", h("bdi", subject))),
	);

export const troubleNote = ({ files, trouble }) =>
	trouble && h("p.note.warn", files ? said(trouble) : t("There is no diff: {why}.", { why: said(trouble) }));

/** The summary under a reply, which opens the turn's diff. */
export function changesOf({ id, changes }) {
	if (!changes) return null;
	const { files, commits, undone } = changes;
	return h(
		"div.changes",
		files + commits.length > 0 &&
			h(
				"a.file",
				{ href: at`#/diff/${id}` },
				icon("diff"),
				h("span", fileCount(changes)),
				lineCounts(changes),
				commits.length > 0 && h("small", t("Commits: {count}", { count: commits.length })),
				undone && badge(t("Undone"), "warn"),
			),
		commitList(commits.slice(-COMMITS_UNDER_A_REPLY)),
		troubleNote(changes),
	);
}

/** The way to the page of everything that these turns of one chain changed. */
export function chainChanges(turns) {
	const turn = turns.find((each) => each.changes?.files);
	return turn && h("a.button.chain-changes", { href: at`#/changes/${turn.id}` }, icon("diff"), t("All of its changes"));
}

export const distance = ({ ahead, behind }) => t("{ahead} ahead, {behind} behind", { ahead, behind });

export function worktreeList(worktrees) {
	const entry = (worktree) =>
		h(
			"li",
			{ key: `${worktree.room}/${worktree.name}` },
			h("a", { href: at`#/worktree/${worktree.room}/${worktree.name}` }, h("bdi", { dir: "ltr" }, worktree.branch)),
			h("div.detail.parted", h("span", distance(worktree)), h("span", fileCount(worktree.changes))),
		);
	return (
		worktrees.length > 0 &&
		h("section.worktrees", h("div.heading", h("h2", t("Worktrees"))), h("ul", worktrees.map(entry)))
	);
}
