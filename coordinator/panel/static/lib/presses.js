// A double click is one act, on every control of the panel.
//
// The first click often changes the page: the next card's Go slides under the pointer, or Cancel becomes Retry.
// Disabling the pressed button would not help there, so the second press is recognised by its time and place.

const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PX = 16;
const CONTROLS = "button, a, .tick, [role=option]";

let lastAct = null; // the release of the last press on a control
let press = "other"; // what the press under way is: "act", "repeat" or "other"
let uncovering;

const repeatsLastAct = ({ timeStamp, clientX, clientY }) =>
	lastAct &&
	timeStamp - lastAct.timeStamp < DOUBLE_CLICK_MS &&
	Math.hypot(clientX - lastAct.clientX, clientY - lastAct.clientY) < DOUBLE_CLICK_PX;

function swallow(event) {
	event.preventDefault();
	event.stopPropagation();
}

/** The spot is covered while it takes no press, so that a button which moves there does not look ready for one. */
function cover({ clientX, clientY }) {
	const { style, classList } = document.documentElement;
	style.setProperty("--pressed-area", `${clientY - DOUBLE_CLICK_PX}px auto auto ${clientX - DOUBLE_CLICK_PX}px`);
	style.setProperty("--pressed-size", `${2 * DOUBLE_CLICK_PX}px`);
	classList.add("just-pressed");
	clearTimeout(uncovering);
	uncovering = setTimeout(() => classList.remove("just-pressed"), DOUBLE_CLICK_MS);
}

export function ignoreSecondClicks() {
	const listeners = {
		mousedown(event) {
			const { target } = event;
			// A press on the dialog itself is one on its backdrop, which closes it.
			press = target.closest(CONTROLS) || target.matches("dialog") ? "act" : "other";
			if (!repeatsLastAct(event)) return;
			press = "repeat";
			swallow(event);
		},
		mouseup(event) {
			if (press !== "act") return;
			lastAct = event;
			cover(event);
		},
		click(event) {
			// A click that comes from the keyboard has a `detail` of 0.
			if (press === "repeat" && event.detail > 0) swallow(event);
		},
	};
	for (const [name, listener] of Object.entries(listeners)) addEventListener(name, listener, { capture: true });
}
