"""The fence: a private view of the files, enforced by the kernel, in which every engine runs.

`mounts` decides what a launch may see and write. `ways` finds out how this machine can build a fence, and
hands the list to the keeper in a file. The keeper reads it with `plan`, and applies it with `kernel` or with
`bubblewrap`. The keeper imports those three at every launch, so they import next to nothing themselves.
"""
