# The image of the operator and of its Jobs. src/lab/build/operator.ts assembles the same without Docker.
FROM node:22-bookworm-slim AS build
WORKDIR /opt/kubewright
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.build.json ./
COPY scripts/link.mjs scripts/
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
# ssh needs an entry in /etc/passwd for the user that it runs as.
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates openssh-client \
  && rm -rf /var/lib/apt/lists/* \
  && useradd --uid 65532 --no-create-home --home-dir /tmp --shell /bin/sh kubewright
COPY --from=build /opt/kubewright/node_modules /opt/kubewright/node_modules
COPY --from=build /opt/kubewright/dist /opt/kubewright/dist
COPY package.json /opt/kubewright/
COPY assets /opt/kubewright/assets
RUN chmod -R a+rX /opt/kubewright \
  && chmod 755 /opt/kubewright/dist/bin/kubewright.js /opt/kubewright/assets/host/askpass.sh \
  && ln -s /opt/kubewright/dist/bin/kubewright.js /usr/local/bin/kubewright
USER 65532:65532
ENTRYPOINT ["kubewright"]
