"""The panel: the pages that people use in a browser."""
