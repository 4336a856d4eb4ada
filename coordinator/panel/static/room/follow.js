// Whether a box whose content grows should stay scrolled to its end.

const AT_END = 2; // px
const NEAR_END = 24;

const lastTops = new WeakMap(); // by box, where it was scrolled to when it was last looked at
const letGo = new WeakSet(); // the code boxes that the reader has scrolled up

/** Any scrolling up lets go of the end, and scrolling down to it takes hold again. Growing content does neither. */
export function stillFollows(box, followed) {
	const moved = box.scrollTop - (lastTops.get(box) ?? 0);
	const below = box.scrollHeight - box.scrollTop - box.clientHeight;
	lastTops.set(box, box.scrollTop);
	if (below < AT_END) return true;
	if (moved < 0) return false;
	return followed || (moved > 0 && below < NEAR_END);
}

export function scrollTo(box, top) {
	box.scrollTop = top;
	lastTops.set(box, box.scrollTop);
}

/** A code box has a limited height, so new lines would be written out of sight unless it scrolled too. */
export function followCode(box) {
	if (stillFollows(box, !letGo.has(box))) {
		letGo.delete(box);
		scrollTo(box, box.scrollHeight);
	} else letGo.add(box);
}
