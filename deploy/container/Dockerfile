# From the repository's root: docker build -f deploy/container/Dockerfile -t podprof .
# BASE is Debian or Ubuntu. The program is built on it, so it fits the libraries that it ships with.
ARG BASE=debian:bookworm-slim

FROM $BASE AS tools
WORKDIR /src
COPY dev .
RUN ./dev setup build && ./dev need dpkg-dev file

FROM tools AS build
COPY . .
RUN ./dev package --no-wheels /packages

FROM $BASE AS runtime
COPY --from=build /packages/*.deb /tmp/
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends /tmp/*.deb \
    && apt-get clean && rm -rf /tmp/*.deb /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 /data /spool /keys
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV PODPROF_SPOOL=/spool
ENTRYPOINT ["podprof"]
CMD ["--help"]

# The same with a stand-in training job, for the Compose and Kubernetes examples.
FROM runtime AS example
COPY --from=build /src/build/podprof-example /usr/bin/

FROM runtime
