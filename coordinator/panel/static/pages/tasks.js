// The background queue, the inbox, and one task.

import { at, get, post, resource } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { formDialog } from "../lib/overlays.js";
import {
	area,
	badge,
	button,
	empty,
	field,
	input,
	loaded,
	prose,
	row,
	select,
	text,
	withQuotedText,
} from "../lib/parts.js";
import { moment, said, t } from "../lib/words.js";
import { plainPage } from "../menu.js";
import { changesOf, worktreeList } from "../review/summary.js";
import { spent, stateOf } from "../room/turns.js";
import { app, refresh, roomLink, roomTitle } from "../state.js";

const PAGE = 50;

function actions(task) {
	const act = (label, verb, look) =>
		button(label, () => post(at`tasks/${task.id}/${verb}`).then(refresh), look, { key: verb });
	if (task.state === "inbox") return [act(t("Assign to the terminal"), "assign"), act(t("Discard"), "cancel", "quiet")];
	if (["queued", "held", "running"].includes(task.state)) return act(t("Cancel"), "cancel");
	return task.state !== "done" && act(t("Retry"), "retry");
}

const facts = (task) =>
	h(
		"span.parted",
		[task.project, t("for {person}", task), moment(task.created), spent(task.usage)].map(
			(each) => each && h("span", h("bdi", each)),
		),
	);

const taskRow = (task) =>
	row(
		task.id,
		null,
		[h("a", { href: at`#/task/${task.id}` }, text("bdi", task.title)), badge(...stateOf(task.state))],
		facts(task),
		actions(task),
	);

function newTask(assign) {
	const projects = app.projects.filter((project) => project.runner || !assign).map(({ name }) => [name]);
	const fields = () => [
		field(t("Title"), input("title", "", { required: true, maxlength: 200, autofocus: true })),
		field(t("Description"), area("description", "", { rows: 6 })),
		field(t("Project"), select("project", projects[0][0], projects)),
	];
	const add = ({ project, ...task }) => post(at`projects/${project}/tasks`, { ...task, assign }).then(refresh);
	const open = () => formDialog(t("New task"), assign ? t("Assign to the terminal") : t("Record only"), fields, add);
	return projects.length > 0 && button([icon("plus"), t("New task")], open, "primary");
}

export function inboxPage() {
	const tasks = resource(() => get("inbox"));
	const body = (all) =>
		all.length
			? h("ul.rows", all.map(taskRow))
			: empty("inbox", t("Your inbox is empty"), t("Tasks that you only record wait here, until you assign them."));
	return plainPage(t("Inbox"), null, () => loaded(tasks, body), {
		actions: () => newTask(false),
		refresh: tasks.refresh,
	});
}

export function tasksPage() {
	let limit = PAGE;
	const tasks = resource(() =>
		Promise.all(app.projects.map(({ name }) => get(at`projects/${name}/tasks?limit=${limit}`))),
	);
	const more = () => {
		limit = Math.min(1000, limit * 4);
		return tasks.refresh();
	};
	const body = (pages) => {
		const all = pages.flat().filter((task) => task.state !== "inbox");
		if (!all.length)
			return empty(
				"tasks",
				t("No tasks yet"),
				t("A task runs unattended on its project's runner, and keeps its result."),
			);
		return [
			h("ul.rows", all.sort((a, b) => b.created - a.created).map(taskRow)),
			limit < 1000 && pages.some((page) => page.length === limit) && h("div.centred", button(t("Show older"), more)),
		];
	};
	return plainPage(t("Tasks"), null, () => loaded(tasks, body), {
		actions: () => newTask(true),
		refresh: tasks.refresh,
	});
}

export function taskPage(id) {
	const shown = resource(() => get(at`panel/tasks/${id}`));
	const part = (title, html) => html && [h("div.heading", h("h2", title)), h("div.sheet", prose(html))];
	const body = ({ task, line, description, result, changes, worktrees }) => [
		h(
			"ul.rows",
			row(
				task.id,
				null,
				[text("bdi", task.title), badge(...stateOf(task.state))],
				[facts(task), line && task.state !== "done" && h("p", withQuotedText(said(line)))],
				actions(task),
			),
		),
		task.room && h("a", { href: roomLink(task.room) }, t("Proposed in {room}", { room: roomTitle(task.room) })),
		part(t("Description"), description),
		part(t("Result"), result),
		changesOf({ id: task.turn, changes }),
		worktreeList(worktrees),
	];
	return plainPage(t("Task"), null, () => loaded(shown, body), { refresh: shown.refresh });
}
