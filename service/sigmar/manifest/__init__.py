"""Reading a manifest, checking it and resolving it into runs."""
