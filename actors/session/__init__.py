"""The session actor: one member's engine process, and the runs that pass through it."""
