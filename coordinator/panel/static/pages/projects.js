// Projects with their secrets, and the runners behind them.

import { at, call, get, post, resource } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { confirm, formDialog, openDialog } from "../lib/overlays.js";
import { area, avatar, badge, button, empty, field, form, input, loaded, row, select, submit } from "../lib/parts.js";
import { apart, clock, list, moment, percent, said, t } from "../lib/words.js";
import { plainPage } from "../menu.js";
import { deleteForGood } from "../room/deleting.js";
import { app, projectNamed, refresh, roomLink } from "../state.js";
import { addProject, addRunner } from "./adding.js";
import { firstProject } from "./home.js";

const QUOTA_BRAKE = 0.85;

const connection = (online) => (online ? badge(t("Online"), "good") : badge(t("Offline"), "bad"));

/** By the keys of `ABILITIES` in the runner. */
const abilityNames = () => ({
	consult: t("Takes consultative turns"),
	resume: t("Keeps its memory from one process to the next"),
	model: t("Changes its model on an open session"),
	effort: t("Changes its effort on an open session"),
	tokens: t("Reports all of a turn's tokens"),
	cost: t("Reports a turn's cost"),
	"live-usage": t("Counts tokens and cost while a turn runs"),
	quota: t("Reports the five-hour and weekly quotas"),
	"exit-codes": t("Shows every command that exits with an error as failed"),
	subagents: t("Shows the tool calls of its subagents"),
	retries: t("Shows retries while they last"),
	background: t("Reports background work, and wakes when it ends"),
	steer: t("Takes a message in the middle of a turn"),
	questions: t("Asks questions and presents plans on cards"),
	permissions: t("Asks on a card before a call that your rules guard"),
	commands: t("Runs commands and skills"),
	context: t("Reports how full its context is"),
});

function abilityList(abilities) {
	const all = Object.entries(abilityNames());
	const has = ([key]) => abilities.includes(key);
	const line = (each) =>
		h(
			"li",
			h("span", { class: has(each) ? "good" : "bad" }, icon(has(each) ? "check" : "close")),
			h("span.unseen", has(each) ? t("Yes:") : t("No:")),
			each[1],
		);
	const summary = t("What its engine can do: {count} of {all}", { count: all.filter(has).length, all: all.length });
	return h("details.abilities", h("summary", summary), h("ul", all.map(line)));
}

/** The box has several lines for the sake of pasted keys, but a line end typed by habit would spoil the secret. */
function saveOnEnter(event) {
	if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
	event.preventDefault();
	event.target.form.requestSubmit();
}

function withheldNote({ name: project, runner, path, withheld_secrets: withheld }) {
	if (!withheld.length) return null;
	const names = list(withheld.map(({ name }) => apart(name)));
	const handOver = () =>
		confirm(
			t("Give these secrets to {path}?", { path }),
			t("Do this only if that folder is the same project. Its authorised work will get {names}.", { names }),
			t("Hand over"),
			() => post(at`projects/${project}/secrets/handover`, { runner, path }).then(refresh),
		);
	const note = t("Withheld, because they were set for the folder {path}: {names}", { path: withheld[0].path, names });
	return h("p.note.warn", h("span", note), runner && button(t("Hand over"), handOver));
}

function deleteProject(project) {
	confirm(
		t("Delete {project}?", { project }),
		t(
			"Its secrets, direct chat and tasks are erased, and its members leave their rooms. Its folder and its replies in rooms stay. This cannot be undone.",
		),
		t("Delete"),
		() => deleteForGood(at`projects/${project}`).then(refresh),
	);
}

function secrets(project) {
	const path = at`projects/${project}/secrets`;
	const names = resource(() => get(path));
	const secret = (name) => {
		const remove = () => call("DELETE", path + at`/${name}`).then(names.refresh);
		const ask = () => confirm(t("Remove {name}?", { name }), t("Its value cannot be recovered."), t("Remove"), remove);
		return row(name, null, h("code", name), null, button(t("Remove"), ask, "quiet"));
	};
	const set = async ({ name, value }, _, node) => {
		await call("PUT", path + at`/${name.trim()}`, { value });
		node.reset();
		await names.refresh();
	};
	const fields = () =>
		h(
			"div.fields",
			h("p.detail", t("Authorised work gets these as environment variables. A value is never shown again.")),
			loaded(names, (all) => all.length > 0 && h("ul.rows", all.map(secret))),
			field(t("Name"), input("name", "", { required: true, dir: "ltr", placeholder: "API_KEY", autofocus: true })),
			field(
				t("Value"),
				area("value", "", {
					required: true,
					dir: "ltr",
					rows: 2,
					spellcheck: "false",
					autocomplete: "off",
					onkeydown: saveOnEnter,
				}),
				t("Enter saves. Shift+Enter starts a new line."),
			),
		);
	openDialog(t("Secrets of {project}", { project }), () => form(set, fields(), submit(t("Save"))));
}

function move(project, runners) {
	const fields = () =>
		field(
			t("Runner"),
			select(
				"runner",
				runners[0],
				runners.map((name) => [name]),
			),
			t("Its sessions close at once, and their memory is erased. Its secrets go with it."),
		);
	formDialog(t("Move {project}", { project }), t("Move"), fields, (given) =>
		call("PATCH", at`projects/${project}`, given).then(refresh),
	);
}

export function projectsPage() {
	const { owner, commands } = app.me;
	const runners = resource(async () => (owner ? get("runners") : []));
	const project = ({ name, runner, online, path, engine, abilities, trouble }) => {
		const others = (runners.value ?? []).filter(
			(each) => each.name !== runner && !each.revoked && each.offers.includes(name),
		);
		return row(
			name,
			avatar(name),
			[h("bdi", name), runner ? connection(online) : badge(t("No runner")), trouble && badge(t("Cannot work"), "bad")],
			[
				h(
					"span.parted",
					[runner, engine, path].map((each) => each && h("span", h("bdi", each))),
				),
				trouble && h("p.bad", said(trouble.line)),
				withheldNote(projectNamed(name)),
				engine && abilityList(abilities),
			],
			commands && runner && h("a.button", { href: roomLink(`chat.${name}`) }, t("Chat")),
			owner && button(t("Secrets"), () => secrets(name)),
			others.length > 0 &&
				button(t("Move"), () =>
					move(
						name,
						others.map((each) => each.name),
					),
				),
			owner && button(t("Delete"), () => deleteProject(name), "quiet"),
		);
	};
	const body = () => {
		if (app.projects.length) return h("ul.rows", app.projects.map(project));
		return owner ? firstProject() : empty("folder", t("No projects"), t("The owner has granted you none yet."));
	};
	const add = () => {
		const usable = (runners.value ?? []).filter((each) => !each.revoked).map((each) => each.name);
		return usable.length ? addProject(usable) : addRunner();
	};
	return plainPage(t("Projects"), owner && t("A project is a folder in which a coding agent works."), body, {
		actions: () => owner && runners.value && button([icon("plus"), t("Add a project")], add, "primary"),
		refresh: runners.refresh,
	});
}

function quota(name) {
	const { quota: used = null, quota_resets_at: resets, abilities } = projectNamed(name) ?? {};
	const { weekly_quota: weekly = null, weekly_quota_resets_at: weekEnds } = projectNamed(name) ?? {};
	const unread = abilities?.includes("quota") ? t("No quota reading yet") : t("Its engine reports no quota");
	const words =
		used === null
			? unread
			: t("{share} of the five-hour quota, until {time}", { share: percent(used), time: clock(resets) });
	return h(
		"div.gauge",
		h("strong", h("bdi", name)),
		h("span", words),
		h("span.meter", { "--share": used ?? 0, class: used > QUOTA_BRAKE && "warn" }),
		weekly !== null && [
			h("span", t("{share} of the weekly quota, until {time}", { share: percent(weekly), time: moment(weekEnds) })),
			h("span.meter", { "--share": weekly, class: weekly > QUOTA_BRAKE && "warn" }),
		],
	);
}

export function runnersPage() {
	const runners = resource(() => get("runners"));
	const revoke = (name) =>
		confirm(
			t("Revoke {name}?", { name }),
			t("Its link is cut and its turns fail at once. It must be invited again."),
			t("Revoke"),
			() => call("DELETE", at`runners/${name}`),
		);
	const erase = (name) =>
		confirm(
			t("Delete the runner {name}?", { name }),
			t(
				"It erases the files and sessions that it holds, and stops. Its projects stay, with no runner. This cannot be undone.",
			),
			t("Delete"),
			() => deleteForGood(at`runners/${name}/deletion`, "POST").then(runners.refresh),
		);
	const runner = ({ name, online, revoked, silent_since: since, rooms, chats, projects }) =>
		row(
			name,
			h("span.avatar", { "--hue": 200 }, icon("server")),
			[h("bdi", name), revoked ? badge(t("Revoked")) : connection(online)],
			[
				!online && since > 0 && h("p", t("Silent since {time}", { time: moment(since) })),
				!rooms && h("p.warn", t("It has no room_command, so its projects cannot join a room.")),
				!chats && h("p.warn", t("It has no chat_command, so it runs no direct chat or task.")),
				projects.map(quota),
			],
			!revoked && name !== "local" && button(t("Revoke"), () => revoke(name), "quiet"),
			name !== "local" && button(t("Delete"), () => erase(name), "quiet"),
		);
	const about = t(
		"A runner starts the engines on its own machine. Past 85% of an account's quota, terminals' calls to each other are held.",
	);
	return plainPage(t("Runners"), about, () => loaded(runners, (all) => h("ul.rows", all.map(runner))), {
		actions: () => button([icon("plus"), t("Add a runner")], addRunner, "primary"),
		refresh: runners.refresh,
	});
}
