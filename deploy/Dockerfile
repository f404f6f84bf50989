# From the repository's root: docker build --file deploy/Dockerfile --tag procura .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /built

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin procura \
    && install --directory --owner procura --group procura --mode 700 /var/lib/procura
COPY --from=build /built/bin/procura /usr/local/bin/procura
USER 10001:10001
ENV PROCURA_DATA_DIR=/var/lib/procura PROCURA_LISTEN=0.0.0.0:7727
VOLUME /var/lib/procura
EXPOSE 7727
ENTRYPOINT ["procura"]
CMD ["serve"]
