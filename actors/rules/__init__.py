"""Pure decisions: from state and the time to an answer that names its rule. Nothing here does I/O."""
