# From the root of a checkout:
#
#   docker build -f scripts/deploy/Dockerfile -t weft .

FROM debian:12-slim AS build
COPY . /weft
RUN /weft/scripts/package

FROM debian:12-slim
RUN --mount=from=build,source=/weft/build,target=/build \
    apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /build/weft_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 -m 700 /var/lib/weft

# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV WEFT_LISTEN=:8080 WEFT_ACCESS_LOG=stdout STATE_DIRECTORY=/var/lib/weft
EXPOSE 8080 9901
ENTRYPOINT ["weft"]
CMD ["serve", "/etc/weft/weft.yaml", "--admin", ":9901"]
