# The image of the Docker sandbox, built by `thrice sandbox build`. A custom image can use it in FROM.
FROM docker.io/library/python:3.14-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        chromium curl ffmpeg file fonts-dejavu-core fonts-liberation fonts-noto-cjk fonts-noto-color-emoji \
        git jq nodejs poppler-utils procps sqlite3 unzip \
    && rm -rf /var/lib/apt/lists/*

RUN pip install --no-cache-dir av numpy pillow playwright pypdf pypdfium2 pytest pyyaml scikit-image

ENV PLAYWRIGHT_BROWSERS_PATH=/opt/ms-playwright
RUN playwright install --only-shell chromium
