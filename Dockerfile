# The image of `cargo xtask image`, for those who build with Docker, Podman or Buildah.
ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
RUN cargo xtask image --unpack /image

FROM scratch
COPY --from=build /image/ /
ENV PATH=/usr/bin
USER 65532:65532
WORKDIR /
EXPOSE 53/udp 53/tcp 9153/tcp
ENTRYPOINT ["/usr/bin/portolan"]
