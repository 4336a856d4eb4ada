#!/bin/sh
# A room_command and chat_command for Claude Code. Copy it, and set up here whatever the engine needs on
# this machine: PATH, a virtual environment, a proxy. It runs in the project's folder, in both modes, so
# keep the project's secrets out of it and run nothing from that folder.
# It runs behind the fence, where it is the only one of your files in OTAGH_HOME that can be seen.
# The runner appends its flags, and speaks to the engine on stdin and stdout.

# Where Claude Code installs itself; a service's PATH lacks it.
PATH="$PATH:$HOME/.local/bin"

exec claude "$@"
