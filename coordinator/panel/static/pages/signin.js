import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { field, form, input, submit } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { refresh } from "../state.js";
import { languageChoice, newPassword } from "./account.js";

const gate = (title, ...content) =>
	h("main.gate", h("div.brand", icon("door"), t("Otagh")), h("div.sheet", h("h1", title), content), languageChoice());

export function signInView() {
	const signIn = async (given) => {
		await post("signin", given);
		await refresh();
	};
	const fields = [
		field(
			t("Name"),
			input("name", "", {
				required: true,
				autocomplete: "username",
				autocapitalize: "off",
				mounted: (node) => node.focus(),
			}),
		),
		field(t("Password"), input("password", "", { required: true, type: "password", autocomplete: "current-password" })),
	];
	return gate(
		t("Sign in"),
		location.pathname.startsWith("/signin/") && h("p.banner", t("That sign-in link is used or expired.")),
		form(signIn, fields, submit(t("Sign in"))),
		h("small", t("No password yet? Ask the owner for an invitation, or run this on the coordinator's machine:")),
		h("code.command", "otagh signin"),
	);
}

export function invitationView(code) {
	const accept = async ({ password }) => {
		await post(`invitations/${code}`, { password });
		location.replace("/");
	};
	return gate(
		t("You are invited"),
		h("p", t("Choose a password to finish.")),
		form(accept, newPassword(), submit(t("Join"))),
	);
}
