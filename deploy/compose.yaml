# A hosted service with TLS, PostgreSQL and Redis. docs/operations.md has the steps.
services:
  front:
    image: nginx:1.28-alpine
    ports: ["80:80", "443:443"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    networks:
      front: {ipv4_address: 172.29.40.2}
    # It finishes its streams, also when it is restarted alone.
    stop_signal: SIGQUIT
    stop_grace_period: 150s
    restart: unless-stopped

  guru:
    build: {context: .., dockerfile: deploy/Dockerfile}
    env_file: .env
    environment:
      PUBLIC_URL: ${PUBLIC_URL:?set it in .env}
      WORKERS: ${WORKERS:-2}
      UPSTREAMS: /etc/context-guru/upstreams.yaml
      DATABASE_URL: postgresql://guru:${POSTGRES_PASSWORD:?set it in .env}@postgres/guru
      REDIS_URL: redis://redis:6379/0
      TRUSTED_PROXIES: 172.29.40.2
      # For a Prometheus on this network, which scrapes guru:4000.
      ALLOWED_HOSTS: guru
    volumes:
      - data:/data
      - ./upstreams.yaml:/etc/context-guru/upstreams.yaml:ro
    networks:
      default: {}
      front: {ipv4_address: 172.29.40.3}
    # Compose stops it before these, so that its streams keep their way out, and their ledger, to the end.
    depends_on:
      front: {condition: service_started}
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
    # Passes on signals, also during the start, and reaps what rclone leaves.
    init: true
    # Longer than SHUTDOWN_DELAY and SHUTDOWN_TIMEOUT together, so that replies under way finish.
    stop_grace_period: 150s
    restart: unless-stopped

  postgres:
    image: postgres:15-alpine
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: guru
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, guru]
      interval: 5s
      retries: 20
    restart: unless-stopped

  redis:
    image: redis:7-alpine
    # Nothing in it has to survive a restart.
    command: [redis-server, --save, "", --maxmemory, 512mb, --maxmemory-policy, volatile-lru]
    restart: unless-stopped

networks:
  front:
    ipam:
      config: [{subnet: 172.29.40.0/29}]

volumes:
  data:
  postgres:
