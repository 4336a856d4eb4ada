"""The one HTTP API, which serves the panel and the command line alike."""
