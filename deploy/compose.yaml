# In this directory: CARSITE_URL=https://cars.example.org docker compose up -d
services:
  site:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: site
    environment:
      CARSITE_URL: ${CARSITE_URL:?Set it to the address that members open, such as https://cars.example.org}
      CARSITE_PUBLIC: ${CARSITE_PUBLIC:-false}
      DATABASE_URL: ${DATABASE_URL:-}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - data:/data
    read_only: true
    tmpfs:
      - /tmp:mode=1777
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    # Active requests get 30 s to finish.
    stop_grace_period: 40s

  proxy:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: proxy
    environment:
      CARSITE_URL: ${CARSITE_URL:-}
    # With published ports, Docker can replace a visitor's address, which the rate limits need.
    network_mode: host
    volumes:
      - certificates:/data
    restart: unless-stopped

volumes:
  data:
    name: carsite-data
  certificates:
    name: carsite-certificates
