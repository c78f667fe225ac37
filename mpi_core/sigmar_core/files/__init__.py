"""Readers of users' files. Their errors are BadData, and name the file."""
