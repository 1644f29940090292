"""A team's glossary: its files, and the terms that a translation must use."""
