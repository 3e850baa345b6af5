# docker compose -f deploy/compose.yaml up --build
# With `--profile scaled`, a group of three workers and two serving replicas joins in.
name: stream-perceptron

x-service: &service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 60s
  depends_on:
    topic: {condition: service_completed_successfully}

services:
  kafka:
    image: &kafka-image apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    # The trainer's state holds offsets, so the topic has to last as long as that state.
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 15s
      start_period: 60s

  topic:
    image: *kafka-image
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic sites --partitions 6
    depends_on:
      kafka: {condition: service_healthy}

  producer:
    <<: *service
    entrypoint: [python, /producer.py]
    command: ["kafka:19092", sites, --flip-file, /tmp/flip]
    volumes: ["./producer.py:/producer.py:ro"]
    tmpfs: [/tmp]
    healthcheck: {disable: true}

  trainer:
    <<: *service
    command: [learn, "kafka://kafka:19092/sites", --state, /state/model.state]
    env_file: demo.env
    environment:
      STREAM_PERCEPTRON_TOKEN: ${STREAM_PERCEPTRON_TOKEN:-}
    ports: ["127.0.0.1:9464:9464"]
    volumes: ["state:/state"]

  worker:
    <<: *service
    profiles: [scaled]
    command: [learn, "kafka://kafka:19092/sites", --group, sites]
    environment:
      STREAM_PERCEPTRON_LABEL: is_phishing
      STREAM_PERCEPTRON_RULE: auto
      STREAM_PERCEPTRON_CLASSES: "0,1"
      # A group's budget has no window. This one lasts for about a day and a half.
      STREAM_PERCEPTRON_MAX_MISTAKES: 1000000
      STREAM_PERCEPTRON_ON_BUDGET: freeze
    deploy: {replicas: 3}

  server:
    <<: *service
    profiles: [scaled]
    command: [serve, --state, "kafka://kafka:19092/sites-state"]
    environment:
      STREAM_PERCEPTRON_TOKEN: ${STREAM_PERCEPTRON_TOKEN:-}
    ports: ["127.0.0.1::9464"]
    deploy: {replicas: 2}
    depends_on:
      worker: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/compose.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      # Anyone on this machine may look, and there is no default admin password to forget.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/dashboard.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/provider.yml:ro
      - ./grafana/dashboard.json:/etc/dashboards/dashboard.json:ro
    restart: unless-stopped

volumes:
  kafka:
  prometheus:
  state:
