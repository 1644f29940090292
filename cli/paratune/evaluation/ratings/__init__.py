"""Reads tables of scores, from people or from other tools."""
