"""Create the tables of runs and of their settings."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_NUMBERS = (
    *("r_true", "r_hat", "sigma_r", "a_lens", "r_upper_95", "r_scatter", "bias", "bias_err"),
    *("bias_foreground", "bias_foreground_err", "chi2", "dof", "pte", "pte_bandpowers", "f_sky"),
    *("split_cost", "unconverged", "wall_s"),
)


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("latest", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.String, nullable=False) for name in ("run_id", "name", "status", "submitted")),
        sa.Column("submitted_by", sa.String),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("realizations", sa.Integer),
        *(sa.Column(name, sa.Double) for name in _NUMBERS),
        sa.Column("error", sa.String),
        sa.Column("params", sa.JSON, nullable=False),
        *(sa.Column(name, sa.JSON) for name in ("details", "stage_seconds", "idealizations")),
    )
    op.create_index("runs_by_run_id", "runs", ["run_id", "name"], unique=True)
    op.create_index("runs_by_submitted", "runs", ["submitted", "position"])
    for name in ("name", "status", "submitted_by", "realizations", *_NUMBERS):
        op.create_index(f"runs_by_{name}", "runs", [name, "id"])
    op.create_table(
        "manifests",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("manifest", sa.JSON, nullable=False),
    )
    op.create_table(
        "setting_keys",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("key", sa.String, nullable=False),
    )
    op.create_table(
        "settings",
        *(sa.Column(name, sa.Integer, primary_key=True) for name in ("id", "key")),
        sa.Column("number", sa.Double, nullable=False),
        sa.Column("text", sa.String, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("settings_by_value", "settings", ["key", "text", "number", "id"])
