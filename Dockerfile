# The base is any glibc image with a shell, and Python 3.14 with venv.
ARG BASE_IMAGE=python:3.14-slim

FROM ${BASE_IMAGE} AS build
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --quiet --no-cache-dir uv==0.14.1
# Python cannot write bytecode to a read-only root, so it is compiled here.
ENV UV_PROJECT_ENVIRONMENT=/opt/unjam UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --locked --no-dev --no-install-project
COPY . .
RUN /opt/uv/bin/uv sync --locked --no-dev --no-editable

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="unjam" \
      org.opencontainers.image.description="An anti-jamming DS-CDMA receiver, as a gRPC service" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/unjam /opt/unjam
# OpenBLAS would start a thread for each of the node's cores, whatever the container's quota.
ENV PATH=/opt/unjam/bin:$PATH OPENBLAS_NUM_THREADS=1 NUMBA_CACHE_DIR=/tmp/kernels
RUN NUMBA_CACHE_DIR=/opt/kernels python3 -c "import unjam_cli.main, unjam_service.server"
USER 10001:10001
EXPOSE 50051 9464

# numba reads a cache only where it can write, so link the built kernels into /tmp. It keys them by
# CPU model and features, and compiles afresh on any other CPU, or when /tmp is read-only too.
ENTRYPOINT ["/bin/sh", "-c", "cp -Rsn /opt/kernels /tmp 2>/dev/null; exec unjam \"$@\"", "unjam"]
# On these addresses the server refuses to start until it is given credentials or UNJAM_INSECURE.
ENV UNJAM_LISTEN=0.0.0.0:50051 UNJAM_HTTP_LISTEN=0.0.0.0:9464
CMD ["serve"]
