# The service on PostgreSQL. Set NEARWISE_TOKEN and POSTGRES_PASSWORD, then: docker compose up
services:
  nearwise:
    build: .
    command: [serve, --refit, 1d]
    environment:
      NEARWISE_DATABASE: postgresql://nearwise@postgres/nearwise
      NEARWISE_TOKEN: ${NEARWISE_TOKEN:?choose the token that clients must send}
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    ports: ["127.0.0.1:8000:8000"]
    read_only: true
    tmpfs: [/tmp]
    restart: unless-stopped
    stop_grace_period: 15s
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: nearwise
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["database:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nearwise]
      interval: 2s
      retries: 30

volumes:
  database:
