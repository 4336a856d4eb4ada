"""The service: the store, the runner hub, the HTTP API and the panel."""
