# Kafka, ClickHouse and Airflow for a laptop: every port is bound to loopback.
# Airflow is at http://localhost:8080; `docker compose logs airflow` shows the admin's password.
name: devstats

x-airflow: &airflow
  build:
    context: .
    dockerfile_inline: |
      FROM apache/airflow:3.4.1-python3.14
      COPY requirements.txt /
      RUN pip install --no-cache-dir apache-airflow==3.4.1 -r /requirements.txt
  volumes:
    - ./dags:/opt/airflow/dags:ro
    - ./plugins:/opt/airflow/plugins:ro

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: OUTSIDE://:9092,CONTROLLER://:9093,INSIDE://:9094
      KAFKA_ADVERTISED_LISTENERS: OUTSIDE://localhost:9092,INSIDE://kafka:9094
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,INSIDE:PLAINTEXT
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_RETENTION_MS: -1
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:9092 --list
      interval: 10s
      retries: 12

  topics:
    image: apache/kafka:4.4.0
    depends_on:
      kafka: {condition: service_healthy}
    command:
      - sh
      - -ec
      - |
        for name in developer-upserted project-upserted building-upserted layout-group-upserted \
            layout-upserted property-object-upserted property-object-price-changed; do
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9094 --create --if-not-exists \
            --partitions 6 --topic "pin.chessboard.$$name.v1"
        done

  clickhouse:
    image: clickhouse/clickhouse-server:26.12
    ports: ["127.0.0.1:8123:8123"]
    environment:
      CLICKHOUSE_USER: devstats
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:-devstats}
    volumes: ["clickhouse:/var/lib/clickhouse"]
    healthcheck:
      test: wget --quiet --spider http://127.0.0.1:8123/ping
      interval: 5s
      retries: 24

  migrate:
    <<: *airflow
    depends_on:
      clickhouse: {condition: service_healthy}
    environment:
      PYTHONPATH: /opt/airflow/plugins
      DEVSTATS_CLICKHOUSE_URL: &clickhouse http://devstats:${CLICKHOUSE_PASSWORD:-devstats}@clickhouse:8123
    command: [python, -m, devstats, migrate]

  airflow:
    <<: *airflow
    depends_on:
      topics: {condition: service_completed_successfully}
      migrate: {condition: service_completed_successfully}
    ports: ["127.0.0.1:8080:8080"]
    environment:
      AIRFLOW__CORE__LOAD_EXAMPLES: "false"
      DEVSTATS_KAFKA_BOOTSTRAP_SERVERS: kafka:9094
      DEVSTATS_CLICKHOUSE_URL: *clickhouse
    command: standalone

volumes:
  clickhouse:
  kafka:
