// The member list, and what the owner can do to a member.

import { at, call, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { edits } from "../lib/edits.js";
import { confirm, formDialog, openDialog } from "../lib/overlays.js";
import {
	avatar,
	badge,
	button,
	dot,
	field,
	form,
	handle,
	input,
	select,
	submit,
	text,
	tick,
	tool,
} from "../lib/parts.js";
import { percent, t } from "../lib/words.js";
import { app, projectNamed } from "../state.js";
import { freshStart } from "./deleting.js";
import { tellingOfLockouts } from "./lockouts.js";
import { handBack, takeoverTool } from "./takeover.js";
import { stateOf, stopMember } from "./turns.js";

function efforts() {
	return {
		"": t("Default"),
		low: t("Low"),
		medium: t("Medium"),
		high: t("High"),
		xhigh: t("Very high"),
		max: t("Highest"),
	};
}

function presence(talk, member, turns) {
	const status = talk.statuses.get(member.handle);
	const turn = turns.find((each) => each.state === "running") ?? turns[0];
	if (member.taken_over_by) return [t("Taken over by {person}", { person: member.taken_over_by }), "warn"];
	if (projectNamed(member.project)?.online === false) return [t("Runner offline"), "bad"];
	if (projectNamed(member.project)?.trouble) return [t("Cannot work"), "bad"];
	if (["interrupting", "closing"].includes(status?.phase)) return [t("Stopping…"), "warn"];
	if (turn?.rule === "question") return [t("Waits for an answer"), "warn"];
	if (turn) return stateOf(turn.state);
	if (status?.background.length) return [t("Background work"), "busy"];
	return status && status.phase !== "cold" ? [t("Ready"), "good"] : [t("Asleep"), ""];
}

const fullness = (context) => t("Context {share} full", { share: percent(context.used / context.window) });

const stepsLeft = ({ steps, turn_cap: cap }) => t("Steps left: {steps} of {cap}", { steps, cap });

/** The coordinator refuses to give it if `moderator`, whom the owner was shown, has been replaced meanwhile. */
export const setFullAuthority = (talk, on, moderator) => call("PUT", `${talk.path}/full`, { on, moderator });

export function fullAuthorityTick(room, props) {
	const hint = props.checked ? stepsLeft(room) : t("The moderator runs the room without your Go.");
	return h("div.full", { key: props.key }, tick(t("Full authority"), props, hint));
}

function fullAuthority(talk) {
	const { room } = talk;
	if (!talk.mayManage)
		return room.full && h("p.full", badge(t("Full authority"), "warn"), " ", h("small", stepsLeft(room)));
	const onclick = (event) => {
		event.preventDefault(); // the tick shows what the room says, not what was asked
		return setFullAuthority(talk, !room.full, room.moderator);
	};
	return fullAuthorityTick(room, { checked: room.full, onclick });
}

function memberRow(talk, member) {
	const name = member.handle;
	const turns = talk.openTurns().filter((turn) => turn.member === name);
	const [state, tone] = presence(talk, member, turns);
	const moderator = talk.room.moderator === name;
	const background = talk.statuses.get(name)?.background ?? [];
	const tuning = [member.project !== name && member.project, member.model, member.effort && efforts()[member.effort]];
	return h(
		"li.member",
		{ key: name },
		h("span.presence", avatar(name), dot(tone)),
		h(
			"div.grow",
			h("div.title", handle(name), moderator && badge(t("Moderator"))),
			h(
				"div.detail.parted",
				[state, ...tuning].map((each) => each && h("span", h("bdi", each))),
			),
			member.context && h("div.detail", fullness(member.context)),
			[member.role, ...background].map((each) => each && h("div.detail", text("bdi", each))),
		),
		talk.mayCommand &&
			turns.length + background.length > 0 &&
			tool("stop", t("Stop @{member}", { member: name }), () => stopMember(talk, name), { class: "bad" }),
		turns.length + background.length === 0 && takeoverTool(talk, member),
		talk.mayManage && tool("more", t("Manage @{member}", { member: name }), () => manage(talk, member)),
		handBack(talk, member),
		moderator && fullAuthority(talk),
	);
}

export function memberList(talk) {
	const add = talk.mayManage && talk.room.kind === "room" && tool("plus", t("Add a member"), () => addMember(talk));
	return h(
		"section",
		h("div.heading", h("h2", t("Members")), add),
		h(
			"ul",
			talk.room.members.map((member) => memberRow(talk, member)),
		),
	);
}

export const joinable = () => app.projects.filter((project) => project.runner);

const worktreeTick = (checked) =>
	tick(
		t("Work in a worktree"),
		{ name: "worktree", checked },
		t("It gets a git branch and a folder of its own, and you merge its work."),
	);

function addMember(talk) {
	const names = joinable().map(({ name }) => name);
	const absent = names.find((name) => !talk.room.members.some((member) => member.project === name));
	const fields = () => [
		field(
			t("Project"),
			select(
				"project",
				absent ?? names[0],
				names.map((name) => [name]),
				{ required: true, autofocus: true },
			),
		),
		field(t("Handle"), input("handle", "", { maxlength: 32 }), t("In any script. If empty, the project's name.")),
		field(t("Role"), input("role")),
		field(
			t("Start from a Claude Code session"),
			input("session", "", { dir: "ltr" }),
			t("Optional: the id of a session on its runner's machine. It gets a copy."),
		),
		worktreeTick(false),
	];
	formDialog(t("Add a member"), t("Add"), fields, (member) =>
		tellingOfLockouts(() =>
			post(`${talk.path}/members`, {
				...member,
				session: member.session.trim() || null,
				worktree: Boolean(member.worktree),
			}),
		),
	);
}

function manage(talk, member) {
	const path = talk.path + at`/members/${member.handle}`;
	const who = { member: member.handle };
	const view = (close) => {
		const save = async ({ role, model, effort, worktree }) => {
			await call(
				"PATCH",
				path,
				edits(member, { role, model: model.trim() || null, effort: effort || null, worktree: Boolean(worktree) }),
			);
			close();
		};
		const instead = (label, ask) =>
			button(label, () => {
				close();
				ask();
			});
		const remove = () =>
			confirm(
				t("Remove @{member}?", who),
				t("Its session closes at once, even in mid-work, and its memory is erased."),
				t("Remove"),
				() => call("DELETE", path),
			);
		const fields = h(
			"div.fields",
			field(t("Role"), input("role", member.role, { autofocus: true })),
			h(
				"div.columns",
				field(t("Model"), input("model", member.model, { placeholder: t("Default") })),
				field(t("Effort"), select("effort", member.effort, Object.entries(efforts()))),
			),
			h(
				"small",
				["model", "effort"].every((each) => projectNamed(member.project)?.abilities.includes(each))
					? t("Model and effort change on the open session, with no restart.")
					: t("Its engine may ignore one of these: see Projects."),
			),
			worktreeTick(member.worktree),
			h(
				"div.actions",
				instead(t("Fresh start"), () => freshStart(talk, member.handle)),
				talk.room.kind === "room" && instead(t("Remove"), remove),
			),
		);
		return form(save, fields, [button(t("Cancel"), close), submit(t("Save"))]);
	};
	openDialog(t("Manage @{member}", who), view);
}
