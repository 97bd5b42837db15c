# Any image with Go, a shell and Debian's path for CA roots will do. The tag is go.mod's
# toolchain, which is the Go that fetchgate is tested with.
ARG GO_IMAGE=docker.io/library/golang:1.27.3

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /out/ \
    -ldflags "-s -w -X github.com/fetchgate/fetchgate/internal/cli.version=$VERSION" \
    ./cmd/fetchgate ./cmd/build-backlog

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /usr/share/doc/fetchgate/
COPY --from=build /out/ /usr/local/bin/
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
# Variables and not flags, so that the health check follows a change.
ENV PATH=/usr/local/bin FETCHGATE_LISTEN=:3128 FETCHGATE_ADMIN_LISTEN=127.0.0.1:9090
EXPOSE 3128
HEALTHCHECK --interval=5s --timeout=5s CMD ["fetchgate", "health"]
ENTRYPOINT ["fetchgate"]
CMD ["serve"]
