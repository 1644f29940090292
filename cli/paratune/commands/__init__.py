"""The command line: each module reads options into a task, and names the function to run it."""
