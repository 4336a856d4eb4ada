// The order of messages and running turns on the screen. What has been shown never changes place, so a reply stays
// where it was written, although the room numbers replies in the order in which they end. The one exception is
// the reply of a turn that asked another member: it moves below the answer on which it builds.

/** A reply has its turn's key, which lets it take over the element in which it was streamed. */
export const keyOf = (message, turn) => (turn?.reply === message.seq ? turn.id : message.seq);

/**
 * Entries of `{key, message}` and `{key, turn}`. `before` is what this returned the last time.
 * A new message goes above the running turns, unless that would push down what the reader has scrolled back to.
 * A card for which a turn waits goes below them, where a long turn cannot push it off the screen.
 */
export function inScreenOrder(talk, before) {
	const messages = talk.messages.map((message) => ({ key: keyOf(message, talk.turns.get(message.turn)), message }));
	const askers = new Set(before.filter((entry) => entry.hasAsked).map((entry) => entry.key));
	const running = (talk.current ? talk.openTurns() : [])
		.filter((turn) => turn.state === "running")
		.sort((a, b) => (a.started ?? Infinity) - (b.started ?? Infinity) || a.created - b.created)
		.map((turn) => ({ key: turn.id, turn, hasAsked: turn.rule === "ask" || askers.has(turn.id) }));
	const present = new Map([...running, ...messages].map((entry) => [entry.key, entry]));
	const moves = ({ key, hasAsked }) => hasAsked && talk.following && present.get(key)?.message;
	const staying = before.filter((entry) => !moves(entry));
	const known = new Set(staying.map((entry) => entry.key));
	const isNew = (entry) => !known.has(entry.key);

	const kept = staying.map((entry) => present.get(entry.key)).filter(Boolean);
	const firstSeq = before.find((entry) => entry.message)?.message.seq ?? 0;
	const older = messages.filter((entry) => isNew(entry) && entry.message.seq < firstSeq);
	const newer = messages.filter((entry) => isNew(entry) && entry.message.seq > firstSeq);
	const place = talk.following ? kept.findLastIndex((entry) => entry.message) + 1 : kept.length;
	const awaited = newer.filter(({ message }) => running.length && talk.cards.get(message.card)?.waits);
	return [
		...older,
		...kept.slice(0, place),
		...newer.filter((entry) => !awaited.includes(entry)),
		...kept.slice(place),
		...running.filter(isNew),
		...awaited,
	];
}
