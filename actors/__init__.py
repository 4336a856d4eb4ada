"""The actors: room, chain, project and session, and what runs them."""
