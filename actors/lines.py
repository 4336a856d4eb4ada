"""All that the product says in a room or about a turn, in English. The panel translates by key."""

from actors.records import Reason, Wording
from actors.workspace_lines import WORKSPACE_LINES
from protocol.changes import Trouble
from protocol.rules import Rule

LINES = {
    # Why a turn has its mode. The keys are rules.
    "authorised": "called by {person}, a commander",
    "consultative": "called by another terminal",
    "run-request": "{person} gave Go to its run request",
    "moderator-calls": "called by the moderator, in the name of {person}",
    "moderator-go": "the moderator gave Go, in the name of {person}",
    "full-turns": "the moderator has full authority",
    "full-delegates": "called by the moderator, who has full authority",
    "recheck-at-start": "its caller has lost the right to command",
    "project-busy": "its project is executing elsewhere",
    "own-chain": "begun by background work or a wake-up",
    "direct-chat": "a direct chat with {person}",
    "schedule": "called by a schedule of {person}",
    "webhook": "follows from a webhook's delivery",
    "tasks-run": "a task in the name of {person}",
    # Why a turn waits, is held, or has ended.
    "wait-member": "waits for the member's earlier turn",
    "wait-stop": "waits for the stopped work to close",
    "wait-runner": "waits for runner {runner}, which is offline",
    "wait-project": "waits until project {project} is free",
    "wait-gather": "waits for {members} to reply",
    "wait-answer": "waits for an answer from {members}",
    "wait-tool-boundary": "sent now: waits for the next tool boundary of the member's running turn",
    "wait-place": "waits for a place: at most {cap} terminals of a chain run at once",
    "wait-session": "waits for a place: all of the runner's sessions have work",
    "wait-background": "waits for background work in the other mode: {work}",
    "wait-own": "waits for a turn that the engine began by itself",
    "wait-takeover": "waits while {person} has its session open in their own terminal",
    "wait-task": "waits for the tasks before it",
    "wait-person": "waits for a person to answer card {card}",
    "wait-limit": "waits until {until}, when the spent limit of its engine's account is reset",
    "again": "never reached its engine, so it is tried again",
    "depth-cap": "the chain is {cap} deep",
    "turn-cap": "the chain has had its {cap} terminal-to-terminal turns",
    "quota-brake": "the engine's account is past 85% of its five-hour or weekly quota",
    "budget-brake": "the room has spent its budget for today",
    "brake-lifted": "the limit that held it no longer applies, so it only waits for Continue",
    "released": "released by {person}",
    "merged": "merged into turn {turn}",
    "stopped": "stopped by {person}",
    "withdrawn": "withdrawn by {person}",
    "before-stop": "it began before a Stop",
    "revoked": "{person} has lost the right to command",
    "no-authority": "the authority behind it is gone",
    "card-closed": "its card was decided, or has expired",
    "member-removed": "the member was removed",
    "member-reset": "the member was given a fresh start",
    "room-archived": "the room was archived",
    "project-moved": "the project was moved, or its runner was revoked",
    "no-command": "the runner of project {project} has no {command}",
    "not-offered": "runner {runner} no longer has project {project}: add it there again, or move it",
    "runner-revoked": "runner {runner} was revoked: enrol it again, or move project {project} to another",
    "no-runner": "project {project} has no runner: move it to one",
    "cut-off": "cut off: no word from runner {runner} for 60 seconds",
    "abandoned": "abandoned by {person}",
    "journal-lost": "runner {runner} came back without its journal, so the turn may or may not have run",
    "restored": "the coordinator was restored from a backup, so the turn may or may not have run",
    "no-boundary": "it cannot take a consultative turn safely",
    "engine": "{reason}",
    "engine-may-stick": "{reason}\nIf Retry fails in the same way, the cause is in the session's history. "
    "Fresh start (`otagh member reset`) clears that.",
    "call-deleted": "{person} deleted the message that called it",
    "reason-deleted": "the reason was deleted",
    "room-deleted": "the room was deleted",
    "project-deleted": "the project was deleted",
    # System lines.
    "held": "The call to @{member} is held: {why}. Continue releases it.",
    "crowded": "At most {cap} terminals of a chain run at once, so @{member} waits. Continue starts it now.",
    "hold-lifted": "The limit that held the call to @{member} no longer applies. Continue releases it.",
    "continued": "{person} pressed Continue.",
    "retried": "{person} pressed Retry for @{member}.",
    "stop-room": "{person} pressed Stop.",
    "stop-member": "{person} stopped @{member}.",
    "stop-confirmed": "Runner {runner} confirmed the Stop.",
    "turn-failed": "@{member} failed: {why}",
    "turn-weakened": "During the turn of @{member}: {reason}",
    "narration-calls-nobody": "@{member} went on working after its last text, so that text calls nobody.",
    "budget-spent": "The room has spent its budget for today. Turns that no person called are interrupted.",
    "turn-closed": "@{member} was interrupted: {why}.",
    "turn-cut-off": "@{member} is cut off: no word from runner {runner} for 60 seconds. It can be abandoned.",
    "made-consultative": "@{member} answers consultatively: project {project} is executing elsewhere.",
    "steered": "@{member} got message {seq} in its running turn.",
    "steer-missed": "@{member} could not take message {seq} in its running turn. It gets its own turn.",
    "steer-in-doubt": "Nobody knows whether @{member} got message {seq} before its turn failed. "
    "Retry gives it again.",
    "background-ended": "{person} ended the background work of @{member}.",
    "detached-jobs-ended": "Jobs that @{member} had left running were ended with its session: {jobs}",
    "memory-lost": "The engine no longer has the session of @{member}. A new one gets a recap.",
    "unknown-handle": "@{member} mentioned {handles}, which is no member here.",
    "mentions-unread": "The reply of @{member} has too much markup to be searched for mentions, "
    "so it calls nobody.",
    "joined": "@{member} joined, from project {project}.",
    "left": "@{member} was removed.",
    "taken-over": "{person} took @{member} over, in their own terminal. Its calls wait.",
    "handed-back": "{person} handed @{member} back.",
    "copy-not-found": "The runner has no Claude Code session {session}, so @{member} starts without it.",
    "fresh-start": "{person} gave @{member} a fresh start.",
    "deleted": "This message was deleted by {person}.",
    "file-deleted": "{person} deleted a file of message {seq}.",
    "deleted-but-read": "{members} had read what was deleted from message {seq}. "
    "A fresh start erases that memory.",
    "moderator-set": "@{member} is now the moderator.",
    "moderator-cleared": "The room has no moderator now.",
    "archived": "{person} archived the room.",
    "reopened": "{person} reopened the room.",
    "full-set": "{person} gave the moderator full authority.",
    "full-cleared": "The moderator no longer has full authority.",
    "steps-emptied": "That also took the steps that full authority had left. "
    "The ordinary rules apply until a person speaks.",
    "steps-spent": "Full authority has no step left. The ordinary rules apply until a person speaks.",
    "run-requested": "@{member} asks to run {tool} (card {card}): {action}\nWhy: {reason}",
    "go-offered": "@{member} cannot be consulted: {reason}. "
    "A person's Go (card {card}) lets it answer with all of its tools.",
    "task-proposed": "@{member} proposes a task (card {card}): {title}\n{description}",
    "go": "{by} gave Go to @{member} (card {card}): {action}",
    "no": "{by} said No to @{member} (card {card}).",
    "question-asked": "@{member} asks (card {card}):\n{questions}",
    "plan-presented": "@{member} presents a plan (card {card}):\n{plan}",
    "permission-asked": "@{member} needs permission to use {tool} (card {card}):\n{action}",
    "answered": "{by} answered @{member} (card {card}): {answer}",
    "plan-go": "{by} gave Go to the plan of @{member} (card {card}).",
    "permission-go": "{by} allowed the call of @{member} (card {card}).",
    "no-longer-waits": "@{member} no longer waits for card {card}. An answer now calls it again.",
    "card-expired": "The card {card} of @{member} has expired.",
    "task-assign": "{by} assigned the task “{title}” to project {project} (task {task}).",
    "task-record": "{by} recorded the task “{title}” in the inbox of {person} (task {task}).",
    "webhook-payload": "Payload of the delivery:",
    "task-reject": "{by} rejected the task “{title}”.",
    **WORKSPACE_LINES,
    # The rules with which a new room starts.
    "rules-template": "Before you change anything, state your plan and wait for Go. "
    "An explicit go-ahead from a commander or the moderator counts as Go. "
    "A moderator with full authority does not wait.",
}


def line(key: str, **args: str | int) -> Wording:
    return Wording(key, args)


def reason(rule: Rule, key: str, /, **args: str | int) -> Reason:
    return Reason(rule, Wording(key, args))


def wording_of(trouble: Trouble) -> Wording:
    """A runner of another version may name a line that this one lacks."""
    try:
        WORKSPACE_LINES[trouble.key].format_map(trouble.args)
    except KeyError:
        return line("runner-fault")
    return Wording(trouble.key, {name: value for name, value in trouble.args.items() if name != "why"})


def because(key: str, why: Wording, **args: str | int) -> Wording:
    """A line that holds another as its `{why}`."""
    return Wording(key, {**why.args, **args, "why": why.key})


def words(said: Wording, catalogue: dict[str, str] = LINES) -> str:
    args = dict(said.args)
    if why := args.get("why"):
        args["why"] = catalogue[str(why)].format_map(said.args)
    return catalogue[said.key].format_map(args)
