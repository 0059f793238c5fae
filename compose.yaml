# Postwicket on PostgreSQL. docs/operations.md says how to make the .env that this needs.
services:
  postwicket:
    build: .
    init: true
    restart: unless-stopped
    stop_grace_period: 45s # It finishes the sends that it has in hand.
    depends_on:
      database:
        condition: service_healthy
    environment:
      POSTWICKET_DATABASE_URL: postgresql://postwicket@database/postwicket
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTWICKET_SECRET: ${POSTWICKET_SECRET:?set it in .env}
      POSTWICKET_OWNER_KEY: ${POSTWICKET_OWNER_KEY:?set it in .env}
      POSTWICKET_DOMAIN: ${POSTWICKET_DOMAIN:-}
      POSTWICKET_OUTBOUND: ${POSTWICKET_OUTBOUND:-}
      POSTWICKET_PUBLIC_URL: ${POSTWICKET_PUBLIC_URL:-}
      POSTWICKET_BEHIND_PROXY: "true" # HTTP is published on the host's loopback alone.
    ports:
      - 127.0.0.1:3000:3000
      - 127.0.0.1:2525:2525 # To take mail from the internet: 25:2525
    volumes:
      - data:/data
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:3000/readyz", timeout=5)
      interval: 15s
      start_period: 30s

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: postwicket
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postwicket]
      interval: 5s

volumes:
  data:
  database:
