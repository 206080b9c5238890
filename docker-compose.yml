services:
  unstick:
    build: .
    image: unstick:0.2.0
    restart: unless-stopped
    ports:
      # Plain HTTP, so on this machine only. See docs/install.md before you widen it.
      - 127.0.0.1:8080:8080
    environment:
      UNSTICK_LOG_FORMAT: json
    volumes:
      - data:/var/lib/unstick
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 45s
    healthcheck:
      test: [CMD, curl, --fail, --silent, --show-error, "http://127.0.0.1:8080/readyz"]
      interval: 30s
      timeout: 5s
      start_period: 15s

volumes:
  data:
