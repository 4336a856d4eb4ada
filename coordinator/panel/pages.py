"""The routes that serve the panel."""
