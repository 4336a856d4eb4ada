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

/**
 * Streamed text is about to be drawn again in another element, as narration. Call what this returns with that
 * element: it scrolls the code boxes as they were, and puts the text back where the reader had it.
 */
export function notePlaceIn(text, log) {
	const boxes = [...text.querySelectorAll("pre")].map((box) => ({ top: box.scrollTop, isLetGo: letGo.has(box) }));
	const [{ top, bottom }, screen] = [text.getBoundingClientRect(), log.getBoundingClientRect()];
	const fillsScreen = bottom > screen.top && top < screen.top + screen.height / 2;
	return (narration, isFollowed) => {
		for (const [index, box] of [...narration.querySelectorAll("pre")].slice(0, boxes.length).entries()) {
			scrollTo(box, boxes[index].top);
			if (boxes[index].isLetGo) letGo.add(box);
		}
		if (!fillsScreen || isFollowed) return;
		const moved = narration.getBoundingClientRect().top - top;
		scrollTo(log, log.scrollTop + moved);
	};
}
