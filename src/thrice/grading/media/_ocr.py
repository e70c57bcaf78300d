"""Text recognition with RapidOCR."""

import importlib
import logging
import os
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thrice.core import GraderError
from thrice.grading.media._libraries import import_library

if TYPE_CHECKING:
    from PIL.Image import Image

logger = logging.getLogger(__name__)

_MAX_TILE_SIDE_PIXELS = 2000
_TILE_OVERLAP_PIXELS = 100
_MAX_ASPECT_RATIO = 2
_LAST_ONNXRUNTIME_PYTHON = (3, 14)
"""The newest Python version for which the `ocr` extra installs onnxruntime."""


def import_ocr_libraries() -> None:
    """Import all libraries that OCR requires.

    Raises:
        GraderError: A library is missing. The message names it, and the install command or the Python version.
    """
    # ONNX Runtime sends telemetry unless this is set before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if sys.version_info[:2] > _LAST_ONNXRUNTIME_PYTHON:
        try:
            importlib.import_module("onnxruntime")
        except ImportError as error:
            current_version = "{}.{}".format(*sys.version_info[:2])
            supported_version = "{}.{}".format(*_LAST_ONNXRUNTIME_PYTHON)
            raise GraderError(
                f"the ocr check needs Python {supported_version}: cannot import onnxruntime ({error}), which has no "
                f"build for Python {current_version}; install Thrice with the `ocr` extra on Python {supported_version}"
            ) from error
    # `import rapidocr` alone is lazy, and would not detect a missing dependency such as OpenCV.
    for module_name in ("onnxruntime", "PIL.Image", "rapidocr", "rapidocr.main"):
        import_library(module_name, "ocr")


def recognize_text(image: Image) -> str:
    """Return the lines of text in `image`, from top to bottom."""
    if image.width > _MAX_TILE_SIDE_PIXELS:
        image = image.resize((_MAX_TILE_SIDE_PIXELS, max(1, image.height * _MAX_TILE_SIDE_PIXELS // image.width)))
    engine = _load_engine()
    lines: list[str] = []
    # The engine downscales an image that is taller than a tile, which would make the text of a long page illegible.
    for top in range(0, max(1, image.height - _TILE_OVERLAP_PIXELS), _MAX_TILE_SIDE_PIXELS - _TILE_OVERLAP_PIXELS):
        tile = image.crop((0, top, image.width, min(image.height, top + _MAX_TILE_SIDE_PIXELS)))
        lines.extend(engine(_pad_tile(tile)).txts or ())
    return "\n".join(lines)


def _pad_tile(tile: Image) -> Any:
    """Pad `tile` to at most `_MAX_ASPECT_RATIO`.

    The engine upscales an image until its shorter side is 736 pixels, with no limit on the longer side.
    """
    min_side = max(tile.size) // _MAX_ASPECT_RATIO
    if min(tile.size) >= min_side:
        return tile
    padded_size = (max(min_side, tile.width), max(min_side, tile.height))
    padded_tile = import_library("PIL.Image", "ocr").new("RGB", padded_size, tile.getpixel((0, 0)))
    padded_tile.paste(tile)
    return padded_tile


@cache
def _load_engine() -> Any:
    import_ocr_libraries()
    rapidocr = import_library("rapidocr", "ocr")
    model_directory = Path(rapidocr.__file__).with_name("models")
    logger.debug("loading the RapidOCR models from %s", model_directory)
    params: dict[str, Any] = {"Global.log_level": "critical", "EngineConfig.onnxruntime.intra_op_num_threads": 1}
    for stage in ("Det", "Cls", "Rec"):
        model_paths = sorted(model_directory.glob(f"*_{stage.lower()}_*.onnx"))
        if not model_paths:
            raise GraderError(
                f"RapidOCR's bundled models are missing from {model_directory}; "
                "run: pip install --force-reinstall rapidocr"
            )
        # An explicit path prevents RapidOCR from downloading a model.
        params[f"{stage}.model_path"] = str(model_paths[-1])
    return rapidocr.RapidOCR(params=params)
