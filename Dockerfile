ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /src
COPY pyproject.toml README.md ./
COPY gcd gcd
# Any of: notify for `format: apprise`, grpc for OTLP over gRPC, gcp for `provider: gce`, and azure.
# For example --build-arg EXTRAS="[notify,gcp]". AWS and `provider: csi` need none.
ARG EXTRAS="[notify]"
RUN python -m venv /opt/gcd
RUN /opt/gcd/bin/pip install --no-cache-dir --no-compile ".${EXTRAS}"
RUN /opt/gcd/bin/pip uninstall --yes pip
# The root is read-only, so Python can't cache bytecode later. Hashes outlast changed file times.
RUN /opt/gcd/bin/python -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/gcd/lib

FROM ${BASE}
# The base image ships its standard library without bytecode.
RUN python -m compileall -q -j 0 -x '/(tests?|site-packages)/' /usr/local/lib
RUN useradd --uid 65532 --user-group --create-home --home-dir /var/lib/gcd gcd
COPY --from=build /opt/gcd /opt/gcd
ENV PATH=/opt/gcd/bin:$PATH STATE_DIRECTORY=/var/lib/gcd
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["gcd"]
CMD ["run"]
