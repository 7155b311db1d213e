# The full image has a compiler, in case the SQLite driver has no prebuilt binary for the platform.
FROM node:24-bookworm AS build
WORKDIR /opt/rota
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts && npm rebuild better-sqlite3
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
COPY --from=build /opt/rota/node_modules /opt/rota/node_modules
COPY --from=build /opt/rota/dist /opt/rota/dist
COPY --from=build /opt/rota/proto /opt/rota/proto
COPY --from=build /opt/rota/package.json /opt/rota/rota.schema.json /opt/rota/LICENSE /opt/rota/
RUN chmod +x /opt/rota/dist/command/rota.js \
  && ln -s /opt/rota/dist/command/rota.js /usr/local/bin/rota \
  && install -d -o node -g node -m 700 /var/lib/rota \
  && install -d /etc/rota
USER node
# A rota.yaml that is mounted here is read.
WORKDIR /etc/rota
# A larger young generation keeps the pauses short while many turns stream.
ENV NODE_OPTIONS=--max-semi-space-size=64
ENV ROTA_DATA_DIR=/var/lib/rota ROTA_HOST=0.0.0.0
VOLUME /var/lib/rota
EXPOSE 7410 7411
ENTRYPOINT ["rota"]
CMD ["serve"]
