"""Pipeline file -> plan -> runner. A step is known here only as a command line."""
