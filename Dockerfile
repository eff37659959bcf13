# Kernels are compiled for a kind of processor, so that the image need not run where it was built.
FROM python:3.11-slim AS amd64
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=""
FROM python:3.11-slim AS arm64
ENV NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES=""

FROM ${TARGETARCH}
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir "/source[postgres]"
RUN nearwise compile picks pages labels
RUN install -d -o 65534 /data

USER 65534
WORKDIR /data
ENV NEARWISE_HOST=0.0.0.0
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import os, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.getenv('NEARWISE_PORT', 8000))); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["nearwise"]
CMD ["serve"]
