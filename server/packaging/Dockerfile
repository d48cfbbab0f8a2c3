# Untested: the project's checks run with no Docker engine. From the top of the checkout:
#
#   docker build -f server/packaging/Dockerfile -t holdfast .
#   docker run -p 6479:6479 -v holdfast:/var/lib/holdfast -e HOLDFAST_REQUIREPASS holdfast
#
# It listens beyond loopback, so it does not start without HOLDFAST_REQUIREPASS or an ACL file.
FROM debian:12 AS build
# Debian 12 packages neither GCC 16 nor CMake 4.4. --sysroot makes conda-forge's GCC use Debian's
# headers and C library.
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
RUN apt-get update && \
    apt-get install --yes --no-install-recommends ca-certificates libc6-dev && \
    micromamba create --yes --prefix /opt/toolchain --channel conda-forge gxx=16 cmake=4.4
ENV CXX=/opt/toolchain/bin/g++ CXXFLAGS=--sysroot=/ PATH=$PATH:/opt/toolchain/bin
COPY . /src
RUN /src/dev package

FROM debian:12-slim
RUN --mount=from=build,source=/src/build,target=/build \
    apt-get update && \
    apt-get install --yes --no-install-recommends systemd-standalone-sysusers /build/holdfast_*.deb && \
    rm -rf /var/lib/apt/lists/* && \
    install -d -o holdfast -g holdfast -m 700 /var/lib/holdfast
USER holdfast
# There is no VOLUME instruction: an anonymous volume would look persistent to the server, although
# each new container gets an empty one.
EXPOSE 6479
# Variables, so that `docker run -e` can override them.
ENV HOLDFAST_BIND=0.0.0.0 HOLDFAST_DIR=/var/lib/holdfast
ENTRYPOINT ["holdfast"]
