"""Sharing work among the ranks of a communicator."""
