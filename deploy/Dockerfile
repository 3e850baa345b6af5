# From the repository's root: docker build -f deploy/Dockerfile -t stream-perceptron:1.2.0 .

FROM python:3.13-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/venv UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=copy
# The image's user cannot write bytecode, and would compile the imports at every start.
ENV UV_COMPILE_BYTECODE=1
WORKDIR /src
# The dependencies get a layer of their own, which a change to the code leaves cached.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --extra librdkafka --extra registry --no-install-project
COPY . .
RUN uv sync --frozen --extra librdkafka --extra registry --no-editable

FROM python:3.13-slim
RUN useradd --uid 10001 --no-create-home perceptron && install -d -o perceptron /state
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH STREAM_PERCEPTRON_LISTEN=0.0.0.0:9464
# A number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /state
EXPOSE 9464
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
ENTRYPOINT ["stream-perceptron"]
CMD ["learn"]
