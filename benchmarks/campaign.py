"""All 164 simulations of Alonso's Table 1 from an empty store."""

import tempfile

from common import row, sigmar_plan, sigmar_run, table

with tempfile.TemporaryDirectory() as store:
    plan, run = sigmar_plan("alonso2017/table1", store, {}), sigmar_run("alonso2017/table1", store)
table(f"`alonso2017/table1`, {len(run.result)} runs", "Measured", "Planned", "Target")
row("Minutes", run.seconds / 60, plan["seconds"] / 60, "15")
row("Peak GB of memory", run.memory_gb, plan["memory"] / 1e9, "6")
row("Peak GB of disk", run.disk_gb, plan["peak_disk"] / 1e9, "15")
