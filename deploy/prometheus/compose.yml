global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

# Compose's DNS gives every replica of a service, and none while its profile is off.
scrape_configs:
  - job_name: stream-perceptron
    static_configs: [{targets: ["trainer:9464"]}]
  - job_name: stream-perceptron-workers
    dns_sd_configs: [{names: [worker], type: A, port: 9464}]
  - job_name: stream-perceptron-servers
    dns_sd_configs: [{names: [server], type: A, port: 9464}]
