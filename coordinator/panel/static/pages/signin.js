import { get, post, resource } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { field, form, input, loaded, submit } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { refresh } from "../state.js";
import { languageChoice, newPassword, passwordField } from "./account.js";

const gate = (title, ...content) =>
	h("main.gate", h("div.brand", icon("door"), t("Otagh")), h("div.sheet", h("h1", title), content), languageChoice());

export function signInView() {
	const signIn = async (given) => {
		await post("signin", given);
		await refresh();
	};
	const fields = [
		field(
			t("Username"),
			input("name", "", {
				required: true,
				autocomplete: "username",
				autocapitalize: "off",
				mounted: (node) => node.focus(),
			}),
		),
		passwordField(t("Password"), { autocomplete: "current-password" }),
	];
	return gate(
		t("Sign in"),
		location.pathname.startsWith("/signin/") && h("p.banner", t("That sign-in link is used or expired.")),
		form(signIn, fields, submit(t("Sign in"))),
		h("small", t("No password yet? Ask the owner for an invitation, or run this on the coordinator's machine:")),
		h("code.command", "otagh signin"),
	);
}

let invitation;

export function invitationView(code) {
	invitation ??= resource(() => get(`invitations/${code}`));
	const accept = async ({ password }) => {
		await post(`invitations/${code}`, { password });
		location.replace("/");
	};
	const toPanel = h("a.button", { href: "/" }, t("Go to the panel"));
	if (invitation.error?.status === 401) {
		const advice = t("It was used, withdrawn or replaced, or it has expired. Ask the owner for another.");
		return gate(t("This invitation no longer works"), h("p", advice), toPanel);
	}
	if (!invitation.value) return h("main.gate", loaded(invitation));
	const { name, signed_in_as: visitor } = invitation.value;
	if (visitor) {
		const advice = t("You are signed in as {visitor}. Send this link to {name}, or open it in a private window.", {
			visitor,
			name,
		});
		return gate(t("Invitation for {name}", { name }), h("p", advice), toPanel);
	}
	// A password manager saves the name that it finds in the form.
	const username = input("name", name, { hidden: true, autocomplete: "username" });
	return gate(
		t("You are invited"),
		h("p", t("You will sign in as {name}. Choose a password to finish.", { name })),
		form(accept, [username, newPassword()], submit(t("Join"))),
	);
}
