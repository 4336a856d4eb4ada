// A person's own settings: this browser's, their password, and their API tokens.

import { at, call, get, post, resource } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { keep, keptUnder, recall } from "../lib/kept.js";
import { confirm, formDialog, showOnce } from "../lib/overlays.js";
import { avatar, button, field, input, loaded, row, tick } from "../lib/parts.js";
import { toast } from "../lib/toast.js";
import { language, moment, t } from "../lib/words.js";
import { plainPage, role } from "../menu.js";
import { notifying, setNotifying } from "../notify.js";
import { app, refresh } from "../state.js";

export const choices = (label, current, options, choose) =>
	h(
		"div.choices",
		{ role: "group", "aria-label": label },
		options.map(([value, name]) =>
			h("button", { "aria-pressed": value === current, onclick: () => choose(value) }, name),
		),
	);

export const languageChoice = () =>
	choices(
		t("Language"),
		language,
		[
			["en", "English"],
			["fa", "فارسی"],
		],
		(chosen) => {
			keep("language", chosen);
			location.reload();
		},
	);

const themeChoice = () =>
	choices(
		t("Theme"),
		recall("theme") ?? "",
		[
			["", t("System")],
			["light", t("Light")],
			["dark", t("Dark")],
		],
		(chosen) => {
			keep("theme", chosen);
			document.documentElement.dataset.theme = chosen;
		},
	);

export function passwordField(label, props, hint) {
	const onchange = ({ target }) => {
		target.form.elements.password.type = target.checked ? "text" : "password";
	};
	const plain = { type: "password", required: true, autocapitalize: "off", spellcheck: "false" };
	return [field(label, input("password", "", { ...plain, ...props }), hint), tick(t("Show what I type"), { onchange })];
}

export const newPassword = () =>
	passwordField(
		t("New password"),
		{ minlength: 10, autocomplete: "new-password", autofocus: true },
		t("At least {count} characters.", { count: 10 }),
	);

export function notifications() {
	const onclick = (event) => {
		event.preventDefault();
		// Later, or the browser would undo the tick after it was drawn.
		return new Promise((resolve) => setTimeout(resolve)).then(() => setNotifying(!notifying()));
	};
	return tick(t("Notify me when I am needed"), { checked: notifying(), onclick });
}

function changePassword(tokens) {
	const warning = t("Replacing a password also ends your API tokens, except those made on the coordinator's machine.");
	const fields = () => [newPassword(), h("small", warning)];
	formDialog(t("Set a password"), t("Save"), fields, async (given) => {
		await call("PUT", "me/password", given);
		await tokens.refresh();
		toast(t("Saved. Your other sign-ins have ended."));
	});
}

function signOut() {
	const mine = `mine.${app.me.name}.`;
	const leave = async () => {
		await post("signout");
		for (const name of keptUnder(mine)) keep(name, null);
		await refresh();
	};
	if (!keptUnder(mine).some((name) => name !== `${mine}room`)) return leave();
	confirm(t("Sign out?"), t("Your drafts and unsent messages in this browser will be erased."), t("Sign out"), leave);
}

export function accountPage() {
	const tokens = resource(() => get("tokens"));
	const create = () =>
		formDialog(
			t("New token"),
			t("Create"),
			() => field(t("What is it for?"), input("label", "", { autofocus: true, maxlength: 100 })),
			async (given) => {
				const { token } = await post("tokens", given);
				await tokens.refresh();
				showOnce(t("Your new token"), t("Copy it now: it is not shown again."), token);
			},
		);
	const token = ({ id, label, created }) => {
		const revoke = () => call("DELETE", at`tokens/${id}`).then(tokens.refresh);
		const ask = () =>
			confirm(t("Revoke this token?"), t("Whatever uses it stops working at once."), t("Revoke"), revoke);
		return row(id, null, h("bdi", label || id), moment(created), button(t("Revoke"), ask));
	};
	const body = () => [
		h(
			"ul.rows",
			row(
				"me",
				avatar(app.me.name, true),
				h("bdi", app.me.name),
				role(app.me),
				button(t("Set a password"), () => changePassword(tokens)),
				button(t("Sign out"), signOut),
			),
		),
		h("div.heading", h("h2", t("In this browser"))),
		h(
			"ul.rows",
			row("language", null, t("Language"), null, languageChoice()),
			row("theme", null, t("Theme"), null, themeChoice()),
			app.me.commands && row("notify", null, t("Notifications"), null, notifications()),
		),
		h("div.heading", h("h2", t("API tokens")), button(t("New token"), create)),
		loaded(tokens, (all) =>
			all.length
				? h("ul.rows", all.map(token))
				: h("p.detail", t("A token lets a script or the command line act as you.")),
		),
	];
	return plainPage(t("Account"), null, body, { refresh: tokens.refresh });
}
