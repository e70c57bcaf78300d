"""The viewer's HTML page, scripts and style sheets."""

import importlib.util
from pathlib import Path

from thrice.common import ThriceError

ASSET_TYPES_BY_SUFFIX = {
    ".js": "text/javascript; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".svg": "image/svg+xml",
}
_ASSETS_DIRECTORY = Path(__file__).with_name("assets")
# Plotly fills an empty style element through the CSSOM, so the policy allows the hash of the empty string. Plotly's
# style sheet for maps, which no chart uses, stays blocked.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='; "
    "img-src 'self' data: blob:; media-src 'self'; connect-src {connect}; base-uri 'none'; form-action 'none'"
)


def render_index_page(*, live: bool) -> bytes:
    """Return `index.html`. If `live` is set, the page fetches its data from the server instead of loading scripts."""
    policy = _CONTENT_SECURITY_POLICY.format(connect="'self'" if live else "'none'")
    template = (_ASSETS_DIRECTORY / "index.html").read_text(encoding="utf-8")
    return template.format(policy=policy, mode="live" if live else "static").encode()


def find_assets() -> dict[str, Path]:
    """Return the asset files by name. plotly.js comes from the `plotly` package, which is not imported.

    Raises:
        ThriceError: `plotly` is not installed.
    """
    plotly_spec = importlib.util.find_spec("plotly")
    if plotly_spec is None or plotly_spec.origin is None:
        raise ThriceError("the viewer's charts need plotly; install it with: pip install plotly")
    paths = [path for path in _ASSETS_DIRECTORY.iterdir() if path.suffix in ASSET_TYPES_BY_SUFFIX]
    paths.append(Path(plotly_spec.origin).parent / "package_data/plotly.min.js")
    return {path.name: path for path in paths}
