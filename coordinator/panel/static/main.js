import { prefetch } from "./lib/api.js";
import { h, mount, redraw } from "./lib/dom.js";
import { recall } from "./lib/kept.js";
import { clearOverlays, overlays, report } from "./lib/overlays.js";
import { button, loaded } from "./lib/parts.js";
import { ignoreSecondClicks } from "./lib/presses.js";
import { loadLanguage, number, t } from "./lib/words.js";
import { follow, shareStreams } from "./link.js";
import { reportLooking, watchLooking } from "./looking.js";
import { menu } from "./menu.js";
import { notify } from "./notify.js";
import { accountPage } from "./pages/account.js";
import { homePage, missingPage } from "./pages/home.js";
import { needsPage } from "./pages/needs.js";
import { noticesPage } from "./pages/notices.js";
import { projectsPage, runnersPage } from "./pages/projects.js";
import { schedulesPage } from "./pages/schedules.js";
import { invitationView, signInView } from "./pages/signin.js";
import { staffPage } from "./pages/staff.js";
import { inboxPage, taskPage, tasksPage } from "./pages/tasks.js";
import { usagePage } from "./pages/usage.js";
import { webhooksPage } from "./pages/webhooks.js";
import { chainChangesPage, diffPage, worktreePage } from "./review/pages.js";
import { forgetDrafts, guardDrafts } from "./room/draft.js";
import { roomPage } from "./room/page.js";
import { app, onOverview, refresh } from "./state.js";

const invitation = location.pathname.match(/^\/invitation\/(.+)/)?.[1];
const ROOM_MS = 1000;
let opened = null;

/** Each makes a page: `view`, `title`, and perhaps `refresh` and `leave`. */
function pages() {
	const { owner, commands } = app.me;
	return {
		"": homePage,
		rooms: roomPage,
		diff: diffPage,
		changes: chainChangesPage,
		worktree: worktreePage,
		usage: usagePage,
		projects: projectsPage,
		notices: noticesPage,
		account: accountPage,
		needs: needsPage,
		...(commands && { inbox: inboxPage, tasks: tasksPage, task: taskPage }),
		...(commands && { schedules: schedulesPage, webhooks: webhooksPage }),
		...(owner && { runners: runnersPage, staff: staffPage }),
	};
}

function route() {
	const [name = "", ...given] = location.hash.slice(2).split("/");
	const make = app.me && (Object.hasOwn(pages(), name) ? pages()[name] : missingPage);
	if (opened?.make === make && opened.hash === location.hash && opened.person === app.me?.name)
		return app.page?.refresh?.();
	opened = { make, hash: location.hash, person: app.me?.name, key: (opened?.key ?? 0) + 1 };
	app.page?.leave?.();
	clearOverlays();
	// A room opens the stream itself, once it has its cursor.
	follow(null, make === roomPage ? ROOM_MS : 0);
	try {
		app.page = make?.(...given.map(decodeURIComponent));
	} catch (error) {
		if (!(error instanceof URIError)) throw error;
		app.page = missingPage();
	}
	redraw();
}

function frame() {
	const waiting = app.needs.length + app.rooms.filter((room) => room.unread).length;
	const title = `${waiting ? `(${number(waiting)}) ` : ""}${app.page.title()} · ${t("Otagh")}`;
	if (document.title !== title) document.title = title;
	const skip = () => document.querySelector("main :is(#say, h1)").focus();
	return h(
		"div.frame",
		button(t("Skip to content"), skip, "skip"),
		menu(),
		h("main", { key: opened.key }, app.page.view()),
	);
}

function view() {
	if (invitation) return invitationView(invitation);
	if (app.me) return frame();
	document.title = t("Otagh");
	return app.signedOut ? signInView() : h("main.gate", loaded({ error: app.error, refresh }));
}

document.documentElement.dataset.theme = recall("theme") ?? "";
const room = location.hash.match(/^#\/(rooms\/[\w%][\w%.-]*)$/)?.[1];
if (room) prefetch(`panel/${room}/timeline`);
if (!invitation) prefetch("panel/overview");
await loadLanguage();
ignoreSecondClicks();
mount(document.getElementById("app"), () => [view(), overlays()], report);
if (!invitation) {
	shareStreams();
	watchLooking();
	guardDrafts();
	addEventListener("hashchange", route);
	onOverview(() => {
		if (app.me && location.pathname !== "/") history.replaceState(null, "", "/");
		route();
		if (app.me) notify();
		else forgetDrafts();
	});
	refresh().then(reportLooking);
}
