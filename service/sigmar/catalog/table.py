"""The index: one row for each run under each of its names. A change here needs a migration."""

import sqlalchemy as sa

REVISION = "0001"

_NUMBERS = (
    *(
        "r_true",
        "r_hat",
        "sigma_r",
        "a_lens",
        "r_upper_95",
        "r_scatter",
        "bias",
        "bias_err",
        "bias_foreground",
        "bias_foreground_err",
    ),
    *("chi2", "dof", "pte", "pte_bandpowers", "f_sky", "split_cost", "unconverged", "wall_s"),
)

metadata = sa.MetaData()
runs = sa.Table(
    "runs",
    metadata,
    sa.Column("run_id", sa.String, primary_key=True),
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("params", sa.JSON, nullable=False),
    sa.Column("status", sa.String, nullable=False),
    sa.Column("realizations", sa.Integer),
    *(sa.Column(name, sa.Double) for name in _NUMBERS),
    sa.Column("details", sa.JSON),  # numbers that only some methods give
    sa.Column("stage_seconds", sa.JSON),
    sa.Column("idealizations", sa.JSON),
    sa.Column("error", sa.String),
    sa.Column("submitted", sa.String, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),  # within its submission
    sa.Column("manifest", sa.JSON, nullable=False),
    sa.Index("runs_by_name", "name", "submitted"),
    sa.Index("runs_by_sigma_r", "sigma_r"),
)

SHOWN = [column for column in runs.columns if column.name not in ("position", "manifest")]
