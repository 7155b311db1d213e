# Two nodes on one PostgreSQL and one bucket, reachable only from this host. docs/operating/deployment.md has the commands.
name: rota

x-node: &node
  build: .
  init: true
  restart: unless-stopped
  # Above scheduler.grace, so that calls in flight can finish.
  stop_grace_period: 40s
  environment:
    ROTA_DATABASE_URL: postgres://rota:${POSTGRES_PASSWORD:-rota}@postgres/rota
    ROTA_SECRET_KEY:
    AWS_ACCESS_KEY_ID: rota
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-rota}
  configs:
    - { source: rota, target: /etc/rota/rota.yaml }
  depends_on:
    postgres: { condition: service_healthy }
    s3: { condition: service_healthy }
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:7410/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 5s

services:
  node-1:
    <<: *node
    ports: ["127.0.0.1:7410:7410", "127.0.0.1:7411:7411"]

  node-2:
    <<: *node
    ports: ["127.0.0.1:7412:7410", "127.0.0.1:7413:7411"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: rota
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-rota}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # By TCP, which is closed while the image sets the database up.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, rota]
      interval: 2s
      retries: 30

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: server -s3 -ip.bind=0.0.0.0 -master.telemetry=false -master.volumePreallocate=false
    environment:
      AWS_ACCESS_KEY_ID: rota
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-rota}
    volumes: [s3:/data]
    healthcheck:
      # Rota does not make its bucket.
      test:
        - CMD-SHELL
        - >-
          wget -q -O /dev/null http://127.0.0.1:8333/healthz &&
          { echo s3.bucket.list | weed shell | grep -w rota || { echo s3.bucket.create -name rota | weed shell; false; }; }
      interval: 5s
      retries: 20

configs:
  rota:
    # With no agents of your own here, the nodes have the demo agent.
    content: |
      blobs:
        s3: { bucket: rota, endpoint: "http://s3:8333" }

volumes:
  postgres:
  s3:
