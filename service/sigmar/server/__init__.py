"""The service behind the API: its queue, tokens, limits and dispatcher."""
