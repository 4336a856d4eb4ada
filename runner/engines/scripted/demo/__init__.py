"""What the scripted engine plays when it is given no script: the work of `otagh up --demo`."""
