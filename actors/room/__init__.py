"""The room actor. `actor` takes the mail, `state` holds what it owns, and each other module is one job."""
