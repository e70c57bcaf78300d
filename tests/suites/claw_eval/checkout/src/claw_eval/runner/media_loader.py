import base64
import hashlib
from types import SimpleNamespace


def collect_media_references(prompt, attachments):
    return [SimpleNamespace(raw_path=path, source="listed") for path in attachments]


def load_media_from_ref(reference, *, task_dir, max_bytes, **_):
    file = task_dir / reference.raw_path
    content = file.read_bytes()
    if len(content) > max_bytes:
        raise ValueError("too big")
    modality, mime = ("image", "image/png") if file.suffix == ".png" else ("document", "text/plain")
    return SimpleNamespace(
        modality=modality,
        mime_type=mime,
        source_path=str(file),
        size_bytes=len(content),
        sha256=hashlib.sha256(content).hexdigest(),
        data_base64=base64.b64encode(content).decode(),
    )


def to_content_block(loaded):
    return SimpleNamespace(text=f"Enclosed: {base64.b64decode(loaded.data_base64).decode()}")
