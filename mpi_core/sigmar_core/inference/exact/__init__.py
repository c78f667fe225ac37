"""The exact likelihood of T, Q and U in pixel space (Farhang et al. 2011)."""
