"""Image similarity, based on the structural similarity index (SSIM)."""

from typing import TYPE_CHECKING, Any

from thrice.core import GraderError
from thrice.grading.media._libraries import import_library

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_COMPARED_PIXELS = 320 * 240
_WINDOW_SIDE_PIXELS = 7


def compute_similarity(image: Image, reference: Image) -> float:
    """Return a value from 0, if `image` is no closer to `reference` than a blank image is, to 1, if they are equal.

    Plain SSIM (Wang et al., 2004) of a blank image is 0.9 or more against a mostly white page. This function returns
    (ssim - baseline) / (1 - baseline), where the baseline is the higher SSIM of the two images' background colours.

    Raises:
        GraderError: `reference` has only one colour.
    """
    numpy = import_library("numpy")
    structural_similarity = import_library("skimage.metrics").structural_similarity
    scale = min(1.0, (_MAX_COMPARED_PIXELS / (reference.width * reference.height)) ** 0.5)
    width = max(_WINDOW_SIDE_PIXELS, round(reference.width * scale))
    height = max(_WINDOW_SIDE_PIXELS, round(reference.height * scale))
    image_pixels = numpy.asarray(image.resize((width, height)))
    reference_pixels = numpy.asarray(reference.resize((width, height)))
    if not numpy.ptp(reference_pixels, axis=(0, 1)).any():
        raise GraderError("the reference image is blank, so similarity relative to a blank image is undefined")

    def compute_ssim(pixels: Any) -> float:
        return float(
            structural_similarity(
                pixels, reference_pixels, win_size=_WINDOW_SIDE_PIXELS, channel_axis=2, data_range=255
            )
        )

    def compute_background_ssim(pixels: Any) -> float:
        return compute_ssim(numpy.full_like(pixels, numpy.median(pixels, axis=(0, 1))))

    baseline = max(compute_background_ssim(image_pixels), compute_background_ssim(reference_pixels))
    return max(0.0, (compute_ssim(image_pixels) - baseline) / (1 - baseline))
