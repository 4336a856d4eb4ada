import { h } from "./dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

// Strokes on a grid of 24.
const PATHS = {
	alert: "M12 4 2.5 20h19zM12 10v4m0 3v.1",
	attach: "m20 11-8 8a5 5 0 0 1-7-7l8-8a3.4 3.4 0 0 1 5 5l-8 8a1.5 1.5 0 0 1-2-2l7-7",
	bell: "M4 17h16l-2-3v-4a6 6 0 0 0-12 0v4zm6 3.5h4",
	bolt: "M13 3 5 13.5h6L10.5 21 19 10h-6.5z",
	chain: `${ring(6, 5, 2)}${ring(18, 10, 2)}${ring(18, 19, 2)}M6 7v9a3 3 0 0 0 3 3h7M6 10h10`,
	chart: "M4 4v16h16M9 16v-4m4.5 4V7m4.5 9v-6",
	chat: "M4 5h16v11h-9l-4 4v-4H4z",
	check: "m5 12.5 4.5 4.5L19 7",
	clock: `${ring(12, 12, 8.5)}M12 7.5V12l3 2`,
	close: "m6 6 12 12M18 6 6 18",
	copy: "M9 9h11v11H9zM5 15H4V4h11v1",
	diff: "M6 3h8l5 5v13H6zm3.5 8h6m-3-3v6m-3 3.5h6",
	door: "M3.5 3.5h17v17h-17zM8 20.5V13c0-2.5 2.5-3.5 4-5 1.5 1.5 4 2.5 4 5v7.5",
	down: "M12 5v14m-6-6 6 6 6-6",
	eye: `M2.5 12c4.5-8.5 14.5-8.5 19 0-4.5 8.5-14.5 8.5-19 0${ring(12, 12, 2.5)}`,
	file: "M6 3h8l5 5v13H6zm7 0v6h6",
	folder: "M3 5h6l2 3h10v11H3z",
	hash: "M10 4 8 20m8-16-2 16M5 9h15M4 15h15",
	inbox: "m3 13 3-8h12l3 8v6H3zm0 0h5l1.5 3h5l1.5-3h5",
	info: `${ring(12, 12, 8.5)}M12 11v5m0-8v.1`,
	menu: "M4 7h16M4 12h16M4 17h16",
	more: ring(5, 12, 1) + ring(12, 12, 1) + ring(19, 12, 1),
	pause: "M9 6v12m6-12v12",
	people: `${ring(9, 8, 3.5)}M2.5 20a6.5 6 0 0 1 13 0M16 4.5a3.5 3.5 0 0 1 0 7m2.5 3.5q3 1.5 3 5`,
	phone: "M7 3h10v18H7zm4 15h2",
	plus: "M12 5v14M5 12h14",
	reply: "m9 5-5 5 5 5m-5-5h10a6 6 0 0 1 6 6v3",
	search: `${ring(10.5, 10.5, 6.5)}M15.5 15.5 20 20`,
	send: "M12 19V5m-6 6 6-6 6 6",
	server: "M4 4h16v6.5H4zm0 9.5h16V20H4zm4-6.3v.1m0 9.4v.1",
	settings: `M4 7h8m5 0h3M4 17h3m5 0h8${ring(14.5, 7, 2.5)}${ring(9.5, 17, 2.5)}`,
	stop: "M7 7h10v10H7z",
	tasks: "m4 7 2 2 3-4M4 17l2 2 3-4m4-8h7m-7 10h7",
	trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13m-8 4v5m4-5v5",
	terminal: "m5 7 5 5-5 5m8 0h6",
};

export const icon = (name) =>
	h(`svg.icon.i-${name}`, { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: PATHS[name] }));
