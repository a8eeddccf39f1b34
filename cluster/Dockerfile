# From the repository's root: docker build -f cluster/Dockerfile -t rollyard .
# Torch's wheels bring CUDA 13, and the NVIDIA container toolkit brings the host's driver. That must be
# 580 or later: NVIDIA_REQUIRE_CUDA makes the toolkit refuse an older one.
FROM python:3.12-slim-bookworm

# KubeRay's probes use wget, and the cluster launcher rsync and ssh.
RUN apt-get update && apt-get install -y --no-install-recommends \
      libosmesa6 libegl1 libgl1 libgl1-mesa-dri libglib2.0-0 libusb-1.0-0 g++ \
      openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && echo '{"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_nvidia.so.0"}}' \
      > /usr/share/glvnd/egl_vendor.d/10_nvidia.json

ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics NVIDIA_REQUIRE_CUDA="cuda>=13.0"
ENV RAY_USAGE_STATS_ENABLED=0 DS_BUILD_OPS=0

WORKDIR /opt/rollyard
COPY pyproject.toml constraints.txt README.md ./
COPY rollyard rollyard
RUN pip install --no-cache-dir --constraint constraints.txt '.[robot,video,warp]'
COPY cluster/recipes recipes
WORKDIR /root
