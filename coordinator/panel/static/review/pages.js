// The pages of diffs: one turn's, a whole chain's, and a worktree's.

import { at, get, resource } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { badge, empty, handle, loaded } from "../lib/parts.js";
import { moment, t } from "../lib/words.js";
import { bar } from "../menu.js";
import { app, roomLink, roomTitle } from "../state.js";
import { undoButton, worktreeButtons } from "./acts.js";
import { sendButton } from "./comments.js";
import { DiffFiles } from "./files.js";
import { chainChanges, commitList, distance, fileCount, lineCounts, troubleNote } from "./summary.js";

const mayCommand = (room) => app.me.commands && !room.archived;

/** Who would get comments on this member's work, if anybody. */
const reviewed = (room, member) =>
	mayCommand(room) && room.kind !== "tasks" && room.members.some((each) => each.handle === member) ? member : null;

function page(title, held, actions, body, openDiffs) {
	const view = () => [
		bar(title, null, held.value && mayCommand(held.value.room) && h("div.actions", actions(held.value))),
		h("div.scroll", { tabindex: 0 }, h("div.page.review", loaded(held, body))),
		sendButton([...openDiffs.values()].map((diff) => diff.comments).filter(Boolean)),
	];
	return { title: () => title, view, refresh: held.refresh };
}

function backTo(room, seq) {
	if (room.kind === "tasks") return h("a", { href: "#/tasks" }, t("Tasks"));
	return h("a", { href: roomLink(room.name, seq) }, t("Back to {room}", { room: roomTitle(room.name) }));
}

function section(key, heading, facts, changes, diff) {
	return h(
		"section.diff",
		{ key },
		h("h2.title", heading, changes.undone && badge(t("Undone"), "warn")),
		h(
			"p.detail.parted",
			[...facts, fileCount(changes), lineCounts(changes)].map((fact) => fact && h("span", fact)),
		),
		commitList(changes.commits),
		troubleNote(changes),
		diff?.view(),
		diff?.files.value?.length < changes.files &&
			h("p.detail", t("Only the first {count} files are listed.", { count: diff.files.value.length })),
	);
}

function turnsPage(id, wholeChain) {
	const diffs = new Map();
	const held = resource(async () => {
		const [turn, chain] = await Promise.all([get(at`turns/${id}`), get(at`turns/${id}/chain`)]);
		const room = await get(at`rooms/${turn.room}`);
		const changed = chain.filter((each) => each.changes);
		const turns = changed.filter((each) => wholeChain || each.id === id);
		for (const each of turns) {
			if (each.changes.files && !diffs.has(each.id))
				diffs.set(each.id, new DiffFiles(room.name, each.id, reviewed(room, each.member)));
		}
		return { turn, room, turns, others: !wholeChain && changed.length > 1 && changed };
	});
	const actions = ({ turn, turns }) =>
		[false, true].map(
			(redo) =>
				turns.some(({ changes }) => changes.files && changes.undone === redo) &&
				undoButton(turn, { redo, chain: wholeChain }, held.refresh),
		);
	const turnSection = ({ id, member, project, ended, changes }) =>
		section(id, handle(member), [h("bdi", project), ended && moment(ended)], changes, diffs.get(id));
	const body = ({ turn, room, turns, others }) => [
		h("div.heading", backTo(room, turn.reply), others && chainChanges(others)),
		turns.length ? turns.map(turnSection) : empty("diff", t("No changes"), t("No changes to files are recorded.")),
	];
	return page(wholeChain ? t("The chain's changes") : t("Changes"), held, actions, body, diffs);
}

export const diffPage = (id) => turnsPage(id, false);
export const chainChangesPage = (id) => turnsPage(id, true);

export function worktreePage(roomName, name) {
	const diffs = new Map();
	// This has the runner compare the worktree anew. The page shows the last report until the answer comes.
	const compared = get(at`rooms/${roomName}/worktrees`).catch(() => null);
	let drawn = null;
	const held = resource(async () => {
		const room = await get(at`rooms/${roomName}`);
		const worktree = room.worktrees.find((each) => each.name === name);
		const hasMember = room.members.some((each) => each.handle === name && each.worktree);
		if (drawn !== worktree?.version) {
			drawn = worktree?.version;
			diffs.clear();
			if (worktree?.changes.files)
				diffs.set(name, new DiffFiles(room.name, `worktree.${name}`, hasMember ? reviewed(room, name) : null));
		}
		return { room, worktree, hasMember };
	});
	compared.then(held.refresh);
	const actions = ({ worktree, hasMember }) => worktree && worktreeButtons(worktree, hasMember, held.refresh);
	const body = ({ room, worktree }) => {
		if (!worktree) return [backTo(room), empty("diff", t("No changes"), t("This worktree is gone."))];
		const { branch, base, project, changes } = worktree;
		const facts = [h("bdi", project), t("Compared with {base}", { base }), distance(worktree)];
		return [backTo(room), section(name, h("bdi", { dir: "ltr" }, branch), facts, changes, diffs.get(name))];
	};
	return page(t("Worktree"), held, actions, body, diffs);
}
