"""Where an export goes, whether it is made here or downloaded."""

from pathlib import Path

from sigmar.errors import BadInput
from sigmar.report.wording import Row, file_name


def export_folder(row: Row, out: str | Path | None) -> Path:
    folder = Path(out or file_name(f"{row['name']}-{row['run_id'][:8]}"))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} exists and is not an empty folder; choose another with --out")
    return folder
