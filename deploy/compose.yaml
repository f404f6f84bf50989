# One service on PostgreSQL, reachable from this machine only. docs/operations.md says how to start it.
services:
  procura:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      PROCURA_DATABASE_URL: "postgres://procura:${POSTGRES_PASSWORD:?put it in deploy/.env}@database/procura"
      PROCURA_PUBLIC_URL: "http://127.0.0.1:7727"
    ports:
      - "127.0.0.1:7727:7727"
    networks: [default, storage]
    volumes:
      - procura:/var/lib/procura
    depends_on:
      database:
        condition: service_healthy
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:7727/readyz"]
      interval: 10s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 15s
    restart: unless-stopped

  database:
    image: postgres:15-bookworm
    environment:
      POSTGRES_USER: procura
      POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?put it in deploy/.env}"
    networks: [storage]
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that the image runs while it sets up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, procura]
      interval: 5s
    restart: unless-stopped

networks:
  storage:
    internal: true

volumes:
  procura:
  database:
