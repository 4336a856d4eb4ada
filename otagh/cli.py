"""The table of commands, and the one place where an error becomes a line on stderr."""

import os
import sys
from importlib import import_module

import click

from otagh.output import warn
from protocol.errors import Refusal

# By module of otagh.commands. Only the module of the command that runs is imported.
COMMANDS = {
    "up": ["up"],
    "daemons": ["coordinator", "runner", "mcp"],
    "talk": ["say", "chat", "log", "search", "export"],
    "turns": [
        "turns",
        "stop",
        "continue",
        "retry",
        "withdraw",
        "send-now",
        "run-when-free",
        "unblock",
        "abandon",
        "cards",
        "answer",
        "go",
        "no",
        "usage",
    ],
    "review": ["diff", "undo", "merge", "worktree"],
    "activity": ["activity"],
    "rooms": ["room", "member"],
    "needs": ["needs"],
    "deleting": ["delete"],
    "takeover": ["takeover"],
    "projects": ["project"],
    "tasks": ["task"],
    "notices": ["notify"],
    "telegram": ["telegram"],
    "triggers": ["schedule", "webhook"],
    "people": ["staff", "token", "signin"],
    "login": ["login", "logout"],
    "inspect": ["actors", "top", "why"],
    "operate": ["doctor", "backup", "restore", "service", "completion"],
}


class LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in COMMANDS.values() for name in names]

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """The check comes before the command's module is imported, which itself may need Linux."""
        starts_daemon = args[0] in ("up", "coordinator") or args == ["runner"]
        if starts_daemon and sys.platform != "linux":
            raise Refusal(
                f"`otagh {args[0]}` needs Linux, and this system is {sys.platform}: run it on a Linux "
                "machine, or in a Linux virtual machine such as WSL 2, and open the panel from here"
            )
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module, names in COMMANDS.items():
            if cmd_name in names:
                found = vars(import_module(f"otagh.commands.{module}")).values()
                return next(
                    each for each in found if isinstance(each, click.Command) and each.name == cmd_name
                )
        return None


@click.group(
    cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="otagh")
def otagh() -> None:
    """A group chat for people and the coding agents of their projects. Begin with `otagh up`."""


def run() -> None:
    try:
        otagh.main(prog_name="otagh", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.UsageError as error:
        hint = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
        if isinstance(error, click.NoSuchOption) and error.option_name.strip("-").isspace():
            hint = " Put `--` before a text that starts with a dash."
        message = error.format_message()
        if message.startswith("Got unexpected extra"):
            message += "."
            if error.ctx and error.ctx.command.name in ("say", "chat"):
                hint = " Put the whole text in quotes."
        _fail(message + hint, 2)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except BrokenPipeError:  # as under `| head`; Python would complain again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (Refusal, click.ClickException, OSError) as error:
        _fail(str(error), 1)


def _fail(reason: str, status: int) -> None:
    warn(reason)
    sys.exit(status)
