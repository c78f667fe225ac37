"""Create the tables of submissions and tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "submissions",
        sa.Column("id", sa.String, primary_key=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("name", "status", "submitted")),
        sa.Column("submitted_by", sa.String, nullable=False),
        *(sa.Column(name, sa.String) for name in ("finished", "error")),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("progress", "log", "request", "runs")),
    )
    op.create_index("submissions_by_status", "submissions", ["status"])
    op.create_index("submissions_by_time", "submissions", ["submitted"])
    op.create_table(
        "tokens",
        sa.Column("hash", sa.String, primary_key=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("name", "created")),
        sa.Column("admin", sa.Boolean, nullable=False),
    )
