# From the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/context-guru \
    && /opt/context-guru/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[hosted,otel,skeleton]'

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates rclone \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 guru \
    && install -d -o guru -m 700 /data
COPY --from=build /opt/context-guru /opt/context-guru
ENV PATH=/opt/context-guru/bin:$PATH DATA_DIR=/data LISTEN_ADDR=:4000
USER guru
VOLUME /data
EXPOSE 4000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:4000/readyz', timeout=5)"]
CMD ["context-guru-proxy"]
