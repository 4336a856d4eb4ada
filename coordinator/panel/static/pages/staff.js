import { at, call, get, post, resource } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { edits } from "../lib/edits.js";
import { icon } from "../lib/icons.js";
import { confirm, formDialog, showOnce } from "../lib/overlays.js";
import { avatar, badge, button, empty, field, group, input, loaded, row, tick } from "../lib/parts.js";
import { apart, list, t } from "../lib/words.js";
import { plainPage, role } from "../menu.js";
import { lockoutNote, tellingOfLockouts } from "../room/lockouts.js";
import { app } from "../state.js";

async function invite(name, staff) {
	const { link, local } = await post(at`staff/${name}/invitation`);
	await staff.refresh();
	const advice = local
		? t("This link opens only on the coordinator's own machine. To send one, first set public_url in coordinator.toml.")
		: t("Send them this link. It works once, and lets them set a password.");
	showOnce(t("Invitation for {name}", { name }), advice, link);
}

const rightsFields = (person) => [
	tick(
		t("May command terminals"),
		{ name: "commands", checked: person.commands },
		t("Without this right they only read."),
	),
	group(
		t("Projects"),
		app.projects.map(({ name }) =>
			tick(h("bdi", name), { name: "projects", value: name, checked: person.projects.includes(name) }),
		),
	),
];

const rights = (data) => ({ commands: data.has("commands"), projects: data.getAll("projects") });

export function staffPage() {
	const staff = resource(() => get("staff"));
	const add = () => {
		const fields = () => [
			field(t("Username"), input("name", "", { required: true, maxlength: 32, autofocus: true })),
			rightsFields({ projects: [] }),
		];
		formDialog(t("Add staff"), t("Add"), fields, async ({ name }, data) => {
			const person = await post("staff", { name: name.trim(), ...rights(data) });
			await invite(person.name, staff);
		});
	};
	const person = (each) => {
		const { name, projects } = each;
		const change = (method, body) => call(method, at`staff/${name}`, body).then(staff.refresh);
		const edit = () =>
			formDialog(
				t("Rights of {name}", { name }),
				t("Save"),
				() => rightsFields(each),
				(_, data) => tellingOfLockouts(() => change("PATCH", edits(each, rights(data)))),
			);
		const withdraw = () =>
			confirm(t("Withdraw the invitation of {name}?", { name }), t("Its link stops working."), t("Withdraw"), () =>
				call("DELETE", at`staff/${name}/invitation`).then(staff.refresh),
			);
		const remove = () =>
			confirm(
				t("Remove {name}?", { name }),
				t("Their rights, tokens and sign-ins end at once. The name stays taken."),
				t("Remove"),
				() => change("DELETE"),
			);
		return row(
			name,
			avatar(name, true),
			[
				h("bdi", name),
				badge(role(each), each.commands && "good"),
				!each.has_password && badge(t("No password yet"), "warn"),
			],
			[
				projects.length ? list(projects.map(apart)) : t("No projects"),
				app.lockouts.filter((lockout) => lockout.person === name).map(lockoutNote),
			],
			button(t("Rights"), edit),
			each.invited && button(t("Withdraw invitation"), withdraw),
			button(each.invited ? t("Replace invitation") : t("Invite"), () => invite(name, staff)),
			button(t("Remove"), remove, "quiet"),
		);
	};
	const body = (all) =>
		all.length
			? h("ul.rows", all.map(person))
			: empty("people", t("You have no staff yet."), t("Add a person, and send them the invitation link."));
	const about = t("Staff see a room once they are added in its settings, and granted every one of its projects.");
	return plainPage(t("Staff"), about, () => loaded(staff, body), {
		actions: () => button([icon("plus"), t("Add staff")], add, "primary"),
		refresh: staff.refresh,
	});
}
