"""Alembic runs this with the connection that `Schema.upgrade` was given."""

from alembic import context

context.configure(**context.config.attributes, render_as_batch=True)
context.run_migrations()
