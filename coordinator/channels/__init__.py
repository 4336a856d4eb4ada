"""The ways to reach a person who is away from the panel."""
