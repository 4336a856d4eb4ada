"""What crosses a process boundary: frames, ids and the ZeroMQ link."""
