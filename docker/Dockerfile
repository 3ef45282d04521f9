# Two images from one file. Build from the repository's root:
#   docker build -f docker/Dockerfile --target cuda -t nervelane:cuda .
#   docker build -f docker/Dockerfile --target cpu -t nervelane:cpu .
# BASE needs Python 3.11 or later with venv. CUDA's libraries come as wheels, and the driver from the host.
ARG BASE=python:3.12-slim-bookworm

FROM ${BASE} AS build-cpu
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_CONSTRAINT=/source/constraints.txt
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY kernels kernels
COPY pipelines pipelines
COPY service service
RUN python3 -m venv /opt/nervelane && /opt/nervelane/bin/pip install ".[brainflow,onnx]"

FROM build-cpu AS build-cuda
ARG CUDA=cuda13
RUN /opt/nervelane/bin/pip uninstall --yes onnxruntime && /opt/nervelane/bin/pip install ".[${CUDA},onnx-${CUDA}]"

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --create-home nervelane \
    && install -d -o nervelane -g nervelane /data /var/cache/nervelane
COPY docker/healthcheck.py /opt/healthcheck.py
ENV PATH=/opt/nervelane/bin:$PATH \
    NERVELANE_DATA_DIR=/data \
    NERVELANE_LOG_FORMAT=json \
    NUMBA_CACHE_DIR=/var/cache/nervelane/numba \
    CUPY_CACHE_DIR=/var/cache/nervelane/cupy
USER 10001
WORKDIR /data
# CUDA's kernels compile at their first use. So do Numba's, on another kind of processor than built the image.
HEALTHCHECK --interval=10s --timeout=5s --start-period=180s CMD ["python", "/opt/healthcheck.py"]
ENTRYPOINT ["nervelane"]
CMD ["serve"]

FROM runtime AS cpu
COPY --from=build-cpu /opt/nervelane /opt/nervelane
RUN nervelane compile --all
ENV NERVELANE_BACKEND=cpu

FROM runtime AS cuda
COPY --from=build-cuda /opt/nervelane /opt/nervelane
RUN nervelane compile --all
# Without a GPU this image stops with an error. It doesn't fall back to the CPU.
ENV NERVELANE_BACKEND=cuda NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
