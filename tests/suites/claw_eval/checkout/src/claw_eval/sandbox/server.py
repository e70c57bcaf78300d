import base64
from pathlib import Path
from types import SimpleNamespace as FileReadRequest  # noqa: F401


def read_file(request):
    file = Path(request.path)
    if file.suffix == ".png":
        return {"frames": [{"image_b64": base64.b64encode(file.read_bytes()).decode(), "mime_type": "image/png"}]}
    return {"content": file.read_text(), "encoding": "utf-8"}
