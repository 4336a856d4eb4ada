// Creating a room, and its settings.

import { call, get, post, resource } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { edits } from "../lib/edits.js";
import { clearOverlays, confirm, formDialog, openDialog } from "../lib/overlays.js";
import { amount, area, button, field, group, input, loaded, select, text, tick } from "../lib/parts.js";
import { apart, list, said, t } from "../lib/words.js";
import { app, refresh, roomLink } from "../state.js";
import { deleteForGood } from "./deleting.js";
import { discardDraftsOf } from "./draft.js";
import { tellingOfLockouts } from "./lockouts.js";
import { fullAuthorityTick, joinable, setFullAuthority } from "./members.js";
import { discardUnsentOf } from "./outbox.js";

const CAPS = ["turn_cap", "depth_cap", "concurrency_cap"];
const BUDGETS = ["budget_tokens", "budget_cost"];

const templateRules = () => said({ key: "rules-template", args: {} });
const rulesOf = (room) => (room.has_template_rules ? templateRules() : room.rules);

const brief = (room, props) => [
	field(t("Title"), input("title", room.title, { required: true, maxlength: 200, autofocus: true, ...props })),
	field(t("Topic"), input("topic", room.topic, { maxlength: 1000 })),
	field(t("Rules"), area("rules", room.rules), t("Every member is told the topic and the rules.")),
];

const moderatorField = (value, options, props) =>
	field(
		t("Moderator"),
		select("moderator", value, [["", t("None")], ...options], props),
		t("Gets the messages that call nobody, and its calls are authorised."),
	);

/** A name for the command line, made from the title and unlike any other room's. */
function slug(title) {
	const base = (title.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["room"]).join("-").slice(0, 28).replace(/-$/, "");
	const taken = (name) => app.rooms.some((room) => room.name === name);
	let name = base;
	for (let n = 2; taken(name); n++) name = `${base}-${n}`;
	return name;
}

export function newRoom() {
	const members = new Map(); // by project
	const typed = (member, name, placeholder, label) =>
		input(null, member[name], {
			placeholder,
			"aria-label": label,
			oninput: ({ target }) => Object.assign(member, { [name]: target.value }),
		});
	const candidate = ({ name: project }) => {
		const member = members.get(project);
		const onchange = () => members.delete(project) || members.set(project, { project, handle: project, role: "" });
		return h(
			"div.candidate",
			{ key: project },
			tick(h("bdi", project), { checked: Boolean(member), onchange }),
			member && [
				typed(member, "handle", t("Handle"), t("Handle of {project}", { project })),
				typed(member, "role", t("Role"), t("Role of {project}", { project })),
			],
		);
	};
	const handleOf = ({ handle, project }) => handle.replace(/^@/, "") || project;
	const fields = () => [
		brief({ rules: templateRules() }),
		group(t("Members"), joinable().map(candidate), !joinable().length && h("small", t("No project has a runner yet."))),
		moderatorField(
			"",
			[...members.values()].map((member) => [member.project, apart(`@${handleOf(member)}`)]),
		),
	];
	const create = async ({ title, topic, rules, moderator }) => {
		const chair = moderator ? handleOf(members.get(moderator)) : null;
		const room = await post("rooms", {
			name: slug(title),
			title,
			topic,
			rules,
			moderator: chair,
			members: [...members.values()],
		});
		await refresh();
		location.hash = roomLink(room.name);
	};
	formDialog(t("New room"), t("Create"), fields, create, "wide");
}

export const setArchived = (talk, archived) => call("PATCH", talk.path, { archived });

const exportLinks = (talk) => [
	h("a.button", { href: `/api/${talk.path}/export`, download: "" }, t("Export as Markdown")),
	h("a.button", { href: `/api/${talk.path}/export?format=json`, download: "" }, t("Export as JSON")),
];

function deleteRoomButton(talk) {
	const erase = async () => {
		await deleteForGood(talk.path);
		discardDraftsOf(talk.name);
		discardUnsentOf(talk.name);
		await refresh();
		location.hash = "#/";
	};
	const ask = () =>
		confirm(
			t("Delete {room}?", { room: talk.room.title || talk.name }),
			t(
				"Its work stops. Its messages and files, its members' memory and the tasks that were proposed in it are erased. This cannot be undone.",
			),
			t("Delete"),
			erase,
		);
	return app.me.owner && button(t("Delete room"), ask, "bad");
}

export function aboutRoom(talk) {
	const part = (title, words) => words && h("div", h("h3", title), text("p.written", words));
	openDialog(t("About this room"), () =>
		h(
			"div.fields",
			part(t("Topic"), talk.room.topic),
			part(t("Rules"), rulesOf(talk.room)),
			h("div.actions", exportLinks(talk), deleteRoomButton(talk)),
		),
	);
}

export function roomSettings(talk) {
	// As it was on opening, so that only what is edited here is saved.
	const room = { ...talk.room, rules: rulesOf(talk.room) };
	const staff = resource(() => get("staff"));
	let { moderator } = room;
	// Full authority does not pass to a new moderator, so choosing one draws the tick anew, and empty.
	const hadFullAuthority = () => room.full && moderator === room.moderator;
	const chooseModerator = ({ target }) => {
		moderator = target.value || null;
	};
	const numeric = (name, label, hint) =>
		field(
			label,
			input(name, room[name], {
				inputmode: "decimal",
				required: CAPS.includes(name),
				placeholder: CAPS.includes(name) ? null : t("No limit"),
			}),
			hint,
		);
	const admit = ({ name, projects }) => {
		const lacking = [...new Set(room.members.map((member) => member.project))].filter(
			(each) => !projects.includes(each),
		);
		const hint = lacking.length > 0 && t("Sees the room only once granted {projects}.", { projects: list(lacking) });
		return tick(h("bdi", name), { name: "staff", value: name, checked: room.staff.includes(name) }, hint);
	};
	const archive = () =>
		confirm(
			t("Archive this room?"),
			t("All of its sessions close at once. The history stays, and the room can be reopened."),
			t("Archive"),
			async () => {
				await setArchived(talk, true);
				clearOverlays();
			},
		);
	const fields = () => [
		brief(room),
		moderatorField(
			room.moderator,
			room.members.map(({ handle }) => [handle, apart(`@${handle}`)]),
			{ onchange: chooseModerator },
		),
		moderator && fullAuthorityTick(talk.room, { key: moderator, name: "full", checked: hadFullAuthority() }),
		group(
			t("Staff"),
			loaded(staff, (people) => (people.length ? people.map(admit) : h("small", t("You have no staff yet.")))),
		),
		group(
			t("Caps of a chain"),
			h(
				"div.columns",
				numeric("turn_cap", t("Turns")),
				numeric("depth_cap", t("Depth")),
				numeric("concurrency_cap", t("At once")),
			),
		),
		group(
			t("Daily budget"),
			h("div.columns", numeric("budget_tokens", t("Tokens")), numeric("budget_cost", t("US dollars"))),
		),
		h("div.actions", exportLinks(talk), !room.archived && button(t("Archive"), archive, "bad"), deleteRoomButton(talk)),
	];
	const save = async ({ full, ...given }, data) => {
		const values = { ...given, moderator, staff: staff.value ? data.getAll("staff") : room.staff };
		for (const name of [...CAPS, ...BUDGETS]) values[name] = amount(given[name], name);
		await tellingOfLockouts(() => call("PATCH", talk.path, edits(room, values)));
		if (Boolean(full) !== hadFullAuthority()) await setFullAuthority(talk, Boolean(full), moderator);
	};
	formDialog(t("Room settings"), t("Save"), fields, save, "wide");
}
