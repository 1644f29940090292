"""The kinds of feature that a candidate can have. Each is one class and one row of `table`."""
