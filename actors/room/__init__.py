"""The room actor. `assembly.py` lists its parts, and `actor.py` says which part takes each message."""
