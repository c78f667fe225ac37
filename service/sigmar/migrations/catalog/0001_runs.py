"""Create the table of runs."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    numbers = (
        "r_true r_hat sigma_r a_lens r_upper_95 r_scatter bias bias_err bias_foreground "
        "bias_foreground_err "
        "chi2 dof pte pte_bandpowers f_sky split_cost unconverged wall_s"
    )
    op.create_table(
        "runs",
        *(sa.Column(name, sa.String, primary_key=True) for name in ("run_id", "name")),
        *(sa.Column(name, sa.String, nullable=False) for name in ("status", "submitted")),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("params", "manifest")),
        *(sa.Column(name, sa.JSON) for name in ("details", "stage_seconds", "idealizations")),
        *(sa.Column(name, sa.Double) for name in numbers.split()),
        sa.Column("realizations", sa.Integer),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("error", sa.String),
    )
    op.create_index("runs_by_name", "runs", ["name", "submitted"])
    op.create_index("runs_by_sigma_r", "runs", ["sigma_r"])
