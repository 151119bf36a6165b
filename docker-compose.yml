# Needs three secrets in .env; see "Deployment" in docs/admin.md.

x-site: &site
  build: .
  init: true
  restart: unless-stopped
  volumes: ["home:/data"]
  depends_on:
    setup: { condition: service_completed_successfully }
  environment:
    DATABASE_URL: postgres://meeseeks:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}@postgres:5432/meeseeks
    MEESEEKS_SHARDS: redis://:${REDIS_PASSWORD}@shard-1:6379 redis://:${REDIS_PASSWORD}@shard-2:6379
    MEESEEKS_JOBS_URL: redis://:${REDIS_PASSWORD}@jobs:6379
    MEESEEKS_ADMIN_PASSWORD: ${MEESEEKS_ADMIN_PASSWORD:?set MEESEEKS_ADMIN_PASSWORD in .env}
    MEESEEKS_URL: ${MEESEEKS_URL:-}
    MEESEEKS_METRICS_TOKEN: ${MEESEEKS_METRICS_TOKEN:-}
    MEESEEKS_CACHE_MB: ${MEESEEKS_CACHE_MB:-}
    MEESEEKS_WEB_PROCESSES: ${MEESEEKS_WEB_PROCESSES:-}
    MEESEEKS_REQUESTS_A_MINUTE: ${MEESEEKS_REQUESTS_A_MINUTE:-}
    MEESEEKS_TIME_ZONE: ${MEESEEKS_TIME_ZONE:-}
    MEESEEKS_BACKUP_HOURS: ${MEESEEKS_BACKUP_HOURS:-}
    MEESEEKS_BACKUP_DAYS: ${MEESEEKS_BACKUP_DAYS:-}
    MEESEEKS_BACKUP_FOLDER: ${MEESEEKS_BACKUP_FOLDER:-}

x-redis: &redis
  image: redis:7.2
  restart: unless-stopped
  command:
    - redis-server
    - --appendonly
    - "yes"
    - --appendfsync
    - always
    - --save
    - ""
    - --maxmemory-policy
    - noeviction
    - --requirepass
    - ${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}
  environment:
    REDISCLI_AUTH: ${REDIS_PASSWORD}
  healthcheck:
    test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
    interval: 5s
    start_period: 5m

services:
  setup:
    <<: *site
    command: ["meeseeks", "setup"]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }
      shard-1: { condition: service_healthy }
      shard-2: { condition: service_healthy }
      jobs: { condition: service_healthy }

  web:
    <<: *site
    command: ["meeseeks", "web", "--bind", "0.0.0.0:8000"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as web; web.urlopen('http://localhost:8000/healthz')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *site
    command: ["meeseeks", "worker"]
    deploy: { replicas: 2 }
    # A worker finishes its job before it stops. An idle one stops at once.
    stop_grace_period: 1h

  feed:
    <<: *site
    command: ["meeseeks", "feed"]

  clock:
    <<: *site
    command: ["meeseeks", "clock"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: meeseeks
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "meeseeks"]
      interval: 5s
      start_period: 1m

  shard-1:
    <<: *redis
    volumes: ["shard-1:/data"]

  shard-2:
    <<: *redis
    volumes: ["shard-2:/data"]

  jobs:
    <<: *redis
    volumes: ["jobs:/data"]

volumes:
  home:
  postgres:
  shard-1:
  shard-2:
  jobs:
