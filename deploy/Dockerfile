ARG PYTHON_IMAGE=docker.io/library/python:3.14-slim

FROM docker.io/library/caddy:2 AS proxy
COPY deploy/Caddyfile /etc/caddy/Caddyfile
WORKDIR /etc/caddy
# Caddy reads a trailing slash as a path matcher, and would proxy only the home page.
CMD ["/bin/sh", "-c", "CARSITE_URL=${CARSITE_URL%/} exec caddy run"]

FROM ${PYTHON_IMAGE} AS site
ENV PATH=/opt/carsite/bin:$PATH

# A layer of its own, which an upgrade reuses unless the lock files changed.
COPY requirements/run.txt requirements/check.txt /opt/requirements/
RUN python3 -m venv /opt/carsite \
    && pip install --no-cache-dir --requirement /opt/requirements/run.txt \
        --constraint /opt/requirements/check.txt "psycopg[binary]"

# Numba's cache is keyed by modification times, so they are set to a value that layers preserve.
COPY . /opt/source
RUN pip install --no-cache-dir --no-deps /opt/source \
    && find /opt/carsite/lib -path "*/site-packages/ratings/*.py" -exec touch -t 202001010000 {} + \
    && python3 -m compileall -q /opt/carsite/lib/python3*/site-packages/ratings \
    && export CARSITE_DATA_DIR=/tmp/build NUMBA_CACHE_DIR=/opt/carsite/compiled \
    && carsite migrate --verbosity 0 \
    && carsite shell --no-imports --command \
        "from ratings.operations.warmup import warm_up; warm_up()" \
    && carsite recompute \
    && chmod -R a+rX /opt/carsite/compiled \
    && rm -rf /tmp/build /opt/source \
    && install -d -m 700 -o 10001 -g 10001 /data

# /tmp is in memory, so uploads and exports are buffered in the volume.
ENV CARSITE_DATA_DIR=/data TMPDIR=/data NUMBA_CACHE_DIR=/tmp/compiled
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=10s --start-period=5m \
    CMD ["/opt/carsite/bin/python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/healthz')"]
# Numba reads a cache only from a writable directory.
ENTRYPOINT ["/bin/sh", "-c", "cp -R /opt/carsite/compiled /tmp/ && exec carsite \"$@\"", "carsite"]
CMD ["serve", "--bind", "0.0.0.0:8000"]
