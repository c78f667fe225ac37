"""The web pages. They use nothing from other hosts."""
