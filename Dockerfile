# This file has never been built: the project's tests run without a Docker engine.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.released=$VERSION" -o /loader ./cmd/loader

# The base has CA certificates, /tmp, and a user who is not root and owns the working folder.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /loader /usr/local/bin/loader
WORKDIR /home/nonroot
ENTRYPOINT ["loader"]
