// Adding a project or a runner takes a shell, so the panel writes the commands out, ready to copy.

import { h } from "../lib/dom.js";
import { openDialog } from "../lib/overlays.js";
import { button, copy, field, input, select } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { app, roomTitle } from "../state.js";

/** One word for a shell. A leading `~/` stays outside the quotes, where the shell expands it. */
function quoted(typed) {
	const [, home = "", rest] = typed.trim().match(/^(~\/)?(.*)$/s);
	return home + (/^[\w./:@-]+$/.test(rest) ? rest : `'${rest.replaceAll("'", "'\\''")}'`);
}

/** A name that a project can have, made from its folder's. */
function nameFor(folder) {
	const lastPart = folder.trim().split("/").findLast(Boolean) ?? "";
	return (lastPart.match(/[\p{L}\p{N}]+/gu) ?? ["project"]).join("-").slice(0, 32).replace(/-$/, "");
}

const step = (advice, command) =>
	h(
		"li",
		h("p", advice),
		h("code.command", { dir: "ltr" }, command),
		button(t("Copy"), ({ target }) => copy(command, target.previousSibling)),
	);

const remembering = (answers, name) => ({ oninput: ({ target }) => Object.assign(answers, { [name]: target.value }) });

const question = (answers, name, label, hint) =>
	field(label, input(name, answers[name], { dir: "ltr", ...remembering(answers, name) }), hint);

export function addProject(runners = ["local"]) {
	const answers = { folder: "~/code/my-project", runner: runners.includes("local") ? "local" : runners[0] };
	const { otagh, user } = app.installation;
	const room = app.rooms.find((each) => each.kind === "room" && !each.archived)?.name;
	openDialog(t("Add a project"), () => {
		const name = quoted(nameFor(answers.folder));
		const add = `project add ${name} ${quoted(answers.folder)}`;
		const options = runners.map((runner) => [runner]);
		const join = room && `${otagh} member add ${quoted(room)} ${name}`;
		return h(
			"div.fields",
			runners.length > 1 &&
				field(t("Runner"), select("runner", answers.runner, options, remembering(answers, "runner"))),
			question(answers, "folder", t("Folder")),
			h(
				"ol.steps",
				answers.runner === "local"
					? step(t("On the coordinator's machine, as the user {user}:", { user }), `${otagh} ${add}`)
					: step(t("On the machine of runner {runner}, as its user:", answers), `otagh ${add}`),
				room && step(t("Then, on the coordinator's machine, bring it into {room}:", { room: roomTitle(room) }), join),
			),
		);
	});
}

export function addRunner() {
	const { otagh, user, host } = app.installation;
	const answers = { name: "build", host, folder: "~/code/my-project" };
	openDialog(t("Add a runner"), () =>
		h(
			"div.fields",
			question(answers, "name", t("Name of the new runner")),
			question(answers, "host", t("The coordinator's address"), t("As the new machine reaches it.")),
			question(answers, "folder", t("A project's folder on the new machine")),
			h(
				"ol.steps",
				!app.installation.admits_other_machines &&
					step(
						t(
							"Other machines cannot connect yet. Stop Otagh with Ctrl-C, and start it with this. Under systemd, set that link_host in coordinator.toml and restart.",
						),
						`${otagh} up --link-host 0.0.0.0`,
					),
				step(
					t("On the coordinator's machine, as the user {user}:", { user }),
					`${otagh} runner invite ${quoted(answers.name)} --address ${quoted(answers.host)}`,
				),
				step(
					t("On the new machine, install the same Otagh and run this. Paste the token that the last command printed."),
					`otagh runner join - ${quoted(answers.folder)} && otagh runner`,
				),
			),
		),
	);
}
