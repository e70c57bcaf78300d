"""Writes the viewer as a static site, which needs no server."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import msgspec

from thrice.common import InputError
from thrice.report._directories import label_directories
from thrice.report.viewer._assets import find_assets, render_index_page
from thrice.report.viewer._site import ViewerSnapshot

_MARKER_FILE = ".thrice-site"
_SUBDIRECTORIES = ("assets", "data", "files")


def write_site(directories: Iterable[str | Path], out: str | Path, by: str | None = None) -> Path:
    """Write a static site for runs and audits. It omits the traces, check details and audits of private holdouts.

    Args:
        directories: The directories to include. Each contains a run, an audit or both.
        out: The output directory. It must be new, empty, or an earlier site, which is replaced.
        by: The metric to rank by, as in `thrice.analysis.report`.

    Returns:
        The path of the site's `index.html`.

    Raises:
        InputError: A directory contains neither a run nor an audit, `by` is unknown, or `out` contains other files.
    """
    output_directory = Path(out)
    site = ViewerSnapshot(label_directories(directories), by, redact=True)
    assets = find_assets()
    _prepare_output_directory(output_directory)
    for name in site.iter_document_names():
        _write_document(output_directory, name, site.build_document(name))
    for name, asset_path in assets.items():
        shutil.copyfile(asset_path, output_directory / "assets" / name)
    for name in site.referenced_blobs:
        blob_path = site.find_blob(name)
        if blob_path:
            shutil.copyfile(blob_path, output_directory / "files" / name)
    index_path = output_directory / "index.html"
    index_path.write_bytes(render_index_page(live=False))
    return index_path


def _prepare_output_directory(directory: Path) -> None:
    is_earlier_site = (directory / _MARKER_FILE).exists()
    if directory.exists() and not is_earlier_site and (directory.is_file() or any(directory.iterdir())):
        raise InputError(f"{directory}: exists, and is not a site that Thrice wrote; pass a new or empty directory")
    for name in _SUBDIRECTORIES:
        subdirectory = directory / name
        if subdirectory.exists():
            shutil.rmtree(subdirectory)
        subdirectory.mkdir(parents=True)
    (directory / _MARKER_FILE).touch()


def _write_document(output_directory: Path, name: str, document: object) -> None:
    path = output_directory / "data" / f"{name}.js"
    path.parent.mkdir(parents=True, exist_ok=True)
    # A file:// page can load scripts but cannot fetch. The JSON is passed as a string, so that none of it is executed.
    json_text = msgspec.json.encode(document).decode()
    path.write_bytes(b"registerDocument(%s,%s)\n" % (msgspec.json.encode(name), msgspec.json.encode(json_text)))
