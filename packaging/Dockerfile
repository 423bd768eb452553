# From the top of the tree:  docker build -f packaging/Dockerfile -t kprof .

FROM debian:12-slim AS build
COPY . /src
WORKDIR /src
RUN scripts/install-deps.sh build && make -j"$(nproc)" build/kprof

FROM debian:12-slim
RUN apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates libbpf1 libcurl4 libdebuginfod1 \
        libdw1 libelf1 liblzma5 libmicrohttpd12 libprotobuf-c1 libxxhash0 libzstd1 \
        libdeflate0 libunistring2 libyajl2 zlib1g && \
    rm -rf /var/lib/apt/lists/*
COPY --from=build /src/build/kprof /usr/bin/kprof
RUN mkdir -m 700 /var/cache/kprof
# libdebuginfod would keep its downloads in the home directory, which may be read-only.
ENV KPROF_CACHE_DIR=/var/cache/kprof DEBUGINFOD_CACHE_PATH=/var/cache/kprof/debuginfod
VOLUME /var/lib/kprof
ENTRYPOINT ["kprof"]
CMD ["agent"]
